"""Run a checkpoint on a device, with xarray datasets as input and output."""

import os
import threading
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import count
from typing import Any, Self

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import (
    InputError,
    check_between,
    check_type,
    is_count,
    python_number,
    shown,
)
from graphcast.graph import Graph, Grid
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.checks.plausibility import refuse_implausible
from graphcast.model.checks.range_check import RangeCheck, refuse_nan
from graphcast.model.checks.survey import Survey, survey
from graphcast.model.frames import as_forecast, collect, to_frame
from graphcast.model.hardware.devices import (
    pick_device,
    pick_precision,
    precision_name,
    suggest_bfloat16,
)
from graphcast.model.hardware.host_copy import one_by_one, overlapped
from graphcast.model.hardware.memory import (
    Footprint,
    check_room,
    free_memory,
    return_free_memory,
    spend,
    what_would_fit,
)
from graphcast.model.lookup import model_name, read_model
from graphcast.model.networks.graphcast import Network
from graphcast.model.networks.wiring import Wiring
from graphcast.model.rollout import Frame, Normalisation, State, Stepper
from graphcast.model.signals import Watcher
from graphcast.weather import fitting
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.sources.transfer_size import fetching, inputs_of
from graphcast.weather.starts import (
    default_starts,
    is_latest,
    latest_start,
    refuse_later_runs,
    refuse_unpublished,
    starts_at_the_end,
)
from graphcast.weather.terrain import started_from
from graphcast.weather.times import STEP, Time, leads, parse_times

MAX_STEPS = 1460  # a year
_WIDE_LATENT = 256  # a narrower network spends less in products, and gains little from bfloat16


def check_steps(steps: int) -> None:
    if not is_count(steps, 1, MAX_STEPS):
        raise InputError(f"Expected 1 to {MAX_STEPS} steps of 6 hours, got {shown(steps)}.")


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
        self.dtype = pick_precision(precision, self.device)
        self._may_suggest = precision is None and self.device.type == "cpu"
        self.overlap = os.environ.get("GRAPHCAST_OVERLAP") == "1"  # untried on a GPU, so off
        self._stepper: Stepper | None = None
        self._building = threading.Lock()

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
        size = self.architecture
        return (
            f"<GraphCast {self.name!r}: mesh {size.mesh_size}, {size.gnn_msg_steps} layers of "
            f"{size.latent_size}, {self.checkpoint.parameter_count:,} parameters, on {self.device}>"
        )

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

    def forecast(
        self,
        weather: Sources,
        init: Time | Iterable[Time] | None = None,
        steps: int = 40,
        *,
        progress: bool | None = None,
    ) -> xr.Dataset:
        """Forecast from one or more initial times, and return the result in memory.

        Args:
            weather: Anything that `open_weather` takes. It needs a frame at each initial time, and
                one 6 hours before.
            init: One or more initial times in UTC, or "latest". The default is the first possible
                one, but the latest for a feed or a named archive. Both are at 00, 06, 12 or 18
                UTC, if the weather can start then.
            steps: The number of 6-hour steps, from 1 to 1,460.
            progress: Whether to show a progress bar. By default a terminal or notebook does.

        Returns:
            A dataset in SI units, on (time, prediction_timedelta, level, latitude, longitude).
            `time` is the initial time, leads start at 6 hours, and levels are in hPa.
        """
        steps = python_number(steps)
        fitted, times = self.plan(weather, init, steps)
        grid = Grid.of(fitted)
        self.check_frames(len(times) * steps, grid)

        def arrays_from(time: np.datetime64) -> Iterator[dict[str, np.ndarray]]:
            frames = self._frames(*self.start(fitted, time), steps)
            return map(partial(self._arrays, grid=grid), frames)

        with fetching(inputs_of(fitted, times)):
            forecast = collect(arrays_from, self.layout(grid), times, steps, "Forecast", progress)
        return started_from(forecast, fitted)

    def rollout(
        self,
        weather: Sources,
        init: Time | None = None,
        steps: int = 40,
        *,
        watch: Watcher | None = None,
    ) -> Iterator[xr.Dataset]:
        """Return one forecast as an iterator over its leads, in constant memory.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time, as for `forecast`.
            steps: The number of 6-hour steps, from 1 to 1,460.
            watch: A function that is called with each `Signal` inside the network, and may replace
                its `values`.

        Returns:
            One dataset for each lead, in the layout and SI units of `forecast`.
        """
        steps = python_number(steps)
        fitted, time = self.plan_one(weather, init, steps)
        if not (watch is None or callable(watch)):
            raise InputError(f"Expected `watch` to be a function of a signal, got {watch!r}.")
        stepper, state = self.start(fitted, time)
        frames = self.rollout_from(stepper.watched_by(watch), state, steps)
        return map(partial(started_from, weather=fitted), frames)

    def rollout_from(self, stepper: Stepper, state: State, steps: int) -> Iterator[xr.Dataset]:
        """Return an iterator over the `steps` frames that follow `state`."""
        # Unlike a generator, `map` holds on to neither the first state nor the last frame.
        label = partial(self._one_lead, init=state.init, grid=stepper.network.wiring.grid)
        return map(label, self._frames(stepper, state, steps), count(state.step + 1))

    def as_frame(self, state: State, grid: Grid) -> xr.Dataset:
        """Return a state as one lead of its forecast."""
        names = [name for name in self.channels.outputs if name in state.current]
        (frame,) = one_by_one(iter([state.detach()]), names)
        refuse_nan(frame, state.step)
        return self._one_lead(frame, state.step, state.init, grid)

    def layout(self, grid: Grid) -> xr.Dataset:
        """Return an empty forecast with one step's variables and axes, and no initial time."""
        levels = len(self.channels.task.pressure_levels)
        arrays = {
            name: np.empty(
                (0, 1, *([levels] if self.channels.is_aloft(name) else []), *grid.shape), "f4"
            )
            for name in self.channels.outputs
        }
        return self._labelled(arrays, np.array([], "datetime64[ns]"), leads(1), grid)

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
        check_steps(steps)
        wanted = None if init is None or is_latest(init) else np.unique(parse_times(init))
        if wanted is not None and not len(wanted):
            raise InputError("Expected at least one initial time, got none.")
        opened = open_weather(weather)
        resolution = self.architecture.resolution
        fitted, problems = fitting.fit_what_there_is(opened, self.channels.needs(resolution))
        if wanted is not None and not problems:
            refuse_later_runs(fitted, wanted)
        if problems or fitting.time_problems(fitted, wanted):
            # The survey adds what is wrong with the values, so that one round of repairs is enough.
            survey(opened, self.channels, resolution, wanted, most_frames=4).refuse_if_unusable()
        if starts_at_the_end(fitted, init):
            wanted = np.array([latest_start(fitted)])
        elif wanted is None:
            wanted = default_starts(fitted)[:1]
        return fitted, wanted

    def plan_one(
        self, weather: Sources, init: Time | None, steps: int
    ) -> tuple[xr.Dataset, np.datetime64]:
        fitted, times = self.plan(weather, init, steps)
        if len(times) > 1:
            raise InputError(f"Expected one initial time, got {len(times)}.")
        return fitted, times[0]

    def footprint(self, grid: Grid) -> Footprint:
        return Footprint.of(self.architecture, self.channels, grid.size, self.dtype)

    def check_frames(self, frames: int, grid: Grid) -> None:
        host, footprint = torch.device("cpu"), self.footprint(grid)
        working = footprint.step_bytes if self.device == host else 0
        room = max(0, free_memory(host) - working) // footprint.frame_bytes
        advice = f"There is room for {room}; `rollout` and `graphcast forecast` keep none."
        check_room(
            f"Keeping {frames} frames", working + frames * footprint.frame_bytes, host, advice
        )

    def start(
        self, fitted: xr.Dataset, time: np.datetime64, *, check: bool = True
    ) -> tuple[Stepper, State]:
        """Return the stepper and the initial state, as tensors, for a forecast from `time`.

        With `check`, implausible inputs raise `InputError`. The model's own frames need no check.
        """
        return self._stepper_on(Grid.of(fitted)), self.initial_state(fitted, time, check=check)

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

    def _weights(self) -> dict[str, torch.Tensor]:
        """Return the weights as tensors, which on a CPU share the checkpoint's memory."""
        return {
            name: torch.as_tensor(read_only.base).to(self.device, self.dtype)
            for name, read_only in self.checkpoint.weights.items()
        }

    def _frames(self, stepper: Stepper, state: State, steps: int) -> Iterator[Frame]:
        hand_over = overlapped if self.overlap else one_by_one
        frames = hand_over(stepper.rollout(state, steps), self.channels.outputs)
        return map(RangeCheck(self.channels, state.init), frames, count(state.step + 1))

    def _one_lead(self, frame: Frame, lead: int, init: np.datetime64, grid: Grid) -> xr.Dataset:
        arrays = {name: v[None, None] for name, v in self._arrays(frame, grid).items()}
        return self._labelled(arrays, np.array([init]), np.array([lead * STEP]), grid)

    def _arrays(self, frame: Frame, grid: Grid) -> dict[str, np.ndarray]:
        """Return each variable as ([level,] latitude, longitude), with ascending levels."""
        levels = list(self.channels.task.pressure_levels)
        order = slice(None) if levels == sorted(levels) else np.argsort(levels)  # a slice is a view
        planes = {name: values.numpy().reshape(-1, *grid.shape) for name, values in frame.items()}
        return {name: v[order if self.channels.is_aloft(name) else 0] for name, v in planes.items()}

    def _stepper_on(self, grid: Grid) -> Stepper:
        with self._building:
            footprint = self.footprint(grid)
            if self._stepper and self._stepper.network.wiring.grid != grid:
                self._stepper = None  # frees the old cache before the new one is budgeted
            advice = partial(what_would_fit, footprint, self.device)
            check_room(f"A step of {self.name}", footprint.step_bytes, self.device, advice)
            if self._stepper is None:
                if self._may_suggest and footprint.latent >= _WIDE_LATENT:
                    suggest_bfloat16()
                rows, cache_bytes = spend(footprint, self.device)
                wiring = Wiring(self.architecture.graph(grid), self.device, rows)
                network = Network(self._weights(), self.architecture, wiring, cache_bytes)
                self._stepper = Stepper(network, Normalisation(self.channels, self.device))
            return self._stepper

    def _labelled(
        self, arrays: dict[str, np.ndarray], times: np.ndarray, leads: np.ndarray, grid: Grid
    ) -> xr.Dataset:
        levels = sorted(self.channels.task.pressure_levels)
        return as_forecast(arrays, times, leads, levels, grid).assign_attrs(self.attributes)
