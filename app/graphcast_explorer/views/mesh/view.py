"""The choice of a mesh and a grid, which are the model's at first."""

from typing import Any

import param

from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model import MAX_MESH_SIZE
from graphcast_explorer.analysis.graphs import graph_of
from graphcast_explorer.views.base import View
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.mesh.construction import Construction
from graphcast_explorer.views.mesh.crowding import Crowding
from graphcast_explorer.views.mesh.reach import Reach
from graphcast_explorer.views.mesh.wiring import GridLinks

FIGURES = {"Explore": GridLinks, "Build": Construction, "Crowding": Crowding, "Reach": Reach}
OWN = "the model's"
MESHES = {"The model's mesh": OWN} | {f"Mesh {n}": n for n in range(MAX_MESH_SIZE + 1)}
GRIDS = {"The model's grid": OWN} | {f"{step:g}° grid": step for step in (10, 5, 2.5, 1, 0.5, 0.25)}


class MeshView(View):
    mode: Any = param.Selector(objects=list(FIGURES), check_on_set=False)
    mesh: Any = param.Selector(objects=MESHES)
    grid: Any = param.Selector(objects=GRIDS)

    kinds, as_buttons = FIGURES, ("mode",)
    needs_a_run = False

    @property
    def graph(self) -> Graph:
        run = self.state.run
        architecture = run.model.architecture if run else None
        if self.mesh == OWN and architecture:
            mesh = architecture.mesh
        else:
            mesh = MultiMesh.refined(4 if self.mesh == OWN else self.mesh)
        grid = (
            Grid.regular(self.grid) if self.grid != OWN else run.grid if run else Grid.regular(2.5)
        )
        return graph_of(architecture, mesh, grid)

    @property
    def subject(self) -> str:
        graph = self.graph
        return f"{len(graph.mesh.nodes):,} mesh nodes and {graph.grid.size:,} grid points"

    @property
    def layers(self) -> int:
        """The number of processor layers, which is GraphCast's if there is no model."""
        return self.state.run.model.architecture.layers if self.state.run else 16

    def offer(self, *figures: Figure) -> bool:
        """Update the figures out of view too, since the link holds their steps and levels."""
        return super().offer(*self.figures.values())

    @param.depends("mode", "active", watch=True)
    def _pause(self) -> None:
        for figure in self.figures.values():
            if isinstance(figure, Construction | Reach):
                figure.playing = False
