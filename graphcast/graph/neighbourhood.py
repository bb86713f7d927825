"""Find how one place is linked into the graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphcast.graph.graph import Edges, Graph
from graphcast.graph.mesh import MultiMesh
from graphcast.graph.sphere import to_xyz


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    node: int  # the nearest mesh node
    neighbours: dict[int, np.ndarray]  # its neighbours, on each level that it belongs to
    feeders: np.ndarray  # the grid points that send to it
    point: int  # the nearest grid point
    triangle: np.ndarray  # the three mesh nodes that send to that
    attended: np.ndarray  # the mesh nodes that it attends to, in a graph with hops

    @classmethod
    def around(cls, graph: Graph, latitude: float, longitude: float) -> Self:
        """Find the links at a place without building the edge sets, which is slow at 0.25°."""
        mesh, place = graph.mesh, to_xyz(latitude, longitude)
        node, point = mesh.nearest_node(latitude, longitude), int((graph.grid_xyz @ place).argmax())
        edges = {level: mesh.edges(level) for level in graph.levels}
        neighbours = {level: pairs[pairs[:, 1] == node, 0] for level, pairs in edges.items()}
        return cls(
            node,
            {level: nodes for level, nodes in neighbours.items() if len(nodes)},
            np.array(graph.feeders([node])[0], int),
            point,
            graph.triangles(np.array([point]))[0],
            mesh.within(graph.hops, node) if graph.hops else np.arange(0),
        )


@dataclass(frozen=True, eq=False)
class Subgraph:
    """The edges into one grid point and into one mesh node, with all of their senders.

    That point and that node come first, and the edges count within `points` and `nodes`. Each set
    of edges begins with its shortest, or with the one between that point and that node. In a graph
    with hops, the mesh's edges come from all the nodes that it attends to, and have no features.
    """

    points: np.ndarray
    nodes: np.ndarray
    mesh_features: np.ndarray
    grid_to_mesh: Edges
    mesh_to_mesh: Edges
    mesh_to_grid: Edges

    @classmethod
    def around(cls, graph: Graph, latitude: float, longitude: float) -> Self:
        """Take the point nearest to a place, and the nearest of the nodes that send to that."""
        row, column = graph.grid.nearest_point(latitude, longitude)
        point = row * graph.grid.shape[1] + column
        decoder = _into(graph.mesh_to_grid, point)
        node = decoder.senders[0]
        encoder = _into(graph.grid_to_mesh, node, point)
        processor = (
            _attended(graph.mesh, graph.hops, node)
            if graph.hops
            else _into(graph.mesh_to_mesh, node)
        )
        points = [*dict.fromkeys([point, *encoder.senders])]
        nodes = [*dict.fromkeys([*decoder.senders, *processor.senders])]
        return cls(
            np.array(points),
            np.array(nodes),
            graph.mesh_features[nodes],
            _within(encoder, points),
            _within(processor, nodes),
            _within(decoder, nodes),
        )


def _into(edges: Edges, receiver: int, first_sender: int = -1) -> Edges:
    own = np.arange(*np.searchsorted(edges.receivers, [receiver, receiver + 1]))
    own = own[np.lexsort([edges.features[own, 0], edges.senders[own] != first_sender])]
    return Edges(edges.senders[own], edges.receivers[own], edges.features[own])


def _attended(mesh: MultiMesh, hops: int, node: int) -> Edges:
    near, xyz = mesh.within(hops, node), mesh.nodes
    near = near[np.argsort(-xyz[near] @ xyz[node], kind="stable")]
    return Edges(near, np.full_like(near, node), np.empty((len(near), 0), np.float32))


def _within(edges: Edges, senders: list[int]) -> Edges:
    numbers = {sender: number for number, sender in enumerate(senders)}
    renumbered = np.array([numbers[sender] for sender in edges.senders], np.int64)
    return Edges(renumbered, np.zeros_like(renumbered), edges.features)
