"""Where the picked node looks, in a network that attends."""

from typing import Any

import holoviews as hv
import numpy as np
import param
import xarray as xr

from graphcast._util import write_place
from graphcast.probe import shapes
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.lenses import attention_of
from graphcast_explorer.analysis.picture import place_at
from graphcast_explorer.plots.charts import LEGEND_ABOVE
from graphcast_explorer.plots.globe import shape
from graphcast_explorer.plots.scenery import ATTENDED
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import ACCENT, MUTED, PERSISTENCE
from graphcast_explorer.views.layers.exchange import Drawing, Exchange
from graphcast_explorer.views.layers.lens import LensCall, place_of
from graphcast_explorer.views.settings import Given, Offers

ALL = "All heads"
_ARROWS = 12


class Attention(Exchange):
    head: Any = param.Selector(check_on_set=False)

    def suits(self, state: Session) -> bool:
        return not state.run.model.architecture.has_messages

    def offers(self, given: Given) -> Offers:
        heads = range(given.run.model.architecture.heads)
        return {"head": ({ALL: ALL} | {f"Head {n}": n for n in heads}, ALL)}

    def question(self, given: Given, inspection: Inspection) -> LensCall:
        return attention_of, place_of(given, inspection)

    def of_a_layer(self, given: Given, inspection: Inspection, measured: xr.Dataset) -> Drawing:
        nodes, node = inspection.mesh.nodes, measured.receiver.item()
        weights = _of_heads(measured.weight.sel(layer=given.stage), given.head)
        attended = np.flatnonzero(measured.attended.values)
        others = attended[attended != node]
        top = others[np.argsort(-weights[others], kind="stable")[:_ARROWS]]
        arrows = shapes.arrows(nodes[top], nodes[node], weights[top] / (weights[top[0]] or 1))
        size = 4 if len(nodes) < 3000 else 2
        dots = shape(shapes.dots(nodes[attended], 1.003), "#ffffff", size=size)
        where = write_place(*place_at(nodes[node]), decimals=0)
        head = "" if given.head == ALL else f", head {given.head}"
        return (
            f"Where the node at {where} looks in layer {given.stage}{head}",
            [dots, shape(arrows, ATTENDED)],
            f"It attends to the {len(attended):,} dots. It gives {weights[node]:.1%} of its "
            f"attention to itself, and {weights[top].sum():.1%} to the {len(top)} others that get "
            "most, which have arrows.",
        )

    def draw_charts(self, given: Given, measured: xr.Dataset) -> None:
        self.update(self._draw_chart, measured, given.head)
        self._chart.point_at(given.stage)

    def _draw_chart(self, measured: xr.Dataset, head: int | str) -> None:
        layers, upstream = measured.layer.values, f"Upwind at {measured.wind_level} hPa"
        curves = {
            "Distance": (_of_heads(measured.distance_km, head), ACCENT, "solid"),
            "Uniform": (np.full(len(layers), measured.even_km), MUTED, "dashed"),
            upstream: (_of_heads(measured.upstream_km, head), PERSISTENCE, "solid"),
        }
        lines = [
            hv.Curve((layers, km), label=label).opts(color=colour, line_dash=dash, line_width=3)
            for label, (km, colour, dash) in curves.items()
            if np.isfinite(km).all()
        ]
        ticks = layers[:: 1 + len(layers) // 12].tolist()
        axes = {"xlabel": "Layer", "xticks": ticks, "ylabel": "km"} | LEGEND_ABOVE
        self._chart.draw(lines, "How far it looks, on average", **axes)


def _of_heads(values: xr.DataArray, head: int | str) -> np.ndarray:
    return (values.mean("head") if head == ALL else values.isel(head=head)).values
