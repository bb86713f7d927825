"""Identify a field's variable from its name, and its level if the name includes one."""

import re
from collections.abc import Collection, Hashable

import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.layouts.rain import rain_name
from graphcast.weather.times import LEAD
from graphcast.weather.variables import (
    HEIGHTS,
    HOURLY,
    Variable,
    describe,
    full_name,
    long_name,
    rain_among,
)

_WITH_LEVEL = re.compile(r"([a-z_]+?)_?(\d{1,4})(?:_?(mb|hpa))?")
_STANDARD_LEVELS = {1, 2, 3, 5, 7, 10, 20, 30, 70, *range(50, 1001, 25)}


def identify(field: xr.DataArray, others: Collection[Hashable]) -> tuple[Variable, xr.DataArray]:
    """Return the variable, and the field with the level and units that its name implies.

    `others` are the names in its file.
    """
    name = _without_prefix(str(field.name))
    if "level" not in field.dims and (aloft := _level_in_name(field, others)):
        name, field = aloft[0], field.assign_coords(level=aloft[1])
    if name.lower() in HEIGHTS:
        field = field.assign_attrs(units=field.attrs.get("units") or "m")
    if name.lower() == "z" and _is_terrain(field):
        return describe("geopotential_at_surface"), field
    return describe(rain_name(full_name(name), field)), field


def is_known(name: str) -> bool:
    """Return whether a name is that of a variable in the table, with or without its level."""
    return describe(full_name(name)).kind != "unknown" or bool(_parsed(name.lower()))


def name_in(names: Collection[Hashable], variable: str) -> str:
    """Return the name under which data has a variable that the user asks for by any name.

    Rain that is asked for without a period is whichever rain the data has.
    """
    if not isinstance(variable, str):
        raise InputError(f"Expected a variable's name, got a {type(variable).__name__}.")
    name = variable if variable in names else full_name(variable)
    return name if name in names or name != HOURLY else rain_among(names) or name


def field_called(weather: xr.Dataset, name: str) -> xr.DataArray | None:
    """Return the field that a checkpoint means by another archive's name, such as `z500`."""
    if long_name(name) in weather:
        return weather[long_name(name)]
    short, level, _ = _parsed(name.lower()) or ("", 0, False)
    field = weather.get(long_name(short))
    there = field is not None and "level" in field.dims and level in field.indexes["level"]
    return field.sel(level=level, drop=True) if field is not None and there else None


def _without_prefix(name: str) -> str:
    """Drop the group that Aurora puts before a name, as in `surf_2t`."""
    grouped = re.fullmatch("(?:surf|atmos|static)_(.+)", name)
    return grouped[1] if grouped and is_known(grouped[1]) else name


def _level_in_name(field: xr.DataArray, others: Collection[Hashable]) -> tuple[str, int] | None:
    name = str(field.name).lower()
    if not (found := _parsed(name)):
        return None
    short, level, has_units = found
    if has_units or (level > 10 and not (short in ("u", "v") and level in (20, 100, 200))):
        return short, level
    # `u10`, `u100` and `t2` are heights in metres to some tools, and pressures to others.
    names = {str(other).lower() for other in others}
    if f"{name}m" in names:
        return short, level
    described = f"{field.attrs.get('long_name')} {field.attrs.get('GRIB_typeOfLevel')}"
    is_height = (long_name(name) != name and level <= 10) or re.search(
        r"\d ?m(\b|et)|height", described, re.I
    )
    in_a_series = any((other := _parsed(n)) and other[0] == short and other[1] > 200 for n in names)
    return (short, level) if in_a_series and not is_height and level > 2 else None


def _parsed(name: str) -> tuple[str, int, bool] | None:
    found = _WITH_LEVEL.fullmatch(name)
    if not (found and describe(long_name(found[1])).kind == "aloft"):
        return None
    level, has_units = int(found[2]), bool(found[3])
    return (found[1], level, has_units) if has_units or level in _STANDARD_LEVELS else None


def _is_terrain(field: xr.DataArray) -> bool:
    """Return whether a field `z` is the terrain: it has no level, and is constant in time."""
    # Where a file has one pressure level, cfgrib gives it to the surface fields too.
    if "level" in field.coords and field.attrs.get("GRIB_typeOfLevel") != "surface":
        return False
    axes = [axis for axis in ("time", LEAD) if field.sizes.get(axis, 1) > 1]
    if not axes:
        return True
    first, last = (field.isel(dict.fromkeys(axes, end)).values for end in (0, -1))
    return not (abs(first - last) > 10).any()
