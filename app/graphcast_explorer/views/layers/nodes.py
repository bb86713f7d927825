"""Every node's state, as a colour."""

from typing import Any

import holoviews as hv
import numpy as np
import param

from graphcast._util import write_place
from graphcast.graph import MultiMesh, Place
from graphcast.plot import palette
from graphcast_explorer.analysis.fields import blank
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.lenses import NodeValues, node_values
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.surface import Scene
from graphcast_explorer.style import INK, PICK
from graphcast_explorer.views.layers.lens import Lens, LensCall, after, layer_axis
from graphcast_explorer.views.settings import Given, Offers

READINGS = {  # for the departure from the reference, and for raw values
    "State": (
        "Bright nodes differ most from their state in a world without weather systems.",
        "The raw length of each node's state, which shows more geography than weather.",
    ),
    "Update": (
        "Bright nodes are where this layer's update responds most to weather systems.",
        "The raw length of each update.",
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


class Nodes(Lens):
    quantity: Any = param.Selector(objects=list(READINGS))
    channel: Any = param.Selector(check_on_set=False)
    raw = param.Boolean(label="Raw")

    def offers(self, given: Given) -> Offers:
        return {
            "channel": ({str(n): n for n in range(given.run.model.architecture.latent_size)}, 0)
        }

    def hides(self, given: Given) -> set[str]:
        return super().hides(given) | (set() if given.quantity == "Channel" else {"channel"})

    def first_layer(self, given: Given) -> int:
        return int(given.quantity == "Update")

    def question(self, given: Given, inspection: Inspection) -> LensCall:
        return node_values, given.quantity, given.channel, given.raw

    def scene(self, given: Given, inspection: Inspection, measured: NodeValues) -> Scene:
        layer, reading = given.stage, READINGS[given.quantity][given.raw]
        if given.quantity == "Update" and not layer:
            return Scene(
                blank(given.run, "Updates begin with layer 1"),
                "The encoder fills the mesh from nothing. Choose a layer to see what that adds.",
            )
        if given.quantity == "Update" and given.raw and given.run.model.architecture.has_messages:
            reading += " It leaves a LayerNorm, so it hardly varies."
        is_size = given.quantity in ("State", "Update")
        if measured.explained is not None:
            reading += f" The three hold {measured.explained:.0%} of the variance."
        elif layer and is_size:
            share = inspection.trace.weather_share.values[layer]
            reading += f" {share:.0%} of layer {layer}'s update depends on the weather."
        title, coast = f"{measured.name} {after(layer)}", "#ffffff" if is_size else INK
        picture = Picture(measured.values[layer], inspection.mesh, measured.scale, title, coast)
        return Scene(picture, reading)

    def draw_charts(self, given: Given, measured: NodeValues) -> None:
        self.update(self._draw_chart, measured, given.run.model.architecture.mesh, given.place)
        self._chart.point_at(given.stage)

    def _draw_chart(self, measured: NodeValues, mesh: MultiMesh, place: Place | None) -> None:
        axis = layer_axis(len(measured.values))
        if measured.explained is not None:
            spreads = zip(_PRIMARIES.items(), measured.summary.values.T, strict=False)
            lines = [
                hv.Curve(spread, label=name).opts(color=colour, line_width=3)
                for (name, colour), spread in spreads
            ]
            axis |= {"ylabel": "Spread", "ylim": (0, None), "legend_position": "bottom_right"}
            self._chart.draw(lines, "The components, by layer", **axis)
            return
        density = measured.summary.where(measured.summary > 0)
        cloud = hv.Image((density.x, density.y, density.values), ["layer", "value"], "nodes")
        median = hv.Curve(np.median(measured.values, axis=1), label="Median")
        lines = [
            cloud.opts(cmap=list(palette("cet_CET_L12", 24)[5:]), cnorm="eq_hist"),
            median.opts(color=INK, line_width=2.5),
        ]
        if place:
            path = measured.values[:, mesh.nearest_node(*place)]
            own = hv.Curve(path, label=write_place(*place, decimals=0))
            lines.append(own.opts(color=PICK, line_width=3))
        axis |= {"ylabel": measured.name, "legend_position": "top_left"}
        self._chart.draw(lines, "Each node, by layer", **axis)
