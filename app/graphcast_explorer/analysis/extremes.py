"""Where it is unusually hot or cold, and how well that is foreseen."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast import Evaluation, InputError, verify
from graphcast._util import ReadError, write_time
from graphcast.plot import ColourScale, palette
from graphcast.verify import TEMPERATURE, Extreme, threshold_at
from graphcast.weather import format_lead, format_time, is_remote, on_grid_of
from graphcast_explorer.analysis.comparison import compare
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import MUTED
from graphcast_explorer.tasks.jobs import Job

_HOW = "Start the explorer with --reference START/END, a period of some years of the data."
_REACH = 3  # °C beyond the threshold, for the darkest colour


@dataclass(frozen=True, eq=False)
class Thresholds:
    values: xr.Dataset


@dataclass(frozen=True, eq=False)
class PrecisionRecall:
    """Precision and recall by gain."""

    by_lead: xr.DataArray
    pooled: xr.DataArray


def thresholds(job: Job, run: Run, period: str | None, months: tuple[int, ...]) -> Thresholds:
    """Compute them from the period, or by default from all local data before the forecast."""
    weather = run.data.weather
    if run.data.is_demo and period is None:
        return Thresholds(verify.thresholds("demo"))
    if period is None and is_remote(weather):
        raise InputError(
            f"Thresholds from the cloud are a large download, so choose their years. {_HOW}"
        )
    period = period or f"{format_time(weather.time.values[0])}/{format_time(run.init)}"
    try:
        truth = run.pairing.truth[[TEMPERATURE]]
        return Thresholds(
            verify.thresholds(truth, period, months=months, on_progress=job.advance_to)
        )
    except ReadError:
        raise
    except InputError as error:
        raise InputError(f"{error} {_HOW}") from error


def exceedance(job: Job, run: Run, kind: Extreme, limits: Thresholds, lead: int) -> Picture:
    """Return by how much land is beyond its threshold. The sea has no value."""
    shown, time = compare(job, run, TEMPERATURE, 0, lead), run.valid_time(lead)
    if shown.problem:
        raise ReadError(shown.problem)
    limit, sign = threshold_at(limits.values, kind, time), 1 if kind == "heat" else -1
    mask = run.data.weather.get("land_sea_mask")
    sea = False if mask is None else on_grid_of(run.fitted, mask).values.ravel() <= 0.5
    ours, real = (
        np.where(sea & np.isfinite(limit), -1, sign * ((np.nan if v is None else v) - limit))
        for v in (shown.predicted, shown.truth)
    )
    colours = palette("YlOrRd" if kind == "heat" else "GnBu", 8)[2:]
    scale = ColourScale(-_REACH / 6, _REACH, ("#f3f5f9", *colours), "°C beyond")
    title = "No threshold for" if np.isnan(limit).all() else f"Extreme {kind}: {format_lead(lead)},"
    outline = None if shown.truth is None else Contours(real, levels=(0,))
    title = f"{title} {write_time(time)}"
    return Picture(ours, run.grid, scale, title, MUTED, contours=outline, has_readout=False)


def curves(job: Job, run: Run, steps: int, kind: Extreme, limits: Thresholds) -> PrecisionRecall:
    evaluation = Evaluation(
        run.so_far(steps), run.data.weather, variables=[TEMPERATURE], on_progress=job.advance_to
    )
    return PrecisionRecall(
        *(evaluation.extremes(kind, limits.values, pooled=p)[0] for p in (False, True))
    )
