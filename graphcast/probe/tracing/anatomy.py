"""Measure a model without running it: its sizes, its links and how far information can travel."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from graphcast._util.errors import (
    InputError,
    check_count,
    check_type,
    is_number,
    python_number,
    shown,
)
from graphcast.graph import Graph, MultiMesh, to_degrees, to_xyz
from graphcast.graph.sphere import Place, check_place, distance_km, regular_grid
from graphcast.model.config import MAX_LAYERS, MAX_MESH_SIZE
from graphcast.model.forecaster import Forecaster
from graphcast.model.lookup import is_official, read_model
from graphcast.model.networks.official import OFFICIAL
from graphcast.model.networks.summary import block_table
from graphcast.weather.grids import AXIS_ATTRIBUTES, PLANE, describe_grid
from graphcast.weather.layouts.axes import canonical_axes

_A_GRAPH = "the result of `build_graph` or `Model.graph`"
A_TRACE = "the result of `Model.trace`"


def build_graph(mesh: int = 6, resolution: float = 0.25) -> Graph:
    """Build GraphCast's graph for any mesh and grid, without a model.

    Args:
        mesh: The number of times that the icosahedron is refined, from 0 to 6.
        resolution: The grid spacing in degrees, from 0.25 to 90. It must divide 180.

    Returns:
        The graph, on a regular global grid with both poles.
    """
    mesh = python_number(mesh)
    if not (is_number(mesh) and mesh in range(MAX_MESH_SIZE + 1)):
        raise InputError(f"Expected 0 to {MAX_MESH_SIZE} mesh refinements, got {shown(mesh)}.")
    return Graph(regular_grid(resolution), MultiMesh.refined(int(mesh)))


def summary(model: str | os.PathLike[str] | Forecaster) -> pd.DataFrame:
    """List a model's blocks as `Model.summary` does. An official model needs no weights.

    Args:
        model: A model, or anything that `graphcast.load` takes. "graphcast" is the paper's.

    Returns:
        The table of `Model.summary`, on the regular grid of the model's resolution.
    """
    if isinstance(model, Forecaster):
        return block_table(model.architecture, model.channels)
    if is_official(model):
        return block_table(OFFICIAL[str(model)].architecture, OFFICIAL[str(model)].columns)
    checkpoint = read_model(model)
    return block_table(checkpoint.architecture, checkpoint.channels)


def as_plane(field: xr.DataArray) -> xr.DataArray:
    """Return a 2-D field on (latitude, longitude), both ascending, whatever its axes were."""
    if not isinstance(field, xr.DataArray) or field.squeeze().ndim != 2:
        found = dict(field.sizes) if isinstance(field, xr.DataArray) else type(field).__name__
        raise InputError(
            f"Expected a DataArray on latitude and longitude, got {found}. Select a time and a "
            "level."
        )
    (plane,) = canonical_axes(field.squeeze().reset_coords(drop=True).to_dataset(name="field"))
    return plane["field"].transpose("latitude", "longitude")


def node_coordinates(mesh: MultiMesh) -> dict[str, tuple]:
    latitude, longitude = to_degrees(mesh.nodes)
    return {
        "node_latitude": ("node", latitude, {"units": "degrees_north"}),
        "node_longitude": ("node", longitude, {"units": "degrees_east"}),
    }


def nodes_of(trace: xr.Dataset) -> np.ndarray:
    return to_xyz(trace.node_latitude.values, trace.node_longitude.values)


def graph_coordinates(graph: Graph) -> dict[str, tuple]:
    """Return the coordinates that say where each node is, and what each message connects."""
    edges = zip(("sender", "receiver", "mesh_level"), graph.mesh.all_edges, strict=True)
    corners = graph.mesh_to_grid.senders.astype(np.int32).reshape(*graph.grid.shape, 3)
    return {
        **node_coordinates(graph.mesh),
        **{name: ("edge", own.astype(np.int32)) for name, own in edges if not graph.hops},
        "link_point": ("link", graph.grid_to_mesh.senders.astype(np.int32)),
        "link_node": ("link", graph.grid_to_mesh.receivers.astype(np.int32)),
        "corner_node": ((*PLANE, "corner"), corners),
        **{axis: (axis, list(getattr(graph.grid, axis)), AXIS_ATTRIBUTES[axis]) for axis in PLANE},
    }


def check_has_messages(result: xr.Dataset) -> None:
    """Refuse a trace or an attribution of a network that attends."""
    if isinstance(result, xr.Dataset) and "link" in result.dims and "edge" not in result.dims:
        raise InputError("This network attends on a single mesh, so it has no messages there.")


def census(graph: Graph) -> xr.Dataset:
    """Count each mesh level's nodes, triangles and edges, and measure the edges.

    Args:
        graph: The result of `build_graph` or `Model.graph`.

    Returns:
        By `mesh_level`, the numbers of `nodes`, `triangles` and directed `edges`, and the
        great-circle edge lengths `shortest_km`, `mean_km` and `longest_km`.
    """
    check_type(Graph, _A_GRAPH, graph=graph)
    mesh, rows = graph.mesh, []
    for level, faces in enumerate(mesh.faces):
        km = distance_km(*mesh.nodes[mesh.edges(level).T])
        rows.append((faces.max() + 1, len(faces), len(km), km.min(), km.mean(), km.max()))
    names = "nodes", "triangles", "edges", "shortest_km", "mean_km", "longest_km"
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return xr.Dataset(
        {name: ("mesh_level", list(values)) for name, values in columns},
        {"mesh_level": np.arange(len(rows))},
    )


def feeders(graph: Graph) -> xr.DataArray:
    """Count the grid points that send to each mesh node in the encoder.

    Args:
        graph: The result of `build_graph` or `Model.graph`.

    Returns:
        The counts by `node`, with `node_latitude` and `node_longitude` in degrees.
    """
    check_type(Graph, _A_GRAPH, graph=graph)
    return xr.DataArray(graph.feeder_counts.copy(), node_coordinates(graph.mesh), "node", "feeders")


def reach(graph: Graph, place: Place) -> xr.Dataset:
    """Find the processor layer in which information from a place first reaches each node.

    Args:
        graph: The result of `build_graph` or `Model.graph`.
        place: (latitude, longitude) in degrees. The nearest mesh node is the source.

    Returns:
        `layer`, the number of edges from the source, and `via`, the previous node on that path.
        Both are on (edges, node), where `edges` is "multi-mesh" for all levels or "finest" for the
        finest level alone. WeatherNext 2's graph also has "attention", which crosses several of the
        finest edges in each layer.
    """
    check_type(Graph, _A_GRAPH, graph=graph)
    check_place(place)
    mesh, node = graph.mesh, graph.mesh.nearest_node(*place)
    found = [_hops(mesh, edges, [node]) for edges in (mesh.all_edges[:2], mesh.edges(-1).T)]
    found += [np.stack([np.ceil(found[1][0] / graph.hops), found[1][1]])] if graph.hops else []
    layers, parents = np.stack(found, axis=1).astype(int)
    dims = "edges", "node"
    return xr.Dataset(
        {"layer": (dims, layers), "via": (dims, np.where(parents < 0, node, parents))},
        {"edges": ["multi-mesh", "finest", "attention"][: len(found)], **node_coordinates(mesh)},
    )


def reachable_points(graph: Graph, changed: xr.DataArray, layers: int) -> xr.DataArray:
    """Find the grid points whose forecast a change to the input can alter in one step.

    Args:
        graph: The result of `build_graph` or `Model.graph`.
        changed: A mask on the graph's grid that is true where the input differs.
        layers: The number of processor layers.

    Returns:
        A mask on (latitude, longitude) that is true where the output can differ.
    """
    check_type(Graph, _A_GRAPH, graph=graph)
    check_count(0, MAX_LAYERS, layers=layers)
    changed = as_plane(changed)
    if changed.shape != graph.grid.shape or not np.allclose(
        changed.longitude, graph.grid.longitude
    ):
        raise InputError(f"Expected `changed` on the graph's grid, got {describe_grid(changed)}.")
    source, links = changed.values.ravel().astype(bool), graph.grid_to_mesh
    first_nodes = np.unique(links.receivers[source[links.senders]])
    reached = np.zeros(len(graph.mesh.nodes), bool)
    if len(first_nodes):
        edges = graph.mesh.edges(-1).T if graph.hops else graph.mesh.all_edges[:2]
        reached = _hops(graph.mesh, edges, first_nodes)[0] <= layers * (graph.hops or 1)
    decoded = reached[graph.mesh_to_grid.senders].reshape(-1, 3).any(axis=1)
    return xr.DataArray((decoded | source).reshape(changed.shape), changed.coords, changed.dims)


def _hops(mesh: MultiMesh, edges: np.ndarray, starts: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return (2, node): each node's number of edges from the nearest start, and its predecessor."""
    shape = 2 * (len(mesh.nodes),)
    links = csr_array((np.ones(edges.shape[1]), tuple(edges.astype(np.int32))), shape)
    return np.stack(dijkstra(links, indices=starts, min_only=True, return_predecessors=True)[:2])
