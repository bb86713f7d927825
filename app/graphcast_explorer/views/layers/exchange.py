"""What the lenses on messages and on attention share: arrows over the weather, on the globe."""

from dataclasses import replace
from typing import Any

import numpy as np

from graphcast._util import write_place
from graphcast.graph import Place
from graphcast.plot import ColourScale, palette
from graphcast.probe import shapes
from graphcast_explorer.analysis.fields import field_label, in_a_sentence
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.globe import Shape, shape
from graphcast_explorer.plots.scenery import COAST, DECODER_LINKS, ENCODER_LINKS, NIGHT
from graphcast_explorer.plots.surface import Scene
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.layers.lens import SHARED, Lens, place_of
from graphcast_explorer.views.settings import Given

Drawing = tuple[str, list[Shape], str]  # a title, its marks and its caption


class Exchange(Lens):
    """A lens that draws the encoder's and decoder's messages. A subclass draws the layers."""

    reads = (*SHARED, "close_up")
    reads_a_field = draws_the_decoder = True
    _close_up: tuple[Place, float] | None = None

    def of_a_layer(self, given: Given, inspection: Inspection, measured: Any) -> Drawing:
        raise NotImplementedError

    def hides(self, given: Given) -> set[str]:
        return super().hides(given) | (set() if given.stage else set(self.defaults))

    def first_layer(self, given: Given) -> int:
        return 1

    def draw(self, given: Given, inspection: Inspection | None, measured: Any) -> Caption:
        if inspection:
            # The mesh's own edges are longer than its links with the grid.
            reach = max(3, (inspection.step.graph.hops or 0) + 1)
            edges = reach if 1 <= given.stage <= inspection.last_layer else 1
            zoom = max(1, 0.95 / (edges * inspection.mesh.longest_fine_edge))
            place = place_of(given, inspection)
            from_afar = (place, 1.0) if inspection.step.graph.hops else None  # one node attends
            target = (place, zoom) if given.close_up else from_afar
            if target != self._close_up:
                self._surface.globe.look_at(*target or (place, 1))
                self._close_up = target
        return super().draw(given, inspection, measured)

    def scene(self, given: Given, inspection: Inspection, measured: Any) -> Scene:
        trace, layer, last, place = inspection.trace, given.stage, inspection.last_layer, None
        if 1 <= layer <= last:
            title, marks, reading = self.of_a_layer(given, inspection, measured)
            place = place_of(given, inspection) if inspection.step.graph.hops else None
        else:
            place = place_of(given, inspection)
            if layer:
                marks = [shape(shapes.decoder_messages(trace, place), DECODER_LINKS)]
                part, reading = "Decoder", "Three nodes tell a grid point what they know."
            else:
                marks = [shape(shapes.encoder_messages(trace, place), ENCODER_LINKS)]
                part, reading = "Encoder", "The grid points around a node report to it."
            title = f"{part} messages into {write_place(*place, decimals=0)}"
            reading += " Wider arrows respond more to weather systems."
        label, ground, scale = _weather(inspection, given.variable, given.level)
        picture = Picture(ground, given.run.grid, scale, title, COAST, place)
        return Scene(picture, f"{reading} Ground: {in_a_sentence(label)}.", marks)


def _weather(inspection: Inspection, name: str, level: int) -> tuple[str, np.ndarray, ColourScale]:
    """Return the field that the step starts from, or else that it predicts, in dark colours."""
    variable, label = field_label(inspection.run, name, level)
    before = inspection.before(name, level)
    shown = variable.for_display(inspection.after(name, level) if before is None else before)
    scale = ColourScale.of_field(variable, shown)
    return label, shown, replace(scale, palette=palette(NIGHT, len(scale.palette) // 2))
