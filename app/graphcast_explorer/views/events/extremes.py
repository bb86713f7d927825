"""Where it is unusually hot or cold, and how well that is foreseen."""

from collections.abc import Callable
from functools import partial

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import xarray as xr

from graphcast import Evaluation, InputError, verify
from graphcast.verify.extremes import TEMPERATURE, Kind, threshold_at
from graphcast.weather.formats import is_remote
from graphcast.weather.merge import on_grid_of
from graphcast.weather.times import format_time
from graphcast_explorer.analysis.colours import Scale, palette
from graphcast_explorer.analysis.comparison import compare
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.analysis.scoring import at_lead
from graphcast_explorer.formatting import write_time
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import State
from graphcast_explorer.style import ACCENT, INK, MUTED
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.figure import AMID, FILL, NARROW, Figure

_HOW = "Start the explorer with --reference START/END, a period of some years of the data."
_REACH = 3  # °C beyond the threshold, for the darkest colour


class Extremes(Figure):
    def __init__(self, kind: Kind, state: State, refresh: Callable[[], None]) -> None:
        self.kind = kind
        super().__init__(state, refresh)

    def build(self) -> pn.Row:
        self._map, self._chart, self._note = Map(self.state), Chart(cursor=False), Notice(**AMID)
        return pn.Row(self._map, pn.Column(self._chart, self._note, **NARROW), **FILL)

    def draw(self, run: Run, steps: int) -> str:
        if TEMPERATURE not in run.layout:
            self.say(f"Extreme {self.kind} needs {TEMPERATURE}, which this model lacks.")
            return ""
        reference, lead = self.state.catalogue.evidence.reference, self.state.lead
        times = pd.date_range(run.init, periods=1 + max(self.state.requested, 1), freq="6h")
        months = tuple(sorted(set(times.month)))
        limits = self.ask(
            "limits", (run.origin, months), partial(_thresholds, run, reference, months)
        )
        if limits is None:
            self.say(self.waiting)
            return ""
        self._draw_curves(run, steps, limits)
        shown = self.ask(
            "map",
            (run, lead),
            lambda _: (run.origin, self._picture(run, limits, lead)),
            or_last=True,
        )
        picture = shown[1] if shown and shown[0] == run.origin else None
        self.say("" if picture else self.waiting)
        if picture and self.is_new("map", picture, self.state.place):
            self._map.draw(picture, Projection.of_case(self.state.case))
        side, season = (
            ("above the 98th", "summer") if self.kind == "heat" else ("below the 2nd", "winter")
        )
        years = "–".join(dict.fromkeys(time[:4] for time in limits.period.split(" to ")))
        return (
            f"Colour is land that is forecast {side} percentile for its place and season in "
            f"{years}; lines ring where the truth is. The curve scores land poleward of 20° in "
            f"{season}, as the forecast's anomaly is amplified; the dot is the forecast as it is."
        )

    def _picture(self, run: Run, limits: xr.Dataset, lead: int) -> Picture:
        shown, time = compare(Field(run, TEMPERATURE, 0), lead), run.valid_time(lead)
        limit, sign = threshold_at(limits, self.kind, time), 1 if self.kind == "heat" else -1
        mask = run.data.weather.get("land_sea_mask")
        sea = False if mask is None else on_grid_of(run.fitted, mask).values.ravel() <= 0.5
        ours, real = (
            np.where(sea & np.isfinite(limit), -1, sign * ((np.nan if v is None else v) - limit))
            for v in (shown.predicted, shown.truth)
        )
        colours = palette("YlOrRd" if self.kind == "heat" else "GnBu", 8)[2:]
        scale = Scale(-_REACH / 6, _REACH, ("#f3f5f9", *colours), "°C beyond")
        title = (
            "No threshold for" if np.isnan(limit).all() else f"Extreme {self.kind}: +{6 * lead} h,"
        )
        outline = None if shown.truth is None else Contours(real, levels=(0,))
        return Picture(
            ours, run.grid, scale, f"{title} {write_time(time)}", MUTED, contours=outline
        )

    def _draw_curves(self, run: Run, steps: int, limits: xr.Dataset) -> None:
        def work(job: Job) -> list[xr.DataArray]:
            evaluation = Evaluation(
                run.so_far(steps),
                run.data.weather,
                variables=[TEMPERATURE],
                on_progress=job.advance_to,
            )
            curves = [evaluation.extremes(self.kind, limits, pooled=p)[0] for p in (False, True)]
            if curves[1].sel(metric="recall").isnull().all():
                raise InputError(
                    f"The truth has no extreme {self.kind} to score: that takes land poleward of "
                    "20°, in June to August or December to February."
                )
            return curves

        curves = self.ask("curves", (run, steps), work) if steps else None
        self._note.text = (
            ""
            if curves is not None
            else self.waiting
            if steps
            else "Precision and recall follow the forecast."
        )
        self._chart.__panel__().visible = curves is not None
        if curves is None or not self.is_new("curves", run, steps, self.state.lead):
            return

        def points(values: xr.DataArray) -> np.ndarray:
            return (
                values.sel(metric=["recall", "precision"])
                .transpose(..., "metric")
                .values.reshape(-1, 2)
            )

        now, when = at_lead(curves[0], self.state.lead)
        layers, axes = [], ["recall", "precision"]
        for values, label, colour in (curves[1], "All leads", INK), (now, "This lead", ACCENT):
            layers.append(
                hv.Curve(points(values), *axes, label=label).opts(color=colour, line_width=3)
            )
            layers.append(hv.Points(points(values.sel(gain=1)), axes).opts(color=colour, size=12))
        none = now.sel(metric="recall").isnull().all() and "scored" not in when
        self._chart.draw(
            layers,
            key=(run, steps),
            title=f"Precision and recall, {when}" if not none else f"{when}: no event in season",
            **LEGEND_ABOVE,
            xlabel="Recall: the share that was forecast",
            ylabel="Precision: the share that came true",
            xlim=(-0.03, 1.03),
            ylim=(-0.03, 1.03),
        )


def _thresholds(run: Run, period: str | None, months: tuple[int, ...], job: Job) -> xr.Dataset:
    """By default from all of local data before the forecast."""
    weather = run.data.weather
    if run.data.is_demo and period is None:
        return verify.thresholds("demo")
    if period is None and is_remote(weather):
        raise InputError(
            f"Thresholds from the cloud are a large download, so choose their years. {_HOW}"
        )
    period = period or f"{format_time(weather.time.values[0])}/{format_time(run.init)}"
    try:
        return verify.thresholds(
            run.pairing.truth[[TEMPERATURE]], period, months=months, on_progress=job.advance_to
        )
    except InputError as error:
        raise InputError(f"{error} {_HOW}") from error
