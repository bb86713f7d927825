"""Follow every cyclone from every initial time, and score the tracks."""

import os
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError, check_type
from graphcast._util.progress import Progress, progress_bar
from graphcast.graph.sphere import distance_km, to_xyz
from graphcast.verify.align.comparable import matching
from graphcast.verify.events.best_tracks import as_best_tracks, read_best_tracks
from graphcast.verify.events.cyclones import (
    Tracker,
    advancing,
    find_lows,
    follow,
    forecast_frames,
    six_hourly,
    weather_frames,
)
from graphcast.verify.events.lows import PRESSURE, Criteria
from graphcast.verify.events.storm_outputs import Storm, advancing_storms
from graphcast.verify.sampling import ESTIMATES, bins_of, estimate
from graphcast.weather.coverage import LAND
from graphcast.weather.grids import CONTROL, MEMBER, RUN, on_grid_of
from graphcast.weather.opening import Sources, open_forecast, open_weather
from graphcast.weather.origin import credited
from graphcast.weather.times import LEAD, STEP
from graphcast.weather.variables import CYCLONE_EXISTS

_FIX = ["latitude", "longitude", "pressure"]
_CASE = ["time", "storm", LEAD]
_UNITS = {"lost": "1", "track_error": "km", "along_track": "km", "cross_track": "km"}
_UNITS |= {"pressure_error": "Pa", "wind_error": "m s-1"}


def cyclone_errors(
    forecast: Sources,
    truth: Sources | pd.DataFrame,
    *,
    baseline: Sources | None = None,
    weather: Sources | None = None,
    criteria: Criteria | None = None,
    progress: bool | Progress | None = None,
) -> pd.DataFrame:
    """Follow every cyclone from every initial time, in a forecast and in the truth.

    All are tracked alike: on the variables, levels and leads that they share. Tracking ends at a
    gap of over 12 hours between those leads, across which one low is easily taken for another.
    Against best tracks, forecasts that all have WeatherNext 2's cyclone outputs are tracked in
    those, unless `criteria` are given. They then have a `wind_error` in m/s too.

    Args:
        forecast: Anything that `open_forecast` takes. It may have runs, or members, or both.
        truth: Anything that `open_weather` takes, of which every low that `find_lows` finds on the
            forecast's grid is followed. Or it is best tracks, as a .csv file or from
            `read_best_tracks`, of which every storm with a fix at the initial time is followed.
        baseline: Another forecast, on the same grid or on one that contains it. Only the initial
            times that both have count.
        weather: With best tracks, the analyses. They give the tracker its first frame and the
            land-sea mask, and without them it begins at the first lead.
        criteria: The tests that a low must pass. The default is scaled to the grid's spacing.
        progress: Whether to show a progress bar. By default a terminal or notebook does.

    Returns:
        A row for each `run`, member's `number`, initial `time`, `storm` and lead at which the truth
        has that storm. Without runs of its own, the run is "forecast" or "baseline". `lost` says
        whether the forecast's track has ended, and the errors are then NaN. `track_error` is the
        distance in km. Its parts are `along_track`, which is positive ahead of the true storm's
        last motion, and `cross_track`, which is positive to the right. `pressure_error` is in Pa.
        The true storm has `latitude`, `longitude` and `pressure`, and the forecast's has the same
        after `forecast_`. `cyclone_summary` sums the table up.
    """
    opened = {"forecast": open_forecast(forecast)}
    first = opened["forecast"]
    if baseline is not None:
        opened["baseline"] = _as_the_forecast_has_it(first, open_forecast(baseline), "baseline")
        if RUN in opened["baseline"].dims:
            raise InputError(f"Expected one baseline. Select it with .sel({RUN}=…).")
    times = np.array(sorted(set.intersection(*(set(one.time.values) for one in opened.values()))))
    if not len(times):
        raise InputError("The baseline shares no initial time with the forecast.")
    if isinstance(truth, str | os.PathLike) and str(truth).lower().endswith(".csv"):
        truth = read_best_tracks(truth)
    best = as_best_tracks(truth) if isinstance(truth, pd.DataFrame) else None
    has_outputs = all(CYCLONE_EXISTS in one for one in opened.values())
    in_outputs = has_outputs and best is not None and criteria is None
    fix = [*_FIX, "wind"] if in_outputs else _FIX
    if best is None and weather is not None:
        raise InputError("`weather` goes with best tracks, and the truth is weather already.")
    analyses = weather if isinstance(truth, pd.DataFrame) else truth
    known = (
        None
        if analyses is None or in_outputs
        else _as_the_forecast_has_it(first, open_weather(analyses), "truth")
    )
    for other in filter(None, [opened.get("baseline"), known]):
        opened = {role: _only_what_is_in(other, one) for role, one in opened.items()}
    known = known and _only_what_is_in(opened["forecast"], known)
    leads = reduce(np.intersect1d, (one[LEAD].values for one in opened.values()))

    tables = []
    with progress_bar("Tracking", len(times), unit="date", show=progress) as on_progress:
        for done, time in enumerate(times):
            on_progress(done / len(times))
            if known and time not in known.indexes["time"]:
                continue
            valid = _trackable(time, leads, known if best is None else None)
            if best is None:
                assert known is not None
                starts, fixes = _true_tracks(known.sel(time=valid), criteria)
            else:
                fixes = best[best.time.between(time, valid[-1])].reindex(
                    columns=["storm", "time", *fix]
                )
                starts = fixes[fixes.time == time]
            for labels, run in _runs(opened, time) if len(starts) else ():
                shared = run.isel({LEAD: np.isin(time + run[LEAD].values, valid)})
                needed = CYCLONE_EXISTS if in_outputs else PRESSURE
                places = starts[_FIX[:2]].to_numpy()
                frames = six_hourly(forecast_frames(known, shared, None, needed), None)
                trackers: list = [Storm(p, time) if in_outputs else Tracker(p) for p in places]
                shown = (
                    advancing_storms(trackers, frames)
                    if in_outputs
                    else advancing(trackers, frames, criteria)
                )
                seen = [when for when in shown if when > time]
                table = _errors(fixes, _fixes(starts.storm, trackers, fix), starts.storm, fix)
                table = table[table.time.isin(seen)]
                tables.append(table.assign(**{LEAD: table.time - time}, time=time, **labels))
        on_progress(1)
    if not sum(map(len, tables)):
        raise InputError(
            "The truth has no cyclone that lasts from an initial time to a lead. Tracking needs "
            "leads that all share, at most 12 hours apart."
        )
    errors = pd.concat(tables)
    errors[RUN] = pd.Categorical(errors[RUN], errors[RUN].unique())  # which keeps their order
    errors = errors.set_index([RUN, MEMBER, *_CASE])[[*_measures(errors), *fix, *_forecasts(fix)]]
    errors.attrs = credited(xr.Dataset(), *opened.values(), known or xr.Dataset()).attrs
    return errors.sort_index()


def cyclone_summary(errors: pd.DataFrame, baseline: str | None = None) -> xr.Dataset:
    """Average the errors of cyclone tracks by run and lead, with 95% intervals.

    Args:
        errors: The result of `cyclone_errors`, or some of its rows, perhaps read from a CSV file.
        baseline: The run to compare with. The default is "control" or "baseline", if there is one.

    Returns:
        On (estimate, run, lead), the share of tracks `lost`, and the mean `track_error`,
        `along_track`, `cross_track` and `pressure_error` of the others. Losing the hard storms
        flatters those means, so each `NAME_difference` compares a run with the baseline on just the
        tracks that both keep. `tracks` counts the true ones, and `pairs` those that both keep. The
        intervals are those of `Evaluation`, and are NaN with too few dates.
    """
    wanted = "the result of `cyclone_errors`"
    check_type(pd.DataFrame, wanted, errors=errors)
    needed = {RUN, *_CASE, *_UNITS} - {"wind_error"}
    if errors.empty or not needed <= {*errors.index.names, *errors}:
        raise InputError(f"Expected `errors` to be {wanted}, with at least one row.")
    rows = errors.reset_index(drop=RUN in errors)
    rows["time"], rows[LEAD] = pd.to_datetime(rows.time), pd.to_timedelta(rows[LEAD])  # as in a CSV
    cases = rows.groupby([RUN, *_CASE], observed=True)[_measures(rows)].mean()  # over any members
    runs = list(cases.index.unique(RUN))
    baseline = baseline or next((run for run in (CONTROL, "baseline") if run in runs), None)
    if baseline is not None and baseline not in runs:
        raise InputError(f"Expected a baseline among {', '.join(runs)}, got {baseline!r}.")
    times, leads = (np.sort(cases.index.unique(axis).to_numpy()) for axis in ("time", LEAD))
    each = []
    for run in runs:
        own = cases.xs(run)
        if baseline is not None:
            own = own.join((own - cases.xs(baseline)).add_suffix("_difference"))
        each.append(_means(own, times, leads))
    summary = xr.concat(each, xr.DataArray(runs, dims=RUN, name=RUN)).transpose("estimate", ...)
    for name, field in summary.items():
        field.attrs["units"] = _UNITS.get(str(name).removesuffix("_difference"), "1")
    return summary.assign_attrs(errors.attrs | ({"baseline": baseline} if baseline else {}))


def _means(cases: pd.DataFrame, times: np.ndarray, leads: np.ndarray) -> xr.Dataset:
    """Return each column's mean by lead, over the cases that have a value."""
    bins, index = bins_of(times), cases.index
    at = (
        bins[np.searchsorted(times, index.get_level_values("time"))],
        np.searchsorted(leads, index.get_level_values(LEAD)),
    )
    sums = np.zeros((bins[-1] + 1, len(leads), 2, cases.shape[1]))
    np.add.at(sums, at, np.stack([cases.fillna(0), cases.notna()], axis=1).astype(float))
    found = estimate(lambda samples: samples[:, 0] / samples[:, 1], sums, times, leads)
    means = xr.Dataset(
        {name: (("estimate", LEAD), found[..., n]) for n, name in enumerate(cases)},
        {"estimate": ESTIMATES, LEAD: leads},
    )
    counts = dict(zip(cases, sums[:, :, 1].sum(0).T.astype(int), strict=True))
    named = {"tracks": "lost", "pairs": "track_error_difference"}
    means = means.assign({name: (LEAD, counts[of]) for name, of in named.items() if of in counts})
    return means.assign(lost=means.lost.clip(0, 1), track_error=means.track_error.clip(min=0))


def _as_the_forecast_has_it(forecast: xr.Dataset, other: xr.Dataset, role: str) -> xr.Dataset:
    """Return the other on the forecast's variables and grid, so all tracks are tested alike."""
    for name, fields in ("forecast", forecast), (role, other):
        if PRESSURE not in fields and CYCLONE_EXISTS not in fields:
            raise InputError(f"Tracking needs {PRESSURE}, which the {name} lacks.")
    land = {n: on_grid_of(forecast, other[n]).compute() for n in [LAND] if n in other}
    return matching(forecast, other, role).assign(land)


def _only_what_is_in(other: xr.Dataset, own: xr.Dataset) -> xr.Dataset:
    own = own[[name for name in own if name in other or name == LAND]]
    return own.sel(level=np.intersect1d(own.level, other.level)) if "level" in own.dims else own


def _trackable(time: np.datetime64, leads: np.ndarray, truth: xr.Dataset | None) -> np.ndarray:
    """Return the initial time, and the valid times that follow it without too long a gap."""
    valid = np.union1d(time, time + leads)
    valid = valid if truth is None else np.intersect1d(valid, truth.time)
    return valid[: 1 + np.cumprod(np.diff(valid) <= 2 * STEP).sum()]


def _runs(opened: dict[str, xr.Dataset], time: np.datetime64) -> Iterator[tuple[dict, xr.Dataset]]:
    """Yield each single forecast from this time, with its run and its member."""
    for role, forecast in opened.items():
        axes = [axis for axis in (RUN, MEMBER) if axis in forecast.dims]
        for position in np.ndindex(*(forecast.sizes[axis] for axis in axes)):
            one = forecast.sel(time=[time]).isel(dict(zip(axes, position, strict=True)))
            labels = {RUN: role, MEMBER: 0} | {axis: one[axis].item() for axis in axes}
            yield labels, one


def _true_tracks(
    weather: xr.Dataset, criteria: Criteria | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the lows of the first time, which are numbered from the deepest, and their fixes."""
    lows = find_lows(weather, most=10**9, criteria=criteria).to_dataframe()
    lows["storm"] = lows.index + 1
    frames = six_hourly(weather_frames(weather, None), None)
    trackers = follow(frames, list(lows[_FIX[:2]].to_numpy()), criteria)
    return lows, _fixes(lows.storm, trackers, _FIX)


def _fixes(storms: pd.Series, trackers: Sequence[Tracker | Storm], fix: list[str]) -> pd.DataFrame:
    rows = [
        (storm, time, *centre)
        for storm, tracker in zip(storms, trackers, strict=True)
        for time, centre in zip(tracker.times, tracker.centres, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["storm", "time", *fix])
    return table.astype({"time": "datetime64[ns]"} | dict.fromkeys(fix, float))


def _measures(errors: pd.DataFrame) -> list[str]:
    return [name for name in _UNITS if name in errors]


def _forecasts(names: list[str]) -> list[str]:
    return [f"forecast_{name}" for name in names]


def _errors(
    truth: pd.DataFrame, forecast: pd.DataFrame, storms: pd.Series, fix: list[str]
) -> pd.DataFrame:
    """Return each true fix of these storms with the forecast's, and the errors between them."""
    truth = truth[truth.storm.isin(storms)].sort_values(["storm", "time"])
    forecast = forecast.rename(columns=dict(zip(fix, _forecasts(fix), strict=True)))
    table = truth.merge(forecast.astype({"storm": truth.storm.dtype}), "left", ["storm", "time"])
    earlier = table.groupby("storm")[_FIX[:2]].shift()
    here, before = (to_xyz(own.latitude, own.longitude) for own in (table, earlier))
    there = to_xyz(table.forecast_latitude, table.forecast_longitude)
    with np.errstate(invalid="ignore"):  # a storm that stands still has no direction
        right = np.cross(here, before)
        right /= np.linalg.norm(right, axis=1, keepdims=True)
    bearing = np.arctan2((there * right).sum(1), (there * np.cross(here, right)).sum(1))
    km = distance_km(here, there)
    return table.assign(
        lost=table.forecast_latitude.isna(),
        track_error=km,
        along_track=km * np.cos(bearing),
        cross_track=km * np.sin(bearing),
        **{f"{name}_error": table[f"forecast_{name}"] - table[name] for name in fix[2:]},
    )
