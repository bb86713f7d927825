"""Forecasts from many initial times, in a Zarr store that can be resumed."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.api import Model, load
from graphcast.forecast.workers import Workers
from graphcast.forecast.writer import create_zarr, write_step
from graphcast.graph import Grid
from graphcast.weather.fitting import hash_inputs
from graphcast.weather.formats import is_remote
from graphcast.weather.places import locate_all
from graphcast.weather.selection import select
from graphcast.weather.sources import FINISHED, RECORD
from graphcast.weather.times import format_time, leads

FORMAT = 1
Record = dict[str, Any]
"""All that the forecasts of one store have in common."""


@dataclass(frozen=True, eq=False)
class Plan:
    layout: xr.Dataset  # of a step, with no initial time in it
    times: np.ndarray
    record: Record
    inputs: list[str]
    device: str
    remote: bool

    @property
    def frame_bytes(self) -> int:
        return sum(4 * int(np.prod(field.shape[2:])) for field in self.layout.values())


@dataclass(frozen=True, eq=False)
class Request:
    """Names only, so that it can travel to a worker, which then loads the model once."""

    model: str
    data: tuple[str, ...]
    steps: int
    stats: str | None = None
    device: str | None = None
    precision: str | None = None
    variables: tuple[str, ...] = ()
    levels: tuple[int, ...] = ()

    @cached_property
    def loaded(self) -> Model:
        return load(self.model, stats=self.stats, device=self.device, precision=self.precision)

    @cached_property
    def fitted(self) -> xr.Dataset:
        return self.loaded.fit(self.data)

    @cached_property
    def layout(self) -> xr.Dataset:
        return self._wanted(self.loaded.layout(Grid.of(self.fitted)))

    @cached_property
    def record(self) -> Record:
        return {
            "format": FORMAT,
            "model": self.loaded.checkpoint.digest,
            "precision": self.layout.attrs["precision"],
            "steps": self.steps,
            "variables": list(self.layout),
            "levels": self.layout.level.values.tolist() if "level" in self.layout.dims else [],
        }

    def plan(self, wanted: np.ndarray | None) -> Plan:
        fitted, times = self.loaded.plan(self.data, wanted, self.steps)
        vars(self)["fitted"] = fitted  # spares opening it again
        files = locate_all(self.data)
        files += map(str, self.loaded.checkpoint.files)
        device = str(self.loaded.device)
        return Plan(self.layout, times, self.record, files, device, is_remote(fitted))

    def frames(self, time: np.datetime64) -> Iterator[xr.Dataset]:
        started = self.loaded.start(self.fitted, time)
        return map(self._wanted, self.loaded.rollout_from(*started, self.steps))

    def digest(self, time: np.datetime64) -> int:
        """Of the two input frames. It is never 0, which marks what is not finished."""
        digest = hashlib.sha256()
        hash_inputs(digest, self.fitted, time)
        return int.from_bytes(digest.digest()[:6]) + 1

    def _wanted(self, frame: xr.Dataset) -> xr.Dataset:
        return select(frame, self.variables, self.levels, "The model")


@dataclass(frozen=True, eq=False)
class Store:
    """An initial time is marked as finished only once all its steps are written."""

    path: Path
    request: Request
    plan: Plan
    workers: Workers

    def create(self) -> None:
        times = self.plan.times
        layout = self.plan.layout.assign_attrs({RECORD: json.dumps(self.plan.record)})
        marks = xr.Variable("time", np.zeros(len(times), np.int64), encoding={"chunks": (1,)})
        marks.attrs["long_name"] = "hash of the input frames; 0 if the forecast is not finished"
        create_zarr(layout, self.path, times, leads(self.request.steps), extra={FINISHED: marks})

    def missing(self) -> list[int]:
        """The positions of the unfinished times. A store that was made otherwise is refused."""
        try:
            with xr.open_dataset(self.path, engine="zarr", decode_timedelta=True) as stored:
                record, marks = json.loads(stored.attrs[RECORD]), stored[FINISHED].values
                times = stored.time.values
        except Exception:  # whatever it is, it is not one of these
            raise InputError(f"{self.path} exists. Add --overwrite to replace it.") from None
        differing = [key for key, value in self.plan.record.items() if record.get(key) != value]
        differing += ["initial times"] * (not np.array_equal(times, self.plan.times))
        # From the cloud, one time stands for all: the others would be fetched again.
        done = np.flatnonzero(marks)[: 1 if self.plan.remote else None]
        if not differing:
            digests = self.workers.map(Request.digest, self.request, times[done])
            changed = (i for i, digest in zip(done, digests, strict=True) if digest != marks[i])
            if (first := next(changed, None)) is not None:
                differing.append(f"data at {format_time(times[first])}")
        if differing:
            raise InputError(
                f"{self.path} exists, and differs in its {', '.join(differing)}. Add --overwrite "
                "to replace it, or write somewhere else."
            )
        return np.flatnonzero(marks == 0).tolist()

    def fill(self, positions: list[int], advance: Callable[..., None]) -> list[str]:
        """Goes on past an initial time that cannot be forecast, and returns what was wrong."""
        here = self.workers.client is None
        write = partial(_write, self.path.absolute(), self.plan.record, advance if here else None)
        problems = []
        items = ((i, self.plan.times[i]) for i in positions)
        for problem in self.workers.map(write, self.request, items):
            problems += [problem] * bool(problem)
            advance(0 if here else self.request.steps)
        return problems


def _write(
    path: Path,
    record: Record,
    advance: Callable[[], None] | None,
    request: Request,
    item: tuple[int, np.datetime64],
) -> str:
    import zarr

    if request.record != record or not path.exists():
        raise InputError(f"Every worker needs the same model and precision, and to see {path}.")
    group: Any = zarr.open_group(path, mode="r+")
    position, time = item
    try:
        for frame in request.frames(time):
            write_step(group, frame, position)
            del frame  # a gigabyte at 0.25°
            if advance:
                advance()
    except InputError as error:
        return f"{format_time(time)}: {error}"
    group[FINISHED][position] = request.digest(time)
    return ""
