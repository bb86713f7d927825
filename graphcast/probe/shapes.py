"""Build PyVista objects for the mesh, its links and its messages. This needs no OpenGL."""

import numpy as np
import pyvista as pv
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.graph import Graph, Grid, MultiMesh, to_degrees, to_xyz
from graphcast.graph.sphere import Place, along_arcs
from graphcast.probe.tracing.anatomy import nodes_of
from graphcast.probe.tracing.latents import nearest_node
from graphcast.probe.tracing.strongest import contributing, points_of, strongest

GROUND = 0.995  # the surface's radius; lines lie above it
_ARROW_CELLS = 16


def sphere(mesh: MultiMesh) -> pv.PolyData:
    """Return the finest triangles of the `mesh` as a surface just inside the unit sphere."""
    return pv.PolyData.from_regular_faces(GROUND * mesh.nodes, mesh.faces[-1])


def mesh_level(mesh: MultiMesh, level: int) -> pv.PolyData:
    """Return the edges of one `level` of the `mesh` as arcs just above the unit sphere.

    Coarser levels lie higher, so that they are drawn over the finer edges that they run along.
    """
    if level not in range(len(mesh.faces)):
        raise InputError(f"Expected a mesh level from 0 to {mesh.refinements}, got {level}.")
    edges = mesh.edges(level)
    starts, ends = mesh.nodes[edges[edges[:, 0] < edges[:, 1]].T]
    return arcs(starts, ends, 1.004 - 0.0006 * level)


def multi_mesh(mesh: MultiMesh) -> pv.PolyData:
    """Return the `mesh` as a point for each node and a straight line for each pair of edges."""
    senders, receivers, levels = mesh.all_edges[:, mesh.all_edges[0] < mesh.all_edges[1]]
    lines = np.stack([np.full_like(senders, 2), senders, receivers], axis=1)
    graph = pv.PolyData(mesh.nodes, lines=lines.ravel())
    graph.point_data["latitude"], graph.point_data["longitude"] = to_degrees(mesh.nodes)
    graph.cell_data["mesh_level"] = levels
    return graph


def encoder_links(graph: Graph, place: Place, most: int = 6000) -> pv.PolyData:
    """Return up to `most` arcs from grid points to the nodes nearest to `place`."""
    nodes = np.argsort(-graph.mesh.nodes @ to_xyz(*place))[:most]
    counts = graph.feeder_counts[nodes]
    nodes = nodes[: max(1, np.searchsorted(counts.cumsum(), most, "right"))]
    senders = graph.feeders(nodes.tolist())
    stride = -(-counts[0] // most) or 1  # a coarse node on a fine grid has tens of thousands
    ends = np.repeat(graph.mesh.nodes[nodes], counts[: len(nodes)], axis=0)
    return arcs(
        graph.grid_xyz[np.concatenate(senders).astype(int)][::stride], ends[::stride], 1.005
    )


def decoder_links(graph: Graph, place: Place, most: int = 6000) -> pv.PolyData:
    """Return up to `most` arcs to the grid points nearest to `place`, from their three nodes."""
    count = max(2, min(most // 3, graph.grid.size))
    points = graph.grid_tree.query(to_xyz(*place), k=count)[1]
    corners = graph.mesh.nodes[graph.triangles(points).ravel()]
    return arcs(corners, np.repeat(graph.grid_xyz[points], 3, axis=0), 1.005)


def strongest_messages(
    trace: xr.Dataset,
    layer: int,
    count: int = 150,
    *,
    mesh_level: int | None = None,
    raw: bool = False,
) -> pv.PolyData:
    """Return arrows for the `count` largest messages of a `layer`, from sender to receiver.

    Each has its `size` and `mesh_level` as cell data. The size is the distance from the reference's
    message, or with `raw` the message's own length.
    """
    own = strongest(trace, layer, count, mesh_level, raw)
    assert own.levels is not None
    shapes = arrows(own.starts, own.ends, own.strengths)
    return _labelled(shapes, size=own.values, mesh_level=own.levels)


def encoder_messages(trace: xr.Dataset, place: Place, most: int = 400) -> pv.PolyData:
    """Return up to `most` arrows from the grid into the node at `place`, with their `size`."""
    node = nearest_node(trace, place)
    links = np.flatnonzero(trace.link_node.values == node)
    links = links[np.argsort(-trace.encoder_response.values[links])[:most]]
    points = points_of(trace, trace.link_point.values[links])
    return _relative_arrows(points, nodes_of(trace)[node], trace.encoder_response.values[links])


def decoder_messages(trace: xr.Dataset, place: Place) -> pv.PolyData:
    """Return arrows from three nodes into the grid point at `place`, with their `size`."""
    row, column = Grid.of(trace).nearest_point(*place)
    into = trace.decoder_response.isel(latitude=row, longitude=column)
    point = to_xyz(into.latitude.values, into.longitude.values)
    return _relative_arrows(nodes_of(trace)[into.corner_node.values], point, into.values)


def contributing_messages(
    attribution: xr.Dataset, layer: int, count: int = 60, *, step: int = -1, sign: int = 0
) -> pv.PolyData:
    """Return arrows for those of the `count` largest contributions in a `layer` that matter.

    `attribution` is from `Model.attribute`, and `step` is by default its last. Layer 0 is the
    encoder, and the one after the processor's last is the decoder. Arrows under a twentieth of the
    largest are left out, and with a `sign` of 1 or -1 so are those of the other sign. Each has its
    `contribution` as cell data.
    """
    own = contributing(attribution, layer, count, step, sign)
    if not len(own.values):
        return pv.PolyData()
    return _labelled(arrows(own.starts, own.ends, own.strengths, 0.6), contribution=own.values)


def arrows(
    starts: np.ndarray, ends: np.ndarray, strengths: np.ndarray, weight: float = 1
) -> pv.PolyData:
    """Return arrows as ribbons along great circles, of `_ARROW_CELLS` quadrilaterals each."""
    starts, ends = np.broadcast_arrays(starts, ends)
    lengths = np.linalg.norm(ends - starts, axis=1, keepdims=True)
    # The weakest are still two pixels wide on a projector, so that their colour can be told.
    widths = weight * np.minimum(0.012, 0.075 * lengths) * (0.45 + 0.55 * strengths[:, None])
    neck = 0.94 - 5 * widths / np.maximum(lengths, 1e-9)
    shaft = np.linspace(0, 1, _ARROW_CELLS - 1)
    along = np.hstack([0.05 + (neck - 0.05) * shaft, neck, 0 * neck + 0.94])
    half = (widths * np.append(0.3 + 0.7 * shaft, [2.4, 0]))[..., None]
    across = np.cross(starts, ends)[:, None]
    across /= np.maximum(np.linalg.norm(across, axis=2, keepdims=True), 1e-9)
    # Each keeps to one side, so that the two directions of an edge do not cover each other.
    spine = along_arcs(starts, ends, along)
    spine -= 1.1 * widths[:, None] * across
    height = 1.009 - 0.004 * lengths[:, None, None]  # short arrows lie over long ones
    points = height * np.stack([spine - half * across, spine + half * across], axis=2)
    index = np.arange(points.size // 3).reshape(points.shape[:3])
    quads = np.stack(
        [index[:, :-1, 0], index[:, 1:, 0], index[:, 1:, 1], index[:, :-1, 1]], axis=-1
    )
    return pv.PolyData.from_regular_faces(points.reshape(-1, 3), quads.reshape(-1, 4))


def arcs(
    starts: np.ndarray, ends: np.ndarray, radius: float, pieces: int | None = None
) -> pv.PolyData:
    """Return great-circle arcs, since a long edge's chord would vanish inside the globe."""
    starts, ends = np.broadcast_arrays(starts, ends)
    pieces = pieces or int(np.linalg.norm(ends - starts, axis=1).max(initial=0) / 0.05) + 1
    points = radius * along_arcs(starts, ends, np.linspace(0, 1, pieces + 1))
    numbers = np.arange(len(starts) * (pieces + 1)).reshape(len(starts), pieces + 1)
    return pv.PolyData(
        points.reshape(-1, 3), lines=np.insert(numbers, 0, pieces + 1, axis=1).ravel()
    )


def dots(points: np.ndarray, radius: float) -> pv.PolyData:
    """Return the unit vectors `points` as a point cloud on a sphere of this `radius`."""
    return pv.PolyData(radius * points.reshape(-1, 3))


def ring(centre: np.ndarray, chord: float, radius: float) -> pv.PolyData:
    """Return the circle of the points on the sphere that are `chord` away from `centre`."""
    angle, turn = 2 * np.arcsin(chord / 2), np.linspace(0, 2 * np.pi, 49)[:, None]
    _, across, along = np.linalg.svd(centre[None])[2]
    points = np.cos(angle) * centre + np.sin(angle) * (np.cos(turn) * across + np.sin(turn) * along)
    return arcs(points[:-1], points[1:], radius, pieces=1)


def _relative_arrows(starts: np.ndarray, end: np.ndarray, sizes: np.ndarray) -> pv.PolyData:
    if not len(sizes):
        return pv.PolyData()
    return _labelled(arrows(starts, end, sizes / (sizes.max() or 1)), size=sizes)


def _labelled(shapes: pv.PolyData, **by_arrow: np.ndarray) -> pv.PolyData:
    for name, values in by_arrow.items():
        shapes.cell_data[name] = np.repeat(values, _ARROW_CELLS)
    return shapes
