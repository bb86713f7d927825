"""The grid's points beside the mesh's nodes, and how many points feed each node."""

from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import xarray as xr

from graphcast.graph import Graph
from graphcast.plot import ColourScale
from graphcast.probe import shapes
from graphcast_explorer.analysis.graphs import feeders
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.globe import FieldGlobe, shape
from graphcast_explorer.plots.scenery import COAST, ENCODER_LINKS, NIGHT
from graphcast_explorer.style import ACCENT, FILL, share
from graphcast_explorer.views.figure import Caption, Figure
from graphcast_explorer.views.mesh.parts import READS, grid_dots, thinning, zoom_for
from graphcast_explorer.views.settings import Given


class Crowding(Figure):
    reads = READS
    panels = ("globe", "chart")

    def build(self) -> pn.Row:
        self._globe, self._chart = FieldGlobe(self.host.pick), Chart(cursor=False)
        side = pn.Column(self.panel("chart", self._chart), **share(35))
        return pn.Row(self.panel("globe", self._globe), side, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        return {"fed": self.require(feeders, given.graph)}

    def draw(self, given: Given, fed: xr.DataArray) -> Caption:
        self.update(self._plot, given.graph, fed)
        counts, latitude = fed.values, abs(fed.node_latitude.values)
        tropical = np.median(counts[latitude <= max(20, latitude.min())])
        unfed = "" if counts.all() else f" {(counts == 0).mean():.0%} of the nodes hear from none."
        return {
            "globe": f"The grid's points (white{thinning(given.graph.grid)}) crowd at the poles, "
            "and the mesh's nodes (green) do not.",
            "globe chart": f"{tropical:,.0f} points feed a tropical node, and up to "
            f"{counts.max():,} one towards a pole.{unfed}",
        }

    def _plot(self, graph: Graph, fed: xr.DataArray) -> None:
        counts, level = fed.values, graph.mesh.refinements
        scale = ColourScale.logarithmic(max(counts.min(), 0.5), counts.max(), NIGHT, "points")
        title = "Grid points and nodes, shaded by the points that feed each node"
        picture = Picture(np.log10(np.maximum(counts, 0.5)), graph.mesh, scale, title, COAST)
        nodes = shape(
            shapes.dots(graph.mesh.nodes, 1.004), ENCODER_LINKS, size=7 if level < 4 else 4.5
        )
        self._globe.draw(picture, [grid_dots(graph.grid, 1.002), nodes])
        self._globe.look_at((90 - 32 / zoom_for(level), -20), zoom_for(level))
        latitude = np.round(2 * fed.node_latitude.values) / 2
        dots = np.unique(np.stack([counts, latitude], axis=1)[counts > 0], axis=0)
        self._chart.draw(
            [hv.Scatter(dots, "points", "latitude").opts(color=ACCENT, size=5, alpha=0.6)],
            title="Each node, by latitude",
            xlabel="Grid points",
            ylabel="Latitude (°)",
            logx=True,
            xticks=[(10**tick, text) for tick, text in zip(scale.ticks, scale.labels, strict=True)],
            xlim=(10**scale.low / 1.3, 10**scale.high * 1.3),
            yticks=list(range(-90, 91, 30)),
        )
