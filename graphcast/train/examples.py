"""Serve windows of training weather, from memory if it fits there and otherwise from files."""

import hashlib
from functools import cached_property

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.identity import stored_repr
from graphcast.graph import Grid
from graphcast.model.memory import free_memory
from graphcast.model.rollout import Frame
from graphcast.train.parallel import local_processes
from graphcast.weather.fitting import complete_times
from graphcast.weather.provenance import is_remote
from graphcast.weather.times import STEP, among

Arrays = dict[str, np.ndarray]
"""The variables at one time, each a (point, level) array."""
Window = tuple[np.datetime64, list[Frame]]
"""One training example: its initial time, and its two input frames followed by its targets."""
CANNOT_TRAIN = "Cannot train on this data"
TOO_FEW_FRAMES = "Training needs at least three complete frames 6 hours apart, without NaN."
_TRIES = 500


class Examples:
    def __init__(self, weather: xr.Dataset, *, stream: bool | None = None) -> None:
        self.weather, self.grid = weather, Grid.of(weather)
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

    @property
    def value_count(self) -> int:
        return self.frame_values * len(self.times)

    @cached_property
    def digest(self) -> str:
        """A hash of the times, the grid, the static fields and up to five frames.

        Reading all the frames could take days.
        """
        digest = hashlib.sha256(self.times.tobytes() + stored_repr(self.grid).encode())
        for arrays in self.statics, *map(self.frame, self.times[:: -(-len(self.times) // 5)]):
            for name in sorted(arrays):
                digest.update(name.encode() + arrays[name].tobytes())
        return digest.hexdigest()

    def starts(self, steps: int) -> np.ndarray:
        """Return the initial times that have one frame before them and `steps` after them."""
        if steps not in self._starts:
            shorter = self.starts(steps - 1) if steps else self.times
            self._starts[steps] = shorter[among(shorter + (steps or -1) * STEP, self.times)]
        return self._starts[steps]

    def frame(self, time: np.datetime64) -> Arrays:
        position = self._positions[np.searchsorted(self.times, time)]
        if self.streams:
            return {
                n: self._columns(self.weather.variables[n][position].values) for n in self.names
            }
        return {name: values[position] for name, values in self._in_memory.items()}

    def window(self, start: np.datetime64, steps: int, device: torch.device) -> Window | None:
        """Read the window that begins at `start`, or return None if it has a missing value."""
        frames = []
        for lead in range(-1, steps + 1):
            arrays = self.frame(start + lead * STEP)
            if not is_complete(arrays):
                return None
            frames.append(
                {n: torch.as_tensor(v, device=device) for n, v in (self.statics | arrays).items()}
            )
        return start, frames

    def draw(self, random: np.random.Generator, steps: int, device: torch.device) -> Window:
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


def is_complete(arrays: Arrays) -> bool:
    return all(np.isfinite(values).all() for values in arrays.values())
