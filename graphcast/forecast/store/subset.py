"""Copy a part of some weather to a resumable store, in which each time is one position.

A time with all its members is one frame, so `time` is each array's first axis. `input_digest` and
the first line of `time/checksums/N` have a hash of the frame's values, and that line also lists its
`empty` maps, which are copied again on resuming. `made_from` has `format`, `steps`, `variables`,
`levels`, `members` and a hash of the `statics`. The copy follows its source's other attributes.

A subset of format 1 is plain Zarr 2, whose attribute `frames_still_to_copy` counts down. It opens
as it is, and the same `graphcast subset` migrates it.
"""

import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from graphcast._util import checksums
from graphcast._util.errors import InputError
from graphcast._util.progress import Progress, progress_bar, unreported, with_progress
from graphcast._util.stopping import uninterrupted
from graphcast._util.writing import Output, OutputKind
from graphcast.cloud import cache
from graphcast.cloud.storage import format_size
from graphcast.forecast.batch import REPLACE_IT, Batch, Plan
from graphcast.forecast.digest import digest_of
from graphcast.forecast.store.resumable import (
    Contents,
    Position,
    Record,
    Store,
    chunk_keys,
    mark_of,
    strays_in_store,
)
from graphcast.forecast.store.writer import check_disk, open_group, zarr_attributes
from graphcast.forecast.workers import Workers
from graphcast.weather.grids import MEMBER
from graphcast.weather.lazy import is_filled
from graphcast.weather.provenance import is_remote
from graphcast.weather.sources.store_format import (
    FINISHED,
    FRAMES_LACKING,
    RECORD,
    STATICS_DIGEST,
    STORE_FORMAT,
    is_subset,
    refuse_scrambled,
)
from graphcast.weather.sources.transfer_size import bytes_to_fetch
from graphcast.weather.times import format_time

_FORMAT_1_RECORD = "time/.zsubset"
EmptyMaps = dict[str, list[list[int]]]
"""For each field with maps that hold only NaN, their indices along its members and levels."""


@dataclass(frozen=True, eq=False)
class Fields:
    """The values of some fields as they are stored, identified by their content."""

    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, fields: xr.Dataset) -> Self:
        arrays = {str(name): np.array(field, np.float32) for name, field in fields.items()}
        for values in arrays.values():
            values[np.isnan(values)] = np.nan  # which has many patterns of bits
        return cls(arrays)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.arrays)

    @property
    def input_hash(self) -> str:
        return self.digest

    @cached_property
    def empty_maps(self) -> EmptyMaps:
        is_empty = {name: np.isnan(values).all((-2, -1)) for name, values in self.arrays.items()}
        return {name: np.argwhere(maps).tolist() for name, maps in is_empty.items() if maps.any()}


def _has_marker(path: Path) -> bool:
    """Return whether this package wrote the subset. A user's copy inherits only the attributes."""
    is_sealed = checksums.is_sealed(path) and is_subset(Store(path).attributes)
    return is_sealed or bool(_arrays_of_format_1(path))


def _arrays_of_format_1(path: Path) -> list[str]:
    file = path / _FORMAT_1_RECORD
    return dict(json.loads(file.read_bytes())).get("arrays", []) if file.exists() else []


SUBSET = OutputKind(
    "a subset", _has_marker, lambda path: strays_in_store(path, _arrays_of_format_1(path))
)


class SubsetStore(Store):
    times_are: ClassVar[str] = "times"

    @staticmethod
    def kind() -> OutputKind:
        return SUBSET

    def extend(
        self, position: Position, spec: Fields, steps: int, watch: object = None
    ) -> Iterator[int]:
        fingerprint, arrays = self.fingerprint, self._arrays(spec)
        checksums.write(self.path, position[0], [_heading(spec)])
        with self.writing(position, spec, fingerprint, chunk_keys(arrays, position)):
            for name, array in arrays.items():
                array[position] = spec.arrays[name]
        yield 1

    def empty_maps(self, index: int) -> EmptyMaps:
        return next(iter(checksums.read(self.path, index)), {}).get("empty", {})

    def has_gap(self, index: int, source: xr.Dataset) -> bool:
        """Return whether a frame lacks a map, other than on a level that its field never has."""
        return any(
            "level" not in source[name].dims or is_filled(source[name], "level")[empty[-1]]
            for name, maps in self.empty_maps(index).items()
            for empty in maps
        )

    def describe(self, contents: Contents, output: Output) -> None:
        """Give the store and its fields the attributes that `contents` has."""
        with self.revising(contents, output) as draft:
            for name, field in contents.layout.items():
                attributes = open_group(draft)[name].attrs
                if dict(attributes) != (wanted := zarr_attributes(field)):
                    attributes.put(wanted)
        if self.attributes != (merged := self.attributes | zarr_attributes(contents.layout)):
            with uninterrupted():
                open_group(self.path).attrs.put(merged)
        self.consolidate()

    def migrate(self, contents: Contents, output: Output) -> None:
        """Give a subset of format 1 its checksums and marks, and last of all the new record."""
        stored, attributes = self.open().drop_vars(FINISHED, errors="ignore"), self.attributes
        marks = np.zeros(len(contents.times), np.int64)
        for index in range(len(marks) - attributes.pop(FRAMES_LACKING)):
            with suppress(RuntimeError, ValueError):  # a damaged frame is copied again
                frame = SubsetRequest(stored).spec(contents.times[index])
                sums = checksums.of(self.path, chunk_keys(self._arrays(frame), (index,)))
                checksums.write(self.path, index, [_heading(frame), sums])
                marks[index] = mark_of(frame)
        with uninterrupted():
            if not (self.path / FINISHED).exists():
                with output.updating([FINISHED]) as draft:
                    Store(draft).create(contents)
            open_group(self.path)[FINISHED][:] = marks
            self.seal(contents)
            added = {RECORD: json.dumps(contents.record), "coordinates": FINISHED}
            open_group(self.path).attrs.put(attributes | added)

    def _arrays(self, frame: Fields) -> dict[str, Any]:
        group = open_group(self.path)
        return {name: group[name] for name in frame.arrays}


@dataclass(frozen=True, eq=False)
class SubsetRequest:
    weather: xr.Dataset  # with `time` as the first axis of each field that has it

    store: ClassVar[type[Store]] = SubsetStore
    title: ClassVar[str] = "Copying"
    if_unfinished: ClassVar[str] = ""
    parts: ClassVar[str] = "frames"
    steps: ClassVar[int] = 1

    @cached_property
    def record(self) -> Record:
        weather, changing = self.weather, sorted(map(str, _changing(self.weather)))
        levels, members = (list(weather.indexes.get(axis, [])) for axis in ("level", MEMBER))
        return {
            "format": STORE_FORMAT,
            "steps": self.steps,
            "variables": changing,
            "levels": levels,
            "members": members,
            STATICS_DIGEST: Fields.of(weather.drop_vars(changing)).digest,
        }

    def spec(self, time: np.datetime64, member: int = 0) -> Fields:
        return Fields.of(_changing(self.weather).sel(time=time))

    def bytes_to_fetch(self, times: np.ndarray) -> int:
        return bytes_to_fetch(_changing(self.weather).sel(time=times))


class Copying(Batch[SubsetRequest]):
    @contextmanager
    def announced(self, out: Path | None, todo: list[Position]) -> Iterator[Progress]:
        contents, times = self.plan.contents, self.plan.contents.times[np.ravel(todo)]
        self.say(f"To write: {format_size(len(todo) * contents.frame_bytes)} before compression.")
        if out:
            check_disk(out, contents.frame_bytes, len(todo))
        with (
            self.workers.fetching(lambda: self.request.bytes_to_fetch(times)),
            progress_bar(self.request.title, len(todo), unit="frame") as on_progress,
        ):
            yield on_progress

    def missing(self, output: Output) -> list[Position]:
        store = SubsetStore(output.path)
        if FRAMES_LACKING in store.attributes:
            stored = store.open().drop_vars(FINISHED, errors="ignore")
            refuse_scrambled(stored, str(output.name))
            self.check_settings(store, SubsetRequest(stored).record)
            store.migrate(self.plan.contents, output)
        todo = super().missing(output)
        store.describe(self.plan.contents, output)  # now that the values are known to be the same
        return todo

    def is_outdated(self, store: Store, position: Position) -> bool:
        return any(
            self.request.weather[name][*position, *index].notnull().any()
            for name, indices in SubsetStore(store.path).empty_maps(*position).items()
            for index in indices
        )

    def refusal(self, path: Path, reason: str) -> InputError:
        return InputError(f"{path} is a subset of other weather, and {reason}. {REPLACE_IT}")

    def fill(self, path: Path, positions: list[Position], on_progress: Progress) -> list[str]:
        """Copy the frames until one fails, since a source that is down would fail them all."""
        for position in with_progress(positions, on_progress):
            for problem in super().fill(path, [position], unreported):
                raise InputError(f"Cannot copy the frame of {problem}")
            self._name_absent_fields(SubsetStore(path).empty_maps(*position), *position)
        return []

    def _name_absent_fields(self, empty: EmptyMaps, index: int) -> None:
        """Warn of the fields that have no map at all. Many lack some levels in every frame."""
        frame = _changing(self.request.weather).isel(time=index)
        if absent := [n for n, maps in empty.items() if len(maps) == prod(frame[n].shape[:-2])]:
            what = "all fields" if len(absent) == len(frame) else ", ".join(absent)
            when = format_time(frame.time.values)
            warnings.warn(f"The data lacks {what} at {when}; the copy has NaN.", stacklevel=1)


def write_subset(
    weather: xr.Dataset, places: list[str], out: Path, overwrite: bool, say: Callable[[str], object]
) -> bool:
    """Copy the frames that `out` lacks, and return whether it lacked any.

    `places` are the files and URLs that the weather is read from. Nothing goes through the cache.
    """
    request = SubsetRequest(weather.drop_encoding().transpose("time", ...))
    with cache.bypassed():
        contents = Contents(request.weather, weather.time.values, request.record)
        plan = Plan(contents, places, device="", remote=is_remote(weather), note="")
        return Copying(request, plan, Workers(), say).write(out, overwrite)


def _changing(weather: xr.Dataset) -> xr.Dataset:
    return weather[[name for name in weather if "time" in weather[name].dims]]


def _heading(frame: Fields) -> dict[str, Any]:
    """Return the first line of a frame's list of checksums."""
    return {"spec": frame.digest, "empty": frame.empty_maps}
