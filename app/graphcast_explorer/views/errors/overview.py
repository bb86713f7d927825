"""Maps of the error over its curves, and the curves alone."""

import panel as pn

from graphcast.weather.times import LEAD
from graphcast_explorer.analysis.comparison import compare, error_scale, worst_lead
from graphcast_explorer.analysis.fields import Field, blank
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.scoring import Question, Verdict, judge
from graphcast_explorer.formatting import write_time
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.plots.skill import plot_by_lead
from graphcast_explorer.session.run import Run
from graphcast_explorer.views.errors.base import ErrorFigure
from graphcast_explorer.views.figure import AMID, FILL


class Curves(ErrorFigure):
    charts: dict[str, Chart]
    verdict: Verdict | None = None

    def lay_out(self, *metrics: str) -> None:
        self.charts, self.remark = {metric: Chart() for metric in metrics}, Notice(**AMID)

    def draw_curves(self, question: Question) -> Verdict | None:
        key = question.name, question.level, question.rival
        verdict = self.verdict = self.answer(question, key, lambda job: judge(question, job))
        remark = verdict.why_no_acc if verdict else self.waiting
        empty = verdict and verdict.scores.sel(region=question.region).isnull().all()
        self.remark.text = "The data has no point in this region." if empty else remark
        for metric, chart in self.charts.items():
            scored = verdict is not None and metric in verdict.scores.metric and not empty
            if verdict and metric == "rmse_skill":
                scored &= question.rival.contender in verdict.scores.contender
            if verdict and scored and self.is_new(metric, question, verdict):
                plot_by_lead(chart, question, verdict, metric)
            chart.__panel__().visible = scored
            chart.point_at(self.state.lead / 4)
        return verdict


class Skill(Curves):
    def build(self) -> pn.Column:
        self.lay_out("rmse", "rmse_skill", "bias", "acc")
        rmse, skill, bias, acc = self.charts.values()
        return pn.Column(
            pn.Row(rmse, skill, **FILL), pn.Row(bias, acc, self.remark, **FILL), **FILL
        )

    def draw(self, question: Question) -> str:
        verdict = self.draw_curves(question)
        self.say("" if verdict else self.waiting)
        if not verdict:
            return ""
        banded = bool(verdict.scores.sel(estimate="low").notnull().any())
        bands = "Bands are 95% intervals." if banded else "The dates are too few for intervals."
        return " ".join(["A skill score below zero is better.", bands, *verdict.notes])


class Overview(Curves):
    def build(self) -> pn.Column:
        self.lay_out("rmse", "acc")
        self._maps = [Map(self.state, small=True) for _ in range(3)]
        self._row = pn.Row(*self._maps, **FILL, styles={"flex": "0 0 53%"})
        return pn.Column(self._row, pn.Row(*self.charts.values(), self.remark, **FILL), **FILL)

    def draw(self, question: Question) -> str:
        subject, self.problem = question.subject, ""
        verdict = self.draw_curves(question)
        if subject.run and subject.dates == 1:
            self._row.visible = True
            self._compare(subject.run, question, verdict)
            return (
                "Red is where the forecast is too high, blue too low. It has skill while it beats "
                "persistence (nothing changes) and climatology (the seasonal mean)."
            )
        maps = verdict and self.error_maps(question, verdict.scores[LEAD].values)
        self._row.visible = bool(maps)
        if maps and self.is_new("maps", maps, self.state.place, self.state.case):
            self._show([maps.picture(metric) for metric in ("bias", "rmse", "rmse_skill")])
        return " ".join(verdict.notes + [self.waiting] * (not maps)) if verdict else ""

    def _compare(self, run: Run, question: Question, verdict: Verdict | None) -> None:
        field, lead = (run, question.name, self.state.level), self.state.lead
        worst = verdict and self.ask(
            "worst", (field, verdict), lambda _: compare(Field(*field), worst_lead(verdict))
        )
        shown = self.ask(
            "maps of a run", (field, lead), lambda _: compare(Field(*field), lead), or_last=True
        )
        known = shown and (shown.field.run.origin, shown.field.name, shown.field.level)
        if not shown or known != (run.origin, *field[1:]):  # the heading is already the new one's
            if self.is_new("maps", run.origin):
                self._show([blank(run, "Reading…")] * 3)
            return
        self.problem = shown.problem
        worst = worst if worst and worst.field.label == shown.field.label else None
        if self.is_new("maps", shown, worst, self.state.place, self.state.case):
            when, picture = write_time(run.valid_time(shown.lead)), shown.field.picture
            self._show(
                [
                    picture(shown.predicted, f"Forecast +{6 * shown.lead} h, {when}"),
                    picture(
                        shown.truth, f"{'No truth for' if shown.truth is None else 'Truth,'} {when}"
                    ),
                    Picture(
                        shown.error,
                        run.grid,
                        error_scale(worst or shown),
                        f"Forecast − truth, {when}",
                    ),
                ]
            )

    def _show(self, pictures: list[Picture]) -> None:
        projection = Projection.of_case(self.state.case)
        for map_, picture in zip(self._maps, pictures, strict=True):
            map_.draw(picture, projection)
