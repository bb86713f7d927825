"""One file's fields in GraphCast's names, units and order of axes."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from graphcast.errors import InputError
from graphcast.weather.axes import AXES, MEMBER, canonical_axes
from graphcast.weather.lazy import Selection, keep_only_gaps, lazy_variable
from graphcast.weather.variables import LONG_NAMES, Unit, Variable, describe

TIME_MEAN = "time: mean"


def canonical_fields(source: xr.Dataset) -> Iterator[xr.DataArray]:
    for part in canonical_axes(source):
        for name, field in part.data_vars.items():
            variable = _identify(str(name), field)
            extra = [d for d in field.dims if d not in (*AXES, "expver") and field.sizes[d] > 1]
            if not {"latitude", "longitude"} <= set(field.dims):
                continue
            if not extra:
                yield _canonical_field(field, variable)
            elif variable.kind != "unknown":
                count = field.sizes[extra[0]]
                raise InputError(f"`{name}` has {count} values of `{extra[0]}`; select one")


def is_time_mean(field: xr.DataArray) -> bool:
    stated = re.search(r"time: *mean", str(field.attrs.get("cell_methods")))
    return bool(stated) or str(field.attrs.get("GRIB_stepType")).startswith("avg")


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
    if variable.kind == "static":
        field = field.isel({"time": 0, MEMBER: 0}, missing_dims="ignore")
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
    averaged = is_time_mean(field) and variable.kind != "static"
    return (
        variable.attributes
        | ({"cell_methods": TIME_MEAN} if averaged else {})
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
