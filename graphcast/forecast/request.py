"""Describe a set of forecasts, so that this process or a worker can make them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import xarray as xr

from graphcast.forecast.batch import Plan
from graphcast.forecast.ensemble import Ensemble
from graphcast.forecast.spec import ForecastSpec
from graphcast.forecast.store.resumable import Contents, Record, Store
from graphcast.graph import Grid
from graphcast.model.forecaster import Forecaster
from graphcast.model.frames import collect
from graphcast.model.hardware.devices import describe_device
from graphcast.weather.grids import MEMBER
from graphcast.weather.opening import Source, open_weather
from graphcast.weather.provenance import is_remote
from graphcast.weather.selection import Box, cut_out, select
from graphcast.weather.sources.locate import locate_all
from graphcast.weather.sources.transfer_size import bytes_to_fetch, fetching, inputs_of
from graphcast.weather.starts import about_the_latest, starts_at_the_end
from graphcast.weather.terrain import started_from
from graphcast.weather.times import Time


@dataclass(frozen=True, eq=False)
class Request:
    """The model, data and settings of a forecast command, or of an ensemble in memory.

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
        return open_weather(self.data)

    @cached_property
    def members(self) -> Ensemble | None:
        """The ensemble, with its method decided."""
        return self.ensemble and self.ensemble.on(self.weather)

    @cached_property
    def fitted(self) -> xr.Dataset:
        return self._fitted_for(0)

    @cached_property
    def record(self) -> Record:
        return self._contents(np.array([], "datetime64[ns]")).record

    def plan(self, wanted: Time | Iterable[Time] | None) -> Plan:
        fitted, times = self._planned(wanted)
        vars(self)["fitted"] = fitted  # spares opening it again
        files = [*locate_all(self.data), *map(str, self.loaded.checkpoint.files)]
        device = describe_device(self.loaded.device)
        note = about_the_latest(fitted, times[0]) if starts_at_the_end(fitted, wanted) else ""
        return Plan(self._contents(times), files, device, is_remote(fitted), note)

    def bytes_to_fetch(self, times: np.ndarray) -> int:
        return bytes_to_fetch(self._inputs(times))

    def in_memory(self, wanted: Time | Iterable[Time] | None, progress: bool | None) -> xr.Dataset:
        """Run the ensemble's members in this process, and return them as one forecast."""
        vars(self)["fitted"], times = self._planned(wanted)
        contents = self._contents(times)
        if not (self.variables or self.levels):
            self.loaded.check_frames(len(contents.positions) * self.steps, Grid.of(self.fitted))
        with fetching(self._inputs(times)):
            return collect(self.frames, contents.layout, times, self.steps, "Ensemble", progress)

    def spec(self, time: np.datetime64, member: int = 0) -> ForecastSpec:
        fitted = self._fitted_for(member) if member else self.fitted
        changes = self.members.changes(time, member) if self.members else ()
        return ForecastSpec.of(self.loaded, fitted, time, changes)

    def frames(self, time: np.datetime64, member: int = 0) -> Iterator[xr.Dataset]:
        if not self.members:
            started = self.loaded.start(self.fitted, time)
            return map(self._wanted, self.loaded.rollout_from(*started, self.steps))
        label = {MEMBER: self.members.numbers(self.weather)[member]}
        frames = map(self._wanted, self.spec(time, member).rollout(self.steps))
        return map(lambda frame: frame.assign_coords(label), frames)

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
        whole = self.loaded.layout(Grid.of(self.fitted))
        chosen = select(whole, self.variables, self.levels, "The model")
        layout, record = (
            self._wanted(whole),
            Contents.of(self.loaded, chosen, times, self.steps).record,
        )
        record |= {"region": list(self.region)} if self.region else {}
        if self.members:
            numbers = self.members.numbers(self.weather)
            layout = layout.expand_dims({MEMBER: numbers})
            layout[MEMBER].attrs["standard_name"] = "realization"
            layout = layout.assign_attrs(self.members.attributes(self.loaded))
            record |= {"ensemble": self.members.record}
        return Contents(started_from(layout, self.fitted), times, record)

    def _wanted(self, frame: xr.Dataset) -> xr.Dataset:
        return cut_out(select(frame, self.variables, self.levels, "The model"), self.region)
