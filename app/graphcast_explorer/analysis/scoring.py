"""What is to be scored, and against what."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import xarray as xr

import graphcast
from graphcast import Evaluation, InputError
from graphcast._util import ReadError
from graphcast.verify import one_field
from graphcast.weather import LEAD, MEMBER, STEP, Sources, Unit, format_lead
from graphcast_explorer.session.catalogue import Data, Pairing
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.verification_data import Archive
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import SCORING

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Baseline:
    """What a forecast is scored against: a simple guess, an `archive` or another model.

    `contender` is its name among the scores. `pairing` opens the other model, once it is needed.
    """

    label: str
    contender: str = "baseline"
    archive: Archive | None = None
    pairing: Callable[[], Pairing] | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        """The baseline's label, as it is written within a sentence."""
        return self.label if self.contender == "baseline" else self.contender


PERSISTENCE = Baseline("Persistence", "persistence")
CLIMATOLOGY = Baseline("Climatology", "climatology")
THE_CONTROL = Baseline("Control")  # of an ensemble


@dataclass(frozen=True)
class Subject:
    """What is scored: the page's run, perhaps with its neighbours in time, or else a store."""

    data: Data
    steps: int
    run: Run | None = None
    dates: int = 1
    store: Archive | None = None
    members: int = 0  # if the run's first members are scored in its place
    # The neighbours, which stay among the visitor's runs for as long as something holds them.
    _held: set[Run] = field(default_factory=set, compare=False)

    def in_turn(self, job: Job, key: Hashable, work: Callable[[Job], Answer]) -> Answer:
        """Do the work, in a queue if it is on a store, which is large and shared by visitors."""
        return work(job) if self.run else SCORING.share(job, key, work)

    def forecast(self, job: Job, pairing: Pairing | None = None) -> Sources:
        """Return the forecast. With a `pairing`, return that model's from the same dates."""
        if self.run is None:
            assert self.store is not None
            return self.store.forecast
        if self.members:
            run = self.run.find(pairing, self.run.init, ()) if pairing else self.run
            if pairing:
                self._held.add(run)
                run.compute_with_members(self.steps, self.members, job)
            members = enumerate(run.members[: self.members])
            return [one.so_far(self.steps).assign_coords({MEMBER: n}) for n, one in members]
        runs = self.run.with_neighbours(self.dates, self.steps, job, pairing)
        self._held.update(runs)
        return [run.so_far(self.steps) for run in runs]


def in_turn(score: Callable[..., Answer]) -> Callable[..., Answer]:
    """Make `score(job, question)` wait in the queue if the question is about a store."""

    @wraps(score)
    def queued(job: Job, question: "Question") -> Answer:
        return question.subject.in_turn(job, (score, question), lambda own: score(own, question))

    return queued


@dataclass(frozen=True)
class Question:
    """A field of a subject, to be scored against a baseline in a region."""

    subject: Subject
    name: str
    level: int | None
    label: str
    baseline: Baseline = PERSISTENCE
    region: str = "global"

    @property
    def unit(self) -> Unit:
        return self.subject.data.variable(self.name).quantity.shown

    def evaluation(
        self, job: Job, *, span: str = "field", lead: int | None = None, normals: bool = False
    ) -> Evaluation:
        """Return the evaluation of this "field", its variable's "column", or "all"."""
        subject, baseline = self.subject, self.baseline
        forecast, others = subject.forecast(job), dict[str, Any]()
        if lead is not None:
            forecast = graphcast.open_forecast(forecast).sel({LEAD: [lead * STEP]})
        if archive := baseline.archive:
            others = {"baseline": archive.forecast, "baseline_truth": archive.truth}
        elif subject.run and baseline == THE_CONTROL:
            others = {"baseline": subject.run.so_far(subject.steps)}
        elif baseline.pairing:
            others = {"baseline": subject.forecast(job, baseline.pairing())}
        if span != "all":
            levels = [self.level] if span == "field" and self.level else []
            others |= {"variables": [self.name], "levels": levels}
        climatology = subject.data.climatology if normals or baseline == CLIMATOLOGY else None
        # One lead runs to its end, or a playing timeline would cancel every map before it is drawn.
        others |= {"on_progress": job.advance_to} if lead is None else {}
        evaluation = Evaluation(forecast, subject.data.weather, climatology, **others)
        aligned = evaluation.aligned
        baselines = {"climatology": aligned.normals, "baseline": aligned.baseline}
        if span != "all" and self.name not in baselines.get(baseline.contender, [self.name]):
            raise InputError(
                f"{baseline.label} lacks this field. Choose something else to be against."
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
    problem: str = ""  # the climatology could not be read, so trying again may help

    def has(self, contender: str) -> bool:
        return bool(self.scores.reindex(contender=[contender]).notnull().any())


@in_turn
def judge(job: Job, question: Question) -> Verdict:
    """Score one field. A climatology that does not fit costs only the anomaly correlation."""
    data = question.subject.data

    def verdict(with_normals: bool, why_no_acc: str) -> Verdict:
        evaluation = question.evaluation(job, normals=with_normals)
        scores = question.own(evaluation.scores())
        if with_normals and scores.sel(contender="climatology").isnull().all():
            scores = scores.drop_sel(contender="climatology", metric=["acc", "acc_skill"])
            why_no_acc = (
                "There is no anomaly correlation: the climatology lacks this field, level or "
                "season."
            )
        return Verdict(scores, evaluation.notes, why_no_acc)

    if data.climatology is None:
        is_simulated = "simulated" in data.weather.attrs
        real = "" if is_simulated else "wb2-climatology (ERA5's, from the cloud), or "
        return verdict(
            False,
            "Anomaly correlation needs a climatology. Start the explorer with\n"
            f"--climatology {real}PATH; a mean over time of the same data will do.",
        )
    try:
        return verdict(True, "")
    except InputError as error:
        without = verdict(False, f"There is no anomaly correlation. {error}")
        return replace(without, problem=str(error) if isinstance(error, ReadError) else "")


def at_lead(values: xr.DataArray, lead: int) -> tuple[xr.DataArray, str]:
    """Return the values at a lead, and words for a title. The first lead stands in for lead 0."""
    leads = values[LEAD].values
    wanted = lead * STEP if lead else leads[leads > 0 * STEP][0]
    when = format_lead(wanted)
    if wanted in leads:
        return values.sel({LEAD: wanted}), when
    return np.nan * values.isel({LEAD: 0}), f"{when}: not scored"
