"""Serve windows of training weather, from memory if it fits there and otherwise from files."""

import hashlib
from collections import defaultdict
from functools import cached_property

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.identity import stored_repr
from graphcast.graph import Grid
from graphcast.model.hardware.memory import free_memory
from graphcast.model.rollout import Frame
from graphcast.train.parallel import local_processes
from graphcast.train.screening import TrainingCheck
from graphcast.weather.fitting import complete_times
from graphcast.weather.provenance import is_remote
from graphcast.weather.times import STEP, among

Arrays = dict[str, np.ndarray]
"""The variables at one time, each a (point, level) array."""
Example = tuple[np.datetime64, list[Frame]]
"""One training example: its initial time, and its two input frames followed by its targets."""
TOO_FEW_FRAMES = "Training needs at least three complete frames 6 hours apart, without NaN."
_TRIES = 500
_FRAMES_AT_ONCE = 64


class Examples:
    """Frames and windows of the weather. Any with implausible values raises `ImplausibleError`."""

    def __init__(
        self, weather: xr.Dataset, screen: TrainingCheck, *, stream: bool | None = None
    ) -> None:
        self.weather, self.screen, self.grid = weather, screen, Grid.of(weather)
        self.times = complete_times(weather)
        self.names = [str(name) for name in weather if "time" in weather[name].dims]
        self.statics = {
            str(n): self._columns(weather[n].values) for n in weather if n not in self.names
        }
        self.frame_values = sum(weather[name].size // weather.sizes["time"] for name in self.names)
        room = free_memory(torch.device("cpu")) / 3 / local_processes()
        too_large = is_remote(weather) or 4 * self.frame_values * weather.sizes["time"] > room
        self.streams = too_large if stream is None else stream
        self._positions = weather.indexes["time"].get_indexer(self.times)
        self._starts: dict[int, np.ndarray] = {}
        self._is_checked = np.zeros(len(self.times), bool)

    @property
    def value_count(self) -> int:
        return self.frame_values * len(self.times)

    @cached_property
    def digest(self) -> str:
        """A hash of the times, the grid, the static fields and up to five frames.

        Reading all the frames could take days.
        """
        digest = hashlib.sha256(self.times.tobytes() + stored_repr(self.grid).encode())
        for arrays in self.statics, *map(self.frame, self._sample):
            for name in sorted(arrays):
                digest.update(name.encode() + arrays[name].tobytes())
        return digest.hexdigest()

    def check(self) -> None:
        """Check the static fields and a few frames, against which all others are then held.

        Data that is in memory is checked whole.
        """
        self.screen.check_frames({name: [v] for name, v in self.statics.items()}, [None])
        moments = defaultdict(list)
        for arrays in filter(self.is_complete, map(self.frame, self._sample)):
            for name, values in arrays.items():
                if np.isfinite(values).all():
                    moments[name].append(np.array([values.mean(0, float), values.std(0, float)]))
        self.screen.calibrate(moments)
        self._is_checked[:] = False
        if not self.streams:
            for first in range(0, len(self.times), _FRAMES_AT_ONCE):
                times = self.times[first : first + _FRAMES_AT_ONCE]
                at = self._positions[first : first + _FRAMES_AT_ONCE]
                series = {name: [own[i] for i in at] for name, own in self._in_memory.items()}
                self.screen.check_totals(series, times)
                self.screen.check_frames(series, times)
            self._is_checked[:] = True

    @property
    def _sample(self) -> np.ndarray:
        return self.times[:: -(-len(self.times) // 5) or 1]

    def starts(self, steps: int) -> np.ndarray:
        """Return the initial times that have one frame before them and `steps` after them."""
        if steps not in self._starts:
            shorter = self.starts(steps - 1) if steps else self.times
            self._starts[steps] = shorter[among(shorter + (steps or -1) * STEP, self.times)]
        return self._starts[steps]

    def frame(self, time: np.datetime64) -> Arrays:
        number = np.searchsorted(self.times, time)
        at, fields = self._positions[number], self.weather.variables
        if self.streams:
            arrays = {name: self._columns(fields[name][at].values) for name in self.names}
        else:
            arrays = {name: values[at] for name, values in self._in_memory.items()}
        if not self._is_checked[number]:
            self.screen.check_frames({name: [v] for name, v in arrays.items()}, [time])
            self._is_checked[number] = True
        return arrays

    def is_complete(self, arrays: Arrays) -> bool:
        return all(self.screen.is_whole(name, values) for name, values in arrays.items())

    def window(self, start: np.datetime64, steps: int, device: torch.device) -> Example | None:
        """Read the window that begins at `start`, or return None if it has a missing value."""
        times, read = start + np.arange(-1, steps + 1) * STEP, []
        for time in times:
            read.append(self.frame(time))
            if not self.is_complete(read[-1]):
                return None
        self.screen.check_totals({name: [own[name] for own in read] for name in self.names}, times)
        return start, [
            {n: torch.as_tensor(v, device=device) for n, v in (self.statics | arrays).items()}
            for arrays in read
        ]

    def draw(self, random: np.random.Generator, steps: int, device: torch.device) -> Example:
        """Return a random complete window of `steps` targets, or a shorter one if there is none."""
        for length in range(steps, 0, -1):
            starts = self.starts(length)
            for start in random.choice(starts, min(len(starts), _TRIES), replace=False):
                if window := self.window(start, length, device):
                    return window
        raise InputError(TOO_FEW_FRAMES)

    @cached_property
    def _in_memory(self) -> Arrays:
        count, series = self.weather.sizes["time"], {}
        for name in self.names:
            field = self.weather.variables[name]
            series[name] = np.empty(
                (count, self.grid.size, field.sizes.get("level", 1)), np.float32
            )
            for first in range(0, count, 256):
                block = field[first : first + 256].values
                series[name][first : first + 256] = block.reshape(
                    len(block), -1, self.grid.size
                ).swapaxes(1, 2)
        return series

    def _columns(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values.reshape(-1, self.grid.size).T, np.float32)
