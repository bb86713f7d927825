"""What the figures of errors share."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from graphcast.weather import STEP, is_global
from graphcast_explorer.analysis.errors import ErrorMaps, by_point, count_dates
from graphcast_explorer.analysis.scoring import Question
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.settings import Given

ALWAYS_READ = "question", "field", "level", "dates", "lead", "running"
BESIDE_A_RIVAL = "rival", "rivals", "members_done"


class ErrorFigure(Figure):
    reads: ClassVar[tuple[str, ...]] = (*ALWAYS_READ, "region", "against")
    dates_scored: int | None = None  # fewer than were run, if the truth or baseline lacks some

    def question(self, given: Given) -> Question:
        return given.question

    def hides(self, given: Given) -> set[str]:
        return {"rival"} if "rivals" in self.reads and not given.rivals else set()

    def field(self, given: Given) -> tuple[str, int | None] | None:
        return (given.field, self.question(given).level) if "field" in self.reads else None

    def begin_loading(self, given: Given) -> None:
        super().begin_loading(given)
        is_of_several = "field" in self.reads and given.dates != 1 and given.question.subject.steps
        self.dates_scored = self.ask(count_dates, self.question(given)) if is_of_several else None

    def require_a_forecast(self, given: Given) -> None:
        if reason := why_no_scores(given):
            raise self.until_the_forecast(reason)

    def of_all_fields(self, given: Given) -> Question:
        """Return the figure's question, without the chosen field."""
        return replace(self.question(given), name="", level=None, label="")

    def error_maps(self, given: Given, leads: np.ndarray) -> tuple[ErrorMaps, ErrorMaps] | None:
        """Return the maps at the timeline's lead, and at the last of the scored `leads`."""
        if not is_global(self.host.state.fields):
            return None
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
    return "Run the forecast to see how its error grows."
