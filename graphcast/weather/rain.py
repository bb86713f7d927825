"""Six-hour rain from hourly amounts, and only from those."""

from functools import partial

import numpy as np
import xarray as xr

from graphcast.errors import InputError
from graphcast.weather.lazy import Selection, gaps, lazy_variable, mark_gaps
from graphcast.weather.times import HOUR
from graphcast.weather.variables import describe

HOURLY, SIX_HOURLY = "total_precipitation", "total_precipitation_6hr"
RUNNING_TOTAL = "since the start of a forecast"
_CURE = "Give `tp` for every hour, as ERA5 has it, or total_precipitation_6hr"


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
    if not remote:  # there, the same test waits until a frame is read
        try:
            total[np.flatnonzero(complete)[[0, -1]]].load()
        except _RunningTotal:
            return weather.assign({HOURLY: hourly.assign_attrs(summed=RUNNING_TOTAL)})
    return weather.assign({SIX_HOURLY: total})


def why_no_six_hour_rain(hourly: xr.DataArray) -> str:
    if hourly.attrs.get("summed") == RUNNING_TOTAL:
        return f"its `tp` is summed {RUNNING_TOTAL}. {_CURE}"
    return f"its `tp` is not there for six hours in a row, and one hour is a sixth of it. {_CURE}"


class _RunningTotal(InputError):
    pass


def _sum(hourly: xr.Variable, hours: np.ndarray, complete: np.ndarray, at: Selection) -> np.ndarray:
    times, rows, columns = at.values()
    wanted = np.arange(len(hours))[times]
    totals = np.full((len(wanted), *hourly[0, rows, columns].shape), np.nan, np.float32)
    for total, time in zip(totals, wanted, strict=True):
        if complete[time]:
            amounts = hourly[hours[time]].values  # whole, since a few points prove nothing
            if _only_grows(amounts):
                raise _RunningTotal(f"The data's `tp` is summed {RUNNING_TOTAL}. {_CURE}.")
            total[:] = amounts[:, rows][:, :, columns].sum(axis=0, dtype=float)
    return totals


def _only_grows(amounts: np.ndarray) -> bool:
    """From hour to hour, rain eases somewhere; a running total falls only when it starts again."""
    amounts = np.nan_to_num(amounts.reshape(len(amounts), -1))
    noise = 1e-3 * abs(amounts).max()  # from packing
    changes = np.diff(amounts, axis=0)
    grows = (changes.min(axis=1) >= -noise) & (changes.max(axis=1) > noise)
    if grows.sum() < len(changes) - 1 or (amounts[-1] > noise).sum() < 20:
        return False
    # A total that was shared out over its hours may grow too, but it keeps one pattern.
    strengths = np.linalg.svd(amounts, compute_uv=False)
    return bool(strengths[1] > 1e-3 * strengths[0])
