"""One traced step of a run, and the jobs that make and read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any
from weakref import ref

import numpy as np
import xarray as xr

from graphcast.graph import MultiMesh, Place, to_xyz
from graphcast.model import Step
from graphcast.probe import column_of, trace
from graphcast_explorer.analysis.picture import FIRST_SIGHT, place_at
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Cancelled, Job, Result
from graphcast_explorer.tasks.queues import MODEL
from graphcast_explorer.tasks.results import keeps


@dataclass(frozen=True, eq=False)
class Inspection:
    run: Run
    number: int
    step: Step
    trace: xr.Dataset
    outcome: xr.Dataset  # the frame that the step arrives at
    decoded: list[xr.Dataset] = field(default_factory=list)  # by layer, once it is asked for

    @property
    def mesh(self) -> MultiMesh:
        return self.step.graph.mesh

    @property
    def last_layer(self) -> int:
        return self.run.model.architecture.layers

    @cached_property
    def liveliest_place(self) -> Place:
        """Return a place to show until one is picked, which is in sight on an unturned globe."""
        in_sight = self.mesh.nodes @ to_xyz(*FIRST_SIGHT) > 0.75
        node = (self.trace.response.values[-1] * in_sight).argmax()
        return place_at(self.mesh.nodes[node])

    def before(self, name: str, level: int) -> np.ndarray | None:
        """Return the input field as (point,) in SI units, or None if the model lacks that input."""
        if not self.takes_in(name):
            return None
        channels = self.run.model.channels
        column = column_of(channels, name, level if channels.is_aloft(name) else None)
        return self.step.state.current[name][:, column].cpu().numpy()

    def after(self, name: str, level: int) -> np.ndarray:
        return self.run.select(self.outcome, name, level)[name].values.ravel()

    def takes_in(self, name: str) -> bool:
        return name in self.run.model.channels.task.weather_inputs


@keeps(1)
def inspect(job: Job, run: Run, lead: int) -> Inspection:
    """Trace the step that ends at `lead`, unless that was prepared. It can take gigabytes."""
    model, stored = run.model, run.stored(job)

    def work(shared: Job) -> Inspection:
        step = run.step(lead)
        if (kept := stored.trace(lead)) is not None:
            return Inspection(run, lead, step, kept, stored.frame(lead).load())
        traced, state = trace(step, shared.following(model))
        return Inspection(run, lead, step, traced, model.as_frame(state, run.grid))

    inspection = MODEL.share(job, (run.pairing, stored.spec, lead), work)
    if job.prepares:
        run.compute(lead, job)  # a stored trace needs the frame that it arrives at
        stored.keep(f"trace-{lead}", inspection.trace)
    return inspection


def reads_a_trace(function: Callable[..., Result]) -> Callable[..., Result]:
    """Make `function(job, inspection, ...)` take a weak reference to the inspection instead.

    A result is stored with its arguments, so each lens would otherwise keep an old trace alive.
    """

    @keeps(1)
    @wraps(function)
    def read(job: Job, traced: ref[Inspection], *arguments: Any) -> Result:
        if (inspection := traced()) is None:
            raise Cancelled
        return function(job, inspection, *arguments)

    return read
