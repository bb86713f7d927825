"""Select the variables, levels, period and region that a user asks for."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, is_number, one_or_several, python_number, shown
from graphcast.weather.layouts.names import name_in
from graphcast.weather.times import Time, format_time, parse_time

Box = tuple[float, float, float, float]  # south, north, west, east; bounds included


def long_names(fields: xr.Dataset, variables: Sequence[str]) -> list[str]:
    given = map(str, one_or_several(variables, "the names of variables"))
    return list(dict.fromkeys(name_in(fields, name) for name in given))


def select(
    fields: xr.Dataset, variables: Sequence[str], levels: Sequence[int], owner: str
) -> xr.Dataset:
    """Return the named variables and levels, or all if none is named, in their own order."""
    names, levels = long_names(fields, variables), _as_levels(levels)
    if absent := [name for name in names if name not in fields]:
        there = ", ".join(map(str, fields))
        raise InputError(f"{owner} has no {', '.join(absent)}. It has {there}.")
    fields = fields[[name for name in fields if name in names or not names]]
    if not (len(levels) and "level" in fields.dims):
        return fields
    if unknown := sorted(set(levels) - set(fields.level.values.tolist())):
        there = ", ".join(map(str, fields.level.values))
        raise InputError(f"{owner} has no level {unknown[0]}. It has {there} hPa.")
    return fields.sel(level=sorted(set(levels)))


def _as_levels(levels: Sequence[int]) -> list[int]:
    listed = [python_number(level) for level in one_or_several(levels, "levels in hPa")]
    if not all(map(is_number, listed)):
        raise InputError(f"Expected levels in hPa, got {shown(levels)}.")
    return listed


def between(weather: xr.Dataset, since: Time | None, until: Time | None) -> xr.Dataset:
    """Return the frames from `since` to `until`, both included. None leaves that end open."""
    if "time" not in weather.dims:
        raise InputError("The data has no variable that changes with time.")
    times = weather.time.values
    first = 0 if since is None else int(np.searchsorted(times, parse_time(since)))
    end = len(times) if until is None else int(np.searchsorted(times, parse_time(until), "right"))
    if end <= first:
        raise InputError(
            "No frame lies from --since to --until. The data starts at "
            f"{format_time(times[0])} and ends at {format_time(times[-1])}."
        )
    return weather.isel(time=slice(first, end))


def in_box(latitude: np.ndarray, longitude: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows and which columns lie in a box, which runs east from its west bound."""
    south, north, west, east = box
    width = east - west if east >= west else (east - west) % 360
    return (south <= latitude) & (latitude <= north), (longitude - west) % 360 <= width


def cut_out(fields: xr.Dataset, box: Box | None) -> xr.Dataset:
    """Return the points in a box, with longitudes that ascend from its west bound."""
    if box is None:
        return fields
    rows, columns = in_box(fields.latitude.values, fields.longitude.values, box)
    if not (rows.any() and columns.any()):
        raise InputError("The model's grid has no point in this region.")
    inside = fields.isel(latitude=rows, longitude=columns)
    west, own = box[2] - (360 if box[2] > box[3] and box[2] > 180 else 0), inside.longitude
    unwrapped = own.copy(data=own.values - 360 * ((own.values - west) // 360))
    return inside.assign_coords(longitude=unwrapped.variable).sortby("longitude")
