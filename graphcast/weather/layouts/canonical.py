"""Convert one file's fields to GraphCast's names, units and order of axes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.grids import AXES, MEMBER, RUN
from graphcast.weather.layouts.axes import OTHER_LEVEL, canonical_axes
from graphcast.weather.layouts.conventions import meaning_in_file
from graphcast.weather.layouts.names import identify
from graphcast.weather.layouts.packing import unpacked
from graphcast.weather.layouts.rain import by_period
from graphcast.weather.layouts.units import unit_of
from graphcast.weather.lazy import GAPS, Indexer, has_gaps, lazy_variable
from graphcast.weather.meaning import Meaning
from graphcast.weather.provenance import LeftOut
from graphcast.weather.times import LEAD
from graphcast.weather.variables import CYCLONE_FIELDS, Unit, Variable

# Attributes that a field has only until it is merged with those of other files.
FILE, IS_ANALYSIS = "read_from_file", "is_at_lead_zero"
Labelled = TypeVar("Labelled", xr.DataArray, xr.Variable)


def canonical_fields(
    source: xr.Dataset, origin: str, left_out: LeftOut, init: np.datetime64 | None = None
) -> Iterator[xr.DataArray]:
    source = unpacked(source)
    for part in (part for whole in by_period(source) for part in canonical_axes(whole, init)):
        for given in part.data_vars.values():
            variable, field = identify(given, source.data_vars)
            meaning = meaning_in_file(field, variable, source, origin)
            try:
                canonical = _canonical_field(field, variable, meaning)
            except InputError as error:
                left_out[variable.name] = f"in {origin}, {error}"
            else:
                own = dict(field.attrs) if variable.kind == "unknown" else {}
                if has_gaps(field) and variable.kind != "static":
                    own[GAPS] = field.attrs[GAPS]
                canonical.attrs = own | meaning.attributes | {FILE: origin}
                yield canonical


def file_of(field: xr.DataArray) -> str:
    return field.attrs[FILE]


def without_file(field: Labelled) -> Labelled:
    """Return the field without the attributes that tell one file's part from another's."""
    result = field.copy(deep=False)
    result.attrs = {k: v for k, v in field.attrs.items() if k not in (FILE, IS_ANALYSIS)}
    return result


def grouped(reasons: LeftOut) -> list[str]:
    """Return a clause "names (reason)" for each reason. Long lists are counted."""
    names: dict[str, list[str]] = {}
    for name, why in reasons.items():
        names.setdefault(why, []).append(name)
    for why, same in names.items():
        if len(same) > 3 and all(map(os.path.dirname, same)):
            names[why] = [f"{same[0]} and {len(same) - 1:,} more"]
        elif len(storms := set(same) & set(CYCLONE_FIELDS)) > 3:
            names[why] = [*(n for n in same if n not in storms), f"{len(storms)} cyclone fields"]
    return [f"{', '.join(same)} ({why})" for why, same in names.items()]


def _canonical_field(field: xr.DataArray, variable: Variable, meaning: Meaning) -> xr.DataArray:
    if OTHER_LEVEL in field.dims and (variable.kind == "aloft" or field.sizes[OTHER_LEVEL] > 1):
        raise InputError(f"`{field.name}` is on levels of another kind; get pressure levels")
    field = field.squeeze([d for d in field.dims if d not in AXES and field.sizes[d] == 1])
    for dim in set(field.dims) - {*AXES, "expver"}:
        members = f"select one or, if they are an ensemble's members, rename it to `{MEMBER}`"
        cure = "group by `dayofyear`" if dim == "month" else members
        raise InputError(f"`{field.name}` has {field.sizes[dim]} values of `{dim}`; {cure}")
    if bare := [d for d in field.dims if d not in (*field.coords, "expver")]:
        raise InputError(f"the axis `{bare[0]}` of `{field.name}` comes without its values")
    changes = variable.kind != "static"
    if not changes:
        first = dict.fromkeys((RUN, MEMBER, LEAD), 0)
        field = _without_time(field.isel(first, missing_dims="ignore"))
    wanted = {"time": changes, LEAD: changes, "level": variable.kind in ("aloft", "unknown")}
    axes = [a for a in AXES if a in field.dims or (a in field.coords and wanted.get(a))]
    unit = Unit(meaning.units) if meaning.has_own_units else unit_of(field, variable)
    unit = replace(unit, offset=0) if meaning.is_relative else unit  # a spread of 2 °C is 2 K

    values = field.variable
    if tuple(axes) != field.dims or (unit.scale, unit.offset) != (1, 0):
        sizes = {axis: field.sizes.get(axis, 1) for axis in axes}
        dtype = np.result_type(values.dtype, np.float32)
        values = lazy_variable(sizes, partial(converted, values, unit), dtype)
    scalars = {a: field[a].variable.set_dims(a) for a in axes if a not in field.dims}
    # Not through the constructor, which would copy a long time axis for every variable.
    shell = field.reset_coords(drop=True).to_dataset(name=variable.name).assign_coords(scalars)
    # The encoding describes a file that the values no longer match.
    return shell.assign({variable.name: values.drop_encoding()})[variable.name]


def _without_time(field: xr.DataArray) -> xr.DataArray:
    if "time" not in field.dims:
        return field
    first = field.isel(time=0, drop=True)
    values = lazy_variable(first.sizes, partial(_first_or_last, field.variable), field.dtype)
    return xr.DataArray(values, first.coords, name=field.name, attrs=field.attrs)


def _first_or_last(stored: xr.Variable, at: Indexer) -> np.ndarray:
    """Read a static field at its first time, or at its last if the first is all NaN.

    When it was merged into weather of other dates, it has values only at one end of the axis.
    """
    values = stored.isel(at | {"time": 0}).values
    return stored.isel(at | {"time": -1}).values if np.isnan(values).all() else values


def converted(stored: xr.Variable, unit: Unit, at: Indexer) -> np.ndarray:
    """Read values in SI units on the axes of `at`, of which `stored` may lack some of length 1."""
    block = stored.isel({axis: at[axis] for axis in at if axis in stored.dims}).compute()
    if "expver" in block.dims:  # final and preliminary ERA5, each NaN where the other has data
        final, *later = (block.isel(expver=i) for i in range(block.sizes["expver"]))
        for preliminary in later:
            final = final.fillna(preliminary)
        block = final
    values = block.set_dims([axis for axis in at if axis not in block.dims] + list(block.dims))
    values = values.transpose(*at).isel({axis: at[axis] for axis in at if axis not in block.dims})
    if (unit.scale, unit.offset) == (1, 0):
        return np.array(values.values)
    return values.values.astype(float) * unit.scale + unit.offset
