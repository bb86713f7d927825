"""The multi-mesh, its links to the grid, and their features."""

from graphcast.graph.graph import Edges, Graph
from graphcast.graph.mesh import MultiMesh
from graphcast.graph.sphere import Grid, to_degrees, to_xyz

__all__ = ["Edges", "Graph", "Grid", "MultiMesh", "to_degrees", "to_xyz"]
