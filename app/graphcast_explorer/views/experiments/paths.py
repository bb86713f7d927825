"""The messages that contribute most to one forecast value, layer by layer."""

import numpy as np

from graphcast.graph import MultiMesh, to_xyz
from graphcast.plot import FIRING, ColourScale, percent_shares
from graphcast.probe import shapes
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.sensitivity import PLACE, Dependence, outline
from graphcast_explorer.plots.globe import FieldGlobe, shape
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.player import Player
from graphcast_explorer.plots.scenery import COAST, OCEAN
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.settings import Given

_COLOURS = {1: "#ff7a45", -1: "#5cc8ff"}  # by the sign of the contribution


class Paths:
    """The panels of a figure that has the parameters `stage` and `playing`."""

    def __init__(self, figure: Figure) -> None:
        self._figure = figure
        self.globe = figure.panel("messages", FieldGlobe(figure.host.pick))
        self.shares = figure.panel("shares", Heatmap())
        words = {"caption": "Play layers", "subject": "Layer"}
        self.player = Player(
            figure.param.stage, figure.param.playing, seconds=0.6, margin=(2, 10), **words
        )

    def set_visible(self, visible: bool) -> None:
        self.globe.visible = self.shares.visible = self.player.visible = visible

    def draw(self, given: Given, found: Dependence, target: str) -> dict[str, str]:
        architecture, update = given.run.model.architecture, self._figure.update
        mesh, last = architecture.mesh, architecture.layers + 1
        stage, stops = min(given.stage, last), ["Encoder", *map(str, range(1, last)), "Decoder"]
        self.player.param.update(stops=stops, ready=last, end=last)
        zoom = max(1, 0.38 / mesh.longest_fine_edge) if given.region else 1
        part = f"Layer {stage}" if 0 < stage < last else stops[stage]
        title = f"{part} of step {given.step}: messages behind {target}"
        update(self.globe.plot.look_at, found.place, zoom)
        update(self._draw_globe, found, mesh, given.step, stage, title, given.of != PLACE)
        update(self._draw_shares, found, given.step)
        self.shares.plot.point_at(stage)
        if not self._largest:
            return {"messages": "None of this layer's can reach it."}
        return {
            "messages": "Orange ones raise it and blue ones lower it, the widest by "
            f"{self._largest:.2g} {found.unit.name} to first order."
        }

    def _draw_globe(
        self, found: Dependence, mesh: MultiMesh, step: int, stage: int, title: str, box: bool
    ) -> None:
        assert found.messages is not None
        # The globe's own marker would lie under the arrows.
        ring = shapes.ring(to_xyz(*found.place), 0.12 * mesh.longest_fine_edge, 1.01)
        marks, self._largest = [shape(ring, "white", size=3)], 0.0
        for sign, colour in _COLOURS.items():
            arrows = shapes.contributing_messages(found.messages, stage, step=step, sign=sign)
            if arrows.n_cells:
                marks.append(shape(arrows, colour))
                largest = abs(arrows["contribution"]).max() / found.unit.scale
                self._largest = max(self._largest, largest)
        if box:
            corners = to_xyz(*outline(found.place))
            marks.append(shape(shapes.arcs(corners[:-1], corners[1:], 1.002), "white", size=2))
        ground = np.zeros(len(mesh.nodes)), mesh, ColourScale(0, 1, (OCEAN,), "")
        self.globe.plot.draw(Picture(*ground, title, COAST, found.place), marks)

    def _draw_shares(self, found: Dependence, step: int) -> None:
        assert found.messages is not None
        percent = percent_shares(found.messages, step)
        self.shares.plot.draw(
            percent,
            ColourScale.spanning(0, percent.max(), FIRING, ""),
            "Share of this step's contributions, %",
            Axis("Layer", len(percent), first=1),
            Axis("Level (0 is longest)", percent.shape[1]),
        )
