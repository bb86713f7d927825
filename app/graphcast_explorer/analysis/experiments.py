"""A forecast with one change beside its control, and the gradient of a forecast value."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr

from graphcast import InputError, probe
from graphcast._util import ReadError
from graphcast.forecast import Change
from graphcast.graph import Place
from graphcast.model import Signal
from graphcast.probe import Target, per_stddev, sensitivity, side_by_side
from graphcast_explorer.analysis.colours import Scale
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.prepared import prepared
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL
from graphcast_explorer.tasks.results import keeps

STRONGEST = "Strongest"


@dataclass(frozen=True, eq=False)
class Trial:
    control: Run
    changed: Run
    steps: int

    @property
    def ready(self) -> int:
        """The number of steps that both runs have finished."""
        return min(len(self.control.frames), len(self.changed.frames), self.steps)

    def difference(self, name: str, level: int, lead: int) -> np.ndarray:
        """Return experiment minus control at each grid point, in SI units."""
        if lead:
            before, after = (r.predicted(name, level, lead) for r in (self.control, self.changed))
            return after - before
        (change,) = self.changed.changes
        if isinstance(change, probe.Bump) and change.variable == name:
            return change.on(self.control.grid)
        return np.zeros(self.control.grid.size)


@keeps(32)  # their frames are on disk
def run_trial(job: Job, run: Run, change: Change, steps: int) -> Trial:
    """Compute both runs. The page's forecast is the control, unless it is not in float32."""
    model = run.model.in_float32()
    exact = run.pairing if model is run.model else replace(run.pairing, model=model)
    control, changed = (run.find(exact, run.init, changes) for changes in ((), (change,)))
    trial = job.so_far = Trial(control, changed, steps)
    for own in control, changed:
        if len(own.frames) < steps:
            own.compute(steps, job)
    return trial


def initial_field(job: Job, run: Run, name: str, level: int) -> Field:
    return Field(run, name, level)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One lead of a trial, with a value for each grid point in SI units."""

    lead: int
    control: np.ndarray | None
    difference: np.ndarray


def snapshot(job: Job, trial: Trial, field: Field, lead: int) -> Snapshot:
    difference = trial.difference(field.name, field.level, lead)
    return Snapshot(lead, field.forecast(trial.control, lead), difference)


@dataclass(frozen=True, eq=False)
class Summary:
    scale: Scale
    effect: xr.DataArray | None = None  # (measure, lead), in display units
    problem: str = ""  # why the truth could not be read

    @property
    def is_scored(self) -> bool:
        return self.effect is not None and bool(self.effect[1:].notnull().any())


def summarise(job: Job, trial: Trial, field: Field, lead: int) -> Summary:
    """Return one colour scale for all leads up to `lead`, and at the last one the effect too."""
    name, level, unit = field.name, field.level, field.variable.quantity.shown.scale
    peaks = [np.percentile(abs(trial.difference(name, level, n)), 99.9) for n in range(lead + 1)]
    scale, problem = Scale.stretched(max(peaks) / unit, field.units), ""
    if lead < trial.steps:
        return Summary(scale)
    runs = side_by_side(*(r.forecast(name, level, lead) for r in (trial.control, trial.changed)))
    try:
        effect = probe.effect(runs, trial.control.truth(name, level, lead, job))
    except InputError as error:  # any other than a ReadError means that the data ends here
        effect, problem = probe.effect(runs), str(error) if isinstance(error, ReadError) else ""
    by_lead = effect[name].squeeze("level") if "level" in effect.dims else effect[name]
    return Summary(scale, by_lead / unit, problem)


@dataclass(frozen=True, eq=False)
class Dependence:
    """The gradient and the ranking are in the target's display units."""

    place: Place  # the target's grid point
    units: str
    gradient: xr.Dataset
    ranking: xr.DataArray

    def choose(self, name: str, level: int | str) -> tuple[str, int | None]:
        """Resolve `STRONGEST` in an input's name and level. A surface input has the level None."""
        name = str(self.ranking["variable"].values[0]) if name == STRONGEST else name
        if "level" not in self.gradient[name].dims:
            return name, None
        if level != STRONGEST:
            return name, int(level)
        squares = per_stddev(self.gradient, name) ** 2
        return name, int(squares.sum(["time", "latitude", "longitude"]).idxmax("level"))


def dependence(
    job: Job, run: Run, name: str, level: int | None, at: Place, steps: int
) -> Dependence:
    """Return the gradient of a field's change at one place over `steps`, by input."""
    target, shown = Target(name, level, at, change=True), run.data.variable(name).quantity.shown
    stored = run.stored(job)

    def work(task: Job) -> Dependence:
        layers, seen = (3 * steps - 1) * (run.model.architecture.gnn_msg_steps + 1), 0

        def watch(signal: Signal) -> None:
            nonlocal seen
            seen += signal.part == "nodes"
            task.advance_to(seen / layers)

        compute = partial(sensitivity, run.model, run.fitted, run.init, steps, target, watch)
        found = prepared(job, stored, ("sensitivity", target, steps), compute)
        point, gradient = (found.target_latitude, found.target_longitude), found / shown.scale
        return Dependence(point, shown.name, gradient, probe.influence(gradient))

    return MODEL.share(job, (stored.spec, target, steps), work)
