"""Identify a forecast by everything that its values depend on.

The identity is a SHA-256 of the weights, statistics, configuration, precision, grid, initial time,
input values, changes and the version of the numerics. The device is no part of it. A change enters
it under the names in its `pin`, and `tests/forecast/test_identities.py` requires a literal identity
of every change.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import Progress, portion, unreported
from graphcast.forecast.digest import digest_of
from graphcast.forecast.numerics import numerics_version
from graphcast.graph import Grid
from graphcast.model.changes import Change, with_changes
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.devices import precision_name
from graphcast.model.signals import Watcher
from graphcast.model.step import Step
from graphcast.weather.fitting import hash_inputs
from graphcast.weather.sources.transfer_size import fetching, inputs_of
from graphcast.weather.starts import refuse_unpublished
from graphcast.weather.times import format_time


@dataclass(frozen=True)
class ForecastSpec:
    """The model, weather, initial time and changes that define one forecast.

    Two specs are equal if their digests are. Names, paths and the forecast's length play no part.
    """

    model: Forecaster = field(compare=False)
    weather: xr.Dataset = field(compare=False, repr=False)  # fitted to the model
    init: np.datetime64 = field(compare=False)
    changes: tuple[Change, ...] = field(compare=False)
    input_hash: str = field(compare=False, repr=False)  # of the values of all its input frames
    digest: str

    @classmethod
    def of(
        cls,
        model: Forecaster,
        weather: xr.Dataset,
        init: np.datetime64,
        changes: Sequence[Change] = (),
        on_progress: Progress = unreported,
    ) -> Self:
        """Build a spec by hashing the weather's two input frames, which may use the network."""
        inputs, grid = hashlib.sha256(), Grid.of(weather)
        if others := _other_times(changes):
            model.plan(weather, others, 1)  # which refuses a time that the weather lacks
        times = np.array([init, *others])
        with fetching(inputs_of(weather, times)):
            for n, time in enumerate(times):
                refuse_unpublished(weather, time)
                own = portion(on_progress, n / len(times), (n + 1) / len(times))
                hash_inputs(inputs, weather, time, own)
        content = {
            "numerics": numerics_version(model, grid),
            "model": model.checkpoint.digest,
            "precision": precision_name(model.dtype),
            "grid": grid,
            "init": init.astype("datetime64[ns]"),
            "inputs": inputs.hexdigest(),
            "changes": changes,
        }
        return cls(model, weather, init, tuple(changes), inputs.hexdigest(), digest_of(content))

    def rollout(
        self, steps: int, watch: Watcher | None = None, done: Sequence[xr.Dataset] = ()
    ) -> Iterator[xr.Dataset]:
        """Return the frames up to lead `steps` that follow those `done`, which may be lazy."""
        model, init = self.model, self.init
        starts = np.array([init, *_other_times(self.changes)])
        inputs = inputs_of(self.weather, starts).compute()
        if self.of(model, inputs, init, self.changes) != self:
            raise InputError(
                f"The input of the forecast from {format_time(init)} changed while it was in use. "
                "Open the data again."
            )
        first = Step(model, *model.start(inputs, init), inputs)
        step = with_changes(first, self.changes).after(done)
        return model.rollout_from(step.stepper.watched_by(watch), step.state, steps - len(done))

    def initial_fields(self, fields: Sequence[tuple[str, int]]) -> np.ndarray:
        """Return the changed initial state's fields, each a name and a level, as (field, point).

        A field that is no input is NaN.
        """
        channels = self.model.channels
        step = Step(self.model, *self.model.start(self.weather, self.init, check=False))
        for change in self.changes:
            step = replace(step, state=change.initial_state(step))
        values = np.full((len(fields), step.graph.grid.size), np.nan, np.float32)
        for row, (name, level) in zip(values, fields, strict=True):
            if name in channels.task.weather_inputs:
                column = channels.levels(name).index(level) if channels.is_aloft(name) else 0
                row[:] = step.state.current[name][:, column].cpu().numpy()
        return values


def _other_times(changes: Sequence[Change]) -> list[np.datetime64]:
    return [time for change in changes for time in change.other_initial_times]
