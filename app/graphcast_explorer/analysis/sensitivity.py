"""The gradient of one forecast value with respect to the input."""

from dataclasses import dataclass
from functools import partial

import xarray as xr

from graphcast import probe
from graphcast.graph import Place
from graphcast.model import Signal
from graphcast.probe import Target, per_stddev, sensitivity
from graphcast_explorer.analysis.prepared import prepared
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL

STRONGEST = "Strongest"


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
