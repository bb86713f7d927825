"""Open climatologies, and find the day and hour that apply to a date.

Means on one year of dates, as from CDO's `yhourmean`, `ydaymean`, `ymonmean` and `dhourmean`, are
matched by the day of the calendar, and without a 29 February that day takes the 28th.
"""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from graphcast import demo
from graphcast._util.errors import InputError
from graphcast.weather.lazy import Indexer, lazy_variable
from graphcast.weather.meaning import Meaning
from graphcast.weather.opening import YEAR_LENGTH, Sources, listed, open_weather

_MARCH = 60  # its first day in a common year


def open_climatology(sources: Sources) -> xr.Dataset:
    """Open climatological means as one lazy dataset.

    Args:
        sources: Anything that `open_weather` takes, where "demo" is the demo's climatology. The
            means are on `dayofyear` and `hour`, on either, or on neither. Means on one year of
            dates, as CDO writes them, are put on those axes.

    Returns:
        A dataset with GraphCast's long names and SI units, on ([dayofyear,] [hour,] level,
        latitude, longitude).
    """
    named = [demo.CLIMATOLOGY if isinstance(s, str) and s == "demo" else s for s in listed(sources)]
    climatology = open_weather(named)
    if climatology.sizes.get("time", 1) > 1:
        return _by_day_and_hour(climatology)
    return climatology.squeeze("time", drop=True) if "time" in climatology.dims else climatology


def day_and_hour(climatology: xr.Dataset, valid: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    """Return the `dayofyear` and `hour` at which a climatology has the mean for each time."""
    return {
        "dayofyear": _days(valid, climatology.attrs.get(YEAR_LENGTH)),
        "hour": valid.hour.values,
    }


def _days(dates: pd.DatetimeIndex, year_length: int | None) -> np.ndarray:
    days, leap = dates.day_of_year.values, np.asarray(dates.is_leap_year)
    if year_length == 366:
        return days + (~leap & (days >= _MARCH))
    return days - (leap & (days >= _MARCH)) if year_length == 365 else days


def _by_day_and_hour(means: xr.Dataset) -> xr.Dataset:
    times = means.indexes["time"]
    length = 366 if times.is_leap_year.any() else 365
    days, hours = _days(times, length), times.hour.values
    timed = [str(name) for name, field in means.items() if "time" in field.dims]
    averaged = any(Meaning.of(means[name]).over_time for name in timed)
    if not averaged or len(set(zip(days, hours, strict=True))) < len(times):
        raise InputError(
            "Expected a climatology on `dayofyear` and `hour`, one year of means as from `cdo "
            f"yhourmean`, or a single mean, got {len(times)} times. To make one in xarray, use "
            "groupby(['time.dayofyear', 'time.hour']).mean()."
        )
    if times.month.is_unique and np.diff(np.sort(days)).min() > 20:  # each day has its month's mean
        year = pd.date_range("2000" if length == 366 else "2001", periods=length)
        axes, positions = {"dayofyear": year.day_of_year}, times.month.get_indexer(year.month)
    elif len(set(days)) == len(days):
        axes, positions = {"dayofyear": np.sort(days)}, np.argsort(days)
    elif len(set(hours)) == len(hours):
        axes, positions = {"hour": np.sort(hours)}, np.argsort(hours)
    else:
        table = pd.Series(range(len(times)), [days, hours]).unstack(fill_value=-1)
        axes, positions = {"dayofyear": table.index, "hour": table.columns}, table.values
    folded = {name: _folded(means[name], list(axes), positions) for name in timed}
    climatology = means.drop_dims("time").assign_coords({a: np.array(v) for a, v in axes.items()})
    return climatology.assign(folded).assign_attrs({YEAR_LENGTH: length})


def _folded(field: xr.DataArray, axes: list[str], positions: np.ndarray) -> xr.Variable:
    stored = field.variable.transpose("time", ...)
    sizes = dict(zip([*axes, *stored.dims[1:]], positions.shape + stored.shape[1:], strict=True))
    values = lazy_variable(sizes, partial(_read, stored, axes, positions), stored.dtype)
    values.attrs = field.attrs
    return values


def _read(stored: xr.Variable, axes: list[str], positions: np.ndarray, at: Indexer) -> np.ndarray:
    wanted = xr.Variable(axes, positions).isel({axis: at[axis] for axis in axes}).values
    frames = stored.isel({dim: at[dim] for dim in stored.dims[1:]}).isel(time=wanted.ravel())
    values = frames.values.reshape(wanted.shape + frames.shape[1:]).astype(float)
    values[wanted < 0] = np.nan
    return values
