"""Analyse a trace. Unless `raw` is set, each function uses the departure from the reference."""

import numpy as np
import xarray as xr

from graphcast._util.errors import check_count, check_holds
from graphcast.graph import to_xyz
from graphcast.graph.sphere import Place, check_place
from graphcast.model.config import MAX_LATENT_SIZE
from graphcast.probe.tracing.anatomy import A_TRACE, check_has_messages, nodes_of
from graphcast.probe.tracing.moments import ratio
from graphcast.weather.origin import credited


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
    check_holds(["mesh_nodes", "response"], A_TRACE, trace=trace)
    layers, nodes, channels = trace.mesh_nodes.shape
    check_count(1, MAX_LATENT_SIZE, count=count)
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
    found = xr.Dataset(
        {
            "scores": (("layer", "node", "component"), scores),
            "basis": (("channel", "component"), basis),
            "explained": ("component", variances[::-1][:count] / (variances.sum() or 1)),
        },
        trace.response.coords,
    )
    return credited(found, trace)


def nearest_node(trace: xr.Dataset, place: Place) -> int:
    check_place(place)
    return int((nodes_of(trace) @ to_xyz(*place)).argmax())


def similarity(trace: xr.Dataset, place: Place, *, raw: bool = False) -> xr.DataArray:
    """Compute the cosine similarity between one mesh node's state and every node's.

    Args:
        trace: The result of `Model.trace`.
        place: (latitude, longitude) in degrees. The nearest mesh node is compared.
        raw: Whether to use the state itself, and not its departure from the reference pass.

    Returns:
        Cosines from -1 to 1 on (layer, node), which are 0 where either state is zero.
    """
    check_holds(["mesh_nodes", "response"], A_TRACE, trace=trace)
    node, cosines = nearest_node(trace, place), []
    for layer in range(trace.sizes["layer"]):
        values = states(trace, layer, raw)
        lengths = np.linalg.norm(values, axis=1)
        cosines.append(ratio(values @ values[node], lengths * lengths[node]))
    found = xr.DataArray(np.stack(cosines), trace.response.coords, ("layer", "node"), "similarity")
    return credited(found, trace)


def messages_by_level(trace: xr.Dataset, *, raw: bool = False) -> xr.DataArray:
    """Average the size of the processor's messages over each mesh level.

    Args:
        trace: The result of `Model.trace`.
        raw: Whether to use a message's own length, and not its distance from the reference's.

    Returns:
        The mean size in latent units on (layer, mesh_level), with layers from 1.
    """
    check_has_messages(trace)
    check_holds(["message_length" if raw else "message_response"], A_TRACE, trace=trace)
    sizes = trace.message_length if raw else trace.message_response
    return credited(sizes.isel(layer=slice(1, None)).groupby("mesh_level").mean(), trace)
