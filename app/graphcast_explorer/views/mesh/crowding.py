"""How many grid points feed each node."""

from collections.abc import Callable

import holoviews as hv
import numpy as np
import panel as pn
import xarray as xr

from graphcast import probe
from graphcast.graph import Graph
from graphcast_explorer.analysis.colours import BRIGHTNESS, Scale
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.globe import FieldGlobe
from graphcast_explorer.session.state import State
from graphcast_explorer.style import ACCENT, BESIDE
from graphcast_explorer.tasks.jobs import Latest
from graphcast_explorer.views.mesh.mode import Mode


class Crowding(Mode):
    def __init__(self, state: State, refresh: Callable[..., None]) -> None:
        super().__init__(state, refresh)
        self._globe, self._chart = FieldGlobe(state.pick), Chart(cursor=False)
        self._globe.look_at((58, -20), 1)
        self._counting: Latest[xr.DataArray] = Latest(refresh)
        self._charted: xr.DataArray | None = None
        side = pn.Column(self._chart, **BESIDE)
        self.layout = pn.Row(self._globe, side, sizing_mode="stretch_both")

    def draw(self, graph: Graph, layers: int) -> str:
        job = self._counting.request(graph, lambda _: probe.feeders(graph))
        if not job or job.result is None:
            return job.problem if job else "Counting…"
        counts, latitude = job.result.values, job.result.node_latitude.values
        scale = Scale.logarithmic(max(counts.min(), 0.5), counts.max(), BRIGHTNESS, "points")
        title = "Grid points that feed each node"
        self._globe.draw(
            Picture(np.log10(np.maximum(counts, 0.5)), graph.mesh, scale, title, "#ffffff")
        )
        if self._charted is not job.result:
            self._charted = job.result
            dots = np.unique(np.stack([counts, np.round(2 * latitude) / 2], axis=1), axis=0)
            self._chart.draw(
                [
                    hv.Scatter(dots[dots[:, 0] > 0], "points", "latitude").opts(
                        color=ACCENT, size=5, alpha=0.6
                    )
                ],
                title="Each node, by latitude",
                xlabel="Grid points",
                ylabel="Latitude (°)",
                logx=True,
                xticks=[
                    (10**tick, label) for tick, label in zip(scale.ticks, scale.labels, strict=True)
                ],
                xlim=(10**scale.low / 1.3, 10**scale.high * 1.3),
                yticks=list(range(-90, 91, 30)),
            )
        tropical = np.median(counts[abs(latitude) <= max(20, abs(latitude).min())])
        deaf = f" {(counts == 0).mean():.0%} of the nodes hear from none." * (not counts.all())
        return (
            f"The grid crowds at the poles, and the mesh does not: {tropical:,.0f} points feed a "
            f"tropical node, and up to {counts.max():,} one towards a pole.{deaf}"
        )
