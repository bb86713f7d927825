"""Derive a new model's task and normalisation statistics, reading one frame at a time."""

from collections import defaultdict

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import with_progress
from graphcast.model.channels import Channels, Statistics
from graphcast.model.config import Task
from graphcast.model.forcings import DAY_PROGRESS, SUN, YEAR_PROGRESS, solar_energy
from graphcast.train.examples import TOO_FEW_FRAMES, Examples
from graphcast.weather.times import STEP

_TIME_FORCING_STDDEV = 0.5**0.5
# The statistics read about this many values, within this range of frames.
_VALUES, _FRAMES = 2**31, (100, 1000)


class Moments:
    """The running mean and standard deviation of a variable, by level.

    The sums are taken about the first frame's mean, so that no digits are lost.
    """

    def __init__(self) -> None:
        self._frames, self._origin, self._sums = 0, np.zeros(1), np.zeros((2, 1))

    def add(self, values: np.ndarray) -> None:
        """Add a frame's (point, level) values, without the points that have none."""
        if not (levels := np.ascontiguousarray(values[~np.isnan(values[:, 0])].T, float)).size:
            return
        self._origin = self._origin if self._frames else levels.mean(axis=1)
        levels = levels - self._origin[:, None]
        self._sums = self._sums + np.array([levels.mean(axis=1), (levels**2).mean(axis=1)])
        self._frames += 1

    @property
    def mean(self) -> np.ndarray:
        return self._origin + self._sums[0] / (self._frames or 1)

    @property
    def stddev(self) -> np.ndarray:
        """The standard deviation of each level. A constant level gets 1, since it is a divisor."""
        mean, square = self._sums / (self._frames or 1)
        return np.sqrt(np.where(square > mean**2, square - mean**2, 1))


def channels_for(examples: Examples, progress: bool | None = None) -> Channels:
    """Return the channels of a network that takes in all that it predicts, and the sun."""
    weather, times = examples.weather, examples.times
    # With less than a year, the year's progress would only tell the network which frame it is in.
    whole_year = len(times) and times[-1] - times[0] >= np.timedelta64(364, "D")
    forcings = (SUN, *(YEAR_PROGRESS if whole_year else ()), *DAY_PROGRESS)
    aloft = [name for name in examples.names if "level" in weather[name].dims]
    levels = tuple(weather.level.values.tolist()) if aloft else ()
    states, changes = _moments(examples, progress)
    time_forcings = [name for name in forcings if name != SUN]

    def table(columns: dict[str, np.ndarray]) -> xr.Dataset:
        fields = {n: ("level", v) if n in aloft else v[0] for n, v in sorted(columns.items())}
        return xr.Dataset(fields, {"level": list(levels)} if aloft else {})

    statistics = Statistics(
        table({n: m.mean for n, m in states.items()} | dict.fromkeys(time_forcings, np.zeros(1))),
        table(
            {n: m.stddev for n, m in states.items()}
            | dict.fromkeys(time_forcings, np.full(1, _TIME_FORCING_STDDEV))
        ),
        table({name: moments.stddev for name, moments in changes.items()}),
    )
    inputs = *examples.names, *forcings, *examples.statics
    return Channels(Task(inputs, tuple(examples.names), forcings, levels), statistics)


def _moments(
    examples: Examples, progress: bool | None
) -> tuple[dict[str, Moments], dict[str, Moments]]:
    states, changes = defaultdict[str, Moments](Moments), defaultdict[str, Moments](Moments)
    count = np.clip(_VALUES // examples.frame_values, *_FRAMES)
    # At random, since every nth frame could miss hours of the day.
    sample = np.random.default_rng(0).permutation(examples.starts(1))[:count]
    for time in with_progress(sample, progress, "Statistics", "frame"):
        now, later = examples.frame(time), examples.frame(time + STEP)
        for name in now if examples.is_complete(now) and examples.is_complete(later) else ():
            states[name].add(now[name])
            changes[name].add(later[name] - now[name])
    if not changes:
        raise InputError(TOO_FEW_FRAMES)
    for time in sample[:100]:
        states[SUN].add(solar_energy(time, examples.grid).numpy().reshape(-1, 1))
    for name, values in examples.statics.items():
        states[name].add(values)
    return states, changes
