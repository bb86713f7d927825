"""How far information from one node can have travelled, with and without the long edges."""

from typing import Any

import panel as pn
import param

from graphcast._util import write_count
from graphcast.plot import palette
from graphcast_explorer.analysis.graphs import Spread, spread
from graphcast_explorer.plots.controls import Notice, Part
from graphcast_explorer.plots.globe import FIRST_SIGHT, Shape, coast, shape
from graphcast_explorer.plots.player import Player
from graphcast_explorer.plots.scenery import COAST, dark_globe
from graphcast_explorer.style import FILL, TEXT, when_stacked
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.mesh.parts import READS
from graphcast_explorer.views.settings import PASSING, Given

TITLES = {"multi-mesh": "Multi-mesh", "finest": "Finest level alone"}
ATTENDING = {"multi-mesh": "GraphCast’s multi-mesh", "finest": "Attention"}
_FIRST_LAYER = 3
_TITLE = when_stacked(":host { font-size: 14px !important; text-align: left !important; }")


class Reach(Figure):
    layer = param.Integer(_FIRST_LAYER, bounds=(0, None))
    playing = param.Boolean(precedence=PASSING)

    reads = (*READS, "place", "layers")
    panels = tuple(TITLES)

    def take_offers(self, given: Given) -> None:
        default = min(_FIRST_LAYER, given.layers)
        layer = min(self.layer, given.layers) if self.changed() else default
        self.defaults["layer"], self.layer = default, layer

    def build(self) -> pn.Row:
        look = {"font_size": "16px", "font_weight": "600", "color": TEXT, "text_align": "center"}
        self._titles = {
            name: Notice(title, problem=False, css=_TITLE, **look) for name, title in TITLES.items()
        }
        self._globes = {name: dark_globe(self.host.pick) for name in TITLES}
        self._player = Player(self.param.layer, self.param.playing, subject="Hops", seconds=0.6)
        whole: dict[str, Any] = {"sizing_mode": "stretch_both"}
        halves = {n: pn.Column(self._titles[n], self._globes[n], **whole) for n in TITLES}
        return pn.Row(*(self.panel(n, half, self._globes[n]) for n, half in halves.items()), **FILL)

    def header(self) -> list[Part]:
        return [self._player]

    def load(self, given: Given) -> dict[str, Any]:
        return {"spreads": self.ask(spread, given.graph, given.place or FIRST_SIGHT, given.layers)}

    def draw(self, given: Given, spreads: dict[str, Spread] | None) -> str:
        layers = [str(n) for n in range(1, given.layers + 1)]
        self._player.param.update(stops=["Start", *layers], ready=given.layers, end=given.layers)
        self.update(self._draw_trees, spreads)
        hops = given.graph.hops
        for name, globe in self._globes.items():
            self.update(globe.look_at, given.place or FIRST_SIGHT, 1)
            globe.hidden, title = layers[given.layer :], (ATTENDING if hops else TITLES)[name]
            if spreads:
                arrival = spreads[name].arrival
                title += f": {write_share(int((arrival <= given.layer).sum()), len(arrival))}"
            self._titles[name].text = title
        if not spreads:
            return self.waiting
        ours, finest = (spreads[name].arrival.max() for name in TITLES)
        reading = (
            f"Attention crosses {write_count(hops, 'edge')} in each layer, so it takes "
            f"{write_count(finest, 'layer')} to reach every node. Messages on the "
            f"multi-mesh would take {ours}."
            if hops
            else f"Information travels one edge in each layer. It reaches every node in {ours} "
            f"layers on the multi-mesh, and in {finest} on the finest level."
        )
        return reading + self.tip(" Pick another place to start from.")

    def _draw_trees(self, spreads: dict[str, Spread] | None) -> None:
        for name, globe in self._globes.items():
            globe.scenery = [coast(COAST), *(_tree(spreads[name]) if spreads else [])]


def write_share(count: int, total: int) -> str:
    """Write a share of the nodes with enough decimals that only all are 100% and only none 0%."""
    percent = 100 * count / total
    decimals = 0 if percent >= 10 else 1
    while 0 < count < total and round(percent, decimals) in (0, 100):
        decimals += 1
    return f"{count:,} of {total:,} nodes ({percent:.{decimals}f}%)"


def _tree(spread: Spread) -> list[Shape]:
    """Return the edges by which the nodes are first reached, in shapes named for their layer."""
    colours = palette("plasma_r", len(spread.nodes), reach=0.8)
    width, size = (1.3, 2) if len(spread.arrival) > 3000 else (2.2, 6)
    (_, source), *reached = enumerate(spread.nodes)
    return [
        shape(source, "#ffffff", size=12),
        *(shape(arcs, colours[n], size=width, name=str(n)) for n, arcs in spread.arcs),
        *(shape(dots, colours[n], size=size, name=str(n)) for n, dots in reached),
    ]
