"""Run forecasts from many initial times into one output, in this process or on workers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.forecast import format1
from graphcast.forecast.spec import ForecastSpec
from graphcast.forecast.store import Contents, Record, Store, mark_of
from graphcast.forecast.workers import Workers
from graphcast.graph import Grid
from graphcast.model.devices import describe_device
from graphcast.model.forecaster import Forecaster
from graphcast.weather.formats import is_remote
from graphcast.weather.places import locate_all
from graphcast.weather.selection import select
from graphcast.weather.sources import RECORD
from graphcast.weather.times import format_time

Start = tuple[int, np.datetime64]  # a position in the store, and its initial time


@dataclass(frozen=True, eq=False)
class Plan:
    contents: Contents
    inputs: list[str]  # the files and stores that are read
    device: str
    remote: bool


@dataclass(frozen=True, eq=False)
class Request:
    """The model, data and settings of a forecast command.

    It holds only names, so that it can be sent to a worker, which then loads the model once.
    """

    model: str
    data: tuple[str, ...]
    steps: int
    stats: str | None = None
    device: str | None = None
    precision: str | None = None
    variables: tuple[str, ...] = ()
    levels: tuple[int, ...] = ()

    @cached_property
    def loaded(self) -> Forecaster:
        return Forecaster.load(self.model, self.stats, self.device, self.precision)

    @cached_property
    def fitted(self) -> xr.Dataset:
        return self.loaded.fit(self.data)

    @cached_property
    def record(self) -> Record:
        return self._contents(np.array([], "datetime64[ns]")).record

    def plan(self, wanted: np.ndarray | None) -> Plan:
        fitted, times = self.loaded.plan(self.data, wanted, self.steps)
        vars(self)["fitted"] = fitted  # spares opening it again
        files = [*locate_all(self.data), *map(str, self.loaded.checkpoint.files)]
        return Plan(
            self._contents(times), files, describe_device(self.loaded.device), is_remote(fitted)
        )

    def spec(self, time: np.datetime64) -> ForecastSpec:
        return ForecastSpec.of(self.loaded, self.fitted, time)

    def frames(self, time: np.datetime64) -> Iterator[xr.Dataset]:
        started = self.loaded.start(self.fitted, time)
        return map(self._wanted, self.loaded.rollout_from(*started, self.steps))

    def _contents(self, times: np.ndarray) -> Contents:
        layout = self._wanted(self.loaded.layout(Grid.of(self.fitted)))
        return Contents.of(self.loaded, layout, times, self.steps)

    def _wanted(self, frame: xr.Dataset) -> xr.Dataset:
        return select(frame, self.variables, self.levels, "The model")


@dataclass(frozen=True, eq=False)
class Batch:
    """A request, with the workers that carry it out."""

    request: Request
    plan: Plan
    workers: Workers

    def missing(self, path: Path) -> list[int]:
        """Return the positions whose forecasts are unfinished or damaged.

        A store that was made for another request raises `InputError`.
        """
        store, contents = Store(path), self.plan.contents
        is_older = store.record.get("format") == 1
        if not (is_older or store.is_sound()):
            raise _refusal(path, f"its axes, metadata or attribute {RECORD} have changed")
        record = format1.upgraded(store.record) if is_older else store.record
        if differing := store.differences(contents, record):
            raise _refusal(path, f"differs in its {', '.join(differing)}")
        marked = [start for start in enumerate(contents.times) if store.mark_at(start[0])]
        # For cloud data only one time is compared, since the others would be fetched again.
        compared = marked[: 1 if self.plan.remote else None]
        same = self.workers.map(partial(_has_same_inputs, store), self.request, compared)
        for (_, time), is_same in zip(compared, same, strict=True):
            if not is_same:
                raise _refusal(path, f"differs in its data at {format_time(time)}")
        if is_older:
            format1.migrate(store, contents, {position: None for position, _ in marked})
        store.consolidate()  # it has no checksum, since it holds users' attributes too
        checks = self.workers.map(partial(_is_whole, store), self.request, marked)
        whole = {start[0] for start, is_whole in zip(marked, checks, strict=True) if is_whole}
        for position in {position for position, _ in marked} - whole:
            store.mark(position, None)
        return [position for position in range(len(contents.times)) if position not in whole]

    def fill(self, path: Path, positions: list[int], advance: Callable[..., None]) -> list[str]:
        """Compute the forecasts at `positions`, and return a message for each that failed.

        A failure at one initial time does not stop the others.
        """
        here, times = self.workers.client is None, self.plan.contents.times
        store = Store(path)
        write = partial(_write, store, store.fingerprint, advance if here else None)
        problems = []
        for problem in self.workers.map(write, self.request, ((i, times[i]) for i in positions)):
            problems += [problem] if problem else []
            advance(0 if here else self.request.steps)
        return problems


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path} exists, and {reason}. Add --overwrite to replace it, or write somewhere else."
    )


def _has_same_inputs(store: Store, request: Request, start: Start) -> bool:
    """Return whether the stored forecast started from the inputs that the request has now.

    A match of either the digest or the mark is enough, since the other may be damaged.
    """
    position, spec = start[0], request.spec(start[1])
    return store.digest_at(position) == spec.digest or store.mark_at(position) == mark_of(spec)


def _is_whole(store: Store, request: Request, start: Start) -> bool:
    return request.steps in store.whole_leads(start[0], request.steps)


def _write(
    store: Store,
    fingerprint: tuple,
    advance: Callable[[], None] | None,
    request: Request,
    start: Start,
) -> str:
    position, time = start
    if (store.fingerprint, store.record) != (fingerprint, request.record):
        raise InputError(
            f"{store.path} was moved or replaced, or a worker cannot see it, or has another model "
            "or precision."
        )
    try:
        spec = request.spec(time)
        if store.mark_at(position) and store.digest_at(position) != spec.digest:
            raise InputError(f"{store.path} was replaced, and has another forecast from then.")
        for _ in store.extend(position, spec, request.steps):
            if advance:
                advance()
    except InputError as error:
        return f"{format_time(time)}: {error}"
    store.mark(position, spec)
    return ""
