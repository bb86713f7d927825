"""What a run's members say together: on a map, at one place, and against the truth."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator

from graphcast import derive
from graphcast.plot import FIRING, PROBABILITY, ColourScale, palette
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.analysis.place import Point
from graphcast_explorer.analysis.scoring import PERSISTENCE, THE_CONTROL, Question
from graphcast_explorer.session.run import Run
from graphcast_explorer.style import ACCENT, INK
from graphcast_explorer.tasks.jobs import Job

CONTROL, SPREAD, SPAGHETTI, CHANCE = "Control", "Mean and spread", "Spaghetti", "Probability"
_QUANTITIES = {SPREAD: "spread ", SPAGHETTI: "mean ", CHANCE: ""}
_SPREAD_SCALES: WeakKeyDictionary[Field, dict[tuple[int, int], ColourScale]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class MemberSummary:
    picture: Picture
    legend: str
    quantity: str  # what the colours are, in a word


def summary(
    job: Job,
    field: Field,
    show: str,
    threshold: float | None,
    below: bool,
    steps: int,
    lead: tuple[int, int],
) -> MemberSummary:
    """Return a map of the first members. `lead` is the step, and the number of those members."""
    (step, count), run, unit = lead, field.run, field.units
    members = _members(job, field, step, count)
    when = run.when(step)
    mean, level = members.mean(0), usual_threshold(field) if threshold is None else threshold
    value = f"{level:g} {unit}".replace("-", "−")
    if show == SPREAD:
        ticks = tuple(field.scale.ticks)
        lines = Contours(mean, (ticks[1] - ticks[0]) / 2, ticks, INK, run.grid)
        title = f"{field.label}: spread of {count} members, {when}"
        scale = _spread_scale(job, field, steps, count)
        picture = Picture(members.std(0, ddof=1), run.grid, scale, title, contours=lines)
        legend = f"Colours: the members' standard deviation. Lines: their mean ({unit})."
    elif show == SPAGHETTI:
        lines = Contours(members, 0, (level,), ACCENT, run.grid)
        title = f"{field.label}: {value} in each of {count} members, {when}"
        pale = replace(field.scale, palette=palette("Greys", len(field.scale.palette), 0.35))
        picture = Picture(mean, run.grid, pale, title, contours=lines)
        legend = "Each line is one member, over their mean. Where they part, its place is in doubt."
        if not np.nanmin(members, initial=np.inf) < level < np.nanmax(members, initial=-np.inf):
            legend = f"No member has {value} anywhere, so there are no lines."
    else:
        passed = (members < level if below else members > level).mean(0)
        title = f"{field.label}: probability {'below' if below else 'above'} {value}, {when}"
        picture = Picture(
            np.where(np.isnan(mean), np.nan, 100 * passed), run.grid, PROBABILITY, title
        )
        legend = f"It is the share of {count} members, so 0% and 100% are no certainty."
    return MemberSummary(
        picture, legend if step else "All members start from the same weather.", _QUANTITIES[show]
    )


def usual_threshold(field: Field) -> float:
    """Return a round value that cuts through the field: high for water, and otherwise typical."""
    scale, quantity = field.scale, field.variable.quantity
    share = 0.25 if quantity.never_negative else 0.75 if quantity.signed else 0.6
    wanted = scale.low + share * (scale.high - scale.low)
    rounds = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(scale.low, scale.high)
    return float(f"{min(rounds, key=lambda value: abs(value - wanted)):.6g}")


def _members(job: Job, field: Field, step: int, count: int) -> np.ndarray:
    """Return the field on (member, point), in display units."""
    planes = []
    for member in field.run.members[:count]:
        job.check()
        planes.append(field.picture(field.forecast(member, step), "").values)
    return np.stack(planes)


def _spread_scale(job: Job, field: Field, steps: int, count: int) -> ColourScale:
    """Return the last lead's colour scale, so that the colours hold still while time plays."""
    known = _SPREAD_SCALES.setdefault(field, {})
    if (steps, count) not in known:
        high = np.nanpercentile(_members(job, field, steps, count).std(0, ddof=1), 99.5)
        known[steps, count] = ColourScale.spanning(0, high, FIRING, field.units, reach=0.85)
    return known[steps, count]


def plume(
    job: Job, run: Run, name: str, point: Point, level: int, steps: int, lead: int
) -> np.ndarray:
    """Return the first `lead` members at one point on (member, step from 0), in display units."""
    start, series = run.observed(name, level, 0), []
    first = np.nan if start is None else start.reshape(run.grid.shape)[point]
    for member in run.members[:lead]:
        job.check()
        field = derive(member.so_far(steps), name).isel(latitude=point[0], longitude=point[1])
        series.append(
            [first, *field.sel({"level": level} if "level" in field.dims else {}).values[0]]
        )
    return run.data.variable(name).for_display(np.array(series))


@dataclass(frozen=True, eq=False)
class Calibration:
    members: int
    scores: xr.DataArray  # on (estimate, contender, metric, lead)
    ranks: xr.DataArray  # on (estimate, lead, rank)
    caveat: str  # about the other model's ensemble


def calibration(job: Job, question: Question, lead: int) -> Calibration:
    """Score one field of the first `lead` members, or of a stored ensemble.

    The baseline is the control, or else as many members of another model.
    """
    subject, run = replace(question.subject, members=lead), question.subject.run
    baseline = question.baseline if question.baseline.pairing else THE_CONTROL
    question = replace(question, subject=subject, baseline=baseline if run else PERSISTENCE)
    evaluation, other = question.evaluation(job), baseline.pairing and baseline.pairing()
    caveat = other.ensemble.caveat(other.model) if other else ""

    def work(_: Job) -> Calibration:
        against = ["baseline"] if run else []
        scores = question.own(evaluation.scores(region=question.region, against=against))
        ranks = question.own(evaluation.ranks(question.region))
        count = ranks.sizes["rank"] - 1
        return Calibration(count, scores.squeeze("region"), ranks, caveat)

    return subject.in_turn(job, (calibration, question), work)
