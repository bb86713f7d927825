"""A checkpoint on a device, forecasting from xarray to xarray."""

import threading
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self

import numpy as np
import torch
import xarray as xr

from graphcast.errors import InputError
from graphcast.graph import Graph, Grid
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.devices import (
    cache_budget,
    chunk_rows,
    host_memory,
    pick_device,
    pick_precision,
)
from graphcast.model.frames import as_forecast, to_arrays, to_frame
from graphcast.model.network import Network
from graphcast.model.plausibility import refuse_implausible
from graphcast.model.rollout import Normalisation, State, Stepper
from graphcast.model.signals import Watcher
from graphcast.model.survey import Survey, survey
from graphcast.model.wiring import Wiring
from graphcast.progress import progress_bar
from graphcast.weather import fitting
from graphcast.weather.sources import Sources, open_weather
from graphcast.weather.times import STEP, Time, leads, parse_times

MAX_STEPS = 1460  # a year


def check_steps(steps: int) -> None:
    if not (isinstance(steps, int | np.integer) and 1 <= steps <= MAX_STEPS):
        raise InputError(f"Expected 1 to {MAX_STEPS} steps of 6 hours, got {steps!r}.")


class Forecaster:
    def __init__(
        self,
        checkpoint: Checkpoint,
        name: str = "unnamed",
        *,
        device: str | torch.device | None = None,
        precision: str | None = None,
    ) -> None:
        self.checkpoint, self.name = checkpoint, name
        self.architecture, self.channels = checkpoint.architecture, checkpoint.channels
        self.device, self.dtype = pick_device(device), pick_precision(precision)
        self._stepper: Stepper | None = None
        self._building = threading.Lock()

    def __repr__(self) -> str:
        size = self.architecture
        return (
            f"<GraphCast {self.name!r}: mesh {size.mesh_size}, {size.gnn_msg_steps} layers of "
            f"{size.latent_size}, {self.checkpoint.parameter_count:,} parameters, on {self.device}>"
        )

    def fit(self, weather: Sources) -> xr.Dataset:
        """The weather cut down to this model's inputs and grid, or an error that says why not."""
        return fitting.fit(open_weather(weather), self.channels.needs(self.architecture.resolution))

    def check(
        self,
        weather: Sources,
        init: Time | Iterable[Time] | None = None,
        *,
        read_gb: float = 20,
        progress: bool | None = None,
    ) -> Survey:
        """What the weather holds, its usable `initial_times`, and all its `problems`.

        The values of the given initial times are read. Without any, those of local data are, if
        there are at most `read_gb` gigabytes of them.
        """
        wanted = None if init is None else np.unique(parse_times(init))
        size = self.channels, self.architecture.resolution
        return survey(open_weather(weather), *size, wanted, 1e9 * read_gb, progress=progress)

    def graph(self, weather: Sources) -> Graph:
        return self.architecture.graph(Grid.of(self.fit(weather)))

    def forecast(
        self,
        weather: Sources,
        init: Time | Iterable[Time] | None = None,
        steps: int = 40,
        *,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Forecast `steps` times six hours from each initial time, by default the first possible.

        The result is (time, prediction_timedelta, level, latitude, longitude), in memory.
        A progress bar is shown in a terminal or notebook, unless `progress` says otherwise.
        """
        fitted, times = self.plan(weather, init, steps)
        grid = Grid.of(fitted)
        self.check_memory(len(times) * steps, grid)
        arrays: dict[str, np.ndarray] = {}
        with progress_bar("Forecast", len(times) * steps, show=progress) as advance:
            for i, time in enumerate(times):
                stepper, state = self.start(fitted, time)
                for j in range(steps):
                    state = stepper.step(state)
                    for name, values in self._arrays(state, time, grid).items():
                        if name not in arrays:
                            arrays[name] = np.empty((len(times), steps, *values.shape), np.float32)
                        arrays[name][i, j] = values
                    advance()
        return self._labelled(arrays, times, leads(steps), grid)

    def rollout(
        self,
        weather: Sources,
        init: Time | None = None,
        steps: int = 40,
        *,
        watch: Watcher | None = None,
    ) -> Iterator[xr.Dataset]:
        """The same forecast as a generator, one lead at a time, in constant memory."""
        fitted, time = self.plan_one(weather, init, steps)
        yield from self.rollout_from(*self.start(fitted, time), steps, watch)

    def rollout_from(
        self, stepper: Stepper, state: State, steps: int, watch: Watcher | None = None
    ) -> Iterator[xr.Dataset]:
        init = state.time
        for _ in range(steps):
            state = stepper.step(state, watch)
            yield self.as_frame(state, init, stepper.network.wiring.grid)

    def as_frame(self, state: State, init: np.datetime64, grid: Grid) -> xr.Dataset:
        """One lead of a forecast."""
        arrays = {name: v[None, None] for name, v in self._arrays(state, init, grid).items()}
        return self._labelled(arrays, np.array([init]), np.array([state.time - init]), grid)

    def in_float32(self) -> Self:
        """For small changes, which bfloat16 would round away."""
        return self if self.dtype == torch.float32 else self._float32_twin

    @cached_property
    def _float32_twin(self) -> Self:
        return type(self)(self.checkpoint, self.name, device=self.device, precision="float32")

    def plan(
        self, weather: Sources, init: Time | Iterable[Time] | None, steps: int
    ) -> tuple[xr.Dataset, np.ndarray]:
        """Check a request before any work: the fitted weather and the initial times."""
        check_steps(steps)
        wanted = None if init is None else np.unique(parse_times(init))
        if wanted is not None and not len(wanted):
            raise InputError("Expected at least one initial time, got none.")
        opened = open_weather(weather)
        resolution = self.architecture.resolution
        fitted, problems = fitting.fit_what_there_is(opened, self.channels.needs(resolution))
        if problems or fitting.time_problems(fitted, wanted):
            # The survey adds what is wrong with the values, so that one round of repairs is enough.
            survey(opened, self.channels, resolution, wanted, most_frames=4).refuse_if_unusable()
        if wanted is None:
            wanted = fitting.with_frame_before(fitting.complete_times(fitted))[:1]
        return fitted, wanted

    def plan_one(
        self, weather: Sources, init: Time | None, steps: int
    ) -> tuple[xr.Dataset, np.datetime64]:
        fitted, times = self.plan(weather, init, steps)
        if len(times) > 1:
            raise InputError(f"Expected one initial time, got {len(times)}.")
        return fitted, times[0]

    def check_memory(self, frames: int, grid: Grid) -> None:
        size = 4 * frames * grid.size * self.channels.output_width
        if size > host_memory():
            raise InputError(
                f"Those {frames} frames take {size / 1e9:,.0f} GB, more than this machine's "
                "memory. "
                "Ask for fewer, or write a forecast to a file with `graphcast forecast`."
            )

    def start(
        self, fitted: xr.Dataset, time: np.datetime64, *, check: bool = True
    ) -> tuple[Stepper, State]:
        """The tensor side of a forecast. The model's own frames need no `check`."""
        inputs = fitted.sel(time=[time - STEP, time]).compute()
        if check:
            refuse_implausible(inputs, self.channels)
        previous, current = (to_frame(inputs.isel(time=i), self.device) for i in (0, 1))
        stepper = self._stepper_on(Grid.of(fitted))
        return stepper, stepper.start(previous, current, time)

    def weights(self) -> dict[str, torch.Tensor]:
        return {
            name: torch.as_tensor(array).to(self.device, self.dtype)
            for name, array in self.checkpoint.weights.items()
        }

    def _arrays(self, state: State, init: np.datetime64, grid: Grid) -> dict[str, np.ndarray]:
        arrays = to_arrays(state.current, self.channels, grid)
        if not all(np.isfinite(values).all() for values in arrays.values()):
            raise InputError(f"The forecast turned to NaN at step {(state.time - init) // STEP}.")
        return arrays

    def _stepper_on(self, grid: Grid) -> Stepper:
        with self._building:
            if self._stepper is None or self._stepper.network.wiring.grid != grid:
                self._stepper = None  # frees the old cache before the new one is budgeted
                rows = chunk_rows(self.device, self.architecture.latent_size)
                wiring = Wiring(self.architecture.graph(grid), self.device, rows)
                budget = cache_budget(self.device)
                network = Network(self.weights(), self.architecture, wiring, budget)
                self._stepper = Stepper(network, Normalisation(self.channels, self.device))
            return self._stepper

    def _labelled(
        self, arrays: dict[str, np.ndarray], times: np.ndarray, leads: np.ndarray, grid: Grid
    ) -> xr.Dataset:
        forecast = as_forecast(arrays, times, leads, self.channels.task.pressure_levels, grid)
        return forecast.assign_attrs(
            model=self.name, precision=str(self.dtype).removeprefix("torch.")
        )
