"""The multi-mesh by level, and how the picked place is wired into it."""

from collections.abc import Callable

import numpy as np
import panel as pn
import param

from graphcast.graph import Graph, to_degrees
from graphcast.graph.neighbourhood import Neighbourhood
from graphcast.probe import shapes
from graphcast_explorer.analysis.colours import MESH_LEVELS
from graphcast_explorer.formatting import write_place
from graphcast_explorer.plots.controls import LiveHTML, Part, button
from graphcast_explorer.plots.globe import Shape, coast, shape
from graphcast_explorer.plots.scenery import (
    COAST,
    DECODER_LINKS,
    ENCODER_LINKS,
    GRID,
    dark_globe,
    level_lines,
    swatch,
)
from graphcast_explorer.session.state import State
from graphcast_explorer.style import FAINT, WIDGETS, ZOOMED
from graphcast_explorer.views.mesh.mode import SIDE, Mode, census, dot_stride, grid_dots
from graphcast_explorer.views.old_base import PASSING

FINEST_AT_FIRST = 4  # finer levels hide the others' colours, until one zooms in
ABOVE = 1.005  # the marks' radius


class Wiring(Mode):
    hidden = param.List(precedence=PASSING, doc="Names of the shapes that are switched off.")

    def __init__(self, state: State, refresh: Callable[..., None]) -> None:
        super().__init__(state, refresh)
        self._globe = dark_globe(state.pick)
        self._graph: Graph | None = None
        self._switches = pn.Column(sizing_mode="stretch_width")
        self._picked = LiveHTML(
            sizing_mode="stretch_width", css_classes=["picked"], styles={"font-size": "14px"}
        )
        self._clear = button(
            "Clear selection", lambda: setattr(state, "place", None), 130, align="start", margin=10
        )
        side = pn.Column(
            self._switches, self._picked, self._clear, scroll="y-auto", stylesheets=[ZOOMED], **SIDE
        )
        self.layout = pn.Row(self._globe, side, sizing_mode="stretch_both")

    def draw(self, graph: Graph, layers: int) -> str:
        if graph is not self._graph:
            self._graph, levels = graph, range(len(graph.mesh.faces))
            self._globe.scenery = [coast(COAST), grid_dots(graph.grid), *map(level_lines, levels)]
            self.hidden = ["Grid", *(f"Level {n}" for n in levels if n > FINEST_AT_FIRST)]
            self._switches[:] = self._legend(graph)
        place = self.state.place
        near = Neighbourhood.around(graph, *place) if place else None
        self._globe.param.update(
            hidden=self.hidden, faded=bool(near), marks=_marks(graph, near) if near else []
        )
        self._picked.object = _account(graph, near) if near else ""
        self._clear.visible = bool(near)
        return (
            "Long edges carry news across the planet in a few hops; short ones carry detail. "
            "Drag to turn, scroll to zoom, and click to pick a node."
        )

    def _legend(self, graph: Graph) -> list[Part]:
        counts, stride = census(graph), dot_stride(graph.grid)
        rows = [
            self._switch(
                f"Level {n}", MESH_LEVELS[n], f"{edges:,} edges of {round(km, -1):,.0f} km"
            )
            for n, (edges, km) in enumerate(
                zip(counts.edges.values, counts.mean_km.values, strict=True)
            )
        ]
        thinned = f", 1 in {stride**2} drawn" if stride > 1 else ""
        rows.append(self._switch("Grid", GRID, f"{graph.grid.size:,} points{thinned}", "dotted"))
        heading = f"<b>A multi-mesh of {len(graph.mesh.nodes):,} nodes</b>"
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
        text = f"{swatch(colour, line)}<span style='color:{FAINT}'>{facts}</span>"
        return pn.Row(
            box,
            pn.pane.HTML(
                text, margin=(3, 0), styles={"font-size": "14px", "white-space": "nowrap"}
            ),
        )


def _marks(graph: Graph, near: Neighbourhood) -> list[Shape]:
    nodes, point = graph.mesh.nodes, graph.grid_xyz[near.point]
    node, corners = nodes[near.node], nodes[near.triangle]
    marks = []
    for level, neighbours in near.neighbours.items():
        height = ABOVE + 0.0003 * level
        marks.append(
            shape(shapes.arcs(nodes[neighbours], node, height), MESH_LEVELS[level], size=3.5)
        )
        marks.append(shape(shapes.dots(nodes[neighbours], height), MESH_LEVELS[level], size=8))
    feeders = graph.grid_xyz[near.feeders]
    return [
        *marks,
        shape(shapes.ring(node, graph.radius, ABOVE + 0.002), ENCODER_LINKS, size=1.2),
        shape(
            shapes.arcs(corners, np.roll(corners, 1, axis=0), ABOVE + 0.003), DECODER_LINKS, size=2
        ),
        shape(shapes.arcs(corners, point, ABOVE + 0.003), DECODER_LINKS, size=1.2),
        shape(
            shapes.dots(feeders, ABOVE + 0.004), ENCODER_LINKS, size=5 if len(feeders) < 30 else 3
        ),
        shape(shapes.dots(point, ABOVE + 0.005), DECODER_LINKS, size=8),
    ]


def _account(graph: Graph, near: Neighbourhood) -> str:
    node, point = (_where(xyz) for xyz in (graph.mesh.nodes[near.node], graph.grid_xyz[near.point]))
    lines = [
        *(
            f"{swatch(MESH_LEVELS[n])}{len(others)} neighbours on level {n}"
            for n, others in near.neighbours.items()
        ),
        f"{swatch(ENCODER_LINKS, 'dotted')}{len(near.feeders):,} grid points feed it",
        f"{swatch(DECODER_LINKS)}3 nodes feed the point {point}",
    ]
    heading = (
        f"<div style='font-size:16px;margin:10px 0 4px'><b>Node {near.node} at {node}</b></div>"
    )
    return heading + "".join(f"<div style='margin:4px 0'>{line}</div>" for line in lines)


def _where(xyz: np.ndarray) -> str:
    latitude, longitude = to_degrees(xyz)
    return write_place(float(latitude), float(longitude))
