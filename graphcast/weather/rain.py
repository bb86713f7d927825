"""Six-hour rain from hourly amounts, and only from those."""

from functools import partial

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.lazy import Selection, gaps, lazy_variable, mark_gaps
from graphcast.weather.times import HOUR
from graphcast.weather.variables import describe

HOURLY, SIX_HOURLY = "total_precipitation", "total_precipitation_6hr"
RUNNING_TOTAL = "since the start of a forecast"
_ENOUGH_POINTS = 20
_CURE = "Give `tp` for every hour, as ERA5 has it"


def with_six_hour_rain(weather: xr.Dataset, *, remote: bool) -> xr.Dataset:
    if SIX_HOURLY in weather or HOURLY not in weather:
        return weather
    hourly = weather[HOURLY]
    if hourly.dims != ("time", "latitude", "longitude") or "summed" in hourly.attrs:
        return weather
    times = weather.indexes["time"]
    hours = np.stack([times.get_indexer(times - back * HOUR) for back in range(5, -1, -1)], axis=1)
    complete = ((hours >= 0) & ~gaps(hourly).values[hours]).all(axis=1)
    # With amounts for less than an hour, the six on the hour would be a part of the rain.
    if not complete.any() or np.diff(times[~gaps(hourly).values]).min() < HOUR:
        return weather
    total = lazy_variable(hourly.sizes, partial(_sum, hourly.variable, hours, complete))
    total.attrs = hourly.attrs | describe(SIX_HOURLY).attributes
    mark_gaps(total, xr.DataArray(~complete, {"time": times}))
    # In the cloud, the test waits until a frame is read.
    if not remote and _is_running_total(hourly.variable, hours[complete]):
        return weather.assign({HOURLY: hourly.assign_attrs(summed=RUNNING_TOTAL)})
    return weather.assign({SIX_HOURLY: total})


def why_no_six_hour_rain(hourly: xr.DataArray) -> str:
    if "summed" in hourly.attrs:
        return f"its `tp` is summed {hourly.attrs['summed']}. {_CURE}"
    return (
        f"its `tp` is not there for six hours in a row, and one hour is a sixth of the rain. "
        f"{_CURE}. Only if each value is already the sum of the six hours before it, rename it "
        f"to {SIX_HOURLY}"
    )


def _is_running_total(hourly: xr.Variable, windows: np.ndarray) -> bool:
    sample = np.unique([*windows[::6][:8], windows[-1]], axis=0)
    growth = [_growing_points(hourly[hours].values) for hours in sample]
    # At a few points, real rain can grow for six hours, but not day after day.
    persistent = len(growth) >= 3 and np.count_nonzero(growth) >= 0.75 * len(growth)
    return bool(persistent) or max(growth) >= _ENOUGH_POINTS


def _sum(hourly: xr.Variable, hours: np.ndarray, complete: np.ndarray, at: Selection) -> np.ndarray:
    times, rows, columns = at.values()
    wanted = np.arange(len(hours))[times]
    totals = np.full((len(wanted), *hourly[0, rows, columns].shape), np.nan, np.float32)
    for total, time in zip(totals, wanted, strict=True):
        if complete[time]:
            amounts = hourly[hours[time]].values  # whole, since a few points prove nothing
            if _growing_points(amounts) >= _ENOUGH_POINTS:
                raise InputError(f"The data's `tp` is summed {RUNNING_TOTAL}. {_CURE}.")
            total[:] = amounts[:, rows][:, :, columns].sum(axis=0, dtype=float)
    return totals


def _growing_points(amounts: np.ndarray) -> int:
    """How many are wet, if the rain eases at none. A running total falls only to start again."""
    amounts = np.nan_to_num(amounts.reshape(len(amounts), -1))
    noise = 1e-3 * abs(amounts).max()  # from packing
    changes = np.diff(amounts, axis=0)
    grows = (changes.min(axis=1) >= -noise) & (changes.max(axis=1) > noise)
    if grows.sum() < len(changes) - 1:
        return 0
    # A total that was shared out over its hours may grow too, but it keeps one pattern.
    strengths = np.linalg.svd(amounts, compute_uv=False)
    one_pattern = len(strengths) > 1 and strengths[1] <= 1e-3 * strengths[0]
    return 0 if one_pattern else int((amounts.max(axis=0) > noise).sum())
