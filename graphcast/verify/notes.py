"""Write the notes that say what the scores cover, and what they leave out."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from graphcast._util.formatting import write_count
from graphcast.verify.align.alignment import Aligned
from graphcast.verify.sums import Sums
from graphcast.weather.grids import MEMBER
from graphcast.weather.layouts.canonical import grouped
from graphcast.weather.lazy import filled_levels
from graphcast.weather.meaning import Meaning, meanings
from graphcast.weather.opening import CALIBRATION
from graphcast.weather.origin import CHANGES
from graphcast.weather.sources.store_format import UNFINISHED
from graphcast.weather.times import HOUR, LEAD, among, format_time, parse_period
from graphcast.weather.variables import presented


def notes(aligned: Aligned, sums: Sums) -> list[str]:
    """Return the notes on an evaluation, as sentences.

    `sums` are the statistics of the scores by region, which count the values that were there to be
    read.
    """
    forecast, grid, uncut = aligned.forecast, aligned.grid, aligned.uncut
    times, leads = forecast.time.values, forecast[LEAD].values
    span = " to ".join(dict.fromkeys(map(format_time, times[[0, -1]])))
    all_points = uncut.latitude.size * uncut.longitude.size
    points = f"{grid.size:,}" + (f" of {all_points:,}" if grid.size < all_points else "")
    shared = ", shared with the baseline" if aligned.baseline else ""
    said = [
        f"{write_count(len(times), 'initial time')} ({span}), {write_count(len(leads), 'lead')} "
        f"and {points} points{shared}."
    ]
    if members := forecast.sizes.get(MEMBER):
        said.append(f"CRPS and spread are of {members} members, and other scores of their mean.")
    roles = {"forecast": forecast, "truth": aligned.truth, "baseline": aligned.baseline}
    for role, fields in roles.items():
        statistics = {
            n: m.qualifier for n, m in meanings(fields).items() if m.qualifier and n in forecast
        }
        if CHANGES in fields.attrs:
            said.append(f"The {role} has the changes {fields.attrs[CHANGES]}.")
        if statistics:
            said.append(f"The {role} has statistics: {'; '.join(grouped(statistics))}.")
    if members := aligned.baseline.sizes.get(MEMBER):
        said.append(f"The baseline has {members} members. More members lower the mean's RMSE.")
    said += [str(forecast.attrs[CALIBRATION])] if CALIBRATION in forecast.attrs else []
    said += [
        f"{presented(name).label} is of {levels[-1]}–{levels[0]} hPa."
        for name, levels in aligned.columns.items()
    ]
    if left_out := forecast.attrs.get(UNFINISHED):
        said.append(f"The store is unfinished: it lacks {write_count(left_out, 'initial time')}.")
    if cut := list(_cut_from_axes(aligned)):
        said.append(
            f"Left out, for lack of truth{' or baseline' if shared else ''}: {'; '.join(cut)}."
        )
    said += aligned.remarks
    if (covered := aligned.coverage(("global",)).item()) < 1:
        said.append(f"The points cover {percent(covered)} of the globe.")
    if aligned.unscored:
        said.append(f"Not scored: {'; '.join(grouped(aligned.unscored))}.")
    said += _missing_values(aligned, sums)
    for role, fields in ("model", forecast), ("baseline", aligned.baseline):
        if period := fields.attrs.get("training_period"):
            first, last = parse_period(period)
            if seen := np.count_nonzero((first <= times + leads[-1]) & (times < last)):
                which = "This date is" if len(times) == 1 else f"{seen} of these dates are"
                said.append(f"{which} in the {role}'s training period, which may flatter it.")
    return said


def percent(share: float) -> str:
    """Format a share as a percentage, never rounding a part to 0% or 100%."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "under 1%" if share < 0.01 else "over 99%"
    return f"{share:.0%}"


def _cut_from_axes(aligned: Aligned) -> Iterator[str]:
    def cut(axis: str) -> np.ndarray:
        return np.setdiff1d(aligned.uncut[axis].values, aligned.forecast[axis].values)

    if len(leads := cut(LEAD)):
        yield f"{_listed([f'{lead / HOUR:g}' for lead in leads])} h"
    if len(times := cut("time")):
        yield f"{write_count(len(times), 'initial time')} ({_listed([*map(format_time, times)])})"
    if "level" in aligned.forecast.dims and len(levels := cut("level")):
        yield f"{', '.join(f'{level:g}' for level in levels)} hPa"


def _missing_values(aligned: Aligned, sums: Sums) -> list[str]:
    forecast = aligned.forecast
    leads = forecast[LEAD].values
    due = among(forecast.time.values[:, None] + leads, aligned.truth.time.values).sum(axis=0)
    found: dict[str, dict[str, list]] = {}  # by sentence and variable, the levels
    for name, field in forecast.data_vars.items():
        if presented(str(name)).only == "near storms":
            found[
                "A cyclone's measures are scored only where the truth and all members have one."
            ] = {}
            continue
        # A forecast has no rain from before its start.
        counted = leads >= (Meaning.of(field).hours or 0) * HOUR
        totals = sums[str(name)].isel({LEAD: counted}).sum(["bin", LEAD])
        own = filled_levels(field).tolist() if "level" in field.dims else [None]
        for position, level in enumerate(field.level.values if "level" in field.dims else own):
            if level in own:
                for sentence in _shortfalls(totals.isel(level=position), due[counted].sum()):
                    found.setdefault(sentence, {}).setdefault(str(name), []).append(level)

    def label(name: str, levels: list) -> str:
        if levels == [None] or len(levels) == forecast.sizes["level"]:
            return name
        return f"{name} at {', '.join(f'{level:g}' for level in levels)} hPa"

    return [
        sentence.format(", ".join(label(name, levels) for name, levels in fields.items()))
        for sentence, fields in found.items()
    ]


def _shortfalls(totals: xr.DataArray, due: int) -> Iterator[str]:
    """Yield sentences on one field's missing values, with `{}` in place of its name."""
    everywhere = totals.isel(region=0).to_pandas()  # these statistics are the same in all
    ours = everywhere["forecast"]
    for side, absent in {
        "truth": due - ours["true_frames"],
        "forecast": ours["true_frames"] - ours["frames"],
    }.items():
        if absent:
            part = "all" if absent == due else f"{absent:,.0f} of {due:,}"
            yield f"Not scored, since they are missing in the {side}: {part} frames of {{}}."
    if not ours["frames"]:
        return
    if (share := round(ours["frame_area"] / ours["frames"], 9)) < 1:
        yield f"Missing points are left out of {{}}: {percent(share)} of the area is scored."
    if "acc_frames" in ours and ours["acc_frames"] < ours["frames"]:
        part = "some frames of " if ours["acc_frames"] else ""
        yield f"The climatology lacks {part}{{}}, so there is no ACC for that."
    for contender in everywhere.columns.drop(["forecast", "climatology"], errors="ignore"):
        if (frames := everywhere[contender]["frames"]) < ours["frames"]:
            part = "some frames of " if frames else ""
            lacking = (
                "The truth at the initial time" if contender == "persistence" else "The baseline"
            )
            yield f"{lacking} lacks {part}{{}}, so there is no skill against {contender} for that."


def _listed(items: list[str]) -> str:
    return ", ".join(items if len(items) < 5 else [*items[:2], "…", items[-1]])
