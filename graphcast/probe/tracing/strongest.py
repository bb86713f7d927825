"""Choose the messages that are worth an arrow, for the page and for figures alike."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_count, check_holds
from graphcast.graph import to_xyz
from graphcast.probe.tracing.anatomy import A_TRACE, check_has_messages, nodes_of
from graphcast.verify.regions import Region, name_of, nodes_in


@dataclass(frozen=True, eq=False)
class Arrows:
    starts: np.ndarray  # unit vectors, as (arrow, 3)
    ends: np.ndarray
    values: np.ndarray  # sizes, or contributions
    strengths: np.ndarray  # from 0 to 1, for their widths
    levels: np.ndarray | None = None  # of the mesh


def strongest(
    trace: xr.Dataset,
    layer: int,
    count: int,
    mesh_level: int | None = None,
    raw: bool = False,
    region: Region | None = None,
) -> Arrows:
    """Return the `count` largest messages of a processor layer, or of those into a region."""
    check_has_messages(trace)
    check_holds(["message_response"], A_TRACE, trace=trace)
    check_count(1, trace.sizes["layer"] - 1, layer=layer)
    check_count(1, 10**6, count=count)
    sizes = (trace.message_length if raw else trace.message_response).values
    levels = trace.mesh_level.values
    edges = np.flatnonzero((levels == mesh_level) | (mesh_level is None))
    if not len(edges):
        raise InputError(f"Expected a mesh level from 0 to {levels.max()}, got {mesh_level}.")
    if region is not None:
        inside = nodes_in(region, trace.node_latitude.values, trace.node_longitude.values)
        edges = edges[inside[trace.receiver.values[edges]]]
        if not len(edges):
            raise InputError(f"No such message arrives in the region {name_of(region)}.")
    if count < len(edges):
        edges = edges[np.argpartition(-sizes[layer, edges], count)[:count]]
    nodes, own = nodes_of(trace), sizes[layer, edges]
    ends = nodes[trace.sender.values[edges]], nodes[trace.receiver.values[edges]]
    # Against the strongest of any layer, so that widths can be compared between layers.
    return Arrows(*ends, own, own / (sizes[1:].max() or 1), levels[edges])


def contributing(
    attribution: xr.Dataset, layer: int, count: int, step: int = -1, sign: int = 0
) -> Arrows:
    """Return the largest contributions of a layer, but none under a twentieth of the largest."""
    own = attribution.isel(step=-1) if step == -1 else attribution.sel(step=step)
    nodes, last = nodes_of(own), own.sizes["layer"] + 1
    check_count(0, last, layer=layer)
    check_count(1, 10**6, count=count)
    if 0 < layer < last:
        check_has_messages(attribution)
    part = own.encoder if not layer else own.decoder if layer == last else own.processor[layer - 1]
    values = part.values.ravel()
    top = np.argsort(-abs(values))[:count]
    largest = abs(values[top[0]])
    top = top[(abs(values[top]) > largest / 20) & (sign * values[top] >= 0)]
    if layer == 0:
        ends = points_of(own, own.link_point.values[top]), nodes[own.link_node.values[top]]
    elif layer == last:
        ends = nodes[own.corner_node.values.ravel()[top]], points_of(own, top // 3)
    else:
        ends = nodes[own.sender.values[top]], nodes[own.receiver.values[top]]
    return Arrows(*ends, values[top], abs(values[top]) / (largest or 1))


def points_of(trace: xr.Dataset, numbers: np.ndarray) -> np.ndarray:
    rows, columns = np.divmod(numbers, trace.sizes["longitude"])
    return to_xyz(trace.latitude.values[rows], trace.longitude.values[columns])
