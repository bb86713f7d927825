"""What the figures of errors share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import numpy as np
import xarray as xr

from graphcast import InputError
from graphcast.graph import Grid
from graphcast.weather.grids import is_global
from graphcast.weather.lazy import PLANE
from graphcast.weather.times import LEAD, STEP
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.scoring import Question
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.figure import Figure

Answer = TypeVar("Answer")
ERROR_COLOURS = "magma_r"


class ErrorFigure(Figure):
    uses: ClassVar[tuple[str, ...]] = ("region", "against")

    def draw(self, question: Question) -> str:
        """Returns the caption."""
        raise NotImplementedError

    def answer(
        self, question: Question, key: Hashable, work: Callable[[Job], Answer]
    ) -> Answer | None:
        subject = question.subject
        key = type(self).__name__, key
        if not subject.steps:
            running = "The scores follow when the forecast is done."
            self.waiting = (
                running if self.state.running else "Press Run forecast to see how the error grows."
            )
            return None
        return self.ask(
            "answer",
            (subject, key),
            lambda job: subject.remembered(key, lambda: subject.in_turn(job, key, work)),
        )

    def error_maps(self, question: Question, leads: np.ndarray) -> "ErrorMaps | None":
        """At the timeline's lead. The last of the scored `leads` fixes the colours."""
        question, steps = replace(question, region="global"), leads[leads > 0 * STEP] // STEP
        lead = self.state.lead or int(steps[0])

        def work(job: Job) -> ErrorMaps:
            key = ErrorMaps, question.name, question.level, question.rival
            last = question.subject.remembered(
                key, lambda: _by_point(question, int(steps[-1]), job)
            )
            values = _by_point(question, lead, job) if lead in steps[:-1] else last
            return ErrorMaps(question, lead, values if lead in steps else np.nan * last, last)

        maps = self.ask("maps", (question, lead), work, or_last=True)
        return maps if maps and maps.question == question else None


@dataclass(frozen=True, eq=False)
class ErrorMaps:
    question: Question
    lead: int
    values: xr.DataArray  # (metric, latitude, longitude)
    widest: xr.DataArray

    def picture(self, metric: str) -> Picture:
        unit, many = self.question.unit, self.widest.attrs["dates"] > 1
        divisor = 0.01 if metric == "rmse_skill" else unit.scale
        values, widest = (
            v.sel(metric=metric).values.ravel() / divisor for v in (self.values, self.widest)
        )
        if metric == "rmse":
            scale = Scale.spanning(
                0, np.nanpercentile(widest, 99.5), ERROR_COLOURS, unit.name, 0.85
            )
        else:
            scale = (
                skill_scale(100)
                if metric == "rmse_skill"
                else Scale.about_zero(np.nan_to_num(widest), unit.name)
            )
        titles = {"rmse": "RMSE", "bias": "Mean error" if many else "Forecast − truth"}
        title = titles.get(metric, f"Skill against {self.question.rival.name}")
        unscored = ": not scored" * bool(np.isnan(values).all())
        return Picture(
            values, Grid.of(self.values), scale, f"{title}, +{6 * self.lead} h{unscored}"
        )


def skill_scale(percent: np.ndarray | float) -> Scale:
    return Scale.about_zero(np.clip(np.nan_to_num(np.atleast_1d(percent)), -100, 100), "%")


def _by_point(question: Question, lead: int, job: Job) -> xr.DataArray:
    evaluation, rival = question.evaluation(job, lead=lead), question.rival.contender
    if not is_global(evaluation.aligned.forecast):
        raise InputError("A map of errors needs a forecast and a truth for the whole globe.")
    scores = question.own(evaluation.scores("point", against=[rival])).isel(
        {LEAD: 0, "estimate": 0}
    )
    chosen = {
        "contender": ["forecast", "forecast", rival],
        "metric": ["bias", "rmse", "rmse_skill"],
    }
    values = [
        scores.sel(contender=c, metric=m).values for c, m in zip(*chosen.values(), strict=True)
    ]
    axes = {"metric": chosen["metric"]} | {axis: scores[axis].values for axis in PLANE}
    return xr.DataArray(
        np.array(values, np.float32),
        axes,
        attrs={"dates": evaluation.aligned.forecast.sizes["time"]},
    )
