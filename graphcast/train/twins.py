"""Serve twin runs: windows that start from changed weather, each beside the unchanged one."""

import hashlib

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError, refuse_if_any
from graphcast.graph import Grid
from graphcast.train.examples import Example, Examples
from graphcast.train.screening import ImplausibleError, TrainingCheck
from graphcast.weather.coverage import is_whole
from graphcast.weather.times import LEAD, STEP, among

_UNUSABLE = "These twins cannot be used"
SHARE = 0.3  # of the examples
_FROM_THE_START = 0.5  # the share of windows whose two input frames are the changed ones


class Twins:
    def __init__(self, twins: xr.Dataset, examples: Examples) -> None:
        self.examples, self.steps = examples, twins.sizes.get(LEAD, 0) - 2
        _refuse_misfit(twins, examples)
        twins = twins.isel(time=among(twins.time.values, examples.starts(self.steps)))
        if not twins.sizes["time"]:
            raise InputError("No twin lies within the training period.")
        self.times = twins.time.values
        if "level" in examples.weather.dims:
            twins = twins.sel(level=examples.weather.level.values)
        with_gaps = examples.screen.with_gaps
        self._values = {}  # each is (time, lead, point, level)
        for name in examples.names:
            values = twins[name].transpose("time", LEAD, "latitude", "longitude", ...).values
            if not (is_whole(name, values) if with_gaps else np.isfinite(values).all()):
                raise InputError(f"The twins have missing values in {name}.")
            shape = *values.shape[:2], examples.grid.size, -1
            self._values[name] = np.ascontiguousarray(values.reshape(shape), np.float32)
        series = {name: own.reshape(-1, *own.shape[2:]) for name, own in self._values.items()}
        times = (self.times[:, None] + twins[LEAD].values).ravel()
        try:  # by the table alone, since they are changed on purpose
            TrainingCheck(examples.weather, None, with_gaps).check_frames(series, times)
        except ImplausibleError as error:
            refuse_if_any(error.sentences, _UNUSABLE)

    @property
    def digest(self) -> str:
        """A hash of the times, and of the first and last twin."""
        ends = (self._values[name][[0, -1]].tobytes() for name in sorted(self._values))
        return hashlib.sha256(self.times.tobytes() + b"".join(ends)).hexdigest()

    def draw(
        self, random: np.random.Generator, steps: int, device: torch.device
    ) -> tuple[Example, ...]:
        """Return a random unchanged window of up to `steps` targets, and its twin."""
        number, steps = random.integers(len(self.times)), min(steps, self.steps)
        first = 0 if random.random() < _FROM_THE_START else random.integers(self.steps - steps + 1)
        control = self.examples.window(self.times[number] + first * STEP, steps, device)
        if control is None:
            return (self.examples.draw(random, steps, device),)
        frames = [
            frame
            | {n: torch.as_tensor(v[number, i], device=device) for n, v in self._values.items()}
            for i, frame in enumerate(control[1], int(first))
        ]
        return control, (control[0], frames)


def _refuse_misfit(twins: xr.Dataset, examples: Examples) -> None:
    problems = [f"they lack {name}" for name in examples.names if name not in twins]
    leads = twins[LEAD].values if LEAD in twins.dims else np.array([])
    expected = np.arange(-1, max(2, len(leads) - 1)) * STEP
    if not ("time" in twins.dims and np.array_equal(leads, expected)):
        problems.append(f"expected the axes time and {LEAD}, the latter from -6 h in steps of 6 h")
    if not {"latitude", "longitude"} <= set(twins.dims) or Grid.of(twins) != examples.grid:
        problems.append("their grid is not the weather's")
    if not set(examples.weather.indexes.get("level", ())) <= set(twins.indexes.get("level", ())):
        problems.append("they lack some of the weather's levels")
    refuse_if_any(problems, _UNUSABLE)
