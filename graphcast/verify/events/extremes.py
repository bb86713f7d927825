"""Score forecasts of heat and cold beyond what is usual for a place, month and hour."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from graphcast import demo
from graphcast._util.errors import InputError, check_function, check_type, within
from graphcast._util.netcdf import open_netcdf
from graphcast._util.progress import Progress, unreported
from graphcast.verify.align.alignment import Aligned
from graphcast.verify.align.reading import LeadBatch
from graphcast.verify.sums import Named
from graphcast.weather.grids import PLANE
from graphcast.weather.lazy import gaps
from graphcast.weather.meaning import check_is_weather
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.origin import credited
from graphcast.weather.sources.transfer_size import fetching
from graphcast.weather.times import format_time, parse_period

TEMPERATURE = "2m_temperature"
GAINS = np.unique([*np.geomspace(0.8, 4.5, 24).round(2), 1])
FEWEST_FRAMES = 28
Extreme = Literal["heat", "cold"]
_QUANTILES = {"cold": 0.02, "median": 0.5, "heat": 0.98}
_MOST_VALUES = 2**27  # in memory at once


def thresholds(
    reference: Sources,
    period: str | None = None,
    *,
    months: Sequence[int] = range(1, 13),
    on_progress: Progress = unreported,
) -> xr.Dataset:
    """Compute the percentiles of 2 m temperature that define extreme heat and cold.

    The bundled ones are from January and February of four simulated years, averaged over the hours.

    Args:
        reference: Anything that `open_weather` takes. "demo" without a `period` returns the bundled
            thresholds, which have no axis `hour`.
        period: The reference period in UTC, as "START/END". The default is all the data.
        months: The months to compute, from 1 to 12.
        on_progress: A function that gets the share that is done, from 0 to 1.

    Returns:
        `cold`, `median` and `heat` in K, on (month, hour, latitude, longitude). They are the 2nd,
        50th and 98th percentiles, and NaN for a month and hour with under 28 frames.
    """
    check_type(str | None, "text such as 1990-01-01/2019-12-31", period=period)
    check_function(on_progress=on_progress)
    months = within(months, 1, 12, "months")
    if isinstance(reference, str) and reference == "demo" and period is None:
        return open_netcdf(demo.THRESHOLDS).load()
    weather = open_weather(reference)
    if TEMPERATURE not in weather or "time" not in weather[TEMPERATURE].dims:
        raise InputError(f"Thresholds need {TEMPERATURE}, which the data lacks.")
    check_is_weather(weather[[TEMPERATURE]], "A threshold")
    field, times = weather[TEMPERATURE], weather.indexes["time"]
    usable = ~gaps(field).values & (times == times.floor("6h"))
    if period:
        first, last = parse_period(period)
        usable &= (first <= times) & (times <= last)
    months, hours = sorted(set(months)), [0, 6, 12, 18]
    values = np.full((3, len(months), len(hours), *field.shape[1:]), np.nan, np.float32)
    frames = np.zeros(values.shape[1:3], int)
    read = weather[[TEMPERATURE]].isel(time=usable & times.month.isin(months))
    with fetching(read):
        for done, (i, j) in enumerate(np.ndindex(frames.shape)):
            chosen = np.flatnonzero(usable & (times.month == months[i]) & (times.hour == hours[j]))
            if len(chosen) >= FEWEST_FRAMES:
                step = max(1, _MOST_VALUES // (len(chosen) * field.longitude.size))
                for row in range(0, field.latitude.size, step):
                    on_progress((done + row / field.latitude.size) / frames.size)
                    sample = field[chosen, row : row + step].values
                    sample = sample[np.isfinite(sample).any(axis=(1, 2))]
                    if len(sample) >= FEWEST_FRAMES:  # a point with any missing value gets none
                        values[:, i, j, row : row + step] = np.quantile(
                            sample, [*_QUANTILES.values()], 0
                        )
                        frames[i, j] = len(sample)
    if not frames.any():
        raise InputError(
            f"Thresholds need {FEWEST_FRAMES} frames of {TEMPERATURE} at one hour of the day in "
            f"the month, and the reference period{f' {period}' if period else ''} has fewer."
        )
    axes = ("month", "hour", *PLANE)
    span = (format_time(time) for time in times.values[usable][[0, -1]])
    limits = xr.Dataset(
        {name: (axes, v, {"units": "K"}) for name, v in zip(_QUANTILES, values, strict=True)},
        {"month": months, "hour": hours, "frames": (axes[:2], frames)}
        | {axis: field[axis] for axis in PLANE},
        {"period": " to ".join(span)},
    )
    return credited(limits, weather)


def threshold_at(limits: xr.Dataset, name: str, time: np.datetime64 | pd.Timestamp) -> np.ndarray:
    """Return the threshold `name` at a time as (point,), or NaN if its month or hour has none.

    Thresholds without an axis `hour` apply at every hour.
    """
    at = {axis: getattr(pd.Timestamp(time), axis) for axis in ("month", "hour")}
    try:
        frame = limits[name].sel({axis: at[axis] for axis in at if axis in limits.dims})
    except KeyError:
        return np.full(limits.latitude.size * limits.longitude.size, np.nan)
    return frame.transpose(*PLANE).values.ravel()


def in_season(kind: Extreme, latitude: np.ndarray, month: int) -> np.ndarray:
    """Return which latitudes are poleward of 20° and in summer for heat, or winter for cold."""
    northern_summer = (month in (6, 7, 8)) - (month in (12, 1, 2))
    return latitude * northern_summer * (1 if kind == "heat" else -1) > 20


def statistics(
    kind: Extreme, limits: xr.Dataset, land: np.ndarray, aligned: Aligned, block: LeadBatch
) -> Named:
    """Return the areas of `hits`, of `warnings` and of `events`, on (lead, gain)."""
    latitude = aligned.grid.points()[0]
    sums = {n: np.zeros((len(block.valid), len(GAINS))) for n in ("hits", "warnings", "events")}
    sign = 1 if kind == "heat" else -1
    for j, time in enumerate(block.valid):
        median, limit = (threshold_at(limits, name, time) for name in ("median", kind))
        counts = in_season(kind, latitude, time.month) & land
        counts &= np.isfinite(limit + block.forecast[j] + block.truth[j])
        areas, median, limit = aligned.areas[counts], median[counts], limit[counts]
        boosted = median + GAINS[:, None] * (block.forecast[j, counts] - median)
        warned, happened = (sign * (v - limit) > 0 for v in (boosted, block.truth[j, counts]))
        for name, where in zip(sums, (warned & happened, warned, happened), strict=True):
            sums[name][j] = where @ areas
    return sums


def precision_and_recall(sums: Named) -> Named:
    return {"precision": sums["hits"] / sums["warnings"], "recall": sums["hits"] / sums["events"]}
