"""Maps of the error over its curves, and the curves alone."""

from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn

from graphcast._util import write_time
from graphcast.weather import LEAD
from graphcast_explorer.analysis.comparison import Comparison, compare, error_scale, worst_lead
from graphcast_explorer.analysis.errors import ErrorMaps
from graphcast_explorer.analysis.fields import blank
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.scoring import PERSISTENCE, Verdict, judge
from graphcast_explorer.plots.charts import Chart
from graphcast_explorer.plots.controls import Notice
from graphcast_explorer.plots.map import Map
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.plots.skill import plot_by_lead
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import FILL, share
from graphcast_explorer.views.errors.figure import ErrorFigure, why_no_scores
from graphcast_explorer.views.figure import AMID, Caption, Unready
from graphcast_explorer.views.settings import Given

_MAPS = "left", "middle", "right"
_GUESSES = {
    "persistence": "persistence (nothing changes)",
    "climatology": "climatology (the seasonal mean)",
}


class CurveFigure(ErrorFigure):
    def lay_out(self, *metrics: str) -> list[Any]:
        self.remark = Notice(**AMID)
        self._plotters = {m: partial(plot_by_lead, self.panel(m, Chart()).plot) for m in metrics}
        return [self.frames[metric] for metric in metrics]

    def verdict(self, given: Given) -> Verdict | None:
        """Return the scores of all regions. One job serves persistence and climatology alike."""
        asked = self.question(given)
        baseline = asked.baseline if asked.baseline.contender == "baseline" else PERSISTENCE
        asked = replace(asked, region="global", baseline=baseline)
        return None if why_no_scores(given) else self.ask(judge, asked)

    def draw_curves(self, given: Given, verdict: Verdict | None) -> None:
        question = self.question(given)
        remark = (
            self.tip(verdict.why_no_acc)
            if verdict
            else self.tip(why_no_scores(given)) or self.waiting
        )
        empty = verdict and verdict.scores.sel(region=question.region).isnull().all()
        self.remark.text = "The data has no point in this region." if empty else remark
        for metric, plotter in self._plotters.items():
            scored = verdict is not None and metric in verdict.scores.metric and not empty
            if verdict and metric == "rmse_skill":
                scored &= question.baseline.contender in verdict.scores.contender
            if scored:
                self.update(plotter, question, verdict, metric)
            self.frames[metric].visible = scored
            self.frames[metric].plot.point_at(given.lead / 4)


class SkillCurves(CurveFigure):
    panels = ("rmse", "rmse_skill", "bias", "acc")

    def build(self) -> pn.Column:
        rmse, skill, bias, acc = self.lay_out(*self.panels)
        rows = pn.Row(rmse, skill, **FILL), pn.Row(bias, acc, self.remark, **FILL)
        return pn.Column(*rows, **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        self.require_a_forecast(given)
        if (verdict := self.verdict(given)) is None:
            raise Unready
        return {"verdict": verdict}

    def draw(self, given: Given, verdict: Verdict) -> Caption:
        self.draw_curves(given, verdict)
        banded = bool(verdict.scores.sel(estimate="low").notnull().any())
        bands = "Bands are 95% intervals." if banded else "The dates are too few for intervals."
        of_all = {" ".join(self.panels): " ".join([bands, *verdict.notes])}
        return {"rmse_skill": "A skill score below zero is better."} | of_all


class Overview(CurveFigure):
    reads = (*ErrorFigure.reads, "case")
    panels = (*_MAPS, "rmse", "acc")

    def build(self) -> pn.Column:
        maps = [self.panel(name, Map(self.host.pick, small=True)) for name in _MAPS]
        self._row = pn.Row(*maps, **share(53))
        curves = self.lay_out("rmse", "acc")
        return pn.Column(self._row, pn.Row(*curves, self.remark, **FILL), **FILL)

    def load(self, given: Given) -> dict[str, Any]:
        subject, verdict = given.question.subject, self.verdict(given)
        if not (subject.run and subject.dates == 1):
            maps = verdict and self.error_maps(given, verdict.scores[LEAD].values)
            return {"verdict": verdict, "maps": maps}
        field = subject.run, given.field, given.level
        worst = verdict and self.ask(compare, *field, worst_lead(verdict))
        shown = self.ask(compare, *field, lead=given.lead)
        return {"verdict": verdict, "shown": shown, "worst": worst}

    def draw(
        self,
        given: Given,
        verdict: Verdict | None,
        maps: tuple[ErrorMaps, ErrorMaps] | None = None,
        shown: Comparison | None = None,
        worst: Comparison | None = None,
    ) -> Caption:
        self.draw_curves(given, verdict)
        subject, projection = given.question.subject, Projection.of_case(given.case)
        is_one_run = bool(subject.run and subject.dates == 1)
        self._row.visible = is_one_run or bool(maps)
        if is_one_run or maps:
            self.update(self._draw_maps, subject.run, maps, shown, worst, projection)
        if not is_one_run:
            notes = [*verdict.notes, "" if maps else self.waiting] if verdict else []
            return " ".join(notes).strip()
        drawn = [said for guess, said in _GUESSES.items() if verdict and verdict.has(guess)]
        has_truth = shown and shown.truth is not None
        if why_no_scores(given) and not given.lead:
            start = "The forecast starts from the truth, so it has no error yet."
            is_alone = self.host.enlarged in _MAPS  # so the remark beside the curves is out of view
            return f"{start} {self.remark.text}" if is_alone else start
        return {
            "right": "Red is where the forecast is too high, blue too low." if has_truth else "",
            "rmse acc": f"It has skill while it beats {' and '.join(drawn)}." if drawn else "",
        }

    def _draw_maps(
        self,
        run: Run,
        maps: tuple[ErrorMaps, ErrorMaps] | None,
        shown: Comparison | None,
        worst: Comparison | None,
        projection: Projection,
    ) -> None:
        if maps:
            pictures = [maps[0].picture(m, maps[1]) for m in ("bias", "rmse", "rmse_skill")]
        elif shown:
            pictures = _side_by_side(shown, worst or shown)
        else:
            pictures = [blank(run, "Reading…")] * 3
        for name, picture in zip(_MAPS, pictures, strict=True):
            self.frames[name].plot.draw(picture, projection)


def _side_by_side(shown: Comparison, worst: Comparison) -> list[Picture]:
    field, when = shown.field, write_time(shown.field.run.valid_time(shown.lead))
    truth = f"{shown.no_truth} for" if shown.truth is None else "Truth,"
    return [
        field.picture(shown.predicted, f"Forecast {field.run.when(shown.lead)}"),
        field.picture(shown.truth, f"{truth} {when}"),
        Picture(shown.error, field.run.grid, error_scale(worst), f"Forecast − truth, {when}"),
    ]
