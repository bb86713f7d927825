"""Find how one place is linked into the graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphcast.graph.graph import Graph
from graphcast.graph.sphere import to_xyz


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    node: int  # the nearest mesh node
    neighbours: dict[int, np.ndarray]  # its neighbours, on each level that it belongs to
    feeders: np.ndarray  # the grid points that send to it
    point: int  # the nearest grid point
    triangle: np.ndarray  # the three mesh nodes that send to that

    @classmethod
    def around(cls, graph: Graph, latitude: float, longitude: float) -> Self:
        """Find the links at a place without building the edge sets, which is slow at 0.25°."""
        mesh, place = graph.mesh, to_xyz(latitude, longitude)
        node, point = mesh.nearest_node(latitude, longitude), int((graph.grid_xyz @ place).argmax())
        edges = {level: mesh.edges(level) for level in range(len(mesh.faces))}
        neighbours = {level: pairs[pairs[:, 1] == node, 0] for level, pairs in edges.items()}
        return cls(
            node,
            {level: nodes for level, nodes in neighbours.items() if len(nodes)},
            np.array(graph.feeders([node])[0], int),
            point,
            graph.triangles(np.array([point]))[0],
        )
