"""The multi-mesh, its links to the grid, and their features."""

from graphcast.graph.graph import Edges, Graph
from graphcast.graph.mesh import MultiMesh
from graphcast.graph.neighbourhood import Neighbourhood, Subgraph
from graphcast.graph.sphere import (
    EARTH_RADIUS_KM,
    Grid,
    Place,
    along_arcs,
    area_mean,
    distance_km,
    normalised,
    to_degrees,
    to_xyz,
)
