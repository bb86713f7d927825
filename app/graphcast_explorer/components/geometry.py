"""What the globe draws, as PyVista objects. None of it needs OpenGL."""

from functools import cache
from pathlib import Path

import numpy as np
import pyvista as pv

from graphcast.graph import MultiMesh, to_xyz
from graphcast.graph.sphere import normalised

GROUND = 0.995  # the surface's radius; lines lie above it


@cache
def coastline_degrees() -> np.ndarray:
    """(point, 2): longitude and latitude, with NaN between lines. From Natural Earth."""
    return np.load(Path(__file__).with_name("coastlines.npy"))


def coastlines() -> pv.PolyData:
    longitude, latitude = coastline_degrees().T
    points = to_xyz(latitude, longitude)
    joined = np.isfinite(longitude[:-1] + longitude[1:])
    return arcs(points[:-1][joined], points[1:][joined], 0.998, pieces=1)


def sphere(mesh: MultiMesh) -> pv.PolyData:
    return pv.PolyData.from_regular_faces(GROUND * mesh.nodes, mesh.faces[-1])


def mesh_level(mesh: MultiMesh, level: int) -> pv.PolyData:
    """Coarser levels lie higher, so that they are drawn over the finer edges they run along."""
    edges = mesh.edges(level)
    starts, ends = mesh.nodes[edges[edges[:, 0] < edges[:, 1]].T]
    return arcs(starts, ends, 1.004 - 0.0006 * level)


def arcs(
    starts: np.ndarray, ends: np.ndarray, radius: float, pieces: int | None = None
) -> pv.PolyData:
    """Great circles; a long edge's chord would vanish inside the globe."""
    starts, ends = np.broadcast_arrays(starts, ends)
    pieces = pieces or int(np.linalg.norm(ends - starts, axis=1).max(initial=0) / 0.05) + 1
    along = np.linspace(0, 1, pieces + 1)[:, None]
    points = radius * normalised(starts[:, None] * (1 - along) + ends[:, None] * along)
    numbers = np.arange(len(starts) * (pieces + 1)).reshape(len(starts), pieces + 1)
    return pv.PolyData(
        points.reshape(-1, 3), lines=np.insert(numbers, 0, pieces + 1, axis=1).ravel()
    )


def dots(points: np.ndarray, radius: float) -> pv.PolyData:
    return pv.PolyData(radius * points.reshape(-1, 3))


def ring(centre: np.ndarray, chord: float, radius: float) -> pv.PolyData:
    """Through the points of the sphere that are `chord` away from the centre."""
    angle, turn = 2 * np.arcsin(chord / 2), np.linspace(0, 2 * np.pi, 49)[:, None]
    _, across, along = np.linalg.svd(centre[None])[2]
    points = np.cos(angle) * centre + np.sin(angle) * (np.cos(turn) * across + np.sin(turn) * along)
    return arcs(points[:-1], points[1:], radius, pieces=1)
