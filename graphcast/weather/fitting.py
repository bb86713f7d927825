"""Check that weather has what a model needs, and cut it down to that."""

import re
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, refuse_if_any
from graphcast._util.progress import Progress, unreported, with_progress
from graphcast.weather.coverage import without_land
from graphcast.weather.grids import MEMBER, PLANE, grid_stride
from graphcast.weather.layouts.names import field_called
from graphcast.weather.layouts.rain import why_no_six_hour_rain
from graphcast.weather.lazy import filled_levels, gaps, has_gaps
from graphcast.weather.meaning import meanings
from graphcast.weather.provenance import Reason, left_out_of, provenance_of
from graphcast.weather.times import HOUR, STEP, among, format_time
from graphcast.weather.variables import (
    HOURLY,
    LONG_NAMES,
    SIX_HOURLY,
    SST,
    VARIABLES,
    WINDS_AT_100_M,
    describe,
)

MISFIT = "The data does not fit the model"


@dataclass(frozen=True)
class Needs:
    surface: tuple[str, ...]
    aloft: tuple[str, ...]
    static: tuple[str, ...]
    levels: tuple[int, ...]
    resolution: float  # 0 means any
    at_sea: tuple[str, ...] = ()  # the variables that are NaN over land

    @property
    def axes(self) -> dict[str, tuple[str, ...]]:
        return {
            **dict.fromkeys(self.surface, ("time", *PLANE)),
            **dict.fromkeys(self.aloft, ("time", "level", *PLANE)),
            **dict.fromkeys(self.static, PLANE),
        }


def fit(weather: xr.Dataset, needs: Needs) -> xr.Dataset:
    """Return the needed variables and levels on the model's grid, lazily, or raise `InputError`."""
    fitted, problems = fit_what_there_is(weather, needs)
    refuse_if_any(problems, MISFIT)
    return fitted


def fit_what_there_is(weather: xr.Dataset, needs: Needs) -> tuple[xr.Dataset, list[str]]:
    """Return as much of what is needed as the weather has, and a list of all its problems."""
    aliased = {name: field_called(weather, name) for name in needs.axes if name not in weather}
    weather = weather.assign({name: f for name, f in aliased.items() if f is not None})
    present = weather[[name for name in needs.axes if name in weather]]
    problems = snapshot_problems(present)
    present = present.isel({MEMBER: 0}, drop=True, missing_dims="ignore")
    if missing := [name for name in needs.axes if name not in weather]:
        problems.append(f"it lacks {', '.join(missing)}")
        problems += _why_missing(weather, missing) + forecasts_left_out(weather)
    for name, field in present.data_vars.items():
        if field.dims != (dims := needs.axes[str(name)]):
            found = ", ".join(map(str, field.dims))
            problems.append(f"expected {name} on ({', '.join(dims)}), got ({found})")
            present = present.drop_vars([name])
    if "level" in present.dims:
        present, lacking = _on_levels(present, needs.levels)
        problems += lacking
    try:
        stride = grid_stride(weather, needs.resolution)
    except InputError as error:
        finer = provenance_of(weather).thinned_to
        return present, [*problems, str(error) + (f"; it is the grid of {finer}" if finer else "")]
    thinned = present.isel(dict.fromkeys(PLANE, slice(None, None, stride)), missing_dims="ignore")
    return reduce(without_land, needs.at_sea, thinned), problems


def snapshot_problems(weather: xr.Dataset) -> list[str]:
    """Return why the fields are not one instantaneous state: members, or statistics."""
    problems = []
    if MEMBER in weather.dims:
        problems.append(
            f"it has {weather.sizes[MEMBER]} ensemble members; select one, as in "
            f"open_weather(…).isel({MEMBER}=0)"
        )
    # Fluxes, which the table does not know, are means by nature.
    own = [
        m
        for m in meanings(weather).values()
        if describe(m.name).kind != "unknown" or not m.is_typical
    ]
    if means := [m.name for m in own if m.over_time and m.name != HOURLY]:
        problems.append(
            f"it has monthly or other means or extremes over time of {', '.join(means)}; get the "
            "hourly data"
        )
    others = {m.name: m.qualifier for m in own if not (m.over_time or m.is_state)}
    problems += [f"its {name} is no weather, but the {what}" for name, what in others.items()]
    return problems


def forecasts_left_out(weather: xr.Dataset) -> list[str]:
    """Return a clause that names the forecasts among the weather's files, if there are any."""
    files = [name for name, why in left_out_of(weather).items() if why is Reason.IS_A_FORECAST]
    if len(files) > 1:
        return [f"{files[0]} and {len(files) - 1:,} more are left out, since they are forecasts"]
    return [f"{name} is left out, since {Reason.IS_A_FORECAST}" for name in files]


def complete_times(weather: xr.Dataset) -> np.ndarray:
    """Return the times at which every variable and level is in some file."""
    if "time" not in weather.dims:
        return np.array([], "datetime64[ns]")
    absent = np.zeros(weather.sizes["time"], bool)
    for field in weather.data_vars.values():
        if has_gaps(field) and "time" in field.dims:
            absent |= gaps(field).any(set(field.dims) - {"time", *PLANE}).values
    return weather.time.values[~absent]


def with_frame_before(times: np.ndarray) -> np.ndarray:
    return times[among(times - STEP, times)]


def time_problems(weather: xr.Dataset, wanted: np.ndarray | None) -> list[str]:
    """Return why a `wanted` forecast cannot start or, with None, why no forecast can."""
    complete = complete_times(weather)
    usable = with_frame_before(complete)
    if wanted is None:
        return [] if len(usable) else [_no_pair(weather, complete), *forecasts_left_out(weather)]
    refused = wanted[~among(wanted, usable)]
    if not len(refused):
        return []
    time = refused[0]
    absent = [_lacking(weather, t) for t in (time - STEP, time) if t not in complete]
    others = (
        f" Nor can {len(refused) - 1} more of the initial times start." if len(refused) > 1 else ""
    )
    offer = (
        f"Its initial times run from {format_time(usable[0])} to {format_time(usable[-1])}"
        if len(usable)
        else _no_pair(weather, complete).capitalize()
    )
    return [
        f"a forecast from {format_time(time)} needs that frame and the one 6 hours earlier, "
        f"and the data lacks {' and '.join(absent)}.{others} {offer}",
        *forecasts_left_out(weather),
    ]


def _why_missing(weather: xr.Dataset, missing: list[str]) -> list[str]:
    wanted = {*missing, *([HOURLY] if SIX_HOURLY in missing else [])}
    left_out = left_out_of(weather)
    reasons = [f"{name} is left out: {why}" for name, why in left_out.items() if name in wanted]
    if SIX_HOURLY in missing and (reason := why_no_six_hour_rain(weather)):
        reasons.append(reason)
    if wanted & {*WINDS_AT_100_M}:
        reasons.append("arco-era5, ifs and gfs have the winds at 100 m")
    elif SST in wanted:
        reasons.append(f"wb2-era5, arco-era5, ifs, gfs and sample-milton have {SST}")
    unknown = [str(name) for name in (*weather, *left_out) if name not in VARIABLES]
    plain = {name: re.sub(r"_\d$", "", name.lower()) for name in unknown}
    if near := [
        f"{name} to {LONG_NAMES[short]}"
        for name, short in plain.items()
        if LONG_NAMES.get(short) in wanted
    ]:
        reasons.append(f"if they are the same, rename {', '.join(near)}")
    if any(re.fullmatch(r"var\d+", name) for name in unknown):
        reasons.append(
            "names such as var129 are CDO's; give the GRIB itself, or use `cdo --eccodes`"
        )
    return reasons


def _on_levels(weather: xr.Dataset, levels: tuple[int, ...]) -> tuple[xr.Dataset, list[str]]:
    aloft = [name for name, field in weather.data_vars.items() if "level" in field.dims]
    lacking: dict[tuple[int, ...], list] = {}
    for name in aloft:
        if absent := tuple(np.setdiff1d(levels, filled_levels(weather[name])).tolist()):
            lacking.setdefault(absent, []).append(name)
    problems = [
        f"it lacks the levels {', '.join(map(str, absent))} hPa"
        + (f" of {', '.join(names)}" if names != aloft else "")
        for absent, names in lacking.items()
    ]
    everywhere = [p for p in levels if p in weather.level and not any(p in a for a in lacking)]
    return weather.sel(level=everywhere) if everywhere else weather.drop_dims("level"), problems


def _lacking(weather: xr.Dataset, time: np.datetime64) -> str:
    if "time" not in weather.dims or time not in weather.indexes["time"]:
        return format_time(time)
    changing = [name for name, field in weather.data_vars.items() if "time" in field.dims]
    names = [str(name) for name in changing if gaps(weather[name].sel(time=[time])).any()]
    if names == changing:
        return format_time(time)
    hint = " (hourly `tp` must cover the six hours up to it)" if SIX_HOURLY in names else ""
    return f"{', '.join(names)} at {format_time(time)}{hint}"


def _no_pair(weather: xr.Dataset, complete: np.ndarray) -> str:
    needed = "a forecast starts from two frames 6 hours apart"
    times = weather.time.values if "time" in weather.dims else complete
    if len(pairs := with_frame_before(times)):
        # Of all the pairs, the one that is nearest to being whole says best what to fetch.
        nearest = pairs[(1 * among(pairs, complete) + among(pairs - STEP, complete)).argmax()]
        absent = [_lacking(weather, t) for t in (nearest - STEP, nearest) if t not in complete]
        return f"{needed}, and no such pair is complete: it lacks {' and '.join(absent)}"
    if len(times) < 2:
        return (
            f"{needed}, and it has {'only ' + format_time(times[0]) if len(times) else 'no time'}"
        )
    hours = np.diff(times).min() / HOUR
    if hours >= 28 * 24:
        return f"{needed}, and its times are months apart, like monthly means; get the hourly data"
    return f"{needed}, and it has no such pair: its nearest times are {hours:g} hours apart"


def hash_inputs(
    digest: Any, fitted: xr.Dataset, init: np.datetime64, on_progress: Progress = unreported
) -> None:
    """Feed the values that a forecast starts from to a `hashlib` object."""
    inputs = fitted.sel(time=[init - STEP, init])
    for name in with_progress(sorted(inputs, key=str), on_progress):
        digest.update(np.ascontiguousarray(inputs[name].values, np.float32).data)
