"""Compute six-hour rain from amounts over other periods."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.lazy import PLANE, Selection, gaps, is_filled, lazy_variable, mark_gaps
from graphcast.weather.meaning import MEAN, Meaning, restated
from graphcast.weather.periods import (
    HOURLY,
    RUNNING,
    SIX_HOURLY,
    hours_of,
    is_rain,
    rain_among,
    summed_over,
)
from graphcast.weather.provenance import with_left_out
from graphcast.weather.running_totals import (
    ENOUGH_POINTS,
    RainSeries,
    growing_points,
    grows_for_hours,
    grows_from_the_start,
)
from graphcast.weather.times import HOUR, LEAD, STEP
from graphcast.weather.variables import describe

RENAME_THE_TOTAL = f"if it is summed since the start, rename it to {RUNNING}"
_LEADS_TO_TELL = 6
_SINCE_THE_START = "since the start of a forecast"
_CURE = "Give `tp` for every hour, as ERA5 has it"


class _Term(NamedTuple):
    """One amount in a sum. `positions` holds its index along the axis for each frame, or −1."""

    field: xr.DataArray
    positions: np.ndarray
    sign: int = 1


def with_six_hour_rain(data: xr.Dataset, *, remote: bool) -> xr.Dataset:
    """Add or complete the sums of six hours, and complete any longer ones."""
    axis = LEAD if LEAD in data.dims else "time"
    if HOURLY in data and SIX_HOURLY not in data and axis in data.dims:
        data = _with_period_from_values(data, axis, remote)
    for hours in {6, *(own for own in map(hours_of, data) if own and own > 6)}:
        data = _with_sums(data, hours)
    if axis == LEAD and rain_among(data) == RUNNING:  # its leads are further apart
        apart = np.diff(np.union1d(data[LEAD].values, [0 * HOUR]))
        data = _with_sums(data, apart.max() / HOUR) if (apart > STEP).any() else data
    return data


def check_is_no_total(forecast: xr.Dataset, name: str) -> None:
    """Raise `InputError` if a forecast's rain is named for a period, but adds up from its start."""
    if hours_of(name) and name in forecast and LEAD in forecast[name].dims and forecast[name].size:
        rain = forecast[name].isel({LEAD: slice(_LEADS_TO_TELL)})
        rain = rain.isel({dim: 0 for dim in rain.dims if dim not in (LEAD, *PLANE)})
        series = RainSeries(rain, start := rain.time.values[()])
        # A map that is the same everywhere is made up, or a single point, and proves nothing.
        if np.ptp(amounts := rain.values, axis=(-2, -1)).any():
            series.add(amounts, start + rain[LEAD].values)
        if Meaning.of(rain).is_state and (found := series.finding()):
            raise InputError(f"The forecast's {replace(found, cure=RENAME_THE_TOTAL)}.")


def with_rain_of(names: Iterable[Hashable], data: xr.Dataset) -> xr.Dataset:
    """Add the rain among `names` that the data lacks, where its other periods add up to it."""
    for hours in {hours_of(name) for name in names if name not in data}:
        data = _with_sums(data, hours) if hours else data
    return data


def _with_sums(data: xr.Dataset, hours: float) -> xr.Dataset:
    """Add or complete the sums of so many hours, along the leads or else the times."""
    axis, name = LEAD if LEAD in data.dims else "time", summed_over(hours)
    if axis not in data.dims:
        return data
    given = name in data
    too_early = axis == LEAD and given and data[LEAD].values[0] < hours * HOUR
    if given and not too_early and not gaps(data[name]).any():
        return data
    sums = list(_sums(data, axis, hours))
    if not sums or (given and len(sums) == 1 and not too_early):
        return data
    like = sums[0][0].field
    kind = like.dims, Meaning.of(like).qualifier
    sums = [s for s in sums if (s[0].field.dims, Meaning.of(s[0].field).qualifier) == kind]
    choice = np.select([_complete(terms, axis) for terms in sums], range(len(sums)), -1)
    if (choice < 0).all():
        why = f"none of its sums is of {hours:g} hours after the start"
        return with_left_out(data.drop_vars(name), {name: why}) if given else data
    total = lazy_variable(like.sizes, partial(_read, sums, choice, like.get_axis_num(axis)))
    total.attrs = restated(like, name=name).attrs
    mark_gaps(total, gaps(like).copy(data=choice < 0))
    return data.assign({name: total})


def why_no_six_hour_rain(data: xr.Dataset) -> str:
    """Return why the data's rain gives no six-hour sums, or "" if it has no rain."""
    cure = (
        f"Only if each value is the sum of the six hours before it, rename it to {SIX_HOURLY}, "
        f"or for a day's to {summed_over(24)}"
    )
    hourly = Meaning.of(data[HOURLY]) if HOURLY in data else Meaning(HOURLY)
    if hourly.over_time:
        return f"its `tp` holds monthly or other means over time. {_CURE}"
    if hourly.summed:
        return f"its `tp` is summed {hourly.summed}. {_CURE}"
    if not hourly.is_state:
        return f"its `tp` is only the {hourly.qualifier}"
    if LEAD in data.dims and RUNNING in data:
        return "its `tp` is summed since the start, and no two of its leads are six hours apart"
    if RUNNING in data:
        return f"its `tp` is summed {_SINCE_THE_START}. {_CURE}"
    if LEAD in data.dims and HOURLY in data:
        return (
            f"its `tp` is not there for six hours in a row, and states no longer period. {cure}; "
            f"if it is summed since the start, to {RUNNING}"
        )
    if HOURLY in data:
        return (
            "its `tp` is not there for six hours in a row, and one hour is a sixth of the rain. "
            f"{_CURE}. {cure}"
        )
    others = [describe(str(name)).label for name in data if is_rain(name) and name != SIX_HOURLY]
    return f"its {others[0]} does not add up to periods of six hours" if others else ""


def _sums(data: xr.Dataset, axis: str, hours: float = 6) -> Iterator[list[_Term]]:
    """Yield each way to make so many hours out of what the data has, the most direct first."""
    ends, span = data.indexes[axis], hours * HOUR

    def term(name: str, back: np.timedelta64, where: np.ndarray | bool = True) -> _Term:
        return _Term(data[name], np.where(where, ends.get_indexer(ends - back), -1))

    whole = ends >= span if axis == LEAD else True  # a forecast has no rain from before its start
    own = sorted({1, *filter(None, map(hours_of, data))}, reverse=True)
    periods = [
        h for h in own if not hours % h and _is_summable(data, summed_over(h), axis, h < hours)
    ]
    for part in periods:
        yield [
            term(summed_over(part), back * HOUR, whole) for back in np.arange(0, hours, part)[::-1]
        ]
    if axis == LEAD and _is_summable(data, RUNNING, axis):
        yield [term(RUNNING, 0 * HOUR, ends == span)]
        yield [term(RUNNING, 0 * HOUR), term(RUNNING, span)._replace(sign=-1)]
        for part in periods:  # a running total's first file looks like any other period
            first = term(summed_over(part), span, ends == span + part * HOUR)
            yield [term(RUNNING, 0 * HOUR), first._replace(sign=-1)]


def _is_summable(data: xr.Dataset, name: str, axis: str, is_a_part: bool = True) -> bool:
    if name not in data or axis not in data[name].dims:
        return False
    meaning = Meaning.of(data[name])
    # Means and differences add up, but spreads and extremes do not.
    adds_up = not meaning.over_time and meaning.over_members in ("", MEAN)
    if meaning.summed or (is_a_part and not adds_up):
        return False
    if name != HOURLY:
        return True
    ends = data[axis].values[is_filled(data[name], axis)]
    # With amounts for less than an hour, those on the hour would be a part of the rain.
    return not (np.diff(ends) < HOUR).any()


def _complete(terms: list[_Term], axis: str) -> np.ndarray:
    """Return where all of the terms are there, on the field's axes other than the plane's."""
    there = (
        ~gaps(field).variable.isel({axis: positions}) & xr.Variable(axis, positions >= 0)
        for field, positions, _ in terms
    )
    return np.all([term.values for term in there], axis=0)


def _read(sums: list[list[_Term]], choice: np.ndarray, axis: int, at: Selection) -> np.ndarray:
    like = sums[0][0].field
    *leading, rows, columns = (np.arange(like.sizes[dim])[at[dim]] for dim in at)
    totals = np.full((*map(len, leading), len(rows), len(columns)), np.nan, np.float32)
    for place in np.ndindex(totals.shape[:-2]):
        frame = tuple(positions[i] for positions, i in zip(leading, place, strict=True))
        if choice[frame] >= 0:
            terms = sums[choice[frame]]
            amounts = np.array(  # whole, since a few points prove nothing
                [
                    field.variable[*frame[:axis], positions[frame[axis]], *frame[axis + 1 :]].values
                    for field, positions, _ in terms
                ]
            )
            if (
                len(terms) == 6
                and terms[0].field.name == HOURLY
                and growing_points(amounts) >= ENOUGH_POINTS
            ):
                raise InputError(f"The data's `tp` is summed {_SINCE_THE_START}. {_CURE}.")
            signs = np.array([term.sign for term in terms], float)
            totals[place] = np.tensordot(signs, amounts[:, rows][:, :, columns], 1)
    return totals


def _with_period_from_values(data: xr.Dataset, axis: str, remote: bool) -> xr.Dataset:
    """Relabel rain that states no period as a running total, if its values never decrease."""
    field = data[HOURLY]
    if axis not in field.dims:
        return data
    series = field.isel({dim: 0 for dim in field.dims if dim not in (axis, *PLANE)})
    if axis == LEAD and RUNNING not in data and grows_from_the_start(series):
        return data.drop_vars(HOURLY).assign({RUNNING: field})
    # In the cloud, the test waits until a frame is read.
    if remote or not _is_summable(data, HOURLY, axis):
        return data
    hours = next(terms for terms in _sums(series.to_dataset(), axis))
    windows = np.stack([term.positions for term in hours], axis=1)[_complete(hours, axis)]
    if len(windows) and grows_for_hours(series.variable, windows):
        return data.assign({HOURLY: restated(field, summed=_SINCE_THE_START)})
    return data
