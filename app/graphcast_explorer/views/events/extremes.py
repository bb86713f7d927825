"""Where it is unusually hot or cold, and how well that is foreseen."""

from typing import Any, ClassVar

import holoviews as hv
import numpy as np
import pandas as pd
import panel as pn
import xarray as xr

from graphcast.verify import TEMPERATURE, Extreme
from graphcast_explorer.analysis import extremes
from graphcast_explorer.analysis.extremes import PrecisionRecall, Thresholds
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.scoring import at_lead
from graphcast_explorer.plots.charts import LEGEND_ABOVE, Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import ACCENT, FILL, INK, share
from graphcast_explorer.views.figure import AMID, Caption, Figure
from graphcast_explorer.views.settings import Given


class Heat(Figure):
    kind: ClassVar[Extreme] = "heat"
    reads = ("run", "lead", "finished", "requested", "case", "catalogue")
    panels = ("map", "curves")

    def suits(self, state: Session) -> bool:
        return TEMPERATURE in state.run.layout

    def field(self, given: Given) -> tuple[str, None]:
        return TEMPERATURE, None

    def build(self) -> pn.Row:
        self._map = self.panel("map", Map(self.host.pick))
        self._chart, self._note = self.panel("curves", Chart(cursor=False)), Notice(**AMID)
        return pn.Row(self._map, pn.Column(self._chart, self._note, **share(30)), **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        run, steps = given.run, given.finished
        times = pd.date_range(run.init, periods=1 + max(given.requested, 1), freq="6h")
        months = tuple(sorted(set(times.month)))
        period = given.catalogue.verification_data.reference
        limits = self.require(extremes.thresholds, run, period, months)
        curves = self.ask(extremes.curves, run, steps, self.kind, limits) if steps else None
        picture = self.require(extremes.exceedance, run, self.kind, limits, lead=given.lead)
        return {"limits": limits, "picture": picture, "curves": curves}

    def draw(
        self, given: Given, limits: Thresholds, picture: Picture, curves: PrecisionRecall | None
    ) -> Caption:
        self.update(self._map.plot.draw, picture, Projection.of_case(given.case))
        self._chart.visible = bool(curves and curves.pooled.sel(metric="recall").notnull().any())
        if self._chart.visible:
            self._note.text = ""
            self.update(self._draw_curves, curves, given.lead)
        elif curves:
            self._note.text = (
                f"The truth has no extreme {self.kind} to score: that takes land poleward of 20°, "
                "in June to August or December to February."
            )
        else:
            later = "Precision and recall follow the forecast."
            self._note.text = self.waiting if given.finished else later
        side, season = (
            ("above the 98th", "summer") if self.kind == "heat" else ("below the 2nd", "winter")
        )
        years = "–".join(dict.fromkeys(time[:4] for time in limits.values.period.split(" to ")))
        return {
            "map": f"Colour is land that is forecast {side} percentile for its place and season "
            f"in {years}{'; lines ring where the truth is' if picture.contours else ''}.",
            "curves": f"The curve scores land poleward of 20° in {season}, as the forecast's "
            "anomaly is amplified; the dot is the forecast as it is.",
        }

    def _draw_curves(self, curves: PrecisionRecall, lead: int) -> None:
        axes = ["recall", "precision"]

        def points(values: xr.DataArray) -> np.ndarray:
            return values.sel(metric=axes).transpose(..., "metric").values.reshape(-1, 2)

        (now, when), layers = at_lead(curves.by_lead, lead), []
        for values, label, colour in (curves.pooled, "All leads", INK), (now, "This lead", ACCENT):
            line = hv.Curve(points(values), *axes, label=label).opts(color=colour, line_width=3)
            dot = hv.Points(points(values.sel(gain=1)), axes).opts(color=colour, size=12)
            layers += [line, dot]
        none = now.sel(metric="recall").isnull().all() and "scored" not in when
        self._chart.plot.draw(
            layers,
            key=curves,
            title=f"{when}: no event in season" if none else f"Precision and recall, {when}",
            **LEGEND_ABOVE,
            xlabel="Recall: the share that was forecast",
            ylabel="Precision: the share that came true",
            xlim=(-0.03, 1.03),
            ylim=(-0.03, 1.03),
        )


class Cold(Heat):
    kind = "cold"
