"""A field to be shown, and how to read it off at any place."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from graphcast.graph import Grid, MultiMesh, Place, to_degrees, to_xyz
from graphcast.plot import ColourScale
from graphcast_explorer.style import INK

Support = Grid | MultiMesh
FIRST_SIGHT = 30.0, 340.0  # the place that a globe faces until it is turned


@dataclass(frozen=True, eq=False)
class Contours:
    """Lines at an interval, which doubles when the whole map is in view, or at given levels."""

    values: np.ndarray  # on (point,), or for several fields at the same levels (field, point)
    interval: float = 0
    levels: tuple[float, ...] = ()
    colour: str = "black"
    support: Grid | None = None  # if it is not the picture's. A globe draws only such lines


@dataclass(frozen=True, eq=False)
class Track:
    latitude: np.ndarray
    longitude: np.ndarray
    colour: str
    now: int | None  # the point that is marked
    text: str
    width: float = 3.5


@dataclass(frozen=True, eq=False)
class Picture:
    values: np.ndarray  # one for each grid point or mesh node, in display units
    support: Support
    scale: ColourScale
    title: str
    coast: str = INK
    place: Place | None = None  # is marked, in place of the picked one
    contours: Contours | None = None
    wind: np.ndarray | None = None  # (point, 2): east and north, where 1 is a full arrow
    tracks: tuple[Track, ...] = ()
    has_readout: bool = True  # whether the pointer shows values, which a masked field's are not


def place_at(xyz: np.ndarray) -> Place:
    """Return the latitude and longitude of one point on the sphere."""
    latitude, longitude = to_degrees(xyz)
    return float(latitude), float(longitude)


def interpolator(support: Support, latitude: np.ndarray, longitude: np.ndarray) -> csr_array:
    """Return weights on (place, value): bilinear on a grid, and barycentric on a mesh."""
    if isinstance(support, MultiMesh):
        corners, weights = support.enclosing_triangles(to_xyz(latitude, longitude))
        size = len(support.nodes)
    else:
        (corners, weights), size = support.cell_corners(latitude, longitude), support.size
    starts = np.arange(0, corners.size + 1, corners.shape[1], dtype=corners.dtype)
    weights = weights.ravel().astype(np.float32, copy=False)
    return csr_array((weights, corners.ravel(), starts), (len(corners), size))
