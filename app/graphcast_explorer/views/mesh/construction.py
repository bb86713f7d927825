"""From an icosahedron to the whole graph, a step at a time."""

from collections.abc import Callable

import panel as pn
import param

from graphcast.graph import Graph
from graphcast.graph.sphere import EARTH_RADIUS_KM, Place
from graphcast.probe import shapes
from graphcast_explorer.analysis.colours import MESH_LEVELS
from graphcast_explorer.plots.controls import LiveHTML
from graphcast_explorer.plots.globe import FIRST_SIGHT, Shape, coast, shape
from graphcast_explorer.plots.player import Player
from graphcast_explorer.plots.scenery import (
    COAST,
    DECODER_LINKS,
    ENCODER_LINKS,
    dark_globe,
    level_lines,
    swatch,
)
from graphcast_explorer.session.state import State
from graphcast_explorer.style import FAINT, LINE
from graphcast_explorer.tasks.jobs import Latest
from graphcast_explorer.views.mesh.mode import SIDE, Mode, census

_FINEST_IN_ONE_VIEW = 4


class Construction(Mode):
    step = param.Integer(0, bounds=(0, None))

    def __init__(self, state: State, refresh: Callable[..., None]) -> None:
        super().__init__(state, refresh)
        self._globe, self._levels = dark_globe(state.pick), 0
        self._shown: tuple = ()
        self._linking: Latest[tuple[list[Shape], int]] = Latest(refresh)
        self._steps = Player(
            self.param.step,
            self.param.playing,
            subject="Step",
            margin=(0, 10, 6, 10),
            seconds=1.6,
            sizing_mode="stretch_width",
        )
        self._table = LiveHTML(
            styles={"font-size": "14px"}, css_classes=["census"], **SIDE | {"width": 400}
        )
        picture = pn.Row(self._globe, self._table, sizing_mode="stretch_both")
        self.layout = pn.Column(self._steps, picture, sizing_mode="stretch_both")

    def draw(self, graph: Graph, layers: int) -> str:
        levels = len(graph.mesh.faces)
        stops = [
            "Icosahedron",
            *map(str, range(1, levels)),
            "Multi-mesh",
            "Grid to mesh",
            "Mesh to grid",
        ]
        if self._levels and self.step >= self._levels:
            self.step += levels - self._levels  # the links stay the links on another mesh
        elif levels != self._levels:
            self.step = min(self.step, levels - 1)
        self._levels = levels
        self.step = step = min(self.step, len(stops) - 1)
        self._steps.param.update(stops=stops, ready=len(stops) - 1, end=len(stops) - 1)
        place = self.state.place or FIRST_SIGHT
        key = graph, place
        job = self._linking.request(key, lambda _: _links(*key))
        links, encoder_count = job.result if job and job.result else ([], 0)

        visible = [step] if step < levels else range(levels) if step == levels else [levels - 1]
        on_links = step > levels
        self._globe.param.update(
            scenery=[coast(COAST), *map(level_lines, range(levels))],
            hidden=[f"Level {n}" for n in range(levels) if n not in visible],
            faded=on_links,
            marks=links[3 * (step - levels - 1) :][:3] if on_links else [],
        )
        # Fine meshes and their links are a blur from afar.
        zoom = max(1, 2 ** (max(visible) - _FINEST_IN_ONE_VIEW))
        zoom = (
            max(1, min(0.4 / graph.mesh.longest_fine_edge, len(graph.grid.latitude) / 14))
            if on_links
            else zoom
        )
        if (zoom, place) != self._shown:
            self._globe.look_at(place, zoom)
            self._shown = zoom, place
        self._table.object = _table(
            graph, visible if not on_links else [], encoder_count, step - levels
        )
        return _caption(graph, step)


def _links(graph: Graph, place: Place) -> tuple[list[Shape], int]:
    """Three shapes for each direction: links, grid points and nodes."""
    marks = []
    for make, colour in (
        (shapes.encoder_links, ENCODER_LINKS),
        (shapes.decoder_links, DECODER_LINKS),
    ):
        links = make(graph, place, 9000)
        ends = links.points.reshape(links.n_lines, -1, 3)[:, [0, -1]].swapaxes(0, 1)
        points, nodes = ends if make is shapes.encoder_links else ends[::-1]
        marks += [
            shape(links, colour, size=1.4),
            shape(shapes.dots(points, 1.001), "#c5d0e6", size=3),
            shape(shapes.dots(nodes, 1.002), "#ffffff", size=7),
        ]
    return marks, int(graph.feeder_counts.sum())


def _caption(graph: Graph, step: int) -> str:
    levels = len(graph.mesh.faces)
    if step == 0:
        return "It starts from an icosahedron: twelve nodes, spread evenly over the sphere."
    if step < levels:
        return (
            f"Refinement {step} splits each triangle in four, and pushes the new nodes out to the "
            "sphere."
        )
    if step == levels:
        return "The multi-mesh has the finest level's nodes and every level's edges."
    if step == levels + 1:
        radius = EARTH_RADIUS_KM * graph.radius
        return (
            f"Each node hears from the grid points within {radius:,.0f} km. Links are drawn "
            "around the picked place."
        )
    return (
        "Each grid point hears from the corners of its triangle. Links are drawn around the "
        "picked place."
    )


def _table(graph: Graph, current: range | list[int], encoder_links: int, direction: int) -> str:
    def row(cells: list[str], bold: bool = False, colour: str = "inherit") -> str:
        first, *numbers = cells
        right = "".join(f"<td style='text-align:right;padding-left:14px'>{c}</td>" for c in numbers)
        look = f"font-weight:{700 if bold else 400};color:{colour};border-bottom:1px solid {LINE}"
        return f"<tr style='{look}'><td style='padding:5px 0'>{first}</td>{right}</tr>"

    counts, rows = census(graph), [row(["Level", "Nodes", "Edges", "Length, km"], colour=FAINT)]
    for level in counts.mesh_level.values:
        own = {name: values.item() for name, values in counts.sel(mesh_level=level).items()}
        lengths = dict.fromkeys(f"{own[end]:,.0f}" for end in ("shortest_km", "longest_km"))
        cells = [f"{swatch(MESH_LEVELS[level])}{level}", f"{own['nodes']:,}", f"{own['edges']:,}"]
        rows.append(row([*cells, "–".join(lengths)], level in current and direction < 0))
    rows += [
        row(
            ["Multi-mesh", f"{len(graph.mesh.nodes):,}", f"{counts.edges.sum().item():,}", ""],
            direction == 0,
        ),
        row(
            [
                f"{swatch(ENCODER_LINKS)}To mesh",
                "",
                f"{encoder_links:,}" if encoder_links else "…",
                "",
            ],
            direction == 1,
        ),
        row(
            [
                f"{swatch(DECODER_LINKS)}To grid",
                f"{graph.grid.size:,}",
                f"{3 * graph.grid.size:,}",
                "",
            ],
            direction == 2,
        ),
    ]
    return f"<table style='border-collapse:collapse;white-space:nowrap'>{''.join(rows)}</table>"
