"""What the figures of errors share."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from graphcast.weather import STEP
from graphcast_explorer.analysis.errors import ErrorMaps, by_point
from graphcast_explorer.analysis.scoring import PERSISTENCE, Question
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.settings import Given

ALWAYS_READ = "question", "field", "level", "dates", "lead", "running"


class ErrorFigure(Figure):
    reads: ClassVar[tuple[str, ...]] = (*ALWAYS_READ, "region", "against")

    def question(self, given: Given) -> Question:
        """Return the tab's question, without the choices that this figure does not read."""
        asked = given.question
        baseline = asked.baseline if "against" in self.reads else PERSISTENCE
        return replace(asked, baseline=baseline, region=getattr(given, "region", "global"))

    def of_all_fields(self, given: Given) -> Question:
        """Return the figure's question, without the chosen field."""
        return replace(self.question(given), name="", level=None, label="")

    def error_maps(self, given: Given, leads: np.ndarray) -> tuple[ErrorMaps, ErrorMaps] | None:
        """Return the maps at the timeline's lead, and at the last of the scored `leads`."""
        question = replace(self.question(given), region="global")
        steps = (leads[leads > 0 * STEP] // STEP).tolist()
        lead, last = given.lead or steps[0], self.ask(by_point, question, steps[-1])
        if last is None or lead == steps[-1]:
            return (last, last) if last else None
        if lead not in steps:
            return replace(last, lead=lead, values=np.nan * last.values), last
        now = self.ask(by_point, question, lead=lead)
        return (now, last) if now else None


def why_no_scores(given: Given) -> str:
    if given.question.subject.steps:
        return ""
    if given.running:
        return "The scores follow when the forecast is done."
    return "Press Run forecast to see how the error grows."
