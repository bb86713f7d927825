"""Analyse a trace. Unless `raw` is set, each function uses the departure from the reference."""

import numpy as np
import xarray as xr
from scipy.ndimage import map_coordinates

from graphcast._util.errors import InputError
from graphcast.graph import to_xyz
from graphcast.graph.sphere import Place, check_place
from graphcast.probe.anatomy import as_plane
from graphcast.weather.grids import is_global

SECTORS = 6
_RIDGE = 0.02  # of a channel's mean variance


def states(trace: xr.Dataset, layer: int, raw: bool = False) -> np.ndarray:
    """Return one layer's (node, channel) state, minus the reference's unless `raw` is set.

    It takes one layer at a time, since all of them are 1.4 GB at mesh 6.
    """
    nodes = trace.mesh_nodes[layer].values
    return nodes if raw else nodes - trace.reference_nodes[layer].values


def principal_components(trace: xr.Dataset, count: int = 3, *, raw: bool = False) -> xr.Dataset:
    """Find the leading principal components of the latent state, in one basis for all layers.

    Args:
        trace: The result of `Model.trace`.
        count: The number of components.
        raw: Whether to use the state itself, and not its departure from the reference pass.

    Returns:
        `scores` on (layer, node, component) in latent units, the unit vectors `basis` on (channel,
        component), and each component's `explained` share of the variance.
    """
    layers, nodes, channels = trace.mesh_nodes.shape
    mean = np.mean([states(trace, n, raw).mean(axis=0) for n in range(layers)], axis=0)
    covariance = np.zeros((channels, channels))
    for layer in range(layers):
        centred = states(trace, layer, raw) - mean
        covariance += centred.T @ centred / (layers * nodes)
    variances, vectors = np.linalg.eigh(covariance)
    basis = vectors[:, ::-1][:, :count].astype(np.float32)
    # Eigenvectors have arbitrary signs.
    basis *= np.sign(basis[abs(basis).argmax(axis=0), np.arange(basis.shape[1])])
    scores = np.stack([(states(trace, n, raw) - mean) @ basis for n in range(layers)])
    return xr.Dataset(
        {
            "scores": (("layer", "node", "component"), scores),
            "basis": (("channel", "component"), basis),
            "explained": ("component", variances[::-1][:count] / (variances.sum() or 1)),
        },
        trace.response.coords,
    )


def nearest_node(trace: xr.Dataset, place: Place) -> int:
    check_place(place)
    nodes = to_xyz(trace.node_latitude.values, trace.node_longitude.values)
    return int((nodes @ to_xyz(*place)).argmax())


def similarity(trace: xr.Dataset, place: Place, *, raw: bool = False) -> xr.DataArray:
    """Compute the cosine similarity between one mesh node's state and every node's.

    Args:
        trace: The result of `Model.trace`.
        place: (latitude, longitude) in degrees. The nearest mesh node is compared.
        raw: Whether to use the state itself, and not its departure from the reference pass.

    Returns:
        Cosines from -1 to 1 on (layer, node), which are 0 where either state is zero.
    """
    node, cosines = nearest_node(trace, place), []
    for layer in range(trace.sizes["layer"]):
        values = states(trace, layer, raw)
        lengths = np.linalg.norm(values, axis=1)
        cosines.append(_ratio(values @ values[node], lengths * lengths[node]))
    return xr.DataArray(np.stack(cosines), trace.response.coords, ("layer", "node"), "similarity")


def messages_by_level(trace: xr.Dataset, *, raw: bool = False) -> xr.DataArray:
    """Average the size of the processor's messages over each mesh level.

    Args:
        trace: The result of `Model.trace`.
        raw: Whether to use a message's own length, and not its distance from the reference's.

    Returns:
        The mean size in latent units on (layer, mesh_level), with layers from 1.
    """
    sizes = trace.message_length if raw else trace.message_response
    return sizes.isel(layer=slice(1, None)).groupby("mesh_level").mean()


def linear_probe(trace: xr.Dataset, field: xr.DataArray, *, raw: bool = False) -> xr.Dataset:
    """Measure how well a ridge regression can read a field from each layer's latent state.

    Args:
        trace: The result of `Model.trace`.
        field: A global field on (latitude, longitude), with no missing values.
        raw: Whether to use the state and the field themselves. By default the reference pass is
            subtracted from the state, and the zonal mean from the field.

    Returns:
        The `target`, which is the field at each node, and the regression's `reading` of it on
        (layer, node), both in the field's units. Each sixth of the longitudes is read by a fit to
        the others, and `r2` scores that for each layer. `correlation` on (layer, channel) is each
        channel's correlation with the target.
    """
    target = _at_nodes(field, trace, raw)
    sector = (trace.node_longitude.values % 360 * SECTORS // 360).astype(int) % SECTORS
    correlations, readings = [], []
    for layer in range(trace.sizes["layer"]):
        values = states(trace, layer, raw).astype(float)
        values -= values.mean(axis=0)
        spread = np.linalg.norm(values, axis=0) * np.linalg.norm(target - target.mean())
        correlations.append(_ratio(target @ values, spread))
        readings.append(_held_out_reading(values, target, sector))
    misses = ((np.stack(readings) - target) ** 2).mean(axis=1)
    return xr.Dataset(
        {
            "r2": ("layer", 1 - misses / target.var()),
            "correlation": (("layer", "channel"), np.stack(correlations)),
            "reading": (("layer", "node"), np.stack(readings)),
            "target": ("node", target),
        },
        trace.response.coords,
    )


def _held_out_reading(values: np.ndarray, target: np.ndarray, sector: np.ndarray) -> np.ndarray:
    gram, reading = values.T @ values, np.empty_like(target)
    for held_out in (sector == number for number in np.unique(sector)):
        tested, count = values[held_out], (~held_out).sum()
        mean, level = (values.sum(axis=0) - tested.sum(axis=0)) / count, target[~held_out].mean()
        covariance = gram - tested.T @ tested - count * np.outer(mean, mean)
        ridge = _RIDGE * covariance.diagonal().mean() or 1
        moments = np.where(held_out, 0, target - level) @ values
        weights = np.linalg.solve(covariance + ridge * np.eye(len(gram)), moments)
        reading[held_out] = level + (tested - mean) @ weights
    return reading


def _at_nodes(field: xr.DataArray, trace: xr.Dataset, raw: bool) -> np.ndarray:
    plane = as_plane(field)
    if not is_global(plane) or plane.isnull().any():
        raise InputError("Expected a field that covers the globe, with no missing value.")
    values = plane.values.astype(float)
    scale = abs(values).max()
    values = values if raw else values - values.mean(axis=1, keepdims=True)
    if np.ptp(values) <= 1e-7 * scale:
        raise InputError("This field is the same along each latitude, so there is nothing to read.")
    latitude, longitude = plane.latitude.values, plane.longitude.values
    rows = np.interp(trace.node_latitude, latitude, np.arange(len(latitude)))
    columns = (trace.node_longitude.values - longitude[0]) % 360 * len(longitude) / 360
    return map_coordinates(values, [rows, columns], order=1, mode="grid-wrap")


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
