"""Reproduce DeepMind's links in its official graphs, at points where rounding decides.

Some grid points lie on an edge between two triangles, or at the encoder's radius from a node. The
weights were trained with one choice, and the other changes a forecast at that point. The files
beside this one record what DeepMind's code chose: weathernext 0.3.1.dev for GraphCast, and commit
9c034db on an AVX2 processor for WeatherNext 2.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from graphcast.graph.mesh import MultiMesh
from graphcast.graph.sphere import Grid

OFFICIAL_RADIUS_FRACTION = 0.5999912857713345
_OFFICIAL_SPACING = {5: 1.0, 6: 0.25}  # in degrees, by the mesh's refinements


class Rounding(NamedTuple):
    """Which network's recorded links a graph takes at its borderline points."""

    files: str  # the start of the names of the files that record them
    radius_fraction: float  # the encoder's radius with which they were recorded


MULTI_MESH_ROUNDING = Rounding("borderline_mesh", OFFICIAL_RADIUS_FRACTION)
WEATHERNEXT2_ROUNDING = Rounding("borderline_wn2_mesh", 0.6)


@dataclass(frozen=True)
class Borderline:
    """DeepMind's links at borderline grid points, with points and nodes given by index.

    It is empty for any graph but the official ones.
    """

    triangles: dict[int, np.ndarray] = field(default_factory=dict)  # a point's three corners
    links: dict[int, dict[int, bool]] = field(default_factory=dict)  # by node, then by point

    @classmethod
    def of(cls, grid: Grid, mesh: MultiMesh, radius_fraction: float, rounding: Rounding) -> Self:
        spacing = _OFFICIAL_SPACING.get(mesh.refinements)
        if not (spacing and _is_regular(grid, spacing)):
            return cls()
        tree = KDTree(mesh.nodes)

        def points(degrees: np.ndarray) -> list[int]:
            rows, columns = np.rint((degrees + np.array([90, 0])) / spacing).astype(int).T
            return np.ravel_multi_index((rows, columns), grid.shape).tolist()

        links: dict[int, dict[int, bool]] = {}
        with np.load(Path(__file__).with_name(f"{rounding.files}{mesh.refinements}.npz")) as file:
            if np.float32(radius_fraction) == np.float32(rounding.radius_fraction):
                nodes, senders = tree.query(file["link_nodes"])[1], points(file["link_points"])
                for node, point, linked in zip(nodes, senders, file["linked"], strict=True):
                    links.setdefault(node, {})[point] = linked
            corners = tree.query(file["corners"])[1]
            return cls(dict(zip(points(file["points"]), corners, strict=True)), links)


def _is_regular(grid: Grid, spacing: float) -> bool:
    regular = Grid.regular(spacing)
    return grid.shape == regular.shape and np.allclose(
        grid.latitude + grid.longitude, regular.latitude + regular.longitude, rtol=0, atol=1e-3
    )
