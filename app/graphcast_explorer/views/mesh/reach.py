"""How far news from one node can have travelled, with and without the long edges."""

from collections.abc import Callable

import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast import probe
from graphcast.graph import Graph, MultiMesh
from graphcast.graph.sphere import Place
from graphcast.probe import shapes
from graphcast_explorer.analysis.colours import palette
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.globe import FIRST_SIGHT, Shape, coast, shape
from graphcast_explorer.plots.player import Player
from graphcast_explorer.plots.scenery import COAST, dark_globe
from graphcast_explorer.session.state import State
from graphcast_explorer.style import TEXT
from graphcast_explorer.tasks.jobs import Latest
from graphcast_explorer.views.mesh.mode import Mode

TITLES = {"multi-mesh": "Multi-mesh", "finest": "Finest level alone"}


class Reach(Mode):
    layer = param.Integer(3, bounds=(0, None))

    def __init__(self, state: State, refresh: Callable[..., None]) -> None:
        super().__init__(state, refresh)
        self._globes = {name: dark_globe(state.pick) for name in TITLES}
        self._titles = {
            name: Notice(
                title, font_size="16px", font_weight="600", color=TEXT, text_align="center"
            )
            for name, title in TITLES.items()
        }
        self._searching: Latest[tuple[xr.Dataset, dict[str, list[Shape]]]] = Latest(refresh)
        self._place: Place | None = None
        self._player = Player(
            self.param.layer,
            self.param.playing,
            subject="Hops",
            seconds=0.6,
            sizing_mode="stretch_width",
        )
        halves = (
            pn.Column(self._titles[n], self._globes[n], sizing_mode="stretch_both") for n in TITLES
        )
        self.layout = pn.Column(
            self._player, pn.Row(*halves, sizing_mode="stretch_both"), sizing_mode="stretch_both"
        )

    def draw(self, graph: Graph, layers: int) -> str:
        self.layer = layer = min(self.layer, layers)
        stops = ["Start", *map(str, range(1, layers + 1))]
        self._player.param.update(stops=stops, ready=layers, end=layers)
        place = self.state.place or FIRST_SIGHT
        key = graph, place, layers
        job = self._searching.request(key, lambda _: _search(*key))
        if not job or job.result is None:
            return job.problem if job else "Searching the mesh…"
        reach, trees = job.result
        for name, globe in self._globes.items():
            globe.param.update(
                scenery=trees[name], hidden=[str(n) for n in range(layer + 1, layers + 1)]
            )
            if place != self._place:
                globe.look_at(place, 1)
            told = (reach.layer.sel(edges=name) <= layer).values
            share = f"{told.mean():.0%}" if told.mean() >= 0.1 else f"{told.mean():.1%}"
            self._titles[
                name
            ].text = f"{TITLES[name]}: {told.sum():,} of {len(told):,} nodes ({share})"
        self._place = place
        ours, finest = reach.layer.max("node").values
        return (
            f"News travels one edge in each layer. It reaches every node in {ours} layers on the "
            f"multi-mesh, and in {finest} on the finest level. Click to start elsewhere."
        )


def _search(graph: Graph, place: Place, layers: int) -> tuple[xr.Dataset, dict[str, list[Shape]]]:
    reach = probe.reach(graph, place)
    return reach, {name: _tree(graph.mesh, reach.sel(edges=name), layers) for name in TITLES}


def _tree(mesh: MultiMesh, reach: xr.Dataset, layers: int) -> list[Shape]:
    """The edge by which each node is first told, in shapes that are named for their layer."""
    arrival, via = reach.layer.values, reach.via.values
    colours, fine = (
        palette("plasma_r", min(layers, arrival.max()) + 1, reach=0.8),
        len(mesh.nodes) > 3000,
    )
    tree = [coast(COAST), shape(shapes.dots(mesh.nodes[arrival == 0], 1.012), "#ffffff", size=12)]
    long = (
        np.linalg.norm(mesh.nodes - mesh.nodes[via], axis=1) > 0.1
    )  # needs bending; the rest are cheap
    for layer, colour in list(enumerate(colours))[1:]:
        told, height, name = arrival == layer, 1.006 - 0.0003 * layer, str(layer)
        for group in filter(np.any, (told & long, told & ~long)):
            arcs = shapes.arcs(mesh.nodes[via[group]], mesh.nodes[group], height)
            tree.append(shape(arcs, colour, size=1.3 if fine else 2.2, name=name))
        tree.append(
            shape(shapes.dots(mesh.nodes[told], height), colour, size=2 if fine else 6, name=name)
        )
    return tree
