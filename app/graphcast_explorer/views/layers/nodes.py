"""Every node's state, as a colour."""

from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import param
import xarray as xr

from graphcast import Model, probe
from graphcast_explorer.analysis.colours import BRIGHTNESS, TRUE_COLOUR, Scale, palette
from graphcast_explorer.analysis.fields import blank
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.formatting import write_place
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import dropdown, styled
from graphcast_explorer.session.state import State
from graphcast_explorer.style import INK, PICK
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.layers.lens import LAYER_AXIS, Lens, Scene, after

READINGS = {  # for the departure from the reference, and for raw values
    "State": (
        "Bright nodes differ most from their state in a world without weather systems.",
        "The raw length of each node's state, which shows more geography than weather.",
    ),
    "Update": (
        "Bright nodes are where this layer's update responds most to weather systems.",
        "The raw length of each update. It leaves a LayerNorm, so it hardly varies.",
    ),
    "Channel": (
        "One number of each node's state, less its value without weather systems.",
        "One number of each node's state, as the network holds it.",
    ),
    "Components": (
        "Nodes of one colour respond alike, and a colour means the same in every layer.",
        "Nodes of one colour have similar raw states, and a colour means the same in every layer.",
    ),
}
_PRIMARIES = {"Red": "#d63a3a", "Green": "#2a9d4b", "Blue": "#2f63d8"}


@dataclass(frozen=True, eq=False)
class Measure:
    name: str
    reading: str
    values: np.ndarray  # (layer, node), or colours (layer, node, 3)
    scale: Scale
    summary: xr.DataArray  # the density of the nodes' paths, or the components' spreads


class Nodes(Lens):
    title = "Nodes"

    quantity: Any = param.Selector(objects=list(READINGS))
    channel: Any = param.Selector(objects=[0])
    raw = param.Boolean(label="Raw")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._chart = Chart()
        self.side[:] = [self._chart]
        shows_a_channel = self.param.quantity.rx() == "Channel"
        self.controls = [
            dropdown(self.param.quantity, 125),
            dropdown(self.param.channel, 70, visible=shows_a_channel),
            styled(pn.widgets.Checkbox, self.param.raw, align="center"),
        ]

    def suit(self, model: Model) -> None:
        channels = model.architecture.latent_size
        if len(self.param.channel.objects) != channels:
            self.channel = min(self.channel, channels - 1)
            self.param.channel.objects = list(range(channels))

    def question(self, inspection: Inspection) -> tuple:
        return self.quantity, self.channel, self.raw

    def measure(self, inspection: Inspection, job: Job, question: Any) -> Measure:
        (quantity, channel, raw), trace = question, inspection.trace
        reading = READINGS[quantity][raw]
        if quantity == "Components":
            found = probe.principal_components(trace, raw=raw)
            limit = np.percentile(abs(found.scores), 98, axis=(0, 1))
            colours = np.clip(0.5 + 0.5 * found.scores.values / np.maximum(limit, 1e-12), 0, 1)
            reading += f" The three hold {found.explained.sum().item():.0%} of the variance."
            return Measure(
                "Three components", reading, colours, TRUE_COLOUR, found.scores.std("node")
            )
        if quantity == "Channel":
            one = trace.isel(channel=channel)
            values = one.mesh_nodes.values - (0 if raw else one.reference_nodes.values)
            name, scale = (
                f"Channel {channel}",
                Scale.about_zero(values, "raw" if raw else "departure"),
            )
        else:
            values = (trace.response if quantity == "State" else trace.update_response).values
            values = _raw_lengths(trace.mesh_nodes.values, quantity) if raw else values
            low, high = np.percentile(values[int(quantity == "Update") :], [0.5, 99.5])
            units = "length" if raw else "response"
            name, scale = f"{quantity} {units}", Scale.spanning(low * raw, high, BRIGHTNESS, units)
        return Measure(name, reading, values, scale, _density(values))

    def scene(self, inspection: Inspection, measured: Measure, layer: int) -> Scene:
        title = f"{measured.name} {after(layer)}"
        if measured.name.startswith("Update") and not layer:
            reading = (
                "The encoder fills the mesh from nothing. Choose a layer to see what that adds."
            )
            return Scene(blank(inspection.run, "Updates begin with layer 1"), reading)
        share = inspection.trace.weather_share.values[layer]
        remark = f" {share:.0%} of layer {layer}'s update depends on the weather."
        is_size = measured.name.startswith(("State", "Update"))
        return Scene(
            Picture(
                measured.values[layer],
                inspection.mesh,
                measured.scale,
                title,
                "#ffffff" if is_size else INK,
            ),
            measured.reading + (remark if layer and is_size else ""),
        )

    def chart(self, inspection: Inspection, measured: Measure, layer: int) -> None:
        place, count = self.state.place, len(measured.values)
        axis = {"xlabel": LAYER_AXIS, "xticks": list(range(0, count, 1 + count // 12))}
        if not self.is_new("charts", measured, place):
            pass
        elif measured.scale is TRUE_COLOUR:
            lines = [
                hv.Curve(spread, label=name).opts(color=colour, line_width=3)
                for (name, colour), spread in zip(
                    _PRIMARIES.items(), measured.summary.values.T, strict=False
                )
            ]
            title = "The components, by layer"
            self._chart.draw(
                lines,
                title=title,
                ylabel="Spread",
                ylim=(0, None),
                legend_position="bottom_right",
                **axis,
            )
        else:
            density = measured.summary.where(measured.summary > 0)
            cloud = hv.Image((density.x, density.y, density.values), ["layer", "value"], "nodes")
            lines = [
                cloud.opts(cmap=list(palette("cet_CET_L12", 24)[5:]), cnorm="eq_hist"),
                hv.Curve(np.median(measured.values, axis=1), label="Median").opts(
                    color=INK, line_width=2.5
                ),
            ]
            if place:
                path = measured.values[:, inspection.mesh.nearest_node(*place)]
                lines.append(
                    hv.Curve(path, label=write_place(*place, decimals=0)).opts(
                        color=PICK, line_width=3
                    )
                )
            title = "Each node, by layer"
            self._chart.draw(
                lines, title=title, ylabel=measured.name, legend_position="top_left", **axis
            )
        self._chart.point_at(layer)


def _raw_lengths(nodes: np.ndarray, quantity: str) -> np.ndarray:
    earlier = [0, *nodes[:-1]] if quantity == "Update" else len(nodes) * [0]
    return np.stack([np.linalg.norm(a - b, axis=1) for a, b in zip(nodes, earlier, strict=True)])


def _density(values: np.ndarray) -> xr.DataArray:
    import datashader  # slow to import, and only this chart needs it

    layers = np.arange(len(values), dtype=float)
    span = min(0, values.min()), values.max() * 1.02 or 1
    canvas = datashader.Canvas(320, 380, x_range=(0, layers[-1]), y_range=span)
    paths = pd.DataFrame(values.T.astype(float)).rename(columns=str)
    return canvas.line(paths, x=layers, y=list(paths), axis=1, agg=datashader.count())
