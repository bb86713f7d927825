"""The strongest messages, as arrows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import panel as pn
import param

from graphcast import Model, probe
from graphcast.probe import shapes
from graphcast_explorer.analysis.colours import BRIGHTNESS, MESH_LEVELS, Scale
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.formatting import write_place
from graphcast_explorer.plots.controls import LiveHTML, dropdown, styled
from graphcast_explorer.plots.globe import shape
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.scenery import COAST, DECODER_LINKS, ENCODER_LINKS, NIGHT, swatch
from graphcast_explorer.session.state import State
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.layers.lens import Lens, Scene

ALL = "All levels"
STRONGEST = 160  # of the finest level; each coarser one gets half as many


@dataclass(frozen=True, eq=False)
class Measure:
    by_level: np.ndarray
    raw: bool
    ground: Scale


class Messages(Lens):
    title = "Messages"
    needs_the_globe = draws_the_decoder = True

    mesh_level: Any = param.Selector(objects={ALL: ALL})
    raw = param.Boolean(label="Raw")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._chart, self._key = (
            Heatmap(),
            LiveHTML(styles={"font-size": "14px"}, height=50, sizing_mode="stretch_width"),
        )
        self.side[:] = [self._chart, self._key]
        self.controls = [
            dropdown(self.param.mesh_level, 110, css_classes=["mesh-level"]),
            styled(pn.widgets.Checkbox, self.param.raw, align="center"),
        ]

    def has_controls_at(self, stage: int, last_layer: int) -> bool:
        return 1 <= stage <= last_layer

    def suit(self, model: Model) -> None:
        levels = {f"Level {n}": n for n in range(model.architecture.mesh_size + 1)}
        if len(self.param.mesh_level.objects) != 1 + len(levels):
            self.mesh_level = ALL
            self.param.mesh_level.objects = {ALL: ALL, **levels}

    def question(self, inspection: Inspection) -> tuple:
        return (self.raw,)

    def measure(self, inspection: Inspection, job: Job, question: Any) -> Measure:
        (raw,), trace = question, inspection.trace
        ground = Scale.spanning(0, np.percentile(trace.response, 99.5), NIGHT, "response")
        return Measure(probe.messages_by_level(trace, raw=raw).values, raw, ground)

    def scene(self, inspection: Inspection, measured: Measure, layer: int) -> Scene:
        trace, place, last = inspection.trace, self.place(inspection), inspection.last_layer
        if 1 <= layer <= last:
            return self._along_the_mesh(inspection, measured, layer)
        if layer:
            arrows, colour = shapes.decoder_messages(trace, place), DECODER_LINKS
            title, reading = (
                "Decoder messages into",
                "Three nodes tell a grid point what they know.",
            )
        else:
            arrows, colour = shapes.encoder_messages(trace, place), ENCODER_LINKS
            title, reading = "Encoder messages into", "The grid points around a node report to it."
        ground = trace.response.values[min(layer, last)]
        return Scene(
            Picture(
                ground,
                inspection.mesh,
                measured.ground,
                f"{title} {write_place(*place, decimals=0)}",
                COAST,
            ),
            f"{reading} Wider arrows respond more to the weather. Click a place; Close up shows "
            "it larger.",
            [shape(arrows, colour)],
        )

    def _along_the_mesh(self, inspection: Inspection, measured: Measure, layer: int) -> Scene:
        level = None if self.mesh_level == ALL else self.mesh_level
        finest, trace = len(inspection.mesh.faces) - 1, inspection.trace
        counts = {n: max(12, STRONGEST >> (finest - n)) for n in range(finest + 1)}
        marks = [
            shape(
                shapes.strongest_messages(trace, layer, count, mesh_level=n, raw=measured.raw),
                MESH_LEVELS[n],
            )
            for n, count in (counts if level is None else {level: STRONGEST}).items()
        ]
        title = f"The strongest messages of layer {layer}" + f", level {level}" * (
            level is not None
        )
        reading = (
            "Raw messages leave a LayerNorm, so their length says little about the weather."
            if measured.raw
            else (
                "Arrows are each level's messages that respond most to the weather; the ground "
                "is the nodes' response."
            )
        )
        ground = inspection.trace.response.values[layer]
        return Scene(
            Picture(ground, inspection.mesh, measured.ground, title, COAST), reading, marks
        )

    def chart(self, inspection: Inspection, measured: Measure, layer: int) -> None:
        if self.is_new("charts", measured):
            sizes = np.maximum(measured.by_level, 1e-3)
            layers, levels = sizes.shape
            self._chart.draw(
                np.log10(sizes),
                Scale.logarithmic(sizes.min(), sizes.max(), BRIGHTNESS, ""),
                f"Mean message {'length' if measured.raw else 'response'}",
                Axis("Layer", layers, first=1),
                Axis("Level (0 is longest)", levels),
            )
            chips = (
                f"<span style='margin-right:12px'>{swatch(MESH_LEVELS[n])}{n}</span>"
                for n in range(levels)
            )
            self._key.object = (
                "<div "
                f"style='display:flex;flex-wrap:wrap;row-gap:4px'>Level&ensp;{''.join(chips)}</div>"
            )
        self._chart.point_at(layer)
