"""Select the variables and levels that a user asks for."""

from collections.abc import Sequence

import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.variables import long_name


def long_names(fields: xr.Dataset, variables: Sequence[str]) -> list[str]:
    named = (name if name in fields else long_name(name) for name in variables)
    return list(dict.fromkeys(named))


def select(
    fields: xr.Dataset, variables: Sequence[str], levels: Sequence[int], owner: str
) -> xr.Dataset:
    """Return the named variables and levels, or all if none is named, in their own order."""
    names = long_names(fields, variables)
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
