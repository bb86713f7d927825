"""The mesh by level, and how the picked place is wired into it."""

from typing import Any

import numpy as np
import panel as pn
import param

from graphcast._util import write_count, write_place
from graphcast.graph import Graph, Neighbourhood
from graphcast.plot import MESH_LEVELS
from graphcast.probe import shapes
from graphcast_explorer.analysis.graphs import census, neighbourhood
from graphcast_explorer.analysis.picture import place_at
from graphcast_explorer.plots.controls import LiveHTML, button
from graphcast_explorer.plots.globe import Shape, coast, shape
from graphcast_explorer.plots.scenery import (
    ATTENDED,
    COAST,
    DECODER_LINKS,
    ENCODER_LINKS,
    GRID,
    dark_globe,
    level_lines,
    swatch,
)
from graphcast_explorer.style import FAINT, FILL, STACKS, ZOOMED
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.mesh.parts import FINEST_FROM_AFAR, READS, SIDE, grid_dots, thinning
from graphcast_explorer.views.settings import Given, Offers

ABOVE = 1.005  # the marks' radius


class GridLinks(Figure):
    levels: Any = param.ListSelector([], check_on_set=False)
    points = param.Boolean(label="Grid")

    reads = (*READS, "place")
    panels = ("globe",)

    def offers(self, given: Given) -> Offers:
        levels = given.graph.levels
        labels = {f"L{n}": n for n in levels}
        return {"levels": (labels, list(levels[: FINEST_FROM_AFAR + 1]))}

    def hides(self, given: Given) -> set[str]:
        return {"levels"} if given.graph.hops else set()

    def build(self) -> pn.Row:
        self._globe = dark_globe(self.host.pick)
        look: dict[str, Any] = {"sizing_mode": "stretch_width", "styles": {"font-size": "14px"}}
        self._legend, self._picked = LiveHTML(**look), LiveHTML(css_classes=["picked"], **look)
        self._clear = button(
            "Clear selection", lambda: self.host.choose(place=None), 130, align="start", margin=10
        )
        side = pn.Column(
            self._legend,
            self._picked,
            self._clear,
            scroll="y-auto",
            stylesheets=[ZOOMED, STACKS],
            **SIDE,
        )
        return pn.Row(self.panel("globe", self._globe), side, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        return {"near": given.place and self.ask(neighbourhood, given.graph, given.place)}

    def draw(self, given: Given, near: Neighbourhood | None) -> str:
        self.update(self._draw_graph, given.graph)
        self.update(self._draw_place, given.graph, near)
        off = [f"Level {n}" for n in given.graph.levels if n not in given.levels]
        self._globe.hidden = off if given.points else [*off, "Grid"]
        self._globe.faded = self._clear.visible = bool(given.place)
        reading = (
            "Long edges carry information across the planet in a few hops; short ones carry detail."
        )
        if hops := given.graph.hops:
            reading = (
                f"No edge is long. Each node attends to all within {write_count(hops, 'edge')}."
            )
        tip = self.tip(" Click to pick a node.")
        return f"{reading} Drag to turn, and scroll or pinch to zoom.{tip}"

    def _draw_graph(self, graph: Graph) -> None:
        levels = map(level_lines, graph.levels)
        self._globe.scenery = [coast(COAST), grid_dots(graph.grid, 0.999), *levels]
        self._legend.object = _legend(graph)

    def _draw_place(self, graph: Graph, near: Neighbourhood | None) -> None:
        self._globe.marks = _marks(graph, near) if near else []
        self._picked.object = _account(graph, near) if near else ""


def _legend(graph: Graph) -> str:
    counts, faint = census(graph), f"<span style='color:{FAINT}'>"
    lines = [
        f"{swatch(MESH_LEVELS[n])}Level {n}: {faint}{edges:,} edges of {km:,.0f} km</span>"
        for n, (edges, km) in enumerate(
            zip(counts.edges.values, counts.mean_km.values.round(-1), strict=True)
        )
        if n in graph.levels
    ]
    points = f"{graph.grid.size:,} points{thinning(graph.grid)}"
    lines.append(f"{swatch(GRID, 'dotted')}Grid: {faint}{points}</span>")
    return _section(
        f"A {'' if graph.hops else 'multi-'}mesh of {len(graph.mesh.nodes):,} nodes", lines
    )


def _marks(graph: Graph, near: Neighbourhood) -> list[Shape]:
    nodes, point = graph.mesh.nodes, graph.grid_xyz[near.point]
    node, corners = nodes[near.node], nodes[near.triangle]
    marks = (
        [shape(shapes.dots(nodes[near.attended], ABOVE), ATTENDED, size=4)] if graph.hops else []
    )
    for level, neighbours in near.neighbours.items():
        height = ABOVE + 0.0003 * level
        others, colour = nodes[neighbours], MESH_LEVELS[level]
        marks.append(shape(shapes.arcs(others, node, height), colour, size=3.5))
        marks.append(shape(shapes.dots(others, height), colour, size=8))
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
    node = write_place(*place_at(graph.mesh.nodes[near.node]))
    point = write_place(*place_at(graph.grid_xyz[near.point]))
    lines = [
        *(
            f"{swatch(MESH_LEVELS[n])}{len(others)} neighbours on level {n}"
            for n, others in near.neighbours.items()
        ),
        *(
            [f"{swatch(ATTENDED, 'dotted')}It attends to {len(near.attended):,} nodes"]
            if graph.hops
            else []
        ),
        f"{swatch(ENCODER_LINKS, 'dotted')}{len(near.feeders):,} grid points feed it",
        f"{swatch(DECODER_LINKS)}3 nodes feed the point {point}",
    ]
    return _section(f"Node {near.node} at {node}", lines)


def _section(title: str, lines: list[str]) -> str:
    heading = f"<div style='font-size:16px;margin-bottom:4px'><b>{title}</b></div>"
    return heading + "".join(f"<div style='margin:4px 0'>{line}</div>" for line in lines)
