"""Put weather on the mesh."""

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model.config import mesh_size_for
from graphcast.probe.tracing.anatomy import node_coordinates
from graphcast.weather.grids import PLANE, is_global
from graphcast.weather.layouts.axes import canonical_axes
from graphcast.weather.times import format_time

_POSITION = "node_latitude", "node_longitude"


def on_nodes(
    field: xr.DataArray, like: xr.Dataset | xr.DataArray | Graph | None = None
) -> xr.DataArray:
    """Interpolate a field bilinearly to the mesh's nodes.

    Args:
        field: A global field on latitude and longitude. Its other axes stay.
        like: Activations, codes, a trace or a graph, whose nodes are used. If both it and the field
            have a `time`, only its times are read. The default is the mesh that suits the field's
            grid, which is the model's for the demo and for DeepMind's models.

    Returns:
        The field in its own units, with the axis `node` in place of latitude and longitude.
    """
    if not isinstance(field, xr.DataArray):
        raise InputError(f"Expected one field, as a DataArray, got a {type(field).__name__}.")
    if not _is_canonical(field):
        parts = list(canonical_axes(field.to_dataset(name="field")))
        field = parts[0]["field"].rename(field.name) if len(parts) == 1 else field
    if not (_is_canonical(field) and is_global(field)):
        raise InputError("Expected a field on latitude and longitude that covers the globe.")
    grid = Grid.of(field)
    if like is None or isinstance(like, Graph):
        mesh = like.mesh if like else MultiMesh.refined(mesh_size_for(grid))
        like = xr.Dataset(coords=node_coordinates(mesh))
    if not (isinstance(like, xr.Dataset | xr.DataArray) and set(_POSITION) <= set(like.coords)):
        raise InputError("Expected `like` to be the mesh's activations, a trace or a graph.")
    if "time" in like.coords and "time" in field.dims:
        if lacking := [t for t in np.atleast_1d(like.time) if t not in field.indexes["time"]]:
            raise InputError(f"The field lacks the time {format_time(lacking[0])}.")
        field = field.sel(time=like.time.values)
    corners, weights = grid.cell_corners(*(like[name].values for name in _POSITION))

    def interpolate(values: np.ndarray) -> np.ndarray:
        return (values.reshape(*values.shape[:-2], -1)[..., corners] * weights).sum(-1)

    axes = {"input_core_dims": [PLANE], "output_core_dims": [["node"]]}
    result = xr.apply_ufunc(interpolate, field.compute(), keep_attrs=True, **axes)  # type: ignore[arg-type]
    return result.assign_coords({name: like[name].variable for name in _POSITION})


def _is_canonical(field: xr.DataArray) -> bool:
    return all(a in field.indexes and field.indexes[a].is_monotonic_increasing for a in PLANE)
