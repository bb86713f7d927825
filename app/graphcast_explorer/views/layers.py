"""What happens inside, layer by layer?"""

from dataclasses import dataclass

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import param
import xarray as xr

from graphcast.graph import MultiMesh, to_xyz
from graphcast.weather.axes import LEAD
from graphcast.weather.times import STEP
from graphcast_explorer.components.charts import Chart
from graphcast_explorer.components.colours import Scale, palette
from graphcast_explorer.components.globe import FieldGlobe
from graphcast_explorer.components.picture import Picture
from graphcast_explorer.components.player import Player
from graphcast_explorer.jobs import Latest
from graphcast_explorer.run import Run
from graphcast_explorer.style import INK, PICK, Notice, styled, write_place, write_time
from graphcast_explorer.views.base import Part, View, toolbar

READINGS = {
    "State": "Bright nodes differ most from their state in a world without weather systems.",
    "Update": "Bright nodes are where this layer's update responds most to weather systems.",
    "Channel": "One number of each node's state, less its value without weather systems.",
}
RAW_READINGS = {
    "State": "The raw length of each node's state, which shows more geography than weather.",
    "Update": "The raw length of each update. It leaves a LayerNorm, so it hardly varies.",
    "Channel": "One number of each node's state, as the network holds it.",
}


@dataclass(frozen=True, eq=False)
class Measure:
    """One number for each layer and node, and the density of their paths through the layers."""

    trace: xr.Dataset
    name: str
    reading: str
    values: np.ndarray
    scale: Scale
    density: xr.DataArray


def measure(trace: xr.Dataset, quantity: str, channel: int, raw: bool) -> Measure:
    import datashader  # slow to import, and only this tab needs it

    nodes = trace.mesh_nodes.values
    if quantity == "Channel":
        values = nodes[..., channel] - (0 if raw else trace.reference_nodes.values[..., channel])
        name, scale = f"Channel {channel}", Scale.about_zero(values, "raw" if raw else "departure")
    else:
        if raw:
            values = np.linalg.norm(
                nodes if quantity == "State" else np.diff(nodes, axis=0, prepend=0), axis=2
            )
        else:
            values = trace["response" if quantity == "State" else "update_response"].values
        if quantity == "Update":
            values = np.where(
                trace.layer.values[:, None] > 0, values, np.nan
            )  # the encoder has none
        low, high = np.nanpercentile(values, [0.5, 99.5])
        units = "length" if raw else "response"
        name, scale = (
            f"{quantity} {units}",
            Scale.spanning(low if raw else 0, high, "cet_CET_L8", units),
        )

    layers = np.arange(len(values), dtype=float)
    span = min(0, np.nanmin(values)), np.nanmax(values) * 1.02 or 1
    canvas = datashader.Canvas(320, 380, x_range=(0, layers[-1]), y_range=span)
    paths = pd.DataFrame(values.T.astype(float)).rename(columns=str)
    density = canvas.line(paths, x=layers, y=list(paths), axis=1, agg=datashader.count())
    return Measure(
        trace, name, (RAW_READINGS if raw else READINGS)[quantity], values, scale, density
    )


class LayersView(View):
    quantity: param.Selector[str] = param.Selector(objects=["State", "Update", "Channel"])
    channel: param.Selector[int] = param.Selector(objects=[0])
    raw = param.Boolean(label="Raw values")
    playing = param.Boolean()

    follows = ("lead", "layer", "place", "playing", "running")

    def build(self) -> list[Part]:
        state = self.state
        self._globe, self._chart = FieldGlobe(state), Chart()
        self._tracing: Latest[xr.Dataset] = Latest(self.refresh)
        self._measuring: Latest[Measure] = Latest(self.refresh)
        self._traced: tuple[Run, int] | None = None
        self._shown: tuple[Run, Measure] | None = None
        self._charted: object = None
        self._player = Player(
            state.param.layer,
            self.param.playing,
            caption="Play layers",
            subject="Layer",
            seconds=0.6,
            width=330,
        )
        self._position = Notice(color=INK, margin="auto 10px", min_width="110px")
        self._channel = styled(
            pn.widgets.Select, self.param.channel, label="", width=80, css_classes=["channel"]
        )
        controls = toolbar(
            self._player,
            self._position,
            styled(pn.widgets.RadioButtonGroup, self.param.quantity, align="center"),
            self._channel,
            styled(pn.widgets.Checkbox, self.param.raw, align="center"),
        )
        side = pn.Column(self._chart, sizing_mode="stretch_height", styles={"width": "34%"})
        return [controls, pn.Row(self._globe, side, sizing_mode="stretch_both"), self.caption]

    def draw(self, run: Run) -> None:
        state, size = self.state, run.model.architecture
        mesh = MultiMesh.refined(size.mesh_size)
        first = int(self.quantity == "Update")
        state.layer = max(state.layer, first)
        self._player.param.update(start=first, ready=size.gnn_msg_steps, end=size.gnn_msg_steps)
        self._position.text = (
            f"Layer {state.layer} of {size.gnn_msg_steps}" if state.layer else "Encoder"
        )
        if len(self.param.channel.objects) != size.latent_size:
            self.param.channel.objects = list(range(size.latent_size))
            self.channel = min(self.channel, size.latent_size - 1)
        self._channel.disabled = self.quantity != "Channel"
        if measured := self._measure(run):
            self._shown = run, measured
        if self._shown is None or self._shown[0] is not run:
            self._wait(mesh)
            return
        shown = self._shown[1]

        layer, step = state.layer, int(shown.trace[LEAD].values // STEP)
        stage = f"layer {layer}" if layer else "the encoder"
        title = f"{shown.name} after {stage}, step {step}, to {write_time(run.valid_time(step))}"
        coast = INK if shown.name.startswith("Channel") else "#ffffff"
        self._globe.draw(Picture(shown.values[layer], mesh, shown.scale, title), coast)
        self._draw_chart(shown, mesh)
        share = shown.trace.weather_share.values[layer]
        remark = f" {share:.0%} of layer {layer}'s update depends on the weather." if layer else ""
        self.caption.text = shown.reading + remark
        if step != max(state.lead, 1):
            self.caption.text = self._waiting_for()

    def _measure(self, run: Run) -> Measure | None:
        """A trace costs two steps, so a timeline that is moving by itself never asks for one."""
        state = self.state
        if not (state.playing or state.running):
            self._traced = run, max(state.lead, 1)
        if self._traced is None or self._traced[0] is not run:
            return None
        step = self._traced[1]
        traced = self._tracing.request(self._traced, lambda job: run.trace(step, job))
        if traced is None or traced.result is None:
            self.problem.text = traced.problem if traced else state.problem
            return None
        trace = traced.result
        options = self.quantity, self.channel, self.raw
        measured = self._measuring.request((traced, options), lambda _: measure(trace, *options))
        self.problem.text = measured.problem if measured and measured.problem else state.problem
        return measured.result if measured else None

    def _waiting_for(self) -> str:
        if self.state.playing or self.state.running:
            return "The layers are traced when the timeline rests."
        return f"Tracing step {max(self.state.lead, 1)}…"

    def _wait(self, mesh: MultiMesh) -> None:
        blank = np.full(len(mesh.nodes), np.nan)
        self._globe.draw(
            Picture(blank, mesh, Scale.spanning(0, 1, "cet_CET_L8", ""), self._waiting_for())
        )
        self._chart.clear()
        self._charted = None
        self.caption.text = (
            "A step is traced twice: on this weather, and on its zonal mean for reference."
        )

    def _draw_chart(self, shown: Measure, mesh: MultiMesh) -> None:
        place = self.state.place
        if self._charted != (shown, place):
            self._charted = shown, place
            density = shown.density.where(shown.density > 0)
            cloud = hv.Image(
                (density.x.values, density.y.values, density.values), ["layer", "value"], "nodes"
            )
            layers = [
                cloud.opts(cmap=list(palette("cet_CET_L12", 24)[5:]), cnorm="eq_hist"),
                hv.Curve(np.median(shown.values, axis=1), label="Median").opts(
                    color=INK, line_width=2.5
                ),
            ]
            if place:
                node = (mesh.nodes @ to_xyz(*place)).argmax()
                where = write_place(
                    shown.trace.node_latitude[node].item(),
                    shown.trace.node_longitude[node].item(),
                    0,
                )
                layers.append(
                    hv.Curve(shown.values[:, node], label=where).opts(color=PICK, line_width=3)
                )
            self._chart.draw(
                layers,
                title="Each node, by layer",
                xlabel="Layer (0 is the encoder)",
                ylabel=shown.name,
                xticks=list(range(0, len(shown.values), 1 + len(shown.values) // 12)),
                legend_position="top_left",
            )
        self._chart.point_at(self.state.layer)

    @param.depends("active", watch=True)
    def _rest_when_hidden(self) -> None:
        self.playing = False
