"""One step of a run, opened up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from graphcast.forecast.archive import StoredForecast
from graphcast.graph import MultiMesh, to_degrees, to_xyz
from graphcast.graph.sphere import Place
from graphcast.model.step import Step
from graphcast.probe.changes import column_of
from graphcast.probe.tracing import trace
from graphcast_explorer.analysis.picture import FIRST_SIGHT
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL


@dataclass(frozen=True, eq=False)
class Inspection:
    run: Run
    stored: StoredForecast
    number: int
    step: Step
    trace: xr.Dataset
    outcome: xr.Dataset  # the frame that the step arrives at

    @classmethod
    def of(cls, run: Run, number: int, job: Job) -> "Inspection":
        """The trace is read from disk if it was prepared."""
        model, stored = run.model, run.stored(job)

        def work(shared: Job) -> Inspection:
            time = run.valid_time(number - 1)
            start = model.start(model.fit(run.inputs_of(number)), time, check=number == 1)
            step = Step(model, *start, run.init)
            if (kept := stored.trace(number)) is not None:
                return cls(run, stored, number, step, kept, stored.frame(number).load())
            traced, state = trace(step, shared.following(model))
            return cls(run, stored, number, step, traced, model.as_frame(state, run.init, run.grid))

        return MODEL.share(job, (run.origin, stored.spec, number), work)

    def keep(self) -> None:
        """On disk, beside its forecast."""
        self.stored.keep_trace(self.number, self.trace)

    @property
    def mesh(self) -> MultiMesh:
        return self.step.graph.mesh

    @property
    def last_layer(self) -> int:
        return self.run.model.architecture.gnn_msg_steps

    @cached_property
    def liveliest_place(self) -> Place:
        """Stands in until a place is picked. It is in sight on a globe that has not been turned."""
        in_sight = self.mesh.nodes @ to_xyz(*FIRST_SIGHT) > 0.75
        node = (self.trace.response.values[-1] * in_sight).argmax()
        latitude, longitude = to_degrees(self.mesh.nodes[node])
        return float(latitude), float(longitude)

    def before(self, name: str, level: int) -> np.ndarray | None:
        """(point,), in SI units. None for what the model predicts but does not take in."""
        if not self.takes_in(name):
            return None
        channels = self.run.model.channels
        column = column_of(channels, name, level if channels.is_aloft(name) else None)
        return self.step.state.current[name][:, column].cpu().numpy()

    def after(self, name: str, level: int) -> np.ndarray:
        return self.run.select(self.outcome, name, level)[name].values.ravel()

    def takes_in(self, name: str) -> bool:
        return name in self.run.model.channels.task.weather_inputs
