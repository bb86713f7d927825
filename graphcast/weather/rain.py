"""Compute six-hour rain from amounts over other periods."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.canonical import time_statistic
from graphcast.weather.lazy import PLANE, Selection, gaps, is_filled, lazy_variable, mark_gaps
from graphcast.weather.periods import HOURLY, RUNNING, SIX_HOURLY, is_rain, summed_over
from graphcast.weather.running_totals import (
    ENOUGH_POINTS,
    growing_points,
    grows_for_hours,
    grows_from_the_start,
)
from graphcast.weather.times import HOUR, LEAD, STEP
from graphcast.weather.variables import describe

_SINCE_THE_START = "since the start of a forecast"
_CURE = "Give `tp` for every hour, as ERA5 has it"


class _Term(NamedTuple):
    """One amount in a sum. `positions` holds its index along the axis for each frame, or −1."""

    field: xr.DataArray
    positions: np.ndarray
    sign: int = 1


def with_six_hour_rain(data: xr.Dataset, *, remote: bool) -> xr.Dataset:
    """Add or complete the sums of six hours, along a forecast's leads or the weather's times."""
    axis = LEAD if LEAD in data.dims else "time"
    if axis not in data.dims:
        return data
    given = SIX_HOURLY in data
    too_early = axis == LEAD and given and data[LEAD].values[0] < STEP
    if given and not too_early and not gaps(data[SIX_HOURLY]).any():
        return data
    if HOURLY in data and not given:
        data = _with_period_from_values(data, axis, remote)
    sums = list(_sums(data, axis))
    if not sums or (given and len(sums) == 1 and not too_early):
        return data
    like = sums[0][0].field
    sums = [terms for terms in sums if terms[0].field.dims == like.dims]
    choice = np.select([_complete(terms, axis) for terms in sums], range(len(sums)), -1)
    if (choice < 0).all():
        return data.drop_vars(SIX_HOURLY, errors="ignore")
    total = lazy_variable(like.sizes, partial(_read, sums, choice, like.get_axis_num(axis)))
    total.attrs = like.attrs | describe(SIX_HOURLY).attributes
    mark_gaps(total, gaps(like).copy(data=choice < 0))
    return data.assign({SIX_HOURLY: total})


def why_no_six_hour_rain(data: xr.Dataset) -> str:
    """Return why the data's rain gives no six-hour sums, or "" if it has no rain."""
    cure = f"Only if each value is the sum of the six hours before it, rename it to {SIX_HOURLY}"
    if HOURLY in data and time_statistic(data[HOURLY]):
        return f"its `tp` holds monthly or other means over time. {_CURE}"
    if HOURLY in data and "summed" in data[HOURLY].attrs:
        return f"its `tp` is summed {data[HOURLY].attrs['summed']}. {_CURE}"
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


def _sums(data: xr.Dataset, axis: str) -> Iterator[list[_Term]]:
    """Yield each way to make six hours out of what the data has, the most direct first."""
    ends = data.indexes[axis]

    def term(name: str, back: np.timedelta64, where: np.ndarray | bool = True) -> _Term:
        return _Term(data[name], np.where(where, ends.get_indexer(ends - back), -1))

    whole = ends >= STEP if axis == LEAD else True  # a forecast has no rain from before its start
    periods = [hours for hours in (6, 3, 2, 1) if _is_summable(data, summed_over(hours), axis)]
    for hours in periods:
        yield [term(summed_over(hours), back * HOUR, whole) for back in range(0, 6, hours)[::-1]]
    if axis == LEAD and RUNNING in data:
        yield [term(RUNNING, 0 * HOUR, ends == STEP)]
        yield [term(RUNNING, 0 * HOUR), term(RUNNING, STEP)._replace(sign=-1)]
        for hours in periods:  # a running total's first file looks like any other period
            first = term(summed_over(hours), STEP, ends == STEP + hours * HOUR)
            yield [term(RUNNING, 0 * HOUR), first._replace(sign=-1)]


def _is_summable(data: xr.Dataset, name: str, axis: str) -> bool:
    if name not in data or axis not in data[name].dims or "summed" in data[name].attrs:
        return False
    if name != HOURLY:
        return True
    ends = data[axis].values[is_filled(data[name], axis)]
    # With amounts for less than an hour, the six on the hour would be a part of the rain.
    return not time_statistic(data[name]) and not (np.diff(ends) < HOUR).any()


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
            if len(terms) == 6 and growing_points(amounts) >= ENOUGH_POINTS:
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
        return data.assign({HOURLY: field.assign_attrs(summed=_SINCE_THE_START)})
    return data
