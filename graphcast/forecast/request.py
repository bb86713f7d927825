"""Describe a set of forecasts, so that this process or a worker can make them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.forecast.batch import Plan
from graphcast.forecast.ensemble import Ensemble
from graphcast.forecast.spec import ForecastSpec
from graphcast.forecast.store.resumable import Contents, Record, Store
from graphcast.graph import Grid
from graphcast.model.changes import Change, Noise, describe_changes, seeded, with_changes
from graphcast.model.forecaster import Forecaster
from graphcast.model.frames import collect
from graphcast.model.hardware.devices import describe_device
from graphcast.model.step import Step
from graphcast.weather.coverage import with_presence
from graphcast.weather.grids import MEMBER, grid_stride
from graphcast.weather.opening import Source, open_weather, read_weather
from graphcast.weather.origin import CHANGES
from graphcast.weather.provenance import is_remote
from graphcast.weather.regridding.fields import Regridding
from graphcast.weather.selection import Box, cut_out, select
from graphcast.weather.sources.locate import locate_all
from graphcast.weather.sources.transfer_size import bytes_to_fetch, fetching, inputs_of
from graphcast.weather.starts import about_the_latest, starts_at_the_end
from graphcast.weather.terrain import started_from
from graphcast.weather.times import Time


@dataclass(frozen=True, eq=False)
class Request:
    """The model, data and settings of a forecast command, or of forecasts made in memory.

    A command gives only names, so that it can be sent to a worker, which loads the model once.
    """

    model: str | Forecaster
    data: Sequence[Source]
    steps: int
    stats: str | None = None
    device: str | None = None
    precision: str | None = None
    variables: tuple[str, ...] = ()
    levels: tuple[int, ...] = ()
    ensemble: Ensemble | None = None
    region: Box | None = None
    changes: tuple[Change, ...] = ()
    regrid: bool = False  # data that is not on a grid which the model takes
    seed: int = 0  # of a single forecast

    store: ClassVar[type[Store]] = Store
    title: ClassVar[str] = "Forecasting"
    if_unfinished: ClassVar[str] = ", or score the rest with --finished-only"

    @property
    def parts(self) -> str:
        return "members" if self.ensemble else "initial times"

    @cached_property
    def loaded(self) -> Forecaster:
        if isinstance(self.model, Forecaster):
            return self.model
        return Forecaster.load(self.model, self.stats, self.device, self.precision)

    @cached_property
    def weather(self) -> xr.Dataset:
        if not self.regrid:
            return open_weather(self.data)
        with suppress(InputError):
            grid_stride(weather := open_weather(self.data), self.loaded.architecture.resolution)
            return weather
        return read_weather(self.data, Regridding("bilinear", self.loaded.architecture.grid))

    @cached_property
    def members(self) -> Ensemble | None:
        """The ensemble, with its method decided."""
        return self.ensemble and self.ensemble.on(self.loaded, self.weather)

    @cached_property
    def fitted(self) -> xr.Dataset:
        return self._fitted_for(0)

    @cached_property
    def record(self) -> Record:
        return self._contents(np.array([], "datetime64[ns]")).record

    def plan(self, wanted: Time | Iterable[Time] | None) -> Plan:
        fitted, times = self._planned(wanted)
        vars(self)["fitted"] = fitted  # spares opening it again
        if self.changes:  # so that a wrong one is refused once, and not for each date
            self._first_step(times[0], 0, check=False)
        files = [*locate_all(self.data), *map(str, self.loaded.checkpoint.files)]
        device = describe_device(self.loaded.device)
        note = about_the_latest(fitted, times[0]) if starts_at_the_end(fitted, wanted) else ""
        return Plan(self._contents(times), files, device, is_remote(fitted), note)

    def bytes_to_fetch(self, times: np.ndarray) -> int:
        return bytes_to_fetch(self._inputs(times))

    def in_memory(self, wanted: Time | Iterable[Time] | None, progress: bool | None) -> xr.Dataset:
        """Run all in this process, and return it as one forecast."""
        vars(self)["fitted"], times = self._planned(wanted)
        contents = self._contents(times)
        if not (self.variables or self.levels):
            self.loaded.check_frames(len(contents.positions) * self.steps, Grid.of(self.fitted))
        with fetching(self._inputs(times)):
            title = "Ensemble" if self.ensemble else "Forecast"
            return collect(self.frames, contents.layout, times, self.steps, title, progress)

    def spec(self, time: np.datetime64, member: int = 0) -> ForecastSpec:
        fitted = self._fitted_for(member) if member else self.fitted
        return ForecastSpec.of(self.loaded, fitted, time, self._changes_of(time, member))

    def frames(self, time: np.datetime64, member: int = 0) -> Iterator[xr.Dataset]:
        first = self._first_step(time, member)
        frames = map(self._wanted, self.loaded.rollout_from(first.stepper, first.state, self.steps))
        if not self.members:
            return frames
        label = {MEMBER: self.members.numbers(self.weather)[member]}
        return map(lambda frame: frame.assign_coords(label), frames)

    def _changes_of(self, time: np.datetime64, member: int) -> tuple[Change, ...]:
        if self.members:
            return *self.members.changes(self.loaded, time, member), *self.changes
        return *seeded(self.loaded, self.seed), *self.changes

    def _first_step(self, time: np.datetime64, member: int, check: bool = True) -> Step:
        fitted = self._fitted_for(member) if member else self.fitted
        first = Step(self.loaded, *self.loaded.start(fitted, time, check=check), fitted)
        return with_changes(first, self._changes_of(time, member))

    def _inputs(self, times: np.ndarray) -> xr.Dataset:
        return inputs_of(self.fitted, self.members.starts_of(times) if self.members else times)

    def _fitted_for(self, member: int) -> xr.Dataset:
        own = self.members.weather_of(self.weather, member) if self.members else self.weather
        return self.loaded.fit(own)

    def _planned(self, wanted: Time | Iterable[Time] | None) -> tuple[xr.Dataset, np.ndarray]:
        if self.members:
            return self.members.plan(self.loaded, self.weather, wanted, self.steps)
        return self.loaded.plan(self.weather, wanted, self.steps)

    def _contents(self, times: np.ndarray) -> Contents:
        chosen = self._chosen(self.loaded.layout(Grid.of(self.fitted)))
        layout = cut_out(chosen, self.region)
        record = Contents.of(self.loaded, chosen, times, self.steps).record
        record |= {"region": list(self.region)} if self.region else {}
        if self.changes:
            layout = layout.assign_attrs({CHANGES: describe_changes(self.changes)})
            record |= {"changes": layout.attrs[CHANGES]}
        if self.members:
            self.members.check_changes(self.loaded, self.changes)
            numbers = self.members.numbers(self.weather)
            layout = layout.expand_dims({MEMBER: numbers})
            layout[MEMBER].attrs["standard_name"] = "realization"
            layout = layout.assign_attrs(self.members.attributes(self.loaded))
            record |= {"ensemble": self.members.record(self.loaded)}
        else:
            self.loaded.check_seed(self.seed)
            record |= {"seed": int(self.seed)} if self.seed else {}
            has_other_noise = any(isinstance(change, Noise) for change in self.changes)
            layout = self.loaded.as_a_member(layout, None if has_other_noise else self.seed)
        return Contents(started_from(layout, self.fitted), times, record)

    def _chosen(self, frame: xr.Dataset) -> xr.Dataset:
        if not (self.variables or self.levels):
            return frame
        return select(frame, with_presence(frame, self.variables), self.levels, "The model")

    def _wanted(self, frame: xr.Dataset) -> xr.Dataset:
        return cut_out(self._chosen(frame), self.region)
