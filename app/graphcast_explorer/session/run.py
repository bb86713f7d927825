"""One forecast as the page holds it: what it starts from, and its frames so far."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd
import xarray as xr

from graphcast import InputError, Model
from graphcast._util import write_time
from graphcast.forecast import ForecastSpec, StoredForecast
from graphcast.graph import Grid
from graphcast.model import Change, Step, seconds_for
from graphcast.verify import normals_for
from graphcast.weather import (
    LEAD,
    PLANE,
    STEP,
    at_times,
    day_and_hour,
    derive,
    fetching,
    format_lead,
    is_aloft,
    why_not,
)
from graphcast_explorer.session.catalogue import Data, Pairing
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL

_LIGHT_BYTES = 2**26  # of a step


@dataclass(frozen=True, eq=False)
class Run:
    """One forecast. Leads count steps, and lead 0 is the initial state."""

    find: Callable[[Pairing, np.datetime64, tuple[Change, ...]], "Run"]  # among the visitor's runs
    pairing: Pairing
    init: np.datetime64
    changes: tuple[Change, ...] = ()
    frames: list[xr.Dataset] = field(default_factory=list)  # lazy, on disk
    members: list["Run"] = field(default_factory=list)  # of its ensemble, in order
    _claims: list[StoredForecast] = field(default_factory=list)  # keep the frames from eviction

    @property
    def model(self) -> Model:
        return self.pairing.model

    @property
    def data(self) -> Data:
        return self.pairing.data

    @property
    def fitted(self) -> xr.Dataset:
        return self.pairing.fitted

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.fitted)

    @property
    def layout(self) -> xr.Dataset:
        return self.pairing.layout

    def is_aloft(self, name: str) -> bool:
        return is_aloft(self.layout, name)

    def valid_time(self, lead: int) -> np.datetime64:
        return self.init + lead * STEP

    def when(self, lead: int) -> str:
        """Return a lead and its valid time, such as "+6 h, 1 Jan 2022 06:00 UTC"."""
        return f"{format_lead(lead)}, {write_time(self.valid_time(lead))}"

    def compute(
        self, steps: int, job: Job, share: tuple[float, float] = (0, 1), is_light: bool = False
    ) -> None:
        """Compute or read the frames. `share` is the start and length of its part of the job."""
        stored, ready = self.stored(job), 0

        def collect(progress: float) -> None:
            nonlocal ready
            for ready in stored.whole_leads(steps, first=ready + 1):  # noqa: B020
                self.frames[ready - 1 : ready] = [stored.frame(ready)]  # other jobs may do so too
                job.check()  # since checking a long forecast at 0.25° takes a while
            job.progress = share[0] + share[1] * max(progress, ready / steps)
            if ready == steps:  # perhaps from a longer forecast that is ahead in the queue
                raise _Complete

        with suppress(_Complete):
            collect(0)
            try:
                work = partial(_extend, stored, steps, ready)
                MODEL.share(job, (stored.spec, steps), work, collect, is_light=is_light)
            finally:
                collect(0)  # what was done before a failure is kept

    def compute_with_members(self, steps: int, count: int, job: Job) -> None:
        """Compute it, and then its members. `job.so_far` counts those that are done."""
        for missing in range(len(self.members), count):
            changes = self.pairing.ensemble.changes(self.model, self.init, missing)
            self.members[missing : missing + 1] = [self.find(self.pairing, self.init, changes)]
        self.compute(steps, job, (0, 1 / (count + 1)))
        is_light = self.is_light
        for first in range(0, count, 1 + is_light):
            members = self.members[first : min(count, first + 1 + is_light)]
            share = (first + 1) / (count + 1), 0 if is_light else 1 / (count + 1)
            with ThreadPoolExecutor(len(members)) as threads:
                for ending in [
                    threads.submit(m.compute, steps, job, share, is_light) for m in members
                ]:
                    ending.result()
                    job.so_far = (job.so_far or 0) + 1
        job.progress = 1

    @property
    def is_light(self) -> bool:
        """Whether its steps are so small that one at a time leaves the cores half idle."""
        return self.model.step_cost(self.grid).step_bytes < _LIGHT_BYTES

    @property
    def is_a_member(self) -> bool:
        """Whether the network has noise, so that the run is its ensemble's first member."""
        return bool(self.model.architecture.noise_size)

    @property
    def role(self) -> str:
        """What the run is called beside its ensemble."""
        return "first member" if self.is_a_member else "control"

    @property
    def caveat(self) -> str:
        """The caveat to show wherever the run's ensemble is shown, or ""."""
        return self.pairing.ensemble.caveat(self.model)

    def cost(self, forecasts: int, steps: int) -> tuple[float, int]:
        """Estimate the seconds and the bytes on disk that a number of such forecasts take."""
        count, model, cost = forecasts * steps, self.model, self.model.step_cost(self.grid)
        seconds = seconds_for(count * cost.multiplications, count, model.device, model.dtype)
        return seconds, count * cost.frame_bytes

    def stored(self, job: Job) -> StoredForecast:
        """Return the run's store. The first call may download, so call it from a job."""
        if not self._claims:
            self._claims.append(StoredForecast(self._spec(job), job.check))
        return self._claims[0]

    def is_stored(self, steps: int, job: Job) -> bool:
        """Return whether it is on disk up to this step, without making a store for it."""
        exists = self._claims or StoredForecast.exists(self._spec(job))
        return bool(exists) and any(self.stored(job).whole_leads(steps, first=steps))

    def _spec(self, job: Job) -> ForecastSpec:
        return ForecastSpec.of(self.model, self.fitted, self.init, self.changes, job.check)

    def with_neighbours(
        self, count: int, steps: int, job: Job, pairing: Pairing | None = None
    ) -> list["Run"]:
        """Return this run and those of nearby dates, computed and in order of time.

        They start a day apart, or closer if the data is short. Earlier dates are preferred.
        """
        pairing, times = pairing or self.pairing, []
        for gap in 4 * STEP, 2 * STEP, STEP:
            offsets = np.r_[0:-count:-1, 1:count] * gap
            times = [t for t in self.init + offsets if t in self.pairing.times][:count]
            if len(times) == count:
                break
        runs = []
        for done, time in enumerate(sorted(times)):
            runs.append(self.find(pairing, time, ()))
            if len(runs[-1].frames) < steps:
                runs[-1].compute(steps, job, share=(done / len(times), 1 / len(times)))
        return runs

    def so_far(self, steps: int) -> xr.Dataset:
        """Return all fields of the first steps, lazily."""
        return self._claims[0].frames(steps).assign_attrs(self.model.attributes)

    def predicted(self, name: str, level: int, lead: int) -> np.ndarray:
        """Return one field on (point,), in SI units, from lead 1 on."""
        field = derive(self.frames[lead - 1], name)
        return (field.sel(level=level) if "level" in field.dims else field).values.ravel()

    def observed(self, name: str, level: int, lead: int) -> np.ndarray | None:
        """Return the data's field, or None. It may download, so call it from a job."""
        if why_not(self.known_at(lead), name):
            return None
        at = level if self.is_aloft(name) else None
        return _observed(self.pairing, name, at, self.valid_time(lead))

    def fetching_truth(self, name: str, level: int, leads: range) -> AbstractContextManager[None]:
        """Announce that the block reads one field of the data at these leads."""
        truth = self.pairing.truth
        if why_not(truth, name):
            return fetching()
        field = truth.assign({name: derive(truth, name).variable})[[name]]
        if "level" in field.dims:
            field = field.isel(level=field.level.values == level)
        return fetching(at_times(field, self.init + np.array(leads) * STEP))

    def known_at(self, lead: int) -> xr.Dataset:
        """Return the truth for a lead. After lead 0, it lacks the variables of `only_forecast`."""
        truth, forecast = self.pairing.truth, self.pairing.only_forecast
        return truth.drop_vars(forecast) if forecast and lead > 0 else truth

    def normal(self, name: str, level: int, lead: int) -> np.ndarray:
        """Return the climatological mean at this lead. It may download, so call it from a job."""
        if self.data.climatology is None:
            raise InputError(
                "An anomaly needs a climatology. Start the explorer with --climatology PATH."
            )
        derived = [] if name in self.layout else [name]
        normals = normals_for(self.layout, self.data.climatology, derived)
        time = pd.Timestamp(self.valid_time(lead))
        when = day_and_hour(normals, pd.DatetimeIndex([time]))
        at = {axis: labels.item() for axis, labels in when.items()} | {"level": level}
        try:
            means = normals[name]
            return means.sel({axis: at[axis] for axis in at if axis in means.dims}).values.ravel()
        except KeyError:
            lacking = f"this level on {time.day} {time:%B}" if name in normals else "this field"
            raise InputError(f"There is no anomaly: the climatology lacks {lacking}.") from None

    def truth(self, name: str, level: int, steps: int, job: Job) -> xr.Dataset:
        """Return one field from the initial time on, at the times that the data has."""
        frames = {}
        with self.fetching_truth(name, level, range(steps + 1)):
            for lead in range(steps + 1):
                job.advance_to(lead / (steps + 1))
                if (values := self.observed(name, level, lead)) is not None:
                    frames[self.valid_time(lead)] = values
        axes = {"time": np.array(list(frames), "datetime64[ns]")}
        axes |= {"level": np.array([level])} if self.model.channels.is_aloft(name) else {}
        axes |= {axis: self.fitted[axis].values for axis in PLANE}
        values = np.reshape(list(frames.values()), [len(labels) for labels in axes.values()])
        return xr.DataArray(values, axes, name=name).to_dataset()

    def forecast(self, name: str, level: int, steps: int) -> xr.Dataset:
        """Return one field through the first steps."""
        return xr.concat([self.select(frame, name, level) for frame in self.frames[:steps]], LEAD)

    def step(self, number: int) -> Step:
        """Return the forecast just before a step. Stored frames spare running up to it."""
        task = self.model.channels.task
        # From the third step on, only the static fields are needed of the initial state.
        unread = task.weather_inputs if number > 2 and task.static_inputs else ()
        start = self.model.start(self.fitted.drop_vars(unread), self.init, check=number == 1)
        return Step(self.model, *start).after(self.frames[: number - 1])

    def select(self, fields: xr.Dataset, name: str, level: int) -> xr.Dataset:
        chosen = fields[[name]]
        return chosen.sel(level=[level]) if self.model.channels.is_aloft(name) else chosen


class _Complete(Exception):
    pass


def _extend(stored: StoredForecast, steps: int, done: int, job: Job) -> None:
    watch = job.following(stored.spec.model, steps, done)
    with closing(stored.extend(steps, watch, job.check)) as counts:  # which lets go of the lock
        for _ in counts:
            job.check()


@lru_cache(64)
def _observed(
    pairing: Pairing, name: str, level: int | None, time: np.datetime64
) -> np.ndarray | None:
    at = {"time": time} | ({} if level is None else {"level": level})
    try:
        values = derive(pairing.truth, name).sel(at).values.flatten()  # not a view of its chunk
    except KeyError:
        return None
    return values if np.isfinite(values).any() else None
