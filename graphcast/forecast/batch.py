"""Fill a store with many times, in this process or on workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, Generic, Protocol, TypeVar

import numpy as np

from graphcast._util.errors import InputError
from graphcast._util.progress import Progress, portion, progress_bar, unreported, with_progress
from graphcast._util.stopping import saying_if_stopped
from graphcast._util.writing import Output, check_target, claimed, is_vacant
from graphcast.cloud.storage import format_size
from graphcast.forecast.store import format1
from graphcast.forecast.store.resumable import Contents, Position, Record, Spec, Store, mark_of
from graphcast.forecast.store.writer import check_disk
from graphcast.forecast.workers import Workers
from graphcast.weather.opening import CALIBRATION
from graphcast.weather.sources.store_format import RECORD
from graphcast.weather.times import format_time

DatedPosition = tuple[Position, np.datetime64]  # a position in the store, and its initial time
RESUMABLE = "Stopped; run this again, without --overwrite, to go on where it left off."
REPLACE_IT = "Add --overwrite to replace it, or write somewhere else."


@dataclass(frozen=True, eq=False)
class Plan:
    contents: Contents
    inputs: list[str]  # the files and stores that are read
    device: str
    remote: bool
    note: str  # a sentence on which initial time was taken, if it is the latest


class Work(Protocol):
    """A request to fill a store with forecasts, activations or a subset of weather."""

    store: ClassVar[type[Store]]
    title: ClassVar[str]
    if_unfinished: ClassVar[str]  # ends the advice to run the command again

    @property
    def parts(self) -> str:
        """The word for the positions of the store, such as "forecasts" or "frames"."""

    @property
    def steps(self) -> int: ...

    @property
    def record(self) -> Record: ...

    def spec(self, time: np.datetime64, member: int = 0) -> Spec: ...

    def bytes_to_fetch(self, times: np.ndarray) -> int: ...


Asked = TypeVar("Asked", bound=Work)


@dataclass(frozen=True, eq=False)
class Batch(Generic[Asked]):
    """A request, with the workers that carry it out."""

    request: Asked
    plan: Plan
    workers: Workers
    say: Callable[[str], object] = lambda _: None
    progress: bool | None = True

    def write(self, out: Path, overwrite: bool) -> bool:
        """Compute the forecasts that the store lacks, and return whether it lacked any."""
        contents, kind = self.plan.contents, self.request.store.kind()
        count, what = len(contents.positions), self.request.parts
        with claimed(out, kind, self.plan.inputs) as output:
            resuming = not overwrite and kind.is_at(out)
            if not resuming:
                check_target(out, kind, overwrite)
            todo = self.missing(output) if resuming else contents.positions
            if not todo:
                return False
            if resuming:
                self.say(f"Resuming: {count - len(todo):,} of {count:,} {what} are done.")
            with self.announced(out, todo) as on_progress:
                share = 0.0  # of the work that goes into the draft
                if not resuming:
                    # An old store is replaced only once the new one has a forecast. A store with a
                    # single forecast appears complete or not at all.
                    first = todo[:1] if count == 1 or not is_vacant(out, kind) else []
                    share = len(first) / len(todo)
                    with output.replacing(overwrite) as draft:
                        self.request.store(draft).create(contents)
                        for problem in self.fill(draft, first, portion(on_progress, 0, share)):
                            raise InputError(problem)
                    todo = todo[len(first) :]
                with saying_if_stopped(lambda: RESUMABLE):
                    problems = self.fill(output.path, todo, portion(on_progress, share, 1))
        if problems:
            raise InputError(
                f"{out} is unfinished: {len(problems):,} of {count:,} {what} failed. "
                f"Mend the cause and run this again{self.request.if_unfinished}.\n"
                + "\n".join(problems[:3])
            )
        return True

    @contextmanager
    def announced(self, out: Path | None, todo: list[Position]) -> Iterator[Progress]:
        """Say the device and the sizes to write and to fetch, and yield a progress bar."""
        contents, doing = self.plan.contents, f"{self.request.title} on {self.plan.device}."
        steps = len(todo) * contents.steps
        if out:
            size = format_size(steps * contents.frame_bytes)
            size += " before compression" if out.suffix == ".zarr" else ""
            doing += f" To write: {len(todo):,} × {contents.steps} steps, {size}."
        self.say(doing)
        if caveat := contents.layout.attrs.get(CALIBRATION):
            self.say(caveat)
        if out:
            check_disk(out, contents.frame_bytes, steps)
        times = [contents.times[[position[-1] for position in todo]]] if self.plan.remote else []
        sizes = self.workers.map(type(self.request).bytes_to_fetch, self.request, times)
        with (
            self.workers.fetching(lambda: sum(sizes)),
            progress_bar(self.request.title, steps, unit="step", show=self.progress) as on_progress,
        ):
            yield on_progress

    def missing(self, output: Output) -> list[Position]:
        """Return the positions whose forecasts are unfinished or damaged.

        A store that was made for another request raises `InputError`.
        """
        path, contents = output.path, self.plan.contents
        store = self.request.store(path)
        is_older = store.record.get("format") == 1
        if not (is_older or store.is_sound()):
            raise self.refusal(path, f"its axes, metadata or attribute {RECORD} have changed")
        record = format1.upgraded(store.record) if is_older else store.record
        self.check_settings(store, record)
        marked = [(p, contents.times[p[-1]]) for p in contents.positions if store.mark_at(p)]
        current = [start for start in marked if not self.is_outdated(store, start[0])]
        # Of cloud data only the first and last are compared, since each is fetched again.
        compared = current[:: max(1, len(current) - 1)] if self.plan.remote else current
        same = self.workers.map(partial(_has_same_inputs, store), self.request, compared)
        for (_, time), is_same in zip(compared, same, strict=True):
            if not is_same:
                raise self.refusal(path, f"differs in its data at {format_time(time)}")
        if is_older:
            format1.migrate(store, contents, {position[0]: None for position, _ in marked})
        store.recover()
        store.add_members(contents, output)
        store.consolidate()  # it has no checksum, since it holds users' attributes too
        checks = self.workers.map(partial(_is_whole, store), self.request, current)
        whole = {start[0] for start, is_whole in zip(current, checks, strict=True) if is_whole}
        for position in {position for position, _ in marked} - whole:
            store.mark(position, None)
        return [position for position in contents.positions if position not in whole]

    def check_settings(self, store: Store, record: Record) -> None:
        if differing := store.differences(self.plan.contents, record):
            raise self.refusal(store.path, f"differs in its {', '.join(differing)}")

    def is_outdated(self, store: Store, position: Position) -> bool:
        """Return whether a finished position is to be written again, since its data has grown."""
        return False

    def refusal(self, path: Path, reason: str) -> InputError:
        return InputError(f"{path} exists, and {reason}. {REPLACE_IT}")

    def fill(self, path: Path, positions: list[Position], on_progress: Progress) -> list[str]:
        """Compute the forecasts at `positions`, and return a message for each that failed.

        A failure at one initial time does not stop the others.
        """
        store, times, count = self.request.store(path), self.plan.contents.times, len(positions)
        each_step = on_progress if self.workers.client is None else unreported
        tasks = (
            ((position, times[position[-1]]), portion(each_step, n / count, (n + 1) / count))
            for n, position in enumerate(positions)
        )
        ends = self.workers.map(partial(_write, store, store.fingerprint), self.request, tasks)
        return list(filter(None, with_progress(ends, on_progress, total=count)))


def _has_same_inputs(store: Store, request: Work, start: DatedPosition) -> bool:
    """Return whether the stored forecast started from the inputs that the request has now.

    A match of either the digest or the mark is enough, since the other may be damaged.
    """
    position, spec = start[0], request.spec(start[1], *start[0][:-1])
    return store.digest_at(position) == spec.digest or store.mark_at(position) == mark_of(spec)


def _is_whole(store: Store, request: Work, start: DatedPosition) -> bool:
    return request.steps in store.whole_leads(start[0], request.steps)


def _write(
    store: Store, fingerprint: tuple, request: Work, task: tuple[DatedPosition, Progress]
) -> str:
    (position, time), on_progress = task
    if (store.fingerprint, store.record) != (fingerprint, request.record):
        raise InputError(
            f"{store.path} was moved or replaced, or a worker cannot see it, or has another model "
            "or precision."
        )
    try:
        spec = request.spec(time, *position[:-1])
        if store.mark_at(position) and store.digest_at(position) != spec.digest:
            raise InputError(f"{store.path} was replaced, and has another forecast from then.")
        for lead in store.extend(position, spec, request.steps):
            on_progress(lead / request.steps)
    except InputError as error:
        return f"{format_time(time)}: {error}"
    store.mark(position, spec)
    return ""
