"""The multi-mesh: a refined icosahedron that keeps the edges of every refinement."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import ConvexHull, KDTree

from graphcast.graph.sphere import check_place, normalised, to_xyz


@dataclass(frozen=True, eq=False)
class MultiMesh:
    nodes: np.ndarray  # (node, 3); a coarser level's nodes come first
    faces: tuple[np.ndarray, ...]  # for each level from 0, (face, 3), anticlockwise from outside

    @staticmethod
    @cache
    def refined(times: int) -> "MultiMesh":
        nodes, faces = _icosahedron()
        levels = [faces]
        for _ in range(times):
            nodes, faces = _split_in_four(nodes, faces)
            levels.append(faces)
        return MultiMesh(nodes, tuple(levels))

    @property
    def refinements(self) -> int:
        """The number of times that the icosahedron was refined, which is the finest level."""
        return len(self.faces) - 1

    def edges(self, level: int) -> np.ndarray:
        """Return one level's edges as (edge, 2): sender and receiver, in both directions."""
        return _sides(self.faces[level])

    @cached_property
    def all_edges(self) -> np.ndarray:
        """The edges of all levels as (3, edge): sender, receiver and level, sorted by receiver."""
        levels = [np.insert(self.edges(n), 2, n, axis=1) for n in range(len(self.faces))]
        edges = np.concatenate(levels)
        return edges[np.argsort(edges[:, 1], kind="stable")].T.copy()

    def nearest_node(self, latitude: float, longitude: float) -> int:
        check_place((latitude, longitude))
        return int((self.nodes @ to_xyz(latitude, longitude)).argmax())

    @cached_property
    def finest_links(self) -> csr_array:
        """The finest level's edges, as a sparse (node, node) matrix."""
        senders, receivers = self.edges(-1).T.astype(np.int32)
        return csr_array((np.ones(len(senders)), (senders, receivers)))

    def within(self, hops: int, nodes: np.ndarray | int) -> np.ndarray:
        """Return the nodes that lie within so many of the finest edges of any of these."""
        away = dijkstra(self.finest_links, indices=nodes, min_only=True, limit=hops)
        return np.flatnonzero(away <= hops)

    @cached_property
    def longest_fine_edge(self) -> float:
        ends = self.nodes[self.edges(-1)]
        return float(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1).max())

    def enclosing_triangles(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the corners of the finest triangle around each point, and barycentric weights.

        The points and both results are (point, 3).
        """
        centres, to_barycentric = self._face_lookup
        # Close to a node, the right face can be any of the six around it. The nearest three miss
        # it for 72 points at 1°, and for 996 at 0.25°.
        candidates = np.sort(centres.query(points, k=6, workers=-1)[1], axis=1)
        weights = np.einsum("pcij,pj->pci", to_barycentric[candidates], points)
        # Rounding gives a point on an edge to the lower-numbered face on every machine.
        best = np.arange(len(points)), weights.min(axis=2).round(9).argmax(axis=1)
        return self.faces[-1][candidates[best]], weights[best] / weights[best].sum(1, keepdims=True)

    @cached_property
    def _face_lookup(self) -> tuple[KDTree, np.ndarray]:
        corners = self.nodes[self.faces[-1]]
        return KDTree(normalised(corners.mean(axis=1))), np.linalg.inv(corners.swapaxes(1, 2))


def _icosahedron() -> tuple[np.ndarray, np.ndarray]:
    golden = (1 + np.sqrt(5)) / 2
    rectangle = np.array(list(product((1, -1), (golden, -golden), (0,))))
    nodes = normalised(np.concatenate([np.roll(rectangle, shift, axis=1) for shift in range(3)]))
    # The checkpoints were trained with a face, not an edge, over the pole.
    tilt = np.pi / 2 - np.arcsin(golden / np.sqrt(3))
    cos, sin = np.cos(tilt), np.sin(tilt)
    nodes = nodes @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])

    faces = np.unique(np.sort(ConvexHull(nodes).simplices, axis=1), axis=0).astype(np.int64)
    clockwise = np.linalg.det(nodes[faces]) < 0
    faces[clockwise] = faces[clockwise, ::-1]
    return nodes, faces


def _sides(faces: np.ndarray) -> np.ndarray:
    return np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2)


def _split_in_four(nodes: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sides, side_numbers = np.unique(np.sort(_sides(faces), axis=1), axis=0, return_inverse=True)
    a, b, c = faces.T
    ab, bc, ca = (len(nodes) + side_numbers.reshape(-1, 3)).T
    quarters = np.array([[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]])
    midpoints = normalised(nodes[sides].sum(axis=1))
    return np.concatenate([nodes, midpoints]), quarters.transpose(2, 0, 1).reshape(-1, 3)
