"""Training weather in memory: the task it poses, its statistics, and windows of it."""

import warnings

import numpy as np
import torch
import xarray as xr

from graphcast.errors import InputError, refuse_if_any
from graphcast.graph import Grid
from graphcast.model.channels import Channels, Statistics
from graphcast.model.config import Task
from graphcast.model.forcings import DAY_CLOCK, FORCINGS, SUN, YEAR_CLOCK, solar_energy
from graphcast.model.memory import host_memory
from graphcast.model.rollout import Frame
from graphcast.weather.fitting import snapshot_problems
from graphcast.weather.grids import grid_stride, has_square_cells
from graphcast.weather.times import STEP

_CLOCK_STDDEV = 0.5**0.5
_STATISTICS_FRAMES = 1000  # plenty for a mean and a spread


class Examples:
    def __init__(self, weather: xr.Dataset) -> None:
        refuse_if_any(snapshot_problems(weather), "Cannot train on this data")
        try:
            grid_stride(weather, 0)
        except InputError as error:
            raise InputError(f"Cannot train on this data: {error}.") from None
        weather = weather.drop_vars(FORCINGS, errors="ignore")  # always computed
        self.grid = Grid.of(weather)
        self.resolution = 360 / self.grid.shape[1] if has_square_cells(weather) else 0.0
        self.simulated = "simulated" in weather.attrs
        self.times = weather.time.values
        self._read(weather)
        if not len(self.starts(1)):
            raise InputError("Training needs at least three complete frames 6 hours apart.")

        # With less than a year, the year clock would only tell the network which frame it is in.
        whole_year = self.times[-1] - self.times[0] >= np.timedelta64(364, "D")
        forcings = (SUN, *(YEAR_CLOCK if whole_year else ()), *DAY_CLOCK)
        self.aloft = [name for name in self.series if "level" in weather[name].dims]
        levels = tuple(weather.level.values.tolist()) if self.aloft else ()
        task = Task((*self.series, *forcings, *self.statics), tuple(self.series), forcings, levels)
        self.channels = Channels(task, self._statistics(task))

    @property
    def value_count(self) -> int:
        return sum(values.size for values in self.series.values())

    def starts(self, steps: int) -> np.ndarray:
        """Indices of the initial times whose two inputs and `steps` targets are all complete."""
        complete = self.times[self.complete]
        window = self.times[:, None] + STEP * np.arange(-1, steps + 1)
        return np.flatnonzero(np.isin(window, complete).all(axis=1))

    def window(self, start: int, steps: int, device: torch.device) -> list[Frame]:
        """The two inputs, then the targets."""
        indices = np.searchsorted(self.times, self.times[start] + STEP * np.arange(-1, steps + 1))
        frames = [self.statics | {name: v[i] for name, v in self.series.items()} for i in indices]
        return [{name: torch.as_tensor(v, device=device) for name, v in f.items()} for f in frames]

    def _read(self, weather: xr.Dataset) -> None:
        size = 4 * sum(field.size for field in weather.data_vars.values())
        if size > host_memory() / 2:
            raise InputError(
                f"Training holds its data in memory, and {size / 1e9:.0f} GB is over half of this "
                "machine's. Use fewer years or variables, or a coarser grid."
            )
        self.series: dict[str, np.ndarray] = {}  # (time, point, level)
        self.statics: dict[str, np.ndarray] = {}  # (point, 1)
        self.complete = np.ones(len(self.times), bool)
        for name, field in weather.data_vars.items():
            changing = "time" in field.dims
            values = field.values.reshape(len(self.times) if changing else 1, -1, self.grid.size)
            values = np.ascontiguousarray(values.swapaxes(1, 2), np.float32)
            complete = np.isfinite(values.sum(axis=(1, 2)))
            if not complete.any():
                warnings.warn(f"{name} is left out: every frame has missing values.", stacklevel=2)
            elif changing:
                self.series[str(name)] = values
                self.complete &= complete
            elif "level" not in field.dims and np.ptp(values):  # a constant teaches nothing
                self.statics[str(name)] = values[0]
        if not self.series:
            raise InputError("The data has no complete variable that changes with time.")

    def _statistics(self, task: Task) -> Statistics:
        starts = self.starts(1)
        random = np.random.default_rng(0)  # every nth frame could miss hours of the day
        sample = random.permutation(starts)[:_STATISTICS_FRAMES]
        following = np.searchsorted(self.times, self.times[sample] + STEP)
        sun = np.stack([solar_energy(time, self.grid) for time in self.times[sample[:100]]])
        mean, stddev, diffs_stddev = {}, {}, {}
        for name, values in (self.statics | {SUN: sun.reshape(-1, 1)}).items():
            mean[name], stddev[name] = values.mean(0, dtype=float), _spread(values)
        for name, values in self.series.items():
            frames = values[sample]
            mean[name], stddev[name] = frames.mean((0, 1), dtype=float), _spread(frames)
            diffs_stddev[name] = _spread(values[following] - frames)
        for name in set(task.forcing_variables) - {SUN}:
            mean[name], stddev[name] = np.zeros(1), np.full(1, _CLOCK_STDDEV)

        def table(columns: dict[str, np.ndarray]) -> xr.Dataset:
            return xr.Dataset(
                {
                    name: ("level", v) if name in self.aloft else v[0]
                    for name, v in sorted(columns.items())
                },
                {"level": list(task.pressure_levels)} if self.aloft else {},
            )

        return Statistics(table(mean), table(stddev), table(diffs_stddev))


def _spread(values: np.ndarray) -> np.ndarray:
    """By level. A constant gets 1, since it is divided by."""
    spread = np.array([level.std(dtype=float) for level in np.moveaxis(values, -1, 0)])
    return np.where(spread > 0, spread, 1.0)
