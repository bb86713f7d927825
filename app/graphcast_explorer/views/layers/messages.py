"""The strongest messages, as arrows."""

from dataclasses import replace
from typing import Any

import numpy as np
import panel as pn
import param

from graphcast._util import write_place
from graphcast.graph import Place
from graphcast.plot import BRIGHTNESS, MESH_LEVELS, ColourScale, palette
from graphcast.probe import shapes
from graphcast_explorer.analysis.fields import field_label, in_a_sentence
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.lenses import message_sizes
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.controls import LiveHTML, Part
from graphcast_explorer.plots.globe import Shape, shape
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.scenery import COAST, DECODER_LINKS, ENCODER_LINKS, NIGHT, swatch
from graphcast_explorer.plots.surface import Scene
from graphcast_explorer.style import when_stacked
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.layers.lens import SHARED, Lens, LensCall, last_layer, place_of
from graphcast_explorer.views.settings import Given, Offers

ALL, EACH = "All levels", "Each level"
STRONGEST = 300  # of all levels or of one
_KEY = """:host { position: absolute !important; left: 4px; bottom: 0; pointer-events: none; }
aside { display: flex; flex-direction: column; gap: 3px 8px; font-size: 13px; }"""
_KEY += when_stacked("aside { flex-flow: row wrap; background: var(--paper); }")
_RESPONSE = "response: how much it differs from the same message without weather systems."


class Messages(Lens):
    mesh_level: Any = param.Selector(check_on_set=False)
    raw = param.Boolean(label="Raw")

    reads = (*SHARED, "close_up")
    reads_a_field = draws_the_decoder = True

    def charts(self) -> list[Part]:
        self._table = Heatmap()
        self._close_up: tuple[Place, float] | None = None
        return [self.panel("chart", self._table)]

    def build(self) -> pn.Column:
        layout, self._key = super().build(), LiveHTML(css=_KEY, margin=0)
        self.frames["picture"].overlay(self._key)
        return layout

    def offers(self, given: Given) -> Offers:
        levels = range(given.run.model.architecture.mesh.refinements + 1)
        return {"mesh_level": ({ALL: ALL, EACH: EACH} | {f"Level {n}": n for n in levels}, ALL)}

    def hides(self, given: Given) -> set[str]:
        return super().hides(given) | (set() if given.stage else set(self.defaults))

    def first_layer(self, given: Given) -> int:
        return 1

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
        mesh = given.run.model.architecture.mesh
        is_of_a_layer = 1 <= given.stage <= last_layer(given.run)
        chips = (f"<span>{swatch(MESH_LEVELS[n])}{n}</span>" for n in range(mesh.refinements + 1))
        self._key.object = f"<aside>Level{''.join(chips)}</aside>" if is_of_a_layer else ""
        return super().draw(given, inspection, measured)

    def scene(self, given: Given, inspection: Inspection, measured: np.ndarray) -> Scene:
        trace, layer, last, place = inspection.trace, given.stage, inspection.last_layer, None
        if 1 <= layer <= last:
            title, marks, reading = _of_a_layer(given, inspection)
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

    def draw_charts(self, given: Given, measured: np.ndarray, layer: int) -> None:
        self.update(self._draw_chart, measured, given.raw)
        self._table.point_at(layer)

    def _draw_chart(self, measured: np.ndarray, raw: bool) -> None:
        sizes = np.maximum(measured, 1e-3)
        layers, levels = sizes.shape
        self._table.draw(
            np.log10(sizes),
            ColourScale.logarithmic(sizes.min(), sizes.max(), BRIGHTNESS, ""),
            f"Mean message {'length' if raw else 'response'}",
            Axis("Layer", layers, first=1),
            Axis("Level (0 is longest)", levels),
        )


def _of_a_layer(given: Given, inspection: Inspection) -> tuple[str, list[Shape], str]:
    """Return the title, the arrows and the caption."""
    trace, layer, finest = inspection.trace, given.stage, inspection.mesh.refinements
    sizes = (trace.message_length if given.raw else trace.message_response).values[layer]
    by_rank = trace.mesh_level.values[np.argsort(-sizes, kind="stable")]
    title, note = f"The strongest messages of layer {layer}", ""
    if given.mesh_level == ALL:
        counts = dict(enumerate(np.bincount(by_rank[:STRONGEST]).tolist()))
        note = (
            f" The longest edges' best has rank {(by_rank == 0).argmax() + 1:,}." if finest else ""
        )
    elif given.mesh_level == EACH:
        counts = {n: max(12, STRONGEST >> (1 + finest - n)) for n in range(finest + 1)}
        title = f"Each level's strongest messages in layer {layer}"
    else:
        counts, title = {given.mesh_level: STRONGEST}, f"{title}, level {given.mesh_level}"
    arrows = {
        level: shapes.strongest_messages(trace, layer, count, mesh_level=level, raw=given.raw)
        for level, count in counts.items()
        if count
    }
    shown = sum(min(count, int((by_rank == n).sum())) for n, count in counts.items())
    measure = "length, which after a LayerNorm says little." if given.raw else _RESPONSE
    reading = f"{shown} of {len(sizes):,} messages, by their {measure}{note}"
    return title, [shape(own, MESH_LEVELS[level]) for level, own in arrows.items()], reading


def _weather(inspection: Inspection, name: str, level: int) -> tuple[str, np.ndarray, ColourScale]:
    """Return the field that the step starts from, or else that it predicts, in dark colours."""
    variable, label = field_label(inspection.run, name, level)
    before = inspection.before(name, level)
    shown = variable.for_display(inspection.after(name, level) if before is None else before)
    scale = ColourScale.of_field(variable, shown)
    return label, shown, replace(scale, palette=palette(NIGHT, len(scale.palette) // 2))
