"""Keep the app's forecasts under GRAPHCAST_HOME, in one store per spec and under a size cap.

Each forecast is a folder that is named for its spec's digest, and holds the store `forecast.zarr`.
A prepared step N adds its trace as `trace-N.zarr`, and other prepared results are
`result-DIGEST.zarr`. Both are Zarr 2 with checksums, in format 1.
"""

from __future__ import annotations

import re
import shutil
import time
import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from graphcast._util import checksums, disks, locks, writing
from graphcast._util.capped_folder import CappedFolder
from graphcast._util.errors import InputError
from graphcast._util.progress import Progress, unreported
from graphcast._util.writing import Busy, OutputKind, claimed
from graphcast.cloud.storage import format_size, gigabytes_from, writable
from graphcast.forecast.store import format1
from graphcast.forecast.store.resumable import Contents, Store, strays_in_zarr
from graphcast.forecast.store.writer import local_store
from graphcast.graph import Grid
from graphcast.weather.times import LEAD

if TYPE_CHECKING:  # they need torch
    from graphcast.forecast.spec import ForecastSpec
    from graphcast.model.signals import Watcher

LONGEST = 60  # steps; a store's unwritten leads take no room
DEFAULT_GB = 100
_SPARE_DISK = 2**28
_ONLY = (0,)  # the position of a store's one forecast
_STORE, _CLAIMS = "forecast.zarr", f"user-{'[0-9a-f]' * 32}.lock"
_RESULT = r"trace-\d+|result-[0-9a-f]{64}"
_OWN_ENTRY = re.compile(
    rf"(\.partial-)?(forecast|{_RESULT})\.(zarr|draft)|(user-\w{{32}}|writing)\.lock|steps(\.draft)?"
)


def _has_marker(path: Path) -> bool:
    """Return whether the folder is named for a digest and holds our lock file or our results."""
    return bool(re.fullmatch("[0-9a-f]{32}", path.name) and not path.is_symlink()) and (
        any(path.glob(_CLAIMS))
        or {"model", "precision"} <= set(Store(path / _STORE).attributes)
        or any(map(checksums.is_sealed, path.glob("result-*.zarr")))
    )


def _strays(path: Path) -> list[Path]:
    strays = [entry for entry in writing.entries(path) if not _OWN_ENTRY.fullmatch(entry.name)]
    stores = (store for store in path.glob("[frt]*.zarr/") if store not in strays)
    return [*strays, *(stray for store in stores for stray in strays_in_zarr(store))]


_FOLDER = OutputKind("a stored forecast", _has_marker, _strays)
# A store's own marker may be damaged, so it is recognised by the folder around it.
_PART = OutputKind(_FOLDER.name, lambda path: _FOLDER.is_at(path.parent), strays_in_zarr)


def folder() -> Path:
    return writable("forecasts")


def cap() -> int:
    return gigabytes_from("GRAPHCAST_FORECAST_GB", DEFAULT_GB)


class StoredResults:
    """The datasets that are stored under one digest. They are not evicted while this lives."""

    def __init__(self, digest: str, older_name: str | None = None) -> None:
        root = folder()
        self.path = root.resolve() / digest[:32]
        with disks.explaining_a_full_disk(self.path, root), _capped().locked():
            if older_name and _idle([root / older_name]):
                writing.rename(root / older_name, _FOLDER, self.path)
            self._claim = locks.lock(self.path / f"user-{uuid.uuid4().hex}.lock")
            self._claim.acquire()
            ended = [claim.name for claim in self.path.glob(_CLAIMS) if not locks.is_held(claim)]
            writing.remove(self.path, _FOLDER, only=ended)

    def result(self, name: str) -> xr.Dataset | None:
        """Return a kept dataset, or None if it is absent or damaged. `_RESULT` has the names."""
        if checksums.is_sealed(path := self.path / f"{name}.zarr"):
            with suppress(InputError):  # opening it checks its files
                return Store(path).open().load()
        return None

    def keep(self, name: str, result: xr.Dataset) -> None:
        assert re.fullmatch(_RESULT, name), name
        if checksums.layout_holds(path := self.path / f"{name}.zarr"):
            return
        with suppress(Busy), claimed(path, _PART) as output:  # another process may be writing it
            _make_room(1, result.nbytes, 0)
            with output.replacing(overwrite=True) as draft:
                result.drop_encoding().to_zarr(local_store(draft), zarr_format=2)
                checksums.seal(draft)


class StoredForecast(StoredResults):
    """The stored frames of one spec, beside its traces and other results."""

    def __init__(self, spec: ForecastSpec, on_progress: Progress = unreported) -> None:
        older_name = None if self.exists(spec) else format1.folder_name(spec, on_progress)
        super().__init__(spec.digest, older_name)
        self.spec, self._store, self._opened = spec, Store(self.path / _STORE), xr.Dataset()
        layout = spec.model.layout(Grid.of(spec.weather))
        self._contents = Contents.of(spec.model, layout, np.array([spec.init]), LONGEST)
        if (self.path / "steps").exists() and not checksums.is_sealed(self._store.path):
            self._migrate()

    @staticmethod
    def exists(spec: ForecastSpec) -> bool:
        return (folder() / spec.digest[:32]).exists()

    def whole_leads(self, last: int = LONGEST, first: int = 1) -> Iterator[int]:
        """Yield the leads that are ready, checking each one's files. The first lead is 1."""
        leads = self._store.whole_leads(_ONLY, last, first)
        # The cheapest test is first: the app asks many times a second, mostly with nothing new.
        if next(leads, 0) and self._store.digest_at(_ONLY) == self.spec.digest and self._is_sound():
            yield first
            yield from leads

    def frame(self, lead: int) -> xr.Dataset:
        """Return the frame at `lead` lazily. It must be one that `whole_leads` yields."""
        return self._all_leads().isel({LEAD: slice(lead - 1, lead)})

    def frames(self, steps: int) -> xr.Dataset:
        """Return the first `steps` frames lazily. They must be ones that `whole_leads` yields."""
        return self._all_leads().isel({LEAD: slice(steps)})

    def trace(self, step: int) -> xr.Dataset | None:
        """Return the saved trace for `step`, or None if it or its frame is absent or damaged."""
        return self.result(f"trace-{step}") if any(self.whole_leads(step, first=step)) else None

    def extend(
        self, steps: int, watch: Watcher | None = None, on_progress: Progress = unreported
    ) -> Generator[int, None, None]:
        """Compute the forecast up to `steps`, and yield each lead once it is stored.

        If another process is already computing it, this waits for that one's frames, and calls
        `on_progress` meanwhile.
        """
        if not 1 <= steps <= LONGEST:
            raise InputError(f"Expected 1 to {LONGEST} steps, got {steps}.")
        done = 0
        while True:
            for done in self.whole_leads(steps, first=done + 1):  # noqa: B020
                yield done
            if done == steps:
                return
            with suppress(Busy), claimed(self._store.path, _PART) as output:
                _make_room(steps - done, self._contents.frame_bytes, done)
                if not self._is_sound():
                    with output.replacing(overwrite=True) as draft:
                        Store(draft).create(self._contents, for_the_page=True)
                self._store.recover()
                yield from (
                    n for n in self._store.extend(_ONLY, self.spec, steps, watch) if n > done
                )
                return
            on_progress(done / steps)
            time.sleep(0.1)

    def _is_sound(self) -> bool:
        return self._store.is_sound() and self._store.record == self._contents.record

    def _all_leads(self) -> xr.Dataset:
        if not self._opened:
            opened = self._store.open()
            self._opened = opened.drop_attrs(deep=False).assign_attrs(self._contents.layout.attrs)
        return self._opened

    def _migrate(self) -> None:
        """Upgrade a store of format 1, keeping its intact frames and traces.

        The frames are checked themselves, whatever the store's file `steps` says.
        """
        with suppress(Busy), claimed(self._store.path, _PART):
            for path in self.path.glob("trace-*.zarr"):
                with suppress(Exception):  # what is too damaged to open is computed again
                    Store(path).open().load()
                    checksums.seal(path)
            with suppress(Exception):
                if not self._store.differences(self._contents, self._contents.record):
                    format1.migrate(self._store, self._contents, {0: self.spec.digest})
            writing.remove(self.path, _FOLDER, only=["steps"])


def usage() -> dict[Path, int]:
    """Return the bytes of each stored forecast, the least recently used first."""
    paths = sorted(filter(_FOLDER.is_at, folder().glob("*/")), key=lambda p: p.stat().st_mtime_ns)
    return {path: sum(map(_size, path.glob("*.zarr/*/[0-9]*.*"))) for path in paths}


def clear() -> None:
    _capped().clear()


def _capped() -> CappedFolder:
    return CappedFolder(folder(), usage, _idle, partial(writing.remove, kind=_FOLDER))


def _make_room(steps: int, frame_bytes: int, done: int) -> None:
    """Evict older forecasts to make room for `steps` frames.

    If that would not be enough, it evicts nothing and raises `InputError`.
    """
    capped, needed = _capped(), steps * frame_bytes
    with capped.locked():
        free_disk = shutil.disk_usage(capped.path).free - _SPARE_DISK
        if lacking := capped.reserve(needed, cap(), free_disk):
            limit, reserve = "GRAPHCAST_FORECAST_GB", ""
            if free_disk < cap() - capped.total():
                limit, reserve = "The disk", f", beyond a reserve of {format_size(_SPARE_DISK)}"
            raise InputError(
                f"This forecast takes {format_size(needed)} more in {capped.path}. {limit} leaves "
                f"room for {done + max(0, needed - lacking) // frame_bytes} steps{reserve}."
            )


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:  # a chunk's draft, which another process has just renamed
        return 0


def _idle(paths: Iterable[Path]) -> list[Path]:
    """Return the folders that no live `StoredResults` has claimed."""
    return [path for path in paths if not any(map(locks.is_held, path.glob(_CLAIMS)))]
