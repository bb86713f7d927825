"""Run a checkpoint on a device, with xarray datasets as input and output.

`checks/planning.py` validates a request, `hardware/memory.py` budgets it, `stepper_cache.py` builds
the network, `rollout.py` takes the steps, and `labels.py` turns their tensors into datasets.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError, check_between, check_type, python_number
from graphcast.graph import Graph, Grid
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.checks.planning import plan_forecast
from graphcast.model.checks.plausibility import refuse_implausible
from graphcast.model.checks.range_check import RangeCheck, finite_extremes
from graphcast.model.checks.survey import Survey, survey
from graphcast.model.frames import to_frame
from graphcast.model.hardware.cost import StepCost
from graphcast.model.hardware.devices import pick_device, pick_precision, precision_name
from graphcast.model.hardware.memory import check_room_for_frames, return_free_memory
from graphcast.model.labels import ForecastLabels
from graphcast.model.lookup import model_name, read_model
from graphcast.model.noise import Draw, check_seed
from graphcast.model.rollout import State, Stepper
from graphcast.model.signals import Watcher
from graphcast.model.stepper_cache import StepperCache
from graphcast.weather import fitting
from graphcast.weather.opening import CALIBRATION, Sources, open_weather
from graphcast.weather.sources.transfer_size import fetching
from graphcast.weather.starts import is_latest, refuse_unpublished
from graphcast.weather.terrain import started_from
from graphcast.weather.times import STEP, Time, parse_times


class Forecaster:
    """A checkpoint on a device. `Model` adds the methods that look inside the network."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        name: str = "unnamed",
        *,
        device: str | torch.device | None = None,
        precision: str | None = None,
    ) -> None:
        check_type(Checkpoint, "a checkpoint; `load` takes a name or a path", checkpoint=checkpoint)
        check_type(str, "text", name=name)
        self._checkpoint, self.name = checkpoint, name
        self.architecture, self.channels = checkpoint.architecture, checkpoint.channels
        self.device = pick_device(device)
        precision = self.architecture.precision if precision is None else precision
        self.dtype = pick_precision(precision, self.device)
        may_suggest = precision is None and self.device.type == "cpu"
        self._steppers = StepperCache(checkpoint, self.device, self.dtype, may_suggest)

    @property
    def checkpoint(self) -> Checkpoint:
        """The weights, configuration and statistics. They are read-only, since terms are cached."""
        return self._checkpoint

    def __reduce__(self) -> tuple:
        """A copy leaves the caches and the lock behind."""
        hardware: dict[str, Any] = {"device": self.device, "precision": precision_name(self.dtype)}
        return partial(type(self), **hardware), (self.checkpoint, self.name)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str],
        stats: str | os.PathLike[str] | None,
        device: str | torch.device | None,
        precision: str | None,
    ) -> Self:
        pick_device(device), pick_precision(precision)  # a typo should not wait for a download
        return cls(read_model(model, stats), model_name(model), device=device, precision=precision)

    def __repr__(self) -> str:
        size, parameters = self.architecture, f"{self.checkpoint.parameter_count:,} parameters"
        return f"<{size.title} {self.name!r}: {size}, {parameters}, on {self.device}>"

    def fit(self, weather: Sources) -> xr.Dataset:
        """Cut the weather down to this model's input variables, levels and grid.

        Args:
            weather: Anything that `open_weather` takes. A finer grid that contains the model's is
                thinned, and nothing is interpolated.

        Returns:
            A lazy dataset in SI units, on (time, level, latitude, longitude).

        Raises:
            InputError: The weather does not fit. The message lists every reason.
        """
        return fitting.fit(open_weather(weather), self.channels.needs(self.architecture.resolution))

    def check(
        self,
        weather: Sources,
        init: Time | Iterable[Time] | None = None,
        *,
        read_gb: float = 20,
        progress: bool | None = None,
    ) -> Survey:
        """Report what the weather holds, and from which times this model can start.

        Args:
            weather: Anything that `open_weather` takes.
            init: One or more initial times in UTC, whose input values are read and checked.
            read_gb: Without `init`, local data of up to this many gigabytes is read whole. Of
                larger data only the first two frames are read, and of cloud data none.
            progress: Whether to show a progress bar. By default a terminal or notebook does.

        Returns:
            A printable report, with the usable `initial_times` and a list of all `problems`.
        """
        check_between(0, np.inf, read_gb=read_gb)
        init = self.plan(weather, init, 1)[1] if is_latest(init) else init
        wanted = None if init is None else np.unique(parse_times(init))
        size = self.channels, self.architecture.resolution
        return survey(open_weather(weather), *size, wanted, 1e9 * float(read_gb), progress=progress)

    def graph(self, weather: Sources) -> Graph:
        """Return the graph that this model uses on the weather's grid.

        Args:
            weather: Anything that `open_weather` takes. Its grid is first thinned as by `fit`.

        Returns:
            The `grid`, the `mesh`, and the edge sets `grid_to_mesh`, `mesh_to_mesh` and
            `mesh_to_grid`. Positions are unit vectors, and the grid's axes are in degrees.
        """
        return self.architecture.graph(Grid.of(self.fit(weather)))

    def rollout(
        self,
        weather: Sources,
        init: Time | None = None,
        steps: int = 40,
        *,
        seed: int = 0,
        watch: Watcher | None = None,
    ) -> Iterator[xr.Dataset]:
        """Return one forecast as an iterator over its leads, in constant memory.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            steps: The number of 6-hour steps, from 1 to 1,460.
            seed: For a network with noise, as for `forecast`.
            watch: A function that is called with each `Signal` inside the network, and may replace
                its `values`.

        Returns:
            One dataset for each lead, in the layout and SI units of `forecast`.
        """
        steps = python_number(steps)
        fitted, time = self.plan_one(weather, init, steps)
        if not (watch is None or callable(watch)):
            raise InputError(f"Expected `watch` to be a function of a signal, got {watch!r}.")
        self.check_seed(seed)
        stepper, state = self.start(fitted, time)
        stepper = replace(stepper.watched_by(watch), noise=Draw(int(seed)))
        frames = map(xr.Dataset.load, self.rollout_from(stepper, state, steps))
        return map(lambda frame: started_from(self.as_a_member(frame, seed), fitted), frames)

    def check_has_noise(self) -> None:
        if not self.architecture.noise_size:
            raise InputError(
                f"{self.architecture.title} has no noise to set or to seed. Only its ensembles are "
                "random."
            )

    def check_seed(self, seed: int) -> None:
        """Check the seed of a single forecast."""
        check_seed(seed)
        if seed:
            self.check_has_noise()

    def as_a_member(self, forecast: xr.Dataset, seed: int | None) -> xr.Dataset:
        """Return a single forecast with a note that it is one of many, if the network has noise."""
        if not self.architecture.noise_size:
            return forecast
        if seed is None:
            return forecast.assign_attrs({CALIBRATION: "This is one member, with chosen noise."})
        note = f"This is one member of an ensemble, with seed {seed}. Others are as likely."
        return forecast.assign_attrs({"seed": int(seed), CALIBRATION: note})

    def rollout_from(self, stepper: Stepper, state: State, steps: int) -> Iterator[xr.Dataset]:
        """Return an iterator over the `steps` frames that follow `state`.

        They are lazy, so only the fields and places that are read leave the device.
        """
        # Unlike a generator, `map` holds on to neither the first state nor the last frame.
        states = map(RangeCheck(self.channels), stepper.rollout(state, steps))
        return map(self._labels(stepper.network.wiring.grid).one_lead, states)

    def as_frame(self, state: State, grid: Grid) -> xr.Dataset:
        """Return a state as one lead of its forecast."""
        finite_extremes(state.detach(), self.channels)  # refuses NaN
        return self._labels(grid).one_lead(state).load()

    def layout(self, grid: Grid) -> xr.Dataset:
        """Return an empty forecast with one step's variables and axes, and no initial time."""
        return self._labels(grid).layout()

    @property
    def attributes(self) -> dict[str, str]:
        """The attributes that record a forecast's model, precision and training period."""
        named = {"model": self.name, "model_digest": self.checkpoint.digest}
        named["precision"] = precision_name(self.dtype)
        period = self.checkpoint.training_period
        return named | ({"training_period": period} if period else {})

    def in_float32(self) -> Self:
        """Return this model in float32, for comparing two runs that differ little.

        Rounding to bfloat16 erases a tiny change, and puts far larger noise in its place.
        A model that is already in float32 returns itself.
        """
        return self if self.dtype == torch.float32 else self._float32_twin

    @cached_property
    def _float32_twin(self) -> Self:
        return type(self)(self.checkpoint, self.name, device=self.device, precision="float32")

    def plan(
        self, weather: Sources, init: Time | Iterable[Time] | None, steps: int
    ) -> tuple[xr.Dataset, np.ndarray]:
        """Validate a request before any work, and return the fitted weather and initial times."""
        return plan_forecast(weather, init, steps, self.channels, self.architecture.resolution)

    def plan_one(
        self, weather: Sources, init: Time | None, steps: int
    ) -> tuple[xr.Dataset, np.datetime64]:
        fitted, times = self.plan(weather, init, steps)
        if len(times) > 1:
            raise InputError(f"Expected one initial time, got {len(times)}.")
        return fitted, times[0]

    def step_cost(self, grid: Grid, dtype: torch.dtype | None = None) -> StepCost:
        """Estimate the cost of a step on the grid, by default in the model's precision."""
        return self.architecture.cost(grid.size, self.channels.output_width, dtype or self.dtype)

    def check_frames(self, frames: int, grid: Grid) -> None:
        check_room_for_frames(frames, self.step_cost(grid), self.device)

    def start(
        self, fitted: xr.Dataset, time: np.datetime64, *, check: bool = True
    ) -> tuple[Stepper, State]:
        """Return the stepper and the initial state, as tensors, for a forecast from `time`.

        With `check`, implausible inputs raise `InputError`. The model's own frames need no check.
        """
        stepper = self._steppers.on(Grid.of(fitted), self.name)
        return stepper, self.initial_state(fitted, time, check=check)

    def initial_state(
        self, fitted: xr.Dataset, time: np.datetime64, *, check: bool = True
    ) -> State:
        refuse_unpublished(fitted, time)
        inputs = fitted.sel(time=[time - STEP, time])
        with fetching(inputs):
            inputs = inputs.compute()
        if check:
            refuse_implausible(inputs, self.channels)
        previous, current = (to_frame(inputs.isel(time=i), self.device) for i in (0, 1))
        del inputs
        return_free_memory()
        return State.start(previous, current, time, Grid.of(fitted))

    def _labels(self, grid: Grid) -> ForecastLabels:
        return ForecastLabels(self.channels, grid, self.attributes)
