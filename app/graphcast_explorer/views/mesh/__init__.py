"""The Mesh tab: what graph does the model think on, and how is it tied to the grid?"""

from graphcast_explorer.views.mesh.view import MeshView

__all__ = ["MeshView"]
