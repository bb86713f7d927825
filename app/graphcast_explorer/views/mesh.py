"""What graph does the model think on, and how is it tied to the grid?"""

from functools import lru_cache

import numpy as np
import panel as pn
import param

from graphcast.graph import Graph, Grid, MultiMesh, to_degrees, to_xyz
from graphcast.graph.neighbourhood import Neighbourhood
from graphcast.model.config import Architecture
from graphcast_explorer.components import geometry
from graphcast_explorer.components.colours import MESH_LEVELS
from graphcast_explorer.components.globe import Globe, Shape, shape
from graphcast_explorer.notebook import LiveHTML
from graphcast_explorer.run import Run
from graphcast_explorer.style import MUTED, PICK, WIDGETS, write_place
from graphcast_explorer.views.base import Part, View

OCEAN, COAST, GRID, FEEDERS = "#0f1d38", "#93a6c9", "#c5d0e6", "#b6ff5c"
EARTH_RADIUS_KM = 6371
FINEST_AT_FIRST = 4  # finer levels hide the others' colours, until one zooms in
MAX_GRID_DOTS = 70_000
ABOVE = 1.005  # the marks' radius


class MeshView(View):
    hidden = param.List(doc="Names of the shapes that are switched off.")

    follows = ("place",)

    def build(self) -> list[Part]:
        self._globe = Globe(self.state, surface=shape(geometry.sphere(MultiMesh.refined(4)), OCEAN))
        self._graph: Graph | None = None
        self._switches = pn.Column(sizing_mode="stretch_width")
        self._picked = LiveHTML(
            sizing_mode="stretch_width", css_classes=["picked"], styles={"font-size": "14px"}
        )
        self._clear = pn.widgets.Button(label="Clear selection", stylesheets=[WIDGETS])
        self._clear.on_click(lambda _: setattr(self.state, "place", None))
        self.caption.text = (
            "Long edges carry news across the planet in a few hops; short ones carry detail. "
            "Drag to turn, scroll to zoom, and click to pick a node."
        )
        side = pn.Column(
            self._switches,
            self._picked,
            self._clear,
            width=330,
            scroll="y-auto",
            sizing_mode="stretch_height",
            margin=(8, 0, 0, 0),
        )
        return [pn.Row(self._globe, side, sizing_mode="stretch_both"), self.caption]

    def draw(self, run: Run) -> None:
        graph, scenery = _scene(run.model.architecture, run.grid)
        if graph is not self._graph:
            self._graph, self._globe.scenery = graph, scenery
            with param.discard_events(self):
                self.hidden = ["Grid", *(f"Level {n}" for n in range(FINEST_AT_FIRST + 1, 7))]
            self._switches[:] = self._legend(graph)
        place = self.state.place
        near = Neighbourhood.around(graph, *place) if place else None
        self._globe.param.update(
            hidden=self.hidden, faded=bool(near), marks=_marks(graph, near) if near else []
        )
        self._picked.object = _account(graph, near) if near else ""
        self._clear.visible = bool(near)

    def _legend(self, graph: Graph) -> list[Part]:
        mesh, rows = graph.mesh, []
        for level in range(len(mesh.faces)):
            starts, ends = mesh.nodes[mesh.edges(level).T]
            km = EARTH_RADIUS_KM * np.arccos((starts * ends).sum(axis=1)).mean()
            rows.append(
                self._switch(
                    f"Level {level}",
                    MESH_LEVELS[level],
                    f"{len(starts):,} edges of {round(km, -1):,.0f} km",
                )
            )
        stride = _dot_stride(graph.grid)
        thinned = f", 1 in {stride**2} drawn" if stride > 1 else ""
        rows.append(self._switch("Grid", GRID, f"{graph.grid.size:,} points{thinned}", "dotted"))
        heading = f"<b>A multi-mesh of {len(mesh.nodes):,} nodes</b>"
        return [pn.pane.HTML(heading, styles={"font-size": "16px"}), *rows]

    def _switch(self, name: str, colour: str, facts: str, line: str = "solid") -> pn.Row:
        def toggle(event: param.parameterized.Event) -> None:
            self.hidden = [n for n in self.hidden if n != name] + ([] if event.new else [name])

        box = pn.widgets.Checkbox(
            label=name,
            value=name not in self.hidden,
            width=78,
            margin=(3, 0, 3, 10),
            align="center",
            stylesheets=[WIDGETS],
        )
        box.param.watch(toggle, "value")
        text = f"{_swatch(colour, line)}<span style='color:{MUTED}'>{facts}</span>"
        return pn.Row(
            box,
            pn.pane.HTML(
                text, margin=(3, 0), styles={"font-size": "14px", "white-space": "nowrap"}
            ),
        )


@lru_cache(2)
def _scene(architecture: Architecture, grid: Grid) -> tuple[Graph, list[Shape]]:
    graph, stride = architecture.graph(grid), _dot_stride(grid)
    points = to_xyz(np.array(grid.latitude)[::stride, None], np.array(grid.longitude)[::stride])
    levels = [
        shape(
            geometry.mesh_level(graph.mesh, n),
            MESH_LEVELS[n],
            size=max(1, 3.4 - 0.8 * n),
            name=f"Level {n}",
        )
        for n in range(len(graph.mesh.faces))
    ]
    dots = shape(
        geometry.dots(points, 0.999), GRID, size=2.5 if grid.size < 20_000 else 1.5, name="Grid"
    )
    return graph, [shape(geometry.coastlines(), COAST, size=1.3), dots, *levels]


def _dot_stride(grid: Grid) -> int:
    return int(np.ceil(np.sqrt(grid.size / MAX_GRID_DOTS)))


def _marks(graph: Graph, near: Neighbourhood) -> list[Shape]:
    nodes, point = graph.mesh.nodes, graph.grid_xyz[near.point]
    node, corners = nodes[near.node], nodes[near.triangle]
    marks = []
    for level, neighbours in near.neighbours.items():
        height = ABOVE + 0.0003 * level
        marks.append(
            shape(geometry.arcs(nodes[neighbours], node, height), MESH_LEVELS[level], size=3.5)
        )
        marks.append(shape(geometry.dots(nodes[neighbours], height), MESH_LEVELS[level], size=8))
    feeders = graph.grid_xyz[near.feeders]
    return [
        *marks,
        shape(geometry.ring(node, graph.radius, ABOVE + 0.002), FEEDERS, size=1.2),
        shape(geometry.arcs(corners, np.roll(corners, 1, axis=0), ABOVE + 0.003), PICK, size=2),
        shape(geometry.arcs(corners, point, ABOVE + 0.003), PICK, size=1.2),
        shape(geometry.dots(feeders, ABOVE + 0.004), FEEDERS, size=5 if len(feeders) < 30 else 3),
        shape(geometry.dots(point, ABOVE + 0.005), PICK, size=8),
    ]


def _account(graph: Graph, near: Neighbourhood) -> str:
    node, point = (_where(xyz) for xyz in (graph.mesh.nodes[near.node], graph.grid_xyz[near.point]))
    lines = [
        *(
            f"{_swatch(MESH_LEVELS[n])}{len(others)} neighbours on level {n}"
            for n, others in near.neighbours.items()
        ),
        f"{_swatch(FEEDERS, 'dotted')}{len(near.feeders):,} grid points feed it",
        f"{_swatch(PICK)}3 nodes feed the point {point}",
    ]
    heading = (
        f"<div style='font-size:16px;margin:10px 0 4px'><b>Node {near.node} at {node}</b></div>"
    )
    return heading + "".join(f"<div style='margin:4px 0'>{line}</div>" for line in lines)


def _where(xyz: np.ndarray) -> str:
    latitude, longitude = to_degrees(xyz)
    return write_place(float(latitude), float(longitude))


def _swatch(colour: str, line: str = "solid") -> str:
    """On the globe's own dark ground, where the pale colours can be told apart."""
    chip = (
        "display:inline-block;vertical-align:middle;padding:6px 5px;margin-right:8px;"
        f"border-radius:4px;background:{OCEAN}"
    )
    return (
        f"<span style='{chip}'><div style='width:21px;border-top:3px {line} {colour}'></div></span>"
    )
