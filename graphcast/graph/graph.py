"""The three edge sets and the features of their nodes and edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from graphcast._util.errors import InputError
from graphcast.graph.borderline import (
    MULTI_MESH_ROUNDING,
    OFFICIAL_RADIUS_FRACTION,
    Borderline,
    Rounding,
)
from graphcast.graph.mesh import MultiMesh
from graphcast.graph.patches import Patch, patches
from graphcast.graph.sphere import Grid, to_degrees, to_xyz


@dataclass(frozen=True, eq=False)
class Edges:
    """One set of edges, sorted by receiver so that a node's incoming messages are adjacent."""

    senders: np.ndarray
    receivers: np.ndarray
    features: np.ndarray  # (edge, 4): length, then up, east and north from receiver to sender


@dataclass(frozen=True, eq=False)
class Graph:
    """A grid, a multi-mesh and the three edge sets, each of which is built on first use.

    With `hops`, no messages pass along the mesh's edges. Each node attends instead to all that lie
    within so many edges of the finest level.
    """

    grid: Grid
    mesh: MultiMesh
    radius_fraction: float = OFFICIAL_RADIUS_FRACTION
    decoder_edge_scale: float | None = None
    hops: int | None = None
    rounding: Rounding = MULTI_MESH_ROUNDING

    @property
    def radius(self) -> float:
        """The distance within which a grid point sends to a node, as a unit-sphere chord."""
        return self.radius_fraction * self.mesh.longest_fine_edge

    @property
    def levels(self) -> range:
        """The mesh levels whose edges count: all of them, or with `hops` the finest."""
        return range(self.mesh.refinements if self.hops else 0, self.mesh.refinements + 1)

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
    def borderline(self) -> Borderline:
        return Borderline.of(self.grid, self.mesh, self.radius_fraction, self.rounding)

    def feeders(self, nodes: Sequence[int]) -> list[list[int]]:
        """Return, for each of these mesh nodes, the grid points that send to it, in order."""
        within = self.grid_tree.query_ball_point(
            self.mesh.nodes[nodes], self.radius, workers=-1, return_sorted=True
        )
        for place, node in enumerate(nodes):
            if linked := self.borderline.links.get(node):
                within[place] = sorted(p for p in {*within[place], *linked} if linked.get(p, True))
        return list(within)

    @cached_property
    def feeder_counts(self) -> np.ndarray:
        """The number of grid points that send to each node, counted without listing them all."""
        counts = self.grid_tree.query_ball_point(self.mesh.nodes, self.radius, return_length=True)
        borderline = list(self.borderline.links)
        counts[borderline] = [len(points) for points in self.feeders(borderline)]
        return counts

    def triangles(self, points: np.ndarray) -> np.ndarray:
        """Return the three mesh nodes that send to each of these grid points, as (point, 3)."""
        corners = self.mesh.enclosing_triangles(self.grid_xyz[points])[0]
        for place in np.flatnonzero(np.isin(points, list(self.borderline.triangles))):
            corners[place] = self.borderline.triangles[points[place]]
        return corners

    @cached_property
    def grid_to_mesh(self) -> Edges:
        feeders = self.feeders(range(len(self.mesh.nodes)))
        senders = np.concatenate(feeders).astype(np.int64)
        if not len(senders):
            raise InputError("No grid point lies within the encoder's radius of any mesh node.")
        receivers = np.repeat(np.arange(len(feeders)), [len(points) for points in feeders])
        return _with_features(senders, receivers, self.grid_xyz, to_degrees(self.mesh.nodes))

    @cached_property
    def mesh_to_mesh(self) -> Edges:
        senders, receivers, _ = self.mesh.all_edges
        return _with_features(senders, receivers, self.mesh.nodes, to_degrees(self.mesh.nodes))

    def patches(self, size: int = 64) -> list[Patch]:
        """Return the mesh in compact parts, each with the nodes that its own attend to."""
        return patches(self.mesh, self.hops or 0, size)

    @cached_property
    def mesh_to_grid(self) -> Edges:
        senders = self.triangles(np.arange(self.grid.size)).ravel()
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
