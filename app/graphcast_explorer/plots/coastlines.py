"""The Earth's coastlines."""

from functools import cache
from pathlib import Path

import numpy as np
import pyvista as pv

from graphcast.graph import to_xyz
from graphcast.probe import shapes


@cache
def coastline_degrees() -> np.ndarray:
    """(point, 2): longitude and latitude, with NaN between lines. From Natural Earth."""
    return np.load(Path(__file__).with_name("coastlines.npy"))


def coastlines() -> pv.PolyData:
    longitude, latitude = coastline_degrees().T
    points = to_xyz(latitude, longitude)
    joined = np.isfinite(longitude[:-1] + longitude[1:])
    return shapes.arcs(points[:-1][joined], points[1:][joined], 0.998, pieces=1)
