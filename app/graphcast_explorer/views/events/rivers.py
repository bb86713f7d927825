"""Vapour transport, and how wrong it is."""

from dataclasses import replace
from typing import Any

import panel as pn

from graphcast._util import write_time
from graphcast.weather import TRANSPORT, why_not
from graphcast_explorer.analysis.comparison import Comparison, compare, error_scale, worst_lead
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.analysis.scoring import Question, Subject, Verdict, judge
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.plots.skill import plot_by_lead
from graphcast_explorer.session.state import Session
from graphcast_explorer.style import FILL, PICK, share
from graphcast_explorer.views.figure import AMID, Caption, Figure
from graphcast_explorer.views.settings import Given

RIVER = 250  # kg m⁻¹ s⁻¹, the usual bound of one


class Rivers(Figure):
    reads = ("run", "lead", "finished", "case")
    panels = ("map", "error", "rmse")

    def suits(self, state: Session) -> bool:
        return not why_not(state.run.layout, TRANSPORT)

    def field(self, given: Given) -> tuple[str, None]:
        return TRANSPORT, None

    def build(self) -> pn.Row:
        self._map = self.panel("map", Map(self.host.pick))
        self._error = self.panel("error", Map(self.host.pick, small=True))
        self._chart, self._note = self.panel("rmse", Chart()), Notice(**AMID)
        return pn.Row(
            self._map, pn.Column(self._error, self._chart, self._note, **share(30)), **FILL
        )

    def load(self, given: Given) -> dict[str, Any]:
        run, steps = given.run, given.finished
        question = Question(Subject(run.data, steps, run), TRANSPORT, None, "")
        verdict = self.ask(judge, question) if steps else None
        worst = verdict and self.ask(compare, run, TRANSPORT, 0, worst_lead(verdict))
        shown = self.require(compare, run, TRANSPORT, 0, lead=given.lead)
        return {"question": question, "verdict": verdict, "shown": shown, "worst": worst or shown}

    def draw(
        self,
        given: Given,
        question: Question,
        verdict: Verdict | None,
        shown: Comparison,
        worst: Comparison,
    ) -> Caption:
        later = "The error's growth follows the forecast."
        self._note.text = "" if verdict else self.waiting if given.finished else later
        self._chart.visible = bool(verdict)
        if verdict:
            self.update(plot_by_lead, self._chart.plot, question, verdict, "rmse")
        self._chart.plot.point_at(given.lead / 4)
        self.update(self._draw_maps, shown, worst, Projection.of_case(given.case))
        lines = "" if shown.truth is None else "; pink lines show where the truth is beyond it"
        return {
            "map error rmse": f"{shown.field.label}.",
            "map": f"Long plumes beyond {RIVER} kg/m/s are atmospheric rivers{lines}.",
        }

    def _draw_maps(self, shown: Comparison, worst: Comparison, projection: Projection) -> None:
        run, truth = shown.field.run, shown.truth
        when = write_time(run.valid_time(shown.lead))
        title = f"Vapour transport: {run.when(shown.lead)}"
        outline = None if truth is None else Contours(truth, levels=(RIVER,), colour=PICK)
        picture = replace(shown.field.picture(shown.predicted, title), contours=outline)
        self._map.plot.draw(picture, projection)
        title = "Forecast − truth" if truth is not None else f"{shown.no_truth} for {when}"
        self._error.plot.draw(Picture(shown.error, run.grid, error_scale(worst), title), projection)
