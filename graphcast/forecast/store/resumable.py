"""Keep what is written a frame at a time in a resumable Zarr store: forecasts above all.

Each initial time has a list of checksums: first its spec's digest, then a line for each frame. A
frame counts only while its files match, so an unfinished or damaged one is computed again.

A store of format 2 is Zarr 2 in WeatherBench 2's layout, with these additions:

- The attribute `made_from` is JSON with `format`, `numerics`, the `model`'s hash, `precision`,
  `steps`, `variables` and `levels`, and any `region` or `changes`, or `seed` other than 0.
- The group `terrain` has the input's `geopotential_at_surface`, for a place's height.
- The coordinate `input_digest` is a hash of each forecast's two input frames, or 0 until its last
  step is written. The page's stores have neither this nor the terrain.
- The folder `time/checksums` has the lists that `_util/checksums.py` describes.

An ensemble's arrays and `input_digest` have the axis `number` first, and its `made_from` has an
`ensemble` with the method, the seed, and the size or the number of trainings. In a store of
activations, a date is one frame, and `made_from` has `site`, `layers` and a hash of the `grid` in
place of `levels`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
import xarray as xr

from graphcast._util import checksums
from graphcast._util.errors import InputError, check_format
from graphcast._util.stopping import uninterrupted
from graphcast._util.writing import (
    Output,
    OutputKind,
    all_entries,
    append,
    entries,
    foreign_files,
    remove,
    write_whole,
)
from graphcast.forecast.numerics import numerics_version
from graphcast.forecast.store.writer import create_zarr, open_group, write_step
from graphcast.graph import Grid
from graphcast.weather.grids import FORECAST_AXES, MEMBER, PLANE
from graphcast.weather.selection import cut_out, select
from graphcast.weather.sources.store_format import (
    FINISHED,
    RECORD,
    STORE_FORMAT,
    is_subset,
    record_in,
)
from graphcast.weather.terrain import TERRAIN_GROUP
from graphcast.weather.times import LEAD, leads

if TYPE_CHECKING:  # they need torch
    from graphcast.forecast.spec import ForecastSpec
    from graphcast.model.forecaster import Forecaster
    from graphcast.model.signals import Watcher

Record = dict[str, Any]
Position = tuple[int, ...]
"""A forecast's index along `time`, or in an ensemble along `number` and `time`."""
SITE = "site"  # in the record of a store that holds activations
_OWN_NAME = r"(\.z[a-z]+|[\d.]+|layout)"
# A file that is still being written, as `write_whole` or Zarr names it.
_DRAFT = re.compile(rf"\.partial-{_OWN_NAME}|{_OWN_NAME}\.[0-9a-f]{{32}}\.partial")
_OWN_FILE = re.compile(f"{_OWN_NAME}|{_DRAFT.pattern}")


class Spec(Protocol):
    """The identity of what one position holds, and a hash of the values that it is made from."""

    @property
    def digest(self) -> str: ...

    @property
    def input_hash(self) -> str: ...


def common_record(model: Forecaster, layout: xr.Dataset, grid: Grid, steps: int) -> Record:
    return {
        "format": STORE_FORMAT,
        "numerics": numerics_version(model, grid),
        "model": model.checkpoint.digest,
        "precision": layout.attrs["precision"],
        "steps": steps,
        "variables": list(layout),
    }


@dataclass(frozen=True, eq=False)
class Contents:
    """The layout, initial times and settings of the forecasts that a store is to hold."""

    layout: xr.Dataset  # of a frame, with no initial time in it
    times: np.ndarray
    record: Record  # all that its forecasts have in common

    @classmethod
    def of(cls, model: Forecaster, layout: xr.Dataset, times: np.ndarray, steps: int) -> Self:
        levels = layout.level.values.tolist() if "level" in layout.dims else []
        record = common_record(model, layout, Grid.of(layout), steps)
        return cls(layout, times, record | {"levels": levels})

    @property
    def steps(self) -> int:
        return self.record["steps"]

    @property
    def frame_bytes(self) -> int:
        fields = (self.layout[name] for name in self.record["variables"])
        return sum(4 * int(np.prod(field.shape[len(self.shape) :])) for field in fields)

    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes of the axes that a position runs along."""
        members = [self.layout.sizes[MEMBER]] if "ensemble" in self.record else []
        return *members, len(self.times)

    @property
    def positions(self) -> list[Position]:
        """Every position in the store, with the members of one date together."""
        return [position[::-1] for position in np.ndindex(self.shape[::-1])]


@dataclass(frozen=True)
class Store:
    """A Zarr store of forecasts.

    A caller must lock the store with `claimed` before writing to it.
    """

    path: Path

    times_are: ClassVar[str] = "initial times"

    @staticmethod
    def kind() -> OutputKind:
        return STORE

    def create(self, contents: Contents, *, for_the_page: bool = False) -> None:
        """Create the empty store.

        A store `for_the_page` is uncompressed, for speed, and does not mark forecasts as finished,
        since they may always be extended.
        """
        layout = contents.layout.assign_attrs({RECORD: json.dumps(contents.record)})
        times = contents.times
        axes, chunks = (MEMBER, "time")[-len(contents.shape) :], (1,) * len(contents.shape)
        marks = xr.Variable(axes, np.zeros(contents.shape, np.int64), encoding={"chunks": chunks})
        marks.attrs["long_name"] = "hash of the input frames; 0 if the forecast is not finished"
        options: Any = {"compress": False} if for_the_page else {"extra": {FINISHED: marks}}
        with uninterrupted():
            create_zarr(layout, self.path, times, leads(contents.steps), **options)
            self.seal(contents)

    def seal(self, contents: Contents) -> None:
        """Record the checksums of the axes, the static fields and the arrays' metadata.

        The store's own attributes are left out, so that users may add to them.
        """
        arrays = [self.path / str(name) for name in (*contents.layout.variables, FINISHED)]
        files = [self.path / ".zgroup", *(file for array in arrays for file in array.glob(".za*"))]
        fixed = contents.layout.drop_vars(contents.record["variables"]).variables
        files += (file for name in fixed for file in self.path.glob(f"{name}/[0-9]*"))
        checksums.seal(self.path, [file.relative_to(self.path).as_posix() for file in files])

    def add_members(self, contents: Contents, output: Output) -> None:
        """Lengthen the axis of members, if `contents` has more. The chunks stay as they are."""
        with self.open() as stored:
            if (before := stored.sizes.get(MEMBER)) == contents.layout.sizes.get(MEMBER):
                return
        numbers = contents.layout[MEMBER].values
        with self.revising(contents, output) as draft:
            for name in *contents.layout, FINISHED, MEMBER:
                metadata = json.loads((file := draft / str(name) / ".zarray").read_bytes())
                metadata["shape"][0] = len(numbers)
                write_whole(file, json.dumps(metadata, indent=2).encode())
            group = open_group(draft)
            group[MEMBER][:], group[FINISHED][before:] = numbers, 0

    @contextmanager
    def revising(self, contents: Contents, output: Output) -> Iterator[Path]:
        """Yield a copy of the sealed files to edit. The store then takes all the edits or none."""
        self.recover()
        draft = output.new_draft()
        for key in checksums.layout(self.path):
            write_whole(draft / key, (self.path / key).read_bytes())
        with uninterrupted():
            yield draft
            Store(draft).seal(contents)
            checksums.adopt(self.path, draft)
            self.recover()

    def recover(self) -> None:
        """Finish a revision that was cut short, and remove the drafts that a killed run left."""
        checksums.settle(self.path)
        left = [
            path.relative_to(self.path).as_posix()
            for path in all_entries(self.path)
            if _DRAFT.fullmatch(path.name) or path == self.path / checksums.STAGED
        ]
        if left:
            remove(self.path, self.kind(), only=left)

    def consolidate(self) -> None:
        """Rewrite the consolidated metadata, which other readers use to open the store."""
        import zarr

        from graphcast._util.checked_store import CheckedStore

        with uninterrupted():
            zarr.consolidate_metadata(CheckedStore(self.path), zarr_format=2)

    @property
    def fingerprint(self) -> tuple:
        """A value that changes if a store with other contents replaces this one."""
        return self.record, checksums.read(self.path, checksums.LAYOUT)

    @property
    def attributes(self) -> dict[str, Any]:
        """The store's top-level attributes, or an empty dictionary if they cannot be read."""
        try:
            return dict(json.loads((self.path / ".zattrs").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    @property
    def record(self) -> Record:
        return record_in(self.attributes)

    def open(self) -> xr.Dataset:
        from graphcast._util.checked_store import open_checked

        return open_checked(self.path)

    def differences(self, contents: Contents, record: Record) -> list[str]:
        """Return the names of the settings in which the store differs from `contents`.

        `record` is the store's record, upgraded to the current format.
        """
        wanted = contents.record
        found = [key for key in wanted | record if record.get(key) != wanted.get(key)]
        if "changes" in found:
            found[found.index("changes")] += f" (it has {record.get('changes', 'none')})"
        if "ensemble" in found:
            settings = ", ".join(f"{k} {v}" for k, v in record.get("ensemble", {}).items())
            found[found.index("ensemble")] += f" (it has {settings or 'no members'})"
        with self.open() as stored:
            if not np.array_equal(stored.time, contents.times):
                found.append(self.times_are)
            if MEMBER in stored.dims and "ensemble" in wanted:
                first = contents.layout[MEMBER][: stored.sizes[MEMBER]]  # more can be added
                if not np.array_equal(stored[MEMBER], first):
                    found.append(f"members (it has {stored.sizes[MEMBER]})")
            axes = [axis for axis in PLANE if axis in contents.layout.dims]
            if not all(np.array_equal(stored[axis], contents.layout[axis]) for axis in axes):
                found.append("grid")
        return found

    def is_sound(self) -> bool:
        """Return whether the record is readable, and the axes and metadata are unchanged."""
        record = self.record
        check_format(self.path, record.get("format", STORE_FORMAT), STORE_FORMAT)
        return bool(record) and checksums.layout_holds(self.path)

    def digest_at(self, position: Position) -> str | None:
        """Return the digest of the spec that this position's frames come from."""
        return next(iter(checksums.read(self.path, _name(position))), {}).get("spec")

    def whole_leads(self, position: Position, last: int, first: int = 1) -> Iterator[int]:
        """Yield the leads from `first` to `last`, up to one that is unwritten or damaged."""
        lines = checksums.read(self.path, _name(position))[first : last + 1]
        for lead, sums in enumerate(lines, first):
            # A line is repeated if a worker that was taken for dead wrote beside its successor.
            is_this_lead = f"/{_name(position)}.{lead - 1}." in next(iter(sums), "")
            if not (is_this_lead and checksums.hold(self.path, sums)):
                return
            yield lead

    def extend(
        self, position: Position, spec: Any, steps: int, watch: Watcher | None = None
    ) -> Iterator[int]:
        """Compute a `ForecastSpec`'s missing leads up to `steps`, and yield each once it is stored.

        It resumes from the last two intact frames, unless the store omits a part of the state.
        """
        record, fingerprint, group, done = self.record, self.fingerprint, open_group(self.path), 0
        if self.digest_at(position) == spec.digest:
            for done in self.whole_leads(position, steps):
                yield done
        if done == steps:
            return
        earlier = self._frames(position, done) if done and _is_whole_state(record, spec) else []
        frames, lead = spec.rollout(steps, watch, earlier), len(earlier)
        kept = checksums.read(self.path, _name(position))[1 : done + 1]
        checksums.write(self.path, _name(position), [{"spec": spec.digest}, *kept])
        arrays = {name: group[name] for name in record["variables"]}
        for frame in frames:
            if is_new := (lead := lead + 1) > done:
                frame = select(frame, record["variables"], record["levels"], "The model")
                frame = cut_out(frame, record.get("region"))
                with self.writing(position, spec, fingerprint, frame_keys(arrays, position, lead)):
                    self._write(arrays, frame, position, lead)
            del frame  # frees a gigabyte at 0.25°
            if is_new:
                yield lead

    def _write(
        self, arrays: dict[str, Any], frame: xr.Dataset, position: Position, lead: int
    ) -> None:
        if any(array.compressors for array in arrays.values()):
            write_step(arrays, frame, position)
            return
        # An uncompressed chunk is just its values. Zarr would take a sixth of a small model's step.
        for name, array in arrays.items():
            keys = frame_keys({name: array}, position, lead)
            chunks = (
                frame.variables[name].values.astype(array.dtype, copy=False).reshape(len(keys), -1)
            )
            for key, values in zip(keys, chunks, strict=True):
                write_whole(self.path / key, values.tobytes())

    @contextmanager
    def writing(
        self, position: Position, spec: Spec, fingerprint: tuple, keys: list[str]
    ) -> Iterator[None]:
        """Let the block write one frame's files, and then record their checksums."""
        # A cluster's worker can outlive the run that claimed the store.
        if (self.fingerprint, self.digest_at(position)) != (fingerprint, spec.digest):
            raise InputError(f"{self.path} was moved or replaced while it was being written.")
        with uninterrupted():  # Zarr's threads would go on writing during the cleanup
            yield
            sums = checksums.of(self.path, keys)
            append(self.path / checksums.FOLDER / _name(position), [json.dumps(sums)])

    def mark_at(self, position: Position) -> int:
        """Return the forecast's `input_digest`, which is 0 until it is finished."""
        try:
            return int(open_group(self.path)[FINISHED][position])
        except Exception:  # each codec has its own exception for a damaged chunk
            return 0

    def mark(self, position: Position, spec: Spec | None) -> None:
        """Mark the forecast as finished, or with None as unfinished."""
        with uninterrupted():
            open_group(self.path)[FINISHED][position] = mark_of(spec) if spec else 0

    def _frames(self, position: Position, count: int) -> list[xr.Dataset]:
        forecast = self.open().isel(dict(zip(("time", MEMBER), position[::-1], strict=False)))
        return [forecast.isel({LEAD: index}) for index in range(count)]


def mark_of(spec: Spec) -> int:
    """Return the `input_digest` that marks the spec's forecast as finished.

    It is a hash of the two input frames that is never 0, and that a float holds exactly.
    """
    return int(spec.input_hash[:12], 16) + 1


def frame_keys(arrays: dict[str, Any], position: Position, lead: int) -> list[str]:
    """Return the files that hold one frame."""
    return chunk_keys(arrays, (*position, lead - 1))


def chunk_keys(arrays: dict[str, Any], index: Position) -> list[str]:
    """Return the files that hold the arrays at this index along their first axes."""
    return [
        f"{name}/{_name((*index, *chunk))}"
        for name, array in arrays.items()
        for chunk in product(*map(range, array.cdata_shape[len(index) :]))
    ]


def _name(position: Position) -> str:
    return ".".join(map(str, position))


def _is_whole_state(record: Record, spec: ForecastSpec) -> bool:
    layout = spec.model.layout(Grid.of(spec.weather))
    sizes = len(record["variables"]), len(record["levels"])
    return "region" not in record and sizes == (len(layout), layout.sizes.get("level", 0))


def strays_in_zarr(path: Path) -> list[Path]:
    """Return the files that are neither metadata, chunks, checksums nor drafts of those."""
    return foreign_files(path, _OWN_FILE)


def _has_marker(path: Path) -> bool:
    """Return whether this package wrote the store.

    It did if the store has checksums, or the record of a format without them. A user's copy has
    neither.
    """
    record = Store(path).record
    is_ours = checksums.is_sealed(path) or record.get("format") not in (None, STORE_FORMAT)
    return is_ours and SITE not in record and not is_subset(Store(path).attributes)


def strays_in_store(path: Path, arrays: Iterable[str] = ()) -> list[Path]:
    """Return others' files in the store. `arrays` are its own, beside those that it records."""
    sealed = checksums.layout(path)
    own = {".zgroup", ".zattrs", ".zmetadata", FINISHED, TERRAIN_GROUP, *FORECAST_AXES, *arrays}
    own |= {*Store(path).record.get("variables", ()), *(key.partition("/")[0] for key in sealed)}
    others = [e for e in entries(path) if not (e.name in own or _DRAFT.fullmatch(e.name))]
    return others or strays_in_zarr(path)


STORE = OutputKind("a forecast", _has_marker, strays_in_store)
