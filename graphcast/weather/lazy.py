"""Define fields that are computed as they are read, and record which frames they lack.

Dask does this too, but its graphs grow with the time axis, and ARCO-ERA5's has a million entries.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from graphcast.weather.grids import PLANE
from graphcast.weather.provenance import Carried

Indexer = dict[Hashable, slice | np.ndarray]
"""Positions along every axis, in the field's order."""
GAPS = "gaps"  # an attribute of a field
_GAPS_PROBED = 16


def lazy_variable(
    sizes: Mapping[Any, int], read: Callable[[Indexer], np.ndarray], dtype: Any = np.float32
) -> xr.Variable:
    array = _Computed(tuple(sizes), tuple(sizes.values()), np.dtype(dtype), read)
    return xr.Variable(tuple(sizes), indexing.LazilyIndexedArray(array))


def mark_gaps(field: xr.DataArray | xr.Variable, absent: xr.DataArray) -> None:
    """Record the times and levels that no file has, so that they are known without reading."""
    field.attrs = {key: value for key, value in field.attrs.items() if key != GAPS}
    if absent.any():
        field.attrs[GAPS] = Carried.of("some frames are missing, and hold NaN", absent)


def gaps(field: xr.DataArray) -> xr.DataArray:
    """Return a mask of the field's missing frames, on its axes but latitude and longitude."""
    axes = {dim: field.indexes[dim] for dim in field.dims if dim not in PLANE}
    nowhere = xr.DataArray(
        np.zeros([len(index) for index in axes.values()], bool), axes, list(axes)
    )
    if not has_gaps(field):
        return nowhere
    marked = field.attrs[GAPS].content
    labels = {d: np.atleast_1d(field[d]) for d in marked.dims if d in field.coords}
    marked = marked.reindex(labels, fill_value=False)
    return nowhere | marked.all([dim for dim in marked.dims if dim not in axes])


def is_filled(field: xr.DataArray, axis: str) -> np.ndarray:
    """Return a mask of the positions along `axis` at which this field has any frame."""
    if not has_gaps(field):
        return np.ones(field.sizes[axis], bool)
    absent = gaps(field)
    return ~absent.all(set(absent.dims) - {axis}).values


def filled_levels(field: xr.DataArray) -> np.ndarray:
    return field.level.values[is_filled(field, "level")]


def has_gaps(field: xr.DataArray) -> bool:
    return isinstance(field.attrs.get(GAPS), Carried)


def without_filled_gaps(data: xr.Dataset) -> xr.Dataset:
    """Forget a field's gaps if the user has put values there, since attributes outlive `fillna`."""
    for name in [name for name, field in data.data_vars.items() if has_gaps(field)]:
        if _has_values_in_gaps(data[name]):
            data = data.copy()
            del data.variables[name].attrs[GAPS]
    return data


def _has_values_in_gaps(field: xr.DataArray) -> bool:
    if not (set(PLANE) <= set(field.dims) <= set(field.indexes) and field.size):
        return True  # it was reshaped, so the record cannot be checked
    absent, point = gaps(field), field.variable.isel(dict.fromkeys(PLANE, 0))
    frames = np.argwhere(absent.values)
    sample = frames[:: 1 + len(frames) // _GAPS_PROBED]
    return any(point[dict(zip(absent.dims, at, strict=True))].notnull() for at in sample)


@dataclass(eq=False)
class _Computed(BackendArray):
    dims: tuple[Hashable, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Indexer], np.ndarray]

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._block)

    def _block(self, key: tuple) -> np.ndarray:
        single = tuple(axis for axis, k in enumerate(key) if isinstance(k, int | np.integer))
        at = [slice(k, k + 1) if axis in single else k for axis, k in enumerate(key)]
        values = self.read(dict(zip(self.dims, at, strict=True)))
        return np.asarray(values, self.dtype).squeeze(single)
