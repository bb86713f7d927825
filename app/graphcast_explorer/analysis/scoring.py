"""What is to be scored, and against what. All of it reads data, so it is for jobs."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import xarray as xr

import graphcast
from graphcast import Evaluation, InputError
from graphcast.verify.tables import one_field
from graphcast.weather.times import LEAD, STEP
from graphcast.weather.variables import Unit
from graphcast_explorer.session.catalogue import Data, Pairing
from graphcast_explorer.session.evidence import Archive
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import SCORING

Answer = TypeVar("Answer")
_REMEMBERED = 16


@dataclass(frozen=True)
class Rival:
    """`contender` is its name among the scores. Another model is paired only when it is chosen."""

    label: str
    contender: str = "baseline"
    archive: Archive | None = None
    pairing: Callable[[], Pairing] | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        """Within a sentence."""
        return self.label if self.contender == "baseline" else self.contender


PERSISTENCE, CLIMATOLOGY = Rival("Persistence", "persistence"), Rival("Climatology", "climatology")


@dataclass(frozen=True, eq=False)
class Subject:
    """The page's run, perhaps with its neighbours in time, or else a store."""

    data: Data
    steps: int
    run: Run | None = None
    dates: int = 1
    store: xr.Dataset | None = None
    _answers: OrderedDict = field(default_factory=OrderedDict)

    def remembered(self, key: Hashable, work: Callable[[], Answer]) -> Answer:
        answer = self._answers.pop(key) if key in self._answers else work()
        self._answers[key] = answer
        while len(self._answers) > _REMEMBERED:
            self._answers.popitem(last=False)
        return answer

    def in_turn(self, job: Job, key: Hashable, work: Callable[[Job], Answer]) -> Answer:
        """A store may hold thousands of dates, and is the same for every visitor."""
        return work(job) if self.run else SCORING.share(job, (self.data, key), work)

    def forecast(self, job: Job, pairing: Pairing | None = None) -> xr.Dataset:
        """With another model's `pairing`, its forecast from the same dates."""
        if self.run is None:
            assert self.store is not None
            return self.store
        own, paired = self.run, pairing or self.run.pairing

        def compute() -> tuple[list[Run], xr.Dataset]:  # the runs keep their frames from eviction
            runs = own.with_neighbours(self.dates, self.steps, job, paired)
            forecasts = [run.so_far(self.steps) for run in runs]
            return runs, graphcast.open_forecast(forecasts) if len(runs) > 1 else forecasts[0]

        return self.remembered(paired, compute)[1]


@dataclass(frozen=True)
class Question:
    subject: Subject
    name: str
    level: int | None
    label: str
    rival: Rival = PERSISTENCE
    region: str = "global"

    @property
    def unit(self) -> Unit:
        return self.subject.data.variable(self.name).quantity.shown

    def evaluation(
        self,
        job: Job,
        *,
        span: str = "field",
        lead: int | None = None,
        alone: bool = False,
        normals: bool = False,
    ) -> Evaluation:
        """Of this "field", its variable's "column", or "all"; `alone` leaves the rival out."""
        subject, rival = self.subject, PERSISTENCE if alone else self.rival
        forecast, others = subject.forecast(job), dict[str, Any]()
        if lead is not None:
            forecast = forecast.sel({LEAD: [lead * STEP]})
        if rival.archive:
            others = {"baseline": rival.archive.forecast, "baseline_truth": rival.archive.truth}
        elif rival.pairing:
            others = {"baseline": subject.forecast(job, rival.pairing())}
        if span != "all":
            levels = [self.level] if span == "field" and self.level else []
            others |= {"variables": [self.name], "levels": levels}
        climatology = subject.data.climatology if normals or rival == CLIMATOLOGY else None
        # One lead runs to its end, or a playing timeline would cancel every map before it is drawn.
        others |= {"on_progress": job.advance_to} if lead is None else {}
        evaluation = Evaluation(forecast, subject.data.weather, climatology, **others)
        rivals = {
            "climatology": evaluation.aligned.normals,
            "baseline": evaluation.aligned.baseline,
        }
        if span != "all" and self.name not in rivals.get(rival.contender, [self.name]):
            raise InputError(
                f"{rival.label} lacks this field. Choose something else to be against."
            )
        return evaluation

    def own(self, results: xr.Dataset) -> xr.DataArray:
        return one_field(results, self.name, self.level)


@dataclass(frozen=True, eq=False)
class Verdict:
    """One field's scores on (estimate, contender, metric, region, lead)."""

    scores: xr.DataArray
    notes: list[str]
    why_no_acc: str


def judge(question: Question, job: Job) -> Verdict:
    """A climatology that does not fit costs only the anomaly correlation."""
    data = question.subject.data
    asked = (
        question if question.rival.contender == "baseline" else replace(question, rival=PERSISTENCE)
    )

    def verdict(with_normals: bool, why_no_acc: str) -> Verdict:
        evaluation = asked.evaluation(job, normals=with_normals)
        scores = question.own(evaluation.scores())
        if with_normals and scores.sel(contender="climatology").isnull().all():
            scores = scores.drop_sel(contender="climatology", metric=["acc", "acc_skill"])
            why_no_acc = (
                "There is no anomaly correlation: the climatology lacks this field, level or "
                "season."
            )
        return Verdict(scores, evaluation.notes, why_no_acc)

    def compute() -> Verdict:
        if data.climatology is None:
            real = "wb2-climatology (ERA5's, from the cloud), or " * (
                "simulated" not in data.weather.attrs
            )
            return verdict(
                False,
                "Anomaly correlation needs a climatology. Start the explorer with\n"
                f"--climatology {real}PATH; a mean over time of the same data will do.",
            )
        try:
            return verdict(True, "")
        except InputError as error:
            return verdict(False, f"There is no anomaly correlation. {error}")

    return question.subject.remembered((question.name, question.level, asked.rival), compute)


def at_lead(values: xr.DataArray, lead: int) -> tuple[xr.DataArray, str]:
    """And words for a title. The initial state has no error, so the first lead stands in for it."""
    leads = values[LEAD].values
    wanted = lead * STEP if lead else leads[leads > 0 * STEP][0]
    when = f"+{6 * (wanted // STEP)} h"
    if wanted in leads:
        return values.sel({LEAD: wanted}), when
    return np.nan * values.isel({LEAD: 0}), f"{when}: not scored"
