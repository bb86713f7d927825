"""Any mesh and grid, the model's at first, in one of four modes."""

from functools import lru_cache
from typing import Any

import panel as pn
import param

from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model.config import MAX_MESH_SIZE
from graphcast_explorer.plots.controls import Part, dropdown, styled, toolbar
from graphcast_explorer.session.run import Run
from graphcast_explorer.views.mesh.construction import Construction
from graphcast_explorer.views.mesh.crowding import Crowding
from graphcast_explorer.views.mesh.mode import Mode
from graphcast_explorer.views.mesh.reach import Reach
from graphcast_explorer.views.mesh.wiring import Wiring
from graphcast_explorer.views.old_base import View

MODES = {"Explore": Wiring, "Build": Construction, "Crowding": Crowding, "Reach": Reach}
OWN = "the model's"
MESHES = {"The model's mesh": OWN} | {f"Mesh {n}": n for n in range(MAX_MESH_SIZE + 1)}
GRIDS = {"The model's grid": OWN} | {f"{step:g}° grid": step for step in (10, 5, 2.5, 1, 0.5, 0.25)}


class MeshView(View):
    mode: Any = param.Selector(objects=list(MODES))
    mesh: Any = param.Selector(objects=MESHES)
    grid: Any = param.Selector(objects=GRIDS)

    follows = ("place",)
    needs_a_run = False

    def build(self) -> list[Part]:
        self.modes: dict[str, Mode] = {}
        self._stage = pn.Column(sizing_mode="stretch_both")
        sizes = (
            dropdown(self.param[name], 160, css_classes=[f"{name}-size"])
            for name in ("mesh", "grid")
        )
        modes = styled(pn.widgets.RadioButtonGroup, self.param.mode, align="center")
        return [toolbar(modes, pn.HSpacer(), *sizes), self._stage, self.caption]

    @property
    def detail(self) -> Mode | None:
        return self.modes.get(self.mode)

    @property
    def graph(self) -> Graph:
        run = self.state.run
        size = run.model.architecture if run else None
        refinements = self.mesh if self.mesh != OWN else size.mesh_size if size else 4
        grid = (
            Grid.regular(self.grid) if self.grid != OWN else run.grid if run else Grid.regular(2.5)
        )
        return _graph(refinements, grid, size.radius_query_fraction_edge_length if size else 0.6)

    @property
    def subject(self) -> str:
        graph = self.graph
        return f"{len(graph.mesh.nodes):,} mesh nodes and {graph.grid.size:,} grid points"

    def draw(self, run: Run | None) -> None:
        is_new = self.mode not in self.modes
        if is_new:
            self.modes[self.mode] = MODES[self.mode](self.state, self.refresh)
        mode = self.modes[self.mode]
        self.caption.text = mode.draw(
            self.graph, run.model.architecture.gnn_msg_steps if run else 16
        )
        if is_new:
            self._stage.append(mode.layout)
        for other in self.modes.values():
            other.layout.visible = other is mode
            other.playing &= other is mode

    def rest(self) -> None:
        for mode in self.modes.values():
            mode.playing = False


@lru_cache(4)
def _graph(refinements: int, grid: Grid, radius_fraction: float) -> Graph:
    return Graph(grid, MultiMesh.refined(refinements), radius_fraction)
