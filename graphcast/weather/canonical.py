"""One file's fields in GraphCast's names, units and order of axes."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.axes import AXES, MEMBER, OTHER_LEVEL, canonical_axes
from graphcast.weather.lazy import Selection, keep_only_gaps, lazy_variable
from graphcast.weather.variables import LONG_NAMES, Unit, Variable, describe

LeftOut = dict[str, str]
"""Why a variable, or a part of it, could not be used. It matters only to those who need it."""


def canonical_fields(source: xr.Dataset, origin: str, left_out: LeftOut) -> Iterator[xr.DataArray]:
    for part in canonical_axes(source):
        for name, field in part.data_vars.items():
            if {"latitude", "longitude"} <= set(field.dims):
                variable = _identify(str(name), field)
                try:
                    canonical = _canonical_field(field, variable)
                except InputError as error:
                    left_out[variable.name] = f"in {origin}, {error}"
                else:
                    canonical.encoding["source"] = origin
                    yield canonical


def time_statistic(field: xr.DataArray) -> str:
    """Such as "mean", or nothing for the weather of one moment."""
    stated = re.search(
        r"time: *(mean|median|maximum|minimum)", str(field.attrs.get("cell_methods"))
    )
    averaged = str(field.attrs.get("GRIB_stepType")).startswith("avg")
    return stated[1] if stated else "mean" * averaged


def _identify(name: str, field: xr.DataArray) -> Variable:
    # Where a file has one pressure level, cfgrib gives it to the surface fields too.
    at_surface = "level" not in field.coords or field.attrs.get("GRIB_typeOfLevel") == "surface"
    if name != "z" or not at_surface:
        return describe(LONG_NAMES.get(name, name))
    if field.sizes.get("time", 1) > 1:
        first, last = field.isel(time=0).values, field.isel(time=-1).values
        if (abs(first - last) > 10).any():
            return describe("geopotential")  # its level is unknown, which a model will refuse
    return describe("geopotential_at_surface")


def _canonical_field(field: xr.DataArray, variable: Variable) -> xr.DataArray:
    field = field.squeeze([d for d in field.dims if d not in AXES and field.sizes[d] == 1])
    for dim in set(field.dims) - {*AXES, "expver"}:
        cures = {"month": "group by `dayofyear`", OTHER_LEVEL: "get pressure levels"}
        cure = cures.get(str(dim), "select one")
        raise InputError(f"`{field.name}` has {field.sizes[dim]} values of `{dim}`; {cure}")
    if variable.kind == "static":
        field = _timeless(field.isel({MEMBER: 0}, missing_dims="ignore"))
    wanted = {"time": variable.kind != "static", "level": variable.kind in ("aloft", "unknown")}
    axes = [a for a in AXES if a in field.dims or (a in field.coords and wanted.get(a))]
    unit = _unit_of(field, variable)

    values = field.variable
    if tuple(axes) != field.dims or (unit.scale, unit.offset) != (1, 0):
        sizes = {axis: field.sizes.get(axis, 1) for axis in axes}
        dtype = np.result_type(values.dtype, np.float32)
        values = lazy_variable(sizes, partial(_converted, values, unit), dtype)
    scalars = {a: field[a].variable.set_dims(a) for a in axes if a not in field.dims}
    # Not through the constructor, which would copy a long time axis for every variable.
    shell = field.reset_coords(drop=True).to_dataset(name=variable.name).assign_coords(scalars)
    result = shell.assign({variable.name: values.copy(deep=False)})[variable.name]
    result.attrs, result.encoding = _attributes(field, variable), field.encoding
    keep_only_gaps(result)
    return result


def _timeless(field: xr.DataArray) -> xr.DataArray:
    if "time" not in field.dims:
        return field
    first = field.isel(time=0, drop=True)
    values = lazy_variable(first.sizes, partial(_first_or_last, field.variable), field.dtype)
    return xr.DataArray(values, first.coords, name=field.name, attrs=field.attrs)


def _first_or_last(stored: xr.Variable, at: Selection) -> np.ndarray:
    """Merged into weather of other dates, a static field is NaN but for one end of the axis."""
    values = stored.isel(at | {"time": 0}).values
    return stored.isel(at | {"time": -1}).values if np.isnan(values).all() else values


def _converted(stored: xr.Variable, unit: Unit, at: Selection) -> np.ndarray:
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


def _attributes(field: xr.DataArray, variable: Variable) -> dict:
    if variable.kind == "unknown":
        return dict(field.attrs)
    statistic = "" if variable.kind == "static" else time_statistic(field)
    return (
        variable.attributes
        | ({"cell_methods": f"time: {statistic}"} if statistic else {})
        | ({"summed": field.attrs["summed"]} if "summed" in field.attrs else {})
    )


def _unit_of(field: xr.DataArray, variable: Variable) -> Unit:
    quantity = variable.quantity
    if variable.kind == "unknown":
        return Unit(quantity.units)
    known = {
        _plain(unit.name): unit for unit in (quantity.shown, *quantity.others, Unit(quantity.units))
    }
    stated = str(field.attrs.get("units") or quantity.units)
    if _plain(stated) not in known:
        raise InputError(f"expected `{field.name}` in {quantity.units}, got units of {stated!r}")
    return known[_plain(stated)]


def _plain(units: str) -> str:
    """`m**2 s**-2`, `m^2/s^2`, `m² s⁻²` and `m²/s²` all become `m2s-2`."""
    units = re.sub(r"[\s*^._{}]", "", units.lower().translate(str.maketrans("¹²⁻−", "12--")))
    for spelled, short in (r"degrees?", "deg"), (r"met(re|er)s?", "m"), (r"pascals?", "pa"):
        units = re.sub(spelled, short, units)
    return re.sub(r"/([a-z]+)(\d?)", lambda per: f"{per[1]}-{per[2] or 1}", units)
