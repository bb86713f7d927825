"""The graph is built a step at a time, from an icosahedron to its links with the grid."""

from typing import Any

import panel as pn
import param

from graphcast.graph import EARTH_RADIUS_KM, Graph, Place
from graphcast.plot import MESH_LEVELS
from graphcast.probe import shapes
from graphcast_explorer.analysis.graphs import Links, census, links
from graphcast_explorer.plots.controls import LiveHTML, Part
from graphcast_explorer.plots.globe import FIRST_SIGHT, Shape, coast, marker, shape
from graphcast_explorer.plots.player import Player
from graphcast_explorer.plots.scenery import (
    COAST,
    DECODER_LINKS,
    ENCODER_LINKS,
    GRID,
    dark_globe,
    level_lines,
    swatch,
)
from graphcast_explorer.style import FAINT, FILL, LINE, STACKS, when_stacked
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.mesh.parts import READS, SIDE, zoom_for
from graphcast_explorer.views.settings import PASSING, Given

_LINKS = "Grid to mesh", "Mesh to grid"  # the last steps, after that of the whole mesh


class Construction(Figure):
    step = param.Integer(0, bounds=(0, None), doc="A level, or after those one of the last steps.")
    playing = param.Boolean(precedence=PASSING)

    reads = (*READS, "place")
    panels = ("globe",)
    _levels = 1  # of the mesh that `step` counts on

    def take_offers(self, given: Given) -> None:
        """Keep the step's meaning on another mesh, so that the links stay the links."""
        levels, beyond = len(given.graph.mesh.faces), self.step - self._levels
        last = levels + min(beyond, len(_LINKS))
        self._levels, self.step = levels, last if beyond >= 0 else min(self.step, levels - 1)

    def build(self) -> pn.Row:
        self._globe = dark_globe(self.host.pick)
        self._player = Player(
            self.param.step, self.param.playing, subject="Step", seconds=1.6, margin=(0, 10, 6, 10)
        )
        self._table = LiveHTML(
            css=STACKS + when_stacked(":host { margin: 0 !important; } table { font-size: 13px; }"),
            styles={"font-size": "14px"},
            css_classes=["census"],
            **SIDE | {"width": 400},
        )
        return pn.Row(self.panel("globe", self._globe), self._table, **FILL)

    def header(self) -> list[Part]:
        return [self._player]

    def load(self, given: Given) -> dict[str, Any]:
        return {"both": self.ask(links, given.graph, given.place or FIRST_SIGHT)}

    def draw(self, given: Given, both: tuple[Links, Links] | None) -> str:
        graph, step, levels = given.graph, given.step, len(given.graph.mesh.faces)
        stops = ["Icosahedron", *map(str, range(1, levels)), _whole(graph), *_LINKS]
        self._player.param.update(stops=stops, ready=len(stops) - 1, end=len(stops) - 1)
        finest = min(step, levels - 1)
        zoom: float = zoom_for(finest)
        if step > levels:
            zoom = max(1, min(0.4 / graph.mesh.longest_fine_edge, len(graph.grid.latitude) / 14))
        self.update(self._globe.look_at, given.place or FIRST_SIGHT, zoom)
        self.update(self._draw_step, graph, step, both, given.place)
        return _caption(graph, step)

    def _draw_step(
        self, graph: Graph, step: int, both: tuple[Links, Links] | None, place: Place | None
    ) -> None:
        levels = len(graph.mesh.faces)
        visible = graph.levels if step == levels else [min(step, levels - 1)]
        links = _marks(both, step - levels - 1) if both and step > levels else []
        self._globe.param.update(
            scenery=[coast(COAST), *map(level_lines, range(levels))],
            hidden=[f"Level {n}" for n in range(levels) if n not in visible],
            faded=step > levels,
            marks=[*links, *(marker(place) if place else [])],
        )
        self._table.object = _table(graph, step, f"{both[0].total:,}" if both else "…")


def _whole(graph: Graph) -> str:
    return "Single mesh" if graph.hops else "Multi-mesh"


def _marks(both: tuple[Links, Links], direction: int) -> list[Shape]:
    shown = both[direction]
    return [
        shape(shown.arcs, (ENCODER_LINKS, DECODER_LINKS)[direction], size=1.4),
        shape(shapes.dots(shown.points, 1.001), GRID, size=3),
        shape(shapes.dots(shown.nodes, 1.002), "#ffffff", size=7),
    ]


def _caption(graph: Graph, step: int) -> str:
    levels = len(graph.mesh.faces)
    if step == 0:
        return "It starts from an icosahedron: twelve nodes, spread evenly over the sphere."
    if step < levels:
        return (
            f"Refinement {step} splits each triangle in four, and pushes the new nodes out to the "
            "sphere."
        )
    if step == levels and graph.hops:
        return "Only the finest level is kept. Its edges just decide which nodes attend to which."
    if step == levels:
        return "The multi-mesh has the finest level's nodes and every level's edges."
    if step == levels + 1:
        radius = EARTH_RADIUS_KM * graph.radius
        return (
            f"Each node receives from the grid points within {radius:,.0f} km. Links are drawn "
            "around the picked place."
        )
    return (
        "Each grid point receives from the corners of its triangle. Links are drawn around the "
        "picked place."
    )


def _table(graph: Graph, step: int, encoder_links: str) -> str:
    """Return a table with a row for each step, in which this step's is bold."""

    def row(cells: list[str], bold: bool = False, colour: str = "inherit") -> str:
        first, *numbers = cells
        right = "".join(f"<td style='text-align:right;padding-left:14px'>{c}</td>" for c in numbers)
        look = f"font-weight:{700 if bold else 400};color:{colour};border-bottom:1px solid {LINE}"
        return f"<tr style='{look}'><td style='padding:5px 0'>{first}</td>{right}</tr>"

    counts, rows, points = census(graph), [], graph.grid.size
    for level in counts.mesh_level.values:
        own = {name: values.item() for name, values in counts.sel(mesh_level=level).items()}
        lengths = dict.fromkeys(f"{own[end]:,.0f}" for end in ("shortest_km", "longest_km"))
        cells = [f"{swatch(MESH_LEVELS[level])}{level}", f"{own['nodes']:,}", f"{own['edges']:,}"]
        rows.append([*cells, "–".join(lengths)])
    rows += [
        [
            _whole(graph),
            f"{len(graph.mesh.nodes):,}",
            f"{sum(counts.edges.values[graph.levels]):,}",
            "",
        ],
        [f"{swatch(ENCODER_LINKS)}To mesh", "", encoder_links, ""],
        [f"{swatch(DECODER_LINKS)}To grid", f"{points:,}", f"{3 * points:,}", ""],
    ]
    head = row(["Level", "Nodes", "Edges", "Length, km"], colour=FAINT)
    body = "".join(row(cells, number == step) for number, cells in enumerate(rows))
    return f"<table style='border-collapse:collapse;white-space:nowrap'>{head}{body}</table>"
