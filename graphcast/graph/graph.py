"""GraphCast's three edge sets and the features of their nodes and edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from graphcast.graph.mesh import MultiMesh
from graphcast.graph.sphere import Grid, to_degrees, to_xyz


@dataclass(frozen=True, eq=False)
class Edges:
    """Sorted by receiver, so that a node's incoming messages lie side by side."""

    senders: np.ndarray
    receivers: np.ndarray
    features: np.ndarray  # (edge, 4): length, then up, east and north from receiver to sender


@dataclass(frozen=True, eq=False)
class Graph:
    """Each edge set is built when it is first asked for."""

    grid: Grid
    mesh: MultiMesh
    radius_fraction: float = 0.6
    decoder_edge_scale: float | None = None

    @property
    def radius(self) -> float:
        """The chord within which a grid point feeds a mesh node."""
        return self.radius_fraction * self.mesh.longest_fine_edge

    @cached_property
    def grid_xyz(self) -> np.ndarray:
        return to_xyz(*self.grid.points())

    @cached_property
    def grid_tree(self) -> KDTree:
        return KDTree(self.grid_xyz, balanced_tree=False)

    @property
    def grid_features(self) -> np.ndarray:
        return _node_features(*self.grid.points())

    @property
    def mesh_features(self) -> np.ndarray:
        return _node_features(*to_degrees(self.mesh.nodes))

    @cached_property
    def grid_to_mesh(self) -> Edges:
        feeders = self.grid_tree.query_ball_point(
            self.mesh.nodes, self.radius, workers=-1, return_sorted=True
        )
        senders = np.concatenate(feeders).astype(np.int64)
        receivers = np.repeat(np.arange(len(feeders)), [len(points) for points in feeders])
        return _with_features(senders, receivers, self.grid_xyz, to_degrees(self.mesh.nodes))

    @cached_property
    def mesh_to_mesh(self) -> Edges:
        senders, receivers, _ = self.mesh.all_edges
        return _with_features(senders, receivers, self.mesh.nodes, to_degrees(self.mesh.nodes))

    @cached_property
    def mesh_to_grid(self) -> Edges:
        senders = self.mesh.enclosing_triangles(self.grid_xyz)[0].ravel()
        receivers = np.repeat(np.arange(self.grid.size), 3)
        return _with_features(
            senders, receivers, self.mesh.nodes, self.grid.points(), self.decoder_edge_scale
        )


def _node_features(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    lat, lon = np.radians(latitude), np.radians(longitude)
    return np.stack([np.sin(lat), np.cos(lon), np.sin(lon)], axis=1, dtype=np.float32)


def _with_features(
    senders: np.ndarray,
    receivers: np.ndarray,
    sender_xyz: np.ndarray,
    receiver_degrees: tuple[np.ndarray, np.ndarray],
    scale: float | None = None,
) -> Edges:
    # From degrees, not xyz: at a pole only the longitude says which way is east.
    latitude, longitude = receiver_degrees
    up, east = to_xyz(latitude, longitude), to_xyz(0, longitude + 90)
    offsets = sender_xyz[senders] - up[receivers]
    lengths = np.linalg.norm(offsets, axis=1)
    axes = up, east, np.cross(up, east)
    components = [np.einsum("ei,ei->e", offsets, axis[receivers]) for axis in axes]
    features = np.stack([lengths, *components], axis=1) / (scale or lengths.max())
    return Edges(senders, receivers, features.astype(np.float32))
