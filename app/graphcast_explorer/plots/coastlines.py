"""The Earth's coastlines, on the globe."""

import numpy as np
import pyvista as pv

from graphcast.graph import to_xyz
from graphcast.plot import coastline_degrees
from graphcast.probe import shapes


def coastlines() -> pv.PolyData:
    longitude, latitude = coastline_degrees().T
    points = to_xyz(latitude, longitude)
    joined = np.isfinite(longitude[:-1] + longitude[1:])
    return shapes.arcs(points[:-1][joined], points[1:][joined], 0.998, pieces=1)
