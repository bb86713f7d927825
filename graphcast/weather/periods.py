"""Over which period a file says that its rain is summed. Each period has a name of its own."""

import re
from collections.abc import Hashable

import numpy as np
import xarray as xr

from graphcast.weather.times import HOUR
from graphcast.weather.variables import RAIN_NAMES, long_name

HOURLY = "total_precipitation"  # also for rain whose period is not stated
SIX_HOURLY = "total_precipitation_6hr"
RUNNING = "total_precipitation_since_start"
PER_HOURS = r"/ ?\(?(\d+) ?h(?:ours?|rs?)?\)?$"  # as in units of mm/6h
_IN_THE_NAME = r"(?:tp|total_precipitation)_?(\d\d?)(?:h|hr)?"
_IN_WORDS = r"(?<![\d.])(\d+|six|three)[ -]?h(?:rs?|ours?|ourly(?= accum| sum))?\b"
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
    keys = "period", "units", "long_name", "description", "comment", "cell_methods"
    for text in (str(field.attrs.get(key, "")).lower() for key in keys):
        if is_rain(text.replace(" ", "_")):
            continue  # the product's own `long_name`, which outlives a user's arithmetic
        if re.search(_FROM_THE_START, text):
            return RUNNING
        if stated := re.search(_IN_WORDS, text):
            return summed_over({"six": 6, "three": 3}.get(stated[1]) or int(stated[1]))
    return name


def with_periods_from_bounds(source: xr.Dataset) -> xr.Dataset:
    """Put what CF's time bounds say of the rain into its attribute `period`."""
    for name in [name for name in source.data_vars if long_name(str(name)) == HOURLY]:
        for axis in source[name].coords.values():
            bounds = source.variables.get(axis.attrs.get("bounds", axis.encoding.get("bounds")))
            if bounds is not None and bounds.dtype.kind == axis.dtype.kind in "Mm":
                begin, end = np.atleast_2d(bounds.transpose(*axis.dims, ...).values).T
                if np.array_equal(end, np.ravel(axis)) and (period := _period(begin, end)):
                    source = source.assign({name: source[name].assign_attrs(period=period)})
    return source


def _period(begin: np.ndarray, end: np.ndarray) -> str:
    hours = np.unique((end - begin) / HOUR)
    if len(hours) == 1:
        return f"{hours[0]:g} hours" if hours[0] else ""
    return "since the start" if (begin == begin[0]).all() else ""
