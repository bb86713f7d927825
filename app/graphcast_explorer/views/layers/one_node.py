"""The picked node: its state, what it is told, and which nodes resemble it."""

import numpy as np
import param

from graphcast._util import write_place
from graphcast.plot import ColourScale
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.lenses import NodeHistory, node_history
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.controls import Part
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.surface import Scene
from graphcast_explorer.views.layers.lens import Lens, LensCall, after, place_of
from graphcast_explorer.views.settings import Given


class OneNode(Lens):
    in_full = param.Boolean(label="Full messages")
    raw = param.Boolean(label="Raw")

    panels = ("picture", "state", "incoming")

    def charts(self) -> list[Part]:
        self._latent, self._incoming = Heatmap(), Heatmap()
        return [self.panel("state", self._latent), self.panel("incoming", self._incoming)]

    def question(self, given: Given, inspection: Inspection) -> LensCall:
        node = inspection.mesh.nearest_node(*place_of(given, inspection))
        return node_history, node, given.in_full, given.raw

    def scene(self, given: Given, inspection: Inspection, measured: NodeHistory) -> Scene:
        title = f"Likeness to {write_place(*measured.place, decimals=0)} {after(given.stage)}"
        values = measured.similarity[given.stage]
        scale = ColourScale.about_zero(np.ones(1), "cosine")
        return Scene(
            Picture(values, inspection.mesh, scale, title, place=measured.place),
            "Red nodes are in a state like the marked node's, and blue ones in the opposite."
            + self.tip(" Click another."),
        )

    def draw_charts(self, given: Given, measured: NodeHistory, layer: int) -> None:
        self.update(self._draw_latent, measured, given.raw)
        self.update(self._draw_incoming, measured, given.raw, max(layer, 1) if given.in_full else 0)
        self._latent.point_at(layer)
        self._incoming.point_at(-9 if given.in_full else layer)

    def _draw_latent(self, measured: NodeHistory, raw: bool) -> None:
        layers, channels = measured.latent.shape
        scale = ColourScale.about_zero(measured.latent, "")
        title = "Its raw state" if raw else "Its state, less the reference's"
        axes = Axis("Layer", layers), Axis("Channel", channels)
        self._latent.draw(measured.latent, scale, title, *axes)

    def _draw_incoming(self, measured: NodeHistory, raw: bool, layer: int) -> None:
        """Draw one layer's messages in full, or for layer 0 the sizes in every layer."""
        values, levels = measured.incoming, measured.levels
        if layer:
            values, title = values[layer - 1], f"Its messages in layer {layer}"
            across = Axis("Channel", len(values))
        else:
            title = f"{'Length' if raw else 'Response'} of its incoming messages"
            across = Axis("Layer", len(values), first=1)
        names = [(float(np.flatnonzero(levels == n).mean()), str(n)) for n in np.unique(levels)]
        edges = Axis("Edges, by level", len(levels), names=tuple(names))
        self._incoming.draw(values, measured.incoming_scale, title, across, edges)
