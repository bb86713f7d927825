"""Vapour transport, and how wrong it is."""

from dataclasses import replace

import panel as pn

from graphcast.weather.derived import TRANSPORT, why_not
from graphcast_explorer.analysis.comparison import Comparison, compare, error_scale, worst_lead
from graphcast_explorer.analysis.fields import Field, field_label
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.analysis.scoring import Question, Subject, Verdict, judge
from graphcast_explorer.formatting import write_time
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.plots.skill import plot_by_lead
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import PICK
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.figure import AMID, FILL, NARROW, Figure

RIVER = 250  # kg m⁻¹ s⁻¹, the usual bound of one


class Rivers(Figure):
    def build(self) -> pn.Row:
        self._map, self._error = Map(self.state), Map(self.state, small=True)
        self._chart, self._note = Chart(), Notice(**AMID)
        return pn.Row(self._map, pn.Column(self._error, self._chart, self._note, **NARROW), **FILL)

    def draw(self, run: Run, steps: int) -> str:
        if reason := why_not(run.layout, TRANSPORT):
            self.say(f"Vapour transport needs humidity and wind aloft, and this model {reason}.")
            return ""
        question = Question(Subject(run.data, steps, run), TRANSPORT, None, "")

        def score(job: Job) -> tuple[Verdict, Comparison]:
            verdict = judge(question, job)
            return verdict, compare(Field(run, TRANSPORT, 0), worst_lead(verdict))

        scored = self.ask("scores", (run, steps), score) if steps else None
        self._note.text = (
            "" if scored else self.waiting if steps else "The error's growth follows the forecast."
        )
        self._chart.__panel__().visible = bool(scored)
        if scored and self.is_new("scores", scored[0]):
            plot_by_lead(self._chart, question, scored[0], "rmse")
        self._chart.point_at((lead := self.state.lead) / 4)

        shown = self.ask(
            "maps", (run, lead), lambda _: compare(Field(run, TRANSPORT, 0), lead), or_last=True
        )
        shown = shown if shown and shown.field.run.origin == run.origin else None
        self.say("" if shown else self.waiting)
        if shown and self.is_new("maps", shown, bool(scored), self.state.place):
            self._draw_maps(run, shown, scored[1] if scored else shown)
        return (
            f"{field_label(run, TRANSPORT, 0)[1]}. Long plumes beyond {RIVER} kg/m/s are "
            "atmospheric rivers; pink lines show where the truth is beyond it."
        )

    def _draw_maps(self, run: Run, shown: Comparison, worst: Comparison) -> None:
        when = write_time(run.valid_time(shown.lead))
        projection = Projection.of_case(self.state.case)
        picture = shown.field.picture(
            shown.predicted, f"Vapour transport: +{6 * shown.lead} h, {when}"
        )
        outline = (
            None if shown.truth is None else Contours(shown.truth, levels=(RIVER,), colour=PICK)
        )
        self._map.draw(replace(picture, contours=outline), projection)
        title = f"No truth for {when}" if shown.truth is None else "Forecast − truth"
        self._error.draw(Picture(shown.error, run.grid, error_scale(worst), title), projection)
