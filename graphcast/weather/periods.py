"""Find the accumulation period that a file states for its rain, and name the rain by it."""

import re
from collections.abc import Hashable, Iterator

import numpy as np
import xarray as xr

from graphcast.weather.times import HOUR, STEP
from graphcast.weather.variables import RAIN_NAMES, long_name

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


def rain_name(name: str, field: xr.DataArray) -> str:
    """Return the name for the period that the field states, or else the name that it has."""
    if stated := re.fullmatch(_IN_THE_NAME, name, re.IGNORECASE):
        return summed_over(int(stated[1]))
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
    for name in [name for name in source.data_vars if long_name(str(name)) == HOURLY]:
        if parts := list(_by_bounds(source, source[name])):
            yield from (part.to_dataset() for part in parts)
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
    for label, axis in rain.coords.items():
        bounds = source.variables.get(axis.attrs.get("bounds", axis.encoding.get("bounds")))
        if bounds is None or axis.ndim > 1 or not bounds.dtype.kind == axis.dtype.kind in "Mm":
            continue
        begin, end = np.atleast_2d(bounds.transpose(*axis.dims, ...).values).T
        hours = (end - begin) / HOUR
        if summed := re.search(r"(?:timsel|run)sum,(\d+)", str(source.attrs.get("history"))):
            # CDO's bounds run from the first time in a sum to the last, unless those had bounds.
            of_hours = np.isin(hours, (int(summed[1]) - 1, int(summed[1])))
            hours = np.where(of_hours, int(summed[1]), np.nan)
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
            yield rain.assign_attrs(summed="by CDO, from amounts that were not hourly")
        return
