"""Which channels follow a weather field, and how well the field can be read from each layer."""

from typing import Any

import holoviews as hv
import numpy as np
import param

from graphcast.plot import ColourScale
from graphcast_explorer.analysis.inspection import Inspection
from graphcast_explorer.analysis.lenses import LinearFit, linear_fit
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Part
from graphcast_explorer.plots.heatmap import Axis, Heatmap
from graphcast_explorer.plots.surface import Scene
from graphcast_explorer.style import ACCENT
from graphcast_explorer.views.figure import Caption
from graphcast_explorer.views.layers.lens import Lens, LensCall
from graphcast_explorer.views.settings import Given

BEST_CHANNELS = 7


class Probing(Lens):
    target: Any = param.Selector(objects=["Input", "Change"])
    actual = param.Boolean(label="Actual")

    panels = ("picture", "chart", "channels")
    reads_a_field = True

    def charts(self) -> list[Part]:
        self._scores, self._channels = Chart(), Heatmap()
        return [self.panel("chart", self._scores), self.panel("channels", self._channels)]

    def question(self, given: Given, inspection: Inspection) -> LensCall | None:
        if given.target == "Change" or inspection.takes_in(given.variable):
            return linear_fit, given.variable, given.level, given.target
        return None

    def draw(self, given: Given, inspection: Inspection | None, measured: Any) -> Caption:
        caption = super().draw(given, inspection, measured)
        if inspection and caption == {"picture": ""} and not self.question(given, inspection):
            return "This model does not take that field in. Choose Change, for what it predicts."
        return caption

    def scene(self, given: Given, inspection: Inspection, measured: LinearFit) -> Scene:
        found, title = measured.found.isel(layer=given.stage), f"{measured.label} less zonal mean"
        title += "" if given.actual else f", read at layer {given.stage}"
        values = (found.target if given.actual else found.reading).values
        best = int(abs(found.correlation).argmax("channel"))
        return Scene(
            Picture(values, inspection.mesh, measured.scale, title),
            f"A linear fit on other longitudes explains {max(0, found.r2.item()):.0%} of the "
            f"field's departure from its zonal mean. Channel {best} follows it best "
            f"(r = {found.correlation[best].item():.2f}).",
        )

    def draw_charts(self, given: Given, measured: LinearFit) -> None:
        self.update(self._draw_charts, measured)
        self._scores.point_at(given.stage)
        self._channels.point_at(given.stage)

    def _draw_charts(self, measured: LinearFit) -> None:
        r2, correlation = measured.found.r2.values, measured.found.correlation.values
        across = Axis("Layer", len(r2))
        self._scores.draw(
            [hv.Curve(r2, "layer", "r2").opts(color=ACCENT, line_width=3)],
            title="Score in unseen regions",
            xlabel="Layer",
            ylabel="R²",
            xticks=across.ticks,
            ylim=(min(0, r2.min()), 1.03),
        )
        best = np.argsort(abs(correlation).max(axis=0))[-BEST_CHANNELS:]
        rows = Axis("Channel", len(best), names=tuple(enumerate(map(str, best))))
        scale, title = ColourScale.about_zero(np.ones(1), ""), "Correlation of the closest channels"
        self._channels.draw(correlation[:, best], scale, title, across, rows)
