"""Hold a forecast just before one of its steps, so that the step can be inspected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import xarray as xr

from graphcast.graph import Graph
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.forecaster import Forecaster
from graphcast.model.frames import to_frame
from graphcast.model.networks.interface import Network
from graphcast.model.rollout import Frame, State, Stepper
from graphcast.model.signals import Signals, Watcher
from graphcast.weather.opening import Sources
from graphcast.weather.origin import credited
from graphcast.weather.times import LEAD, STEP, Time


@dataclass(frozen=True, eq=False)
class Step:
    """A forecast that is held just before one of its steps, so that the step can be inspected."""

    model: Forecaster
    stepper: Stepper
    state: State
    weather: xr.Dataset | None = None  # fitted; for changes that read other dates

    @classmethod
    def of(
        cls, model: Forecaster, weather: Sources, init: Time | None = None, number: int = 1
    ) -> Self:
        """Run the forecast from `init` up to its step of this `number`, counting from 1."""
        return cls.first_of(model, weather, init, number).at(number)

    @classmethod
    def first_of(cls, model: Forecaster, weather: Sources, init: Time | None, steps: int) -> Self:
        """Return the first step of a forecast, having checked that it can run for `steps`."""
        fitted, time = model.plan_one(weather, init, steps)
        return cls(model, *model.start(fitted, time), fitted)

    @property
    def init(self) -> np.datetime64:
        return self.state.init

    @property
    def number(self) -> int:
        """Which step of the forecast it is, counting from 1."""
        return self.state.step + 1

    @property
    def device(self) -> torch.device:
        return self.stepper.normalisation.input_mean.device

    @property
    def graph(self) -> Graph:
        return self.stepper.network.wiring.graph

    @property
    def coordinates(self) -> dict:
        return {"time": self.init, LEAD: self.number * STEP}

    def credited(self, result: xr.Dataset) -> xr.Dataset:
        """Return a result of this step with the credit of the weather that it starts from."""
        return result if self.weather is None else credited(result, self.weather)

    def inputs(self) -> torch.Tensor:
        """Return the network's normalised inputs, as (point, input) on the CPU."""
        return self.stepper.around_the_network(self.state)[0][:].cpu()

    def noise(self) -> torch.Tensor:
        """Return the step's random values on the CPU. A network such as GraphCast has none."""
        return self.stepper.noise_after(self.state).cpu()

    def with_noise_of(self, other: "Step") -> Self:
        """Return the step with another forecast's noise, in this and every later step."""
        noise, init = other.stepper.noise, other.init
        shared = replace(self.stepper, noise=lambda _, step, size: noise(init, step, size))
        return replace(self, stepper=shared)

    def network_of(self, checkpoint: Checkpoint) -> Network:
        """Return the network of other weights of the same shapes, on this step's chunks."""
        weights = checkpoint.tensors(self.model.device, self.model.dtype)
        wiring = self.stepper.network.wiring
        return checkpoint.architecture.network(weights, checkpoint.channels, wiring, 0)

    def prediction(self, outputs: torch.Tensor) -> xr.Dataset:
        """Turn a network's normalised (point, output) values into one lead, in SI units."""
        finish = self.stepper.around_the_network(self.state)[1]
        return self.credited(self.model.as_frame(finish(outputs.to(self.device)), self.graph.grid))

    def signals(self, watch: Watcher | None = None) -> Signals:
        return self.stepper.watched_by(watch).begin(self.state)[0]

    def at(self, number: int) -> Self:
        """Run the forecast on to just before that step."""
        step = self
        for state in self.stepper.rollout(self.state, number - self.number):
            step = replace(self, state=state)
        return step

    def after(self, done: Sequence[xr.Dataset]) -> Self:
        """Resume the forecast from its first step, given the frames that are `done` already.

        The frames may be lazy, and only the last two are read.
        """
        if not done:
            return self
        start = self.state.current  # it has the statics, and any bump
        in_order = {"level": list(self.model.channels.task.pressure_levels)}
        latest = [
            start | to_frame(f.sel(in_order) if "level" in f.dims else f, self.device)
            for f in done[-2:]
        ]
        previous, current = [start, *latest][-2:]
        state = self.stepper.start(previous, current, self.init + len(done) * STEP)
        return replace(self, state=replace(state, init=self.init))

    def on_zonal_mean(self) -> Self:
        """Return the step with each weather variable replaced by its zonal mean.

        Static fields and forcings stay as they are, so that they cancel in a difference.
        """
        shape, names = self.graph.grid.shape, self.model.channels.task.weather_inputs

        def mean(frame: Frame) -> Frame:
            return frame | {name: _zonal_mean(frame[name].unflatten(0, shape)) for name in names}

        return replace(self, state=self.state.map_frames(mean))


def _zonal_mean(rows: torch.Tensor) -> torch.Tensor:
    """Return (point, level) means of (latitude, longitude, level). NaN stays where it is."""
    return rows.where(rows.isnan(), rows.nanmean(1, keepdim=True)).flatten(0, 1)
