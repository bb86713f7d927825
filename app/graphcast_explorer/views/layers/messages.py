"""The strongest messages, as arrows."""

from typing import Any

import numpy as np
import param

from graphcast._util import write_place
from graphcast.graph import Place
from graphcast.plot import BRIGHTNESS, MESH_LEVELS, ColourScale
from graphcast.probe import shapes
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.lenses import MessageSizes, message_sizes
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.controls import LiveHTML, Part
from graphcast_explorer.plots.globe import Shape, shape
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.scenery import COAST, DECODER_LINKS, ENCODER_LINKS, NIGHT, swatch
from graphcast_explorer.plots.surface import Scene
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.layers.lens import SHARED, Lens, LensCall, place_of
from graphcast_explorer.views.settings import Given, Offers

ALL = "All levels"
STRONGEST = 160  # of the finest level; each coarser one gets half as many


class Messages(Lens):
    mesh_level: Any = param.Selector(check_on_set=False)
    raw = param.Boolean(label="Raw")

    reads = (*SHARED, "close_up")
    draws_the_decoder = True

    def charts(self) -> list[Part]:
        self._table = Heatmap()
        self._key = LiveHTML(styles={"font-size": "14px"}, height=50, sizing_mode="stretch_width")
        self._close_up: tuple[Place, float] | None = None
        return [self.panel("chart", self._table), self._key]

    def offers(self, given: Given) -> Offers:
        levels = range(given.run.model.architecture.mesh.refinements + 1)
        return {"mesh_level": ({ALL: ALL} | {f"Level {n}": n for n in levels}, ALL)}

    def hides(self, given: Given) -> set[str]:
        return super().hides(given) | (set() if given.stage else set(self.defaults))

    def question(self, given: Given, inspection: Inspection) -> LensCall:
        return message_sizes, given.raw

    def draw(self, given: Given, inspection: Inspection | None, measured: Any) -> Caption:
        if inspection:
            # The mesh's own edges are longer than its links with the grid.
            edges = 3 if 1 <= given.stage <= inspection.last_layer else 1
            zoom = max(1, 0.95 / (edges * inspection.mesh.longest_fine_edge))
            place = place_of(given, inspection)
            target = (place, zoom) if given.close_up else None
            if target != self._close_up:
                self._surface.globe.look_at(*target or (place, 1))
                self._close_up = target
        return super().draw(given, inspection, measured)

    def scene(self, given: Given, inspection: Inspection, measured: MessageSizes) -> Scene:
        trace, layer, last, place = inspection.trace, given.stage, inspection.last_layer, None
        if 1 <= layer <= last:
            title, marks = f"The strongest messages of layer {layer}", _arrows(given, inspection)
            title += "" if given.mesh_level == ALL else f", level {given.mesh_level}"
            reading = (
                "Raw messages leave a LayerNorm, so their length says little about the weather."
                if given.raw
                else "Arrows are each level's messages that respond most to the weather; the "
                "ground is the nodes' response."
            )
        else:
            place = place_of(given, inspection)
            if layer:
                marks = [shape(shapes.decoder_messages(trace, place), DECODER_LINKS)]
                part, reading = "Decoder", "Three nodes tell a grid point what they know."
            else:
                marks = [shape(shapes.encoder_messages(trace, place), ENCODER_LINKS)]
                part, reading = "Encoder", "The grid points around a node report to it."
            title = f"{part} messages into {write_place(*place, decimals=0)}"
            reading += " Wider arrows respond more to the weather. Click a place"
            reading += "." if given.close_up else "; Close up shows it larger."
        ground = trace.response.values[min(layer, last)]
        scale = ColourScale.spanning(0, measured.high_response, NIGHT, "response")
        return Scene(Picture(ground, inspection.mesh, scale, title, COAST, place), reading, marks)

    def draw_charts(self, given: Given, measured: MessageSizes, layer: int) -> None:
        self.update(self._draw_chart, measured, given.raw)
        self._table.point_at(layer)

    def _draw_chart(self, measured: MessageSizes, raw: bool) -> None:
        sizes = np.maximum(measured.by_level, 1e-3)
        layers, levels = sizes.shape
        self._table.draw(
            np.log10(sizes),
            ColourScale.logarithmic(sizes.min(), sizes.max(), BRIGHTNESS, ""),
            f"Mean message {'length' if raw else 'response'}",
            Axis("Layer", layers, first=1),
            Axis("Level (0 is longest)", levels),
        )
        chips = "".join(
            f"<span style='margin-right:12px'>{swatch(MESH_LEVELS[n])}{n}</span>"
            for n in range(levels)
        )
        look = "display:flex;flex-wrap:wrap;row-gap:4px"
        self._key.object = f"<div style='{look}'>Level&ensp;{chips}</div>"


def _arrows(given: Given, inspection: Inspection) -> list[Shape]:
    finest, trace = inspection.mesh.refinements, inspection.trace
    counts = {n: max(12, STRONGEST >> (finest - n)) for n in range(finest + 1)}
    counts = counts if given.mesh_level == ALL else {given.mesh_level: STRONGEST}
    return [
        shape(
            shapes.strongest_messages(trace, given.stage, count, mesh_level=n, raw=given.raw),
            MESH_LEVELS[n],
        )
        for n, count in counts.items()
    ]
