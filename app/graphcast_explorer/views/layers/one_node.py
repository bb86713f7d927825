"""The picked node: its state, what it is told, and which nodes resemble it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import panel as pn
import param

from graphcast import probe
from graphcast.graph import to_degrees
from graphcast.graph.sphere import Place
from graphcast.probe.tracing import messages_into
from graphcast_explorer.analysis.colours import BRIGHTNESS, Scale
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.formatting import write_place
from graphcast_explorer.plots.controls import styled
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.session.state import State
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL
from graphcast_explorer.views.layers.lens import Lens, Scene, after


@dataclass(frozen=True, eq=False)
class Measure:
    place: Place
    latent: np.ndarray  # (layer, channel)
    similarity: np.ndarray  # (layer, node)
    incoming: np.ndarray  # (layer from 1, edge), or in full (layer from 1, channel, edge)
    incoming_scale: Scale
    edges: Axis
    raw: bool


class OneNode(Lens):
    title = "One node"

    in_full = param.Boolean(label="Full messages")
    raw = param.Boolean(label="Raw")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._latent, self._incoming = Heatmap(), Heatmap()
        self.side[:] = [self._latent, self._incoming]
        switches = self.param.in_full, self.param.raw
        self.controls = [styled(pn.widgets.Checkbox, s, align="center") for s in switches]

    def question(self, inspection: Inspection) -> tuple:
        return inspection.mesh.nearest_node(*self.place(inspection)), self.in_full, self.raw

    def measure(self, inspection: Inspection, job: Job, question: Any) -> Measure:
        (node, in_full, raw), trace = question, inspection.trace
        latitude, longitude = to_degrees(inspection.mesh.nodes[node])
        place = float(latitude), float(longitude)
        own = trace.isel(node=node, edge=trace.receiver.values == node)
        if in_full:
            step = inspection.step
            full = MODEL.share(
                job,
                (inspection, node),
                lambda shared: messages_into(step, place, shared.following(inspection.run.model)),
            )
            messages = full.messages - (0 if raw else full.reference_messages)
            incoming = messages.transpose("layer", "channel", "edge").values
            scale = Scale.about_zero(incoming, "")
        else:
            incoming = (own.message_length if raw else own.message_response).values[1:]
            scale = Scale.spanning(incoming.min() * raw, incoming.max(), BRIGHTNESS, "")
        levels = own.mesh_level.values
        names = tuple(
            (float(np.flatnonzero(levels == n).mean()), str(n)) for n in np.unique(levels)
        )
        return Measure(
            place,
            own.mesh_nodes.values - (0 if raw else own.reference_nodes.values),
            probe.similarity(trace, place, raw=raw).values,
            incoming,
            scale,
            Axis("Edges, by level", len(levels), names=names),
            raw,
        )

    def scene(self, inspection: Inspection, measured: Measure, layer: int) -> Scene:
        title = f"Likeness to {write_place(*measured.place, decimals=0)} {after(layer)}"
        scale = Scale.about_zero(np.ones(1), "cosine")
        return Scene(
            Picture(
                measured.similarity[layer], inspection.mesh, scale, title, place=measured.place
            ),
            "Red nodes are in a state like the marked node's, and blue ones in the opposite. "
            "Click another.",
        )

    def chart(self, inspection: Inspection, measured: Measure, layer: int) -> None:
        (layers, channels), edges = measured.latent.shape, measured.edges
        is_new, in_full = self.is_new("charts", measured), measured.incoming.ndim == 3
        kind = "raw state" if measured.raw else "state, less the reference's"
        if is_new:
            scale = Scale.about_zero(measured.latent, "")
            self._latent.draw(
                measured.latent,
                scale,
                f"Its {kind}",
                Axis("Layer", layers),
                Axis("Channel", channels),
            )
        if in_full:
            number = max(layer, 1)
            title, across = f"Its messages in layer {number}", Axis("Channel", channels)
            self._incoming.draw(
                measured.incoming[number - 1], measured.incoming_scale, title, across, edges
            )
        elif is_new:
            title, across = (
                f"{'Length' if measured.raw else 'Response'} of its incoming messages",
                Axis("Layer", layers - 1, first=1),
            )
            self._incoming.draw(measured.incoming, measured.incoming_scale, title, across, edges)
        self._latent.point_at(layer)
        self._incoming.point_at(-9 if in_full else layer)
