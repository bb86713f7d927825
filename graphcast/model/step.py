"""Hold a forecast just before one of its steps, so that the step can be inspected."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphcast.graph import Graph
from graphcast.model.forecaster import Forecaster
from graphcast.model.rollout import Frame, State, Stepper
from graphcast.model.signals import Signal, Signals
from graphcast.weather.sources import Sources
from graphcast.weather.times import LEAD, STEP, Time


@dataclass(frozen=True, eq=False)
class Step:
    model: Forecaster
    stepper: Stepper
    state: State
    init: np.datetime64

    @classmethod
    def of(cls, model: Forecaster, weather: Sources, init: Time | None, number: int) -> Self:
        fitted, time = model.plan_one(weather, init, number)
        stepper, state = model.start(fitted, time)
        for _ in range(number - 1):
            state = stepper.step(state)
        return cls(model, stepper, state, time)

    @property
    def graph(self) -> Graph:
        return self.stepper.network.wiring.graph

    @property
    def coordinates(self) -> dict:
        return {"time": self.init, LEAD: self.state.time + STEP - self.init}

    def beside_reference(self, signals: Signals) -> Iterator[tuple[Signal, Signal]]:
        """Pair each of the step's signals with the same signal of a step on the zonal mean."""
        return zip(signals, self.stepper.begin(self._zonal_mean())[0], strict=True)

    def _zonal_mean(self) -> State:
        """Return the state with each weather variable replaced by its zonal mean.

        Static fields and forcings stay as they are, so that they cancel in the difference.
        """
        shape, names = self.graph.grid.shape, self.model.channels.task.weather_inputs

        def mean(frame: Frame) -> Frame:
            rows = {name: frame[name].unflatten(0, shape).mean(1) for name in names}
            return frame | {name: row.repeat_interleave(shape[1], 0) for name, row in rows.items()}

        state = self.state
        return replace(state, previous=mean(state.previous), current=mean(state.current))
