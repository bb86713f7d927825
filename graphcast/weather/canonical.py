"""One file's fields in GraphCast's names, units and axes."""

import re
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import xarray as xr

from graphcast.errors import InputError
from graphcast.weather.variables import LONG_NAMES, Unit, Variable, describe

AXES = ("time", "dayofyear", "hour", "level", "latitude", "longitude")
_AXIS_ALIASES = {
    "latitude": ("lat",),
    "longitude": ("lon",),
    "level": ("pressure_level", "isobaricInhPa", "plev", "lev"),
}
AXIS_ATTRIBUTES = {
    "latitude": {"standard_name": "latitude", "units": "degrees_north"},
    "longitude": {"standard_name": "longitude", "units": "degrees_east"},
    "level": {"standard_name": "air_pressure", "units": "hPa", "positive": "down"},
}


def canonical_fields(source: xr.Dataset) -> Iterator[xr.DataArray]:
    source = _sorted_axes(_named_axes(source))
    for name, field in source.data_vars.items():
        if {"latitude", "longitude"} <= set(field.dims):
            yield _canonical_field(str(name), field)


def deferred(field: xr.DataArray) -> xr.DataArray:
    """Arithmetic and joins read a whole lazy array, unless Dask holds it."""
    if field.chunks or not find_spec("dask"):
        return field
    return field.chunk({"time": 1} if "time" in field.dims else {})


def _named_axes(source: xr.Dataset) -> xr.Dataset:
    for axis, aliases in _AXIS_ALIASES.items():
        for alias in aliases:
            if alias in source.variables and axis not in source.variables:
                source = source.rename({alias: axis})
    if not {"latitude", "longitude"} <= set(source.indexes):
        raise InputError(f"expected latitude and longitude axes, got {list(source.dims)}")
    source = source.squeeze([dim for dim in ("batch", "number") if source.sizes.get(dim) == 1])

    # Beside `valid_time` or `datetime`, `time` is a forecast's start or a lead.
    clock = next((n for n in ("valid_time", "datetime", "time") if n in source.variables), None)
    if clock:
        times = source[clock]
        if times.dtype.kind != "M" or times.ndim > 1:
            raise InputError(
                f"expected `{clock}` to be one series of dates in the standard calendar"
            )
        source = source.drop_vars({clock, "time"}, errors="ignore")
        source = source.assign_coords(time=(times.dims, times.values.astype("datetime64[ns]")))
        if times.dims not in ((), ("time",)):
            source = source.swap_dims({times.dims[0]: "time"})
    return source.drop_vars([name for name in source.coords if name not in AXES])


def _sorted_axes(source: xr.Dataset) -> xr.Dataset:
    values = {"latitude": source.latitude.values, "longitude": source.longitude.values}
    values = {axis: degrees.astype(float) for axis, degrees in values.items()}
    values["longitude"] %= 360
    if "level" in source.coords:
        levels = source.level.values
        levels = (
            levels / 100
            if source.level.attrs.get("units") == "Pa" or levels.max() > 1100
            else levels
        )
        values["level"] = levels.astype(int) if (levels % 1 == 0).all() else levels
    source = source.assign_coords(
        {axis: (source[axis].dims, values[axis], AXIS_ATTRIBUTES[axis]) for axis in values}
    )
    for axis, index in source.indexes.items():
        if axis in ("time", "level") and not index.is_unique:
            raise InputError(f"the {axis} {index[index.duplicated()][0]} is there more than once")
        order = np.unique(index, return_index=True)[1]  # also drops a repeated 360°
        if not np.array_equal(order, np.arange(len(index))):
            backwards = np.array_equal(order[::-1], np.arange(len(index)))
            source = source.isel({axis: slice(None, None, -1) if backwards else order})
    return source


def _canonical_field(name: str, field: xr.DataArray) -> xr.DataArray:
    extra = [dim for dim in field.dims if dim not in AXES]
    for dim in extra:
        if field.sizes[dim] > 1:
            raise InputError(f"`{name}` has {field.sizes[dim]} values of `{dim}`; select one")
    field = field.squeeze(extra, drop=True)

    variable = describe(LONG_NAMES.get(name, name))
    if name == "z" and "level" not in field.coords:
        variable = describe("geopotential_at_surface")
        if "time" in field.dims and not np.allclose(
            field.isel(time=0), field.isel(time=-1), atol=10
        ):
            raise InputError("`z` changes with time, so it is not terrain, but it has no level")
    if variable.kind == "static" and "time" in field.dims:
        field = field.isel(time=0)

    belongs = {"time": variable.kind != "static", "level": variable.kind in ("aloft", "unknown")}
    for axis, wanted in belongs.items():
        if axis in field.coords and axis not in field.dims:
            field = deferred(field).expand_dims(axis) if wanted else field.drop_vars(axis)
    field = _in_own_units(field.transpose(*AXES, missing_dims="ignore"), variable)
    return field.rename(variable.name).drop_encoding()


def _in_own_units(field: xr.DataArray, variable: Variable) -> xr.DataArray:
    if variable.kind == "unknown":
        return field
    quantity = variable.quantity
    known = {
        _plain(unit.name): unit for unit in (quantity.shown, *quantity.others, Unit(quantity.units))
    }
    stated = str(field.attrs.get("units") or quantity.units)
    unit = known.get(_plain(stated))
    if unit is None:
        raise InputError(f"expected `{field.name}` in {quantity.units}, got units of {stated!r}")
    if (unit.scale, unit.offset) != (1, 0):
        field = deferred(field) * unit.scale + unit.offset
    field = field.copy(deep=False)
    field.attrs = variable.attributes
    return field


def _plain(units: str) -> str:
    """`m**2 s**-2`, `m^2/s^2` and `m²/s²` all become `m2s-2`."""
    units = re.sub(r"[\s*^._]", "", units.lower().replace("²", "2"))
    units = re.sub(r"degrees?", "deg", units)
    return re.sub(r"/([a-z]+)(\d?)", lambda per: f"{per[1]}-{per[2] or 1}", units)
