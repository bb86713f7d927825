"""Forecasts kept on disk under what they were made from, so that none is computed twice."""

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import xarray as xr
from filelock import FileLock, Timeout

from graphcast._util.errors import InputError
from graphcast.cloud.home import format_size, gigabytes_from, home, scratch_folder
from graphcast.forecast.writer import create_zarr, write_step
from graphcast.graph import Grid
from graphcast.model.forecaster import Forecaster
from graphcast.model.frames import to_frame
from graphcast.model.rollout import State
from graphcast.model.signals import Watcher
from graphcast.model.step import Step
from graphcast.probe.changes import Change
from graphcast.probe.experiments import with_changes
from graphcast.weather.axes import LEAD
from graphcast.weather.fitting import hash_inputs
from graphcast.weather.times import STEP, leads

FORMAT = 1
LONGEST = 60  # steps; a store's unwritten leads take no room
DEFAULT_GB = 100
_SPARE_DISK = 2**28
Check = Callable[[], object]
"""Is called wherever the work can be stopped, which it does by raising."""


def folder() -> Path:
    wanted = home() / "forecasts"
    nearest = next(path for path in (wanted, *wanted.parents) if path.exists())
    return wanted if os.access(nearest, os.W_OK) else _stand_in()


def cap() -> int:
    return gigabytes_from("GRAPHCAST_FORECAST_GB", DEFAULT_GB)


class StoredForecast:
    """It is not evicted for as long as this object lives."""

    def __init__(
        self,
        model: Forecaster,
        fitted: xr.Dataset,
        init: np.datetime64,
        change: Change | None = None,
        check: Check = lambda: None,
    ) -> None:
        self.model, self._fitted, self._init, self._change = model, fitted, init, change
        self.path = folder() / self._key(check)
        with _locked():
            self._claim = FileLock(self.path / f"user-{uuid.uuid4().hex}.lock", thread_local=False)
            self._claim.acquire()

    @property
    def steps(self) -> int:
        """Those that are complete. The count is written after the frame, and in one go."""
        try:
            return int((self.path / "steps").read_text())
        except FileNotFoundError:
            return 0

    def frame(self, lead: int) -> xr.Dataset:
        """Lazy. The first is 1."""
        return self._all_leads.isel({LEAD: slice(lead - 1, lead)})

    def frames(self, steps: int) -> xr.Dataset:
        """Lazy."""
        return self._all_leads.isel({LEAD: slice(steps)})

    def trace(self, step: int) -> xr.Dataset | None:
        """If it was kept."""
        path = self.path / f"trace-{step}.zarr"
        if path.exists() and step <= self.steps:
            return xr.load_dataset(path, engine="zarr", decode_timedelta=True)
        return None

    def keep_trace(self, step: int, trace: xr.Dataset) -> None:
        draft, path = (self.path / f"trace-{step}.{kind}" for kind in ("draft", "zarr"))
        with FileLock(self.path / "writing.lock"):
            if not path.exists():
                _make_room(-(-trace.nbytes // self._frame_bytes), self._frame_bytes, 0)
                trace.to_zarr(draft, mode="w", zarr_format=2)
                draft.rename(path)

    def extend(
        self, steps: int, watch: Watcher | None = None, check: Check = lambda: None
    ) -> Iterator[int]:
        """Yields the count of steps as it grows to `steps`, whichever process computes them."""
        if not 1 <= steps <= LONGEST:
            raise InputError(f"Expected 1 to {LONGEST} steps, got {steps}.")
        writing = FileLock(self.path / "writing.lock", thread_local=False)
        while True:
            yield min(self.steps, steps)
            if self.steps >= steps:
                yield steps
                return
            try:
                writing.acquire(timeout=0)
                break
            except Timeout:
                check()
                time.sleep(0.1)
        try:
            yield from self._compute(steps, watch)
        finally:
            writing.release()

    def _compute(self, steps: int, watch: Watcher | None) -> Iterator[int]:
        import zarr

        done, store = self.steps, self.path / "forecast.zarr"
        _make_room(steps - done, self._frame_bytes, done)
        step = Step(self.model, *self.model.start(self._fitted, self._init), self._init)
        step, watch = with_changes(step, self._change or (), watch)
        frames = self.model.rollout_from(
            step.stepper, self._state_after(done, step), steps - done, watch, self._init
        )
        del step  # its two frames would otherwise outlive their use
        times, group = np.array([self._init]), None
        for frame in frames:
            if not done:
                shutil.rmtree(store, ignore_errors=True)
                create_zarr(frame, store, times, leads(LONGEST), compress=False)
            group = group if group is not None else zarr.open_group(store, mode="r+")
            write_step(group, frame, 0)
            del frame
            done += 1
            (self.path / "steps.draft").write_text(str(done))
            (self.path / "steps.draft").replace(self.path / "steps")
            yield done
        yield steps

    def _state_after(self, done: int, first: Step) -> State:
        if not done:
            return first.state
        start = first.state.current  # it has the statics, and any bump
        previous, current = (
            start | to_frame(self._in_the_models_order(lead), self.model.device) if lead else start
            for lead in (done - 1, done)
        )
        return first.stepper.start(previous, current, self._init + done * STEP)

    def _in_the_models_order(self, lead: int) -> xr.Dataset:
        frame, levels = self.frame(lead), list(self.model.channels.task.pressure_levels)
        return frame.sel(level=levels) if "level" in frame.dims else frame

    @property
    def _frame_bytes(self) -> int:
        return self.model.footprint(Grid.of(self._fitted)).frame_bytes

    @cached_property
    def _all_leads(self) -> xr.Dataset:
        store = self.path / "forecast.zarr"
        return xr.open_dataset(store, engine="zarr", cache=False, decode_timedelta=True)

    def _key(self, check: Check) -> str:
        model, grid = self.model, Grid.of(self._fitted)
        facts = FORMAT, model.checkpoint.digest, str(model.dtype), repr(self._change)
        digest = hashlib.sha256(repr((*facts, str(self._init), grid)).encode())
        hash_inputs(digest, self._fitted, self._init, check)
        return digest.hexdigest()[:32]


def usage() -> dict[Path, int]:
    """Bytes of each forecast, the least recently used first."""
    paths = sorted(folder().glob("*/"), key=lambda path: path.stat().st_mtime_ns)
    return {
        path: sum(file.stat().st_size for file in path.glob("*.zarr/*/[0-9]*")) for path in paths
    }


def clear() -> None:
    with _locked():
        for path in usage():
            _remove_unless_in_use(path)


def _make_room(steps: int, frame_bytes: int, done: int) -> None:
    """Older forecasts go only if that lets this one fit."""
    with _locked():
        sizes = usage()
        idle = [path for path in sizes if not _is_in_use(path)]
        on_disk, under_cap = (
            shutil.disk_usage(folder()).free - _SPARE_DISK,
            cap() - sum(sizes.values()),
        )
        room, needed = min(on_disk, under_cap), steps * frame_bytes
        most = room + sum(sizes[path] for path in idle)
        if needed > most:
            limit = "The disk" if on_disk < under_cap else "GRAPHCAST_FORECAST_GB"
            raise InputError(
                f"This forecast takes {format_size(needed)} more in {folder()}. {limit} leaves "
                f"room for {done + max(0, most) // frame_bytes} steps."
            )
        for path in idle:
            if room < needed or not sizes[path]:
                _remove_unless_in_use(path)
                room += sizes[path]


def _remove_unless_in_use(path: Path) -> None:
    if not _is_in_use(path):
        (path / "steps").unlink(missing_ok=True)  # first, so that half a removal counts as none
        shutil.rmtree(path)


def _is_in_use(path: Path) -> bool:
    try:
        for claim in path.glob("user-*.lock"):
            with FileLock(claim, timeout=0):
                pass
    except Timeout:
        return True
    return False


def _locked() -> FileLock:
    return FileLock(folder() / "lock")


@cache
def _stand_in() -> Path:
    """For a home folder that is read-only, as in some containers."""
    return scratch_folder()
