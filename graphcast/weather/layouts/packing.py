"""Undo the ways in which other tools pack their variables, before the fields are read."""

import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.layouts.names import is_known
from graphcast.weather.layouts.time_axes import is_time_variable


def unpacked(source: xr.Dataset) -> xr.Dataset:
    """Return the source with one array for each variable, and its times on those arrays."""
    return _with_times_attached(_one_array_per_variable(source))


def _one_array_per_variable(source: xr.Dataset) -> xr.Dataset:
    """Split an array that stacks its variables along an axis of names, as FuXi's `level` is."""
    for axis in [axis for axis in source.indexes if source[axis].dtype.kind in "OSUT"]:
        names = [n.decode() if isinstance(n, bytes) else str(n) for n in source[axis].values]
        if not (axis in ("variable", "channel") or any(map(is_known, names))):
            continue
        if len(set(names)) < len(names):
            raise InputError(f"a name in its axis `{axis}` is there more than once")
        stacked = [name for name in source.data_vars if axis in source.variables[name].dims]
        if len(stacked) == 1:
            field = source[stacked[0]]
            each = {name: field.isel({axis: i}, drop=True) for i, name in enumerate(names)}
            source = source.drop_vars([*stacked, axis]).assign(each)
    return source


def _with_times_attached(source: xr.Dataset) -> xr.Dataset:
    """Give the fields the times on an axis that none of them has, as Aurora writes them.

    One such time holds for all, and several are those of the batch.
    """
    used = {dim for field in source.data_vars.values() if field.ndim > 1 for dim in field.dims}
    axes = [axis for axis in source.indexes if is_time_variable(axis, source.variables[axis])]
    if used & set(axes):
        return source
    for axis in axes:
        times = source.variables[axis]
        if times.size == 1:
            source = source.squeeze(axis)
        elif times.size == source.sizes.get("batch"):
            source = source.drop_dims(axis).assign_coords({axis: ("batch", times.values)})
    return source
