"""Find the accumulation period that a file states for its rain, and name the rain by it."""

import re
from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import xarray as xr

from graphcast.weather.times import HOUR, STEP
from graphcast.weather.variables import RAIN_NAMES, describe, long_name

HOURLY = "total_precipitation"  # also for rain whose period is not stated
SIX_HOURLY = "total_precipitation_6hr"
RUNNING = "total_precipitation_since_start"
PER_HOURS = r"/ ?\(?(\d+) ?h(?:ours?|rs?)?\)?$"  # as in units of mm/6h
_IN_THE_NAME = r"(?:tp|total_precipitation)_?(\d\d?)(?:h|hr)?"
_IN_WORDS = (
    r"(?<![\d.])(\d+|six|three)[ -]?h(?:rs?|ours?|ourly(?= (accum|sum|total|precip|rain)))?\b"
)
_FROM_THE_START = r"(since|from) (the )?(forecast('s)? )?(start|beginning|init)"


def is_rain(name: Hashable) -> bool:
    return bool(re.fullmatch(RAIN_NAMES, str(name)))


def summed_over(hours: float) -> str:
    """Return the name of rain that is summed over so many hours."""
    return HOURLY if hours == 1 else f"{HOURLY}_{hours:g}hr"


def hours_of(name: Hashable) -> float | None:
    """Return the period that a name of rain states, or None if it states none."""
    return describe(str(name)).hours


def rain_among(names: Iterable[Hashable]) -> str | None:
    """Return the rain that "precipitation" stands for: that of six hours, or the nearest period."""
    rains = {str(name): hours_of(name) for name in names if is_rain(name)}
    fixed = {name: (hours < 6, abs(hours - 6)) for name, hours in rains.items() if hours}
    return min(fixed, key=fixed.__getitem__, default=RUNNING if RUNNING in rains else None)


def full_name(name: str) -> str:
    """Return a variable's long name, which for `tp12` and the like includes the period."""
    stated = re.fullmatch(_IN_THE_NAME, name, re.IGNORECASE)
    return summed_over(int(stated[1])) if stated else long_name(name)


def rain_name(name: str, field: xr.DataArray) -> str:
    """Return the name for the period that the field states, or else the name that it has."""
    if name != HOURLY:
        return name
    keys = "units", "long_name", "description", "comment", "cell_methods"
    for text in (str(field.attrs.get(key, "")).lower() for key in keys):
        if is_rain(text.replace(" ", "_")):
            continue  # our own `long_name`, which survives a user's arithmetic
        if re.search(_FROM_THE_START, text):
            return RUNNING
        if stated := re.search(_IN_WORDS, text):
            return summed_over({"six": 6, "three": 3}.get(stated[1]) or int(stated[1]))
    return name


def by_period(source: xr.Dataset) -> Iterator[xr.Dataset]:
    """Yield the source in parts, with its `tp` named and dated as its time bounds say."""
    for name in [name for name in source.data_vars if is_rain(full_name(str(name)))]:
        if parts := list(_by_bounds(source, source[name])):
            yield from (part.to_dataset().assign_attrs(source.attrs) for part in parts)
            source = source.drop_vars([name])
        elif source.attrs.get("GRIB_centre") == "kwbc" and _is_at_the_first_step(source[name]):
            source = source.assign({name: source[name].assign_attrs(comment="over 6 hours")})
    yield source


def _is_at_the_first_step(rain: xr.DataArray) -> bool:
    """Return whether the rain's only step is +6 h.

    cfgrib drops the period, but at that step NOAA's buckets and its running totals are the same.
    """
    return "step" in rain.coords and np.array_equal(np.ravel(rain.step), [STEP])


def _by_bounds(source: xr.Dataset, rain: xr.DataArray) -> Iterator[xr.DataArray]:
    name, history = full_name(str(rain.name)), str(source.attrs.get("history"))
    summed = re.search(r"(?:timsel|run)sum,(\d+)|(day)sum|(?:tim|mon|seas|year)sum", history)
    each = hours_of(name) or 1
    for label, axis in rain.coords.items():
        bounds = source.variables.get(axis.attrs.get("bounds", axis.encoding.get("bounds")))
        if bounds is None or axis.ndim > 1 or not bounds.dtype.kind == axis.dtype.kind in "Mm":
            continue
        begin, end = np.atleast_2d(bounds.transpose(*axis.dims, ...).values).T
        hours = (end - begin) / HOUR
        # A name that states a period stands, unless CDO has since summed it over a longer one.
        # The bounds of two periods span one, as do those of two halves that had bounds.
        of_halves = np.diff(end).min(initial=99 * HOUR) / HOUR <= each / (1 + ("runsum" in history))
        is_longer = (hours > each).any() or (summed and summed[1] == "2" and not of_halves)
        if name != HOURLY and not (summed and hours_of(name) and is_longer):
            return
        if summed:
            # CDO's bounds run from the first time in a sum to the last, unless those had bounds.
            whole = 24 if summed[2] else each * float(summed[1] or "nan")
            hours = np.where(np.isin(hours, (whole - each, whole)), whole, np.nan)
        if summed and summed[2]:  # the usual recipe shifts the times back, to make whole days
            end = end - min(_shift_in(history), 0 * HOUR)
        if not np.array_equal(end, np.ravel(axis)):
            others = [n for n, c in rain.coords.items() if n != label and c.dims == axis.dims != ()]
            rain = rain.drop_vars(others).assign_coords(
                {label: axis.copy(data=end.reshape(axis.shape))}
            )
        if len(end) > 1 and (begin == begin[0]).all():
            yield rain.rename(RUNNING)
            return
        for period in np.unique(hours[hours > 0]):
            own = dict.fromkeys(axis.dims, np.flatnonzero(hours == period))
            yield rain.isel(own).rename(summed_over(period))
        if summed and np.isnan(hours).all():
            yield rain.rename(HOURLY).assign_attrs(summed="by CDO, over a period that is not known")
        return


def _shift_in(history: str) -> np.timedelta64:
    """Return by how much CDO has shifted a file's times."""
    shifts = re.findall(r"shifttime,([+-]?\d+)(s|mi|h|d)", history)
    units = {"s": HOUR // 3600, "mi": HOUR // 60, "h": HOUR, "d": 24 * HOUR}
    return sum((int(count) * units[unit] for count, unit in shifts), 0 * HOUR)
