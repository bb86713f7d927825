"""The strongest messages, as arrows."""

from typing import Any

import numpy as np
import panel as pn
import param

from graphcast.plot import BRIGHTNESS, MESH_LEVELS, ColourScale
from graphcast.probe import shapes
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.lenses import message_sizes
from graphcast_explorer.plots.controls import LiveHTML, Part
from graphcast_explorer.plots.globe import shape
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.scenery import swatch
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import when_stacked
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.layers.exchange import Drawing, Exchange
from graphcast_explorer.views.layers.lens import LensCall, last_layer
from graphcast_explorer.views.settings import Given, Offers

ALL, EACH = "All levels", "Each level"
STRONGEST = 300  # of all levels or of one
_KEY = """:host { position: absolute !important; left: 4px; bottom: 0; pointer-events: none; }
aside { display: flex; flex-direction: column; gap: 3px 8px; font-size: 13px; }"""
_KEY += when_stacked("aside { flex-flow: row wrap; background: var(--paper); }")
_RESPONSE = "response: how much it differs from the same message without weather systems."


class Messages(Exchange):
    mesh_level: Any = param.Selector(check_on_set=False)
    raw = param.Boolean(label="Raw")

    def suits(self, state: Session) -> bool:
        return state.run.model.architecture.has_messages

    def charts(self) -> list[Part]:
        self._table = Heatmap()
        return [self.panel("chart", self._table)]

    def build(self) -> pn.Column:
        layout, self._key = super().build(), LiveHTML(css=_KEY, margin=0)
        self.frames["picture"].overlay(self._key)
        return layout

    def offers(self, given: Given) -> Offers:
        levels = range(given.run.model.architecture.mesh.refinements + 1)
        return {"mesh_level": ({ALL: ALL, EACH: EACH} | {f"Level {n}": n for n in levels}, ALL)}

    def question(self, given: Given, inspection: Inspection) -> LensCall:
        return message_sizes, given.raw

    def draw(self, given: Given, inspection: Inspection | None, measured: Any) -> Caption:
        mesh = given.run.model.architecture.mesh
        is_of_a_layer = 1 <= given.stage <= last_layer(given.run)
        chips = (f"<span>{swatch(MESH_LEVELS[n])}{n}</span>" for n in range(mesh.refinements + 1))
        self._key.object = f"<aside>Level{''.join(chips)}</aside>" if is_of_a_layer else ""
        return super().draw(given, inspection, measured)

    def of_a_layer(self, given: Given, inspection: Inspection, measured: np.ndarray) -> Drawing:
        trace, layer, finest = inspection.trace, given.stage, inspection.mesh.refinements
        sizes = (trace.message_length if given.raw else trace.message_response).values[layer]
        by_rank = trace.mesh_level.values[np.argsort(-sizes, kind="stable")]
        title, note = f"The strongest messages of layer {layer}", ""
        if given.mesh_level == ALL:
            counts = dict(enumerate(np.bincount(by_rank[:STRONGEST]).tolist()))
            note = (
                f" The longest edges' best has rank {(by_rank == 0).argmax() + 1:,}."
                if finest
                else ""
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

    def draw_charts(self, given: Given, measured: np.ndarray) -> None:
        self.update(self._draw_chart, measured, given.raw)
        self._table.point_at(given.stage)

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
