"""One step of a run, opened up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from graphcast.graph import MultiMesh, to_degrees, to_xyz
from graphcast.graph.sphere import Place
from graphcast.model.rollout import State
from graphcast.probe.changes import column_of
from graphcast.probe.step import Step
from graphcast.probe.tracing import trace
from graphcast_explorer.components.globe import FIRST_SIGHT
from graphcast_explorer.jobs import Job
from graphcast_explorer.run import Run


@dataclass(frozen=True, eq=False)
class Inspection:
    run: Run
    number: int
    step: Step
    trace: xr.Dataset
    result: State

    @classmethod
    def of(cls, run: Run, number: int, job: Job) -> Self:
        model, time = run.model, run.valid_time(number - 1)
        start = model.start(model.fit(run.inputs_of(number)), time, check=number == 1)
        step = Step(model, *start, run.init)
        return cls(run, number, step, *trace(step, job.following(run.model)))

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
        return self._column(self.step.state, name, level) if self.takes_in(name) else None

    def after(self, name: str, level: int) -> np.ndarray:
        return self._column(self.result, name, level)

    def takes_in(self, name: str) -> bool:
        return name in self.run.model.channels.task.weather_inputs

    def _column(self, state: State, name: str, level: int) -> np.ndarray:
        channels = self.run.model.channels
        column = column_of(channels, name, level if channels.is_aloft(name) else None)
        return state.current[name][:, column].cpu().numpy()
