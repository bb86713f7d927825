"""Use NetCDF files safely: from several threads, and when they were truncated or rewritten."""

import threading
import weakref
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from graphcast._util import private_hdf5

Stamp = tuple[int, ...]
_opened: dict[Stamp, list[tuple[Stamp, weakref.ref[xr.Dataset]]]] = {}  # by inode


class _LibraryLock:
    """xarray's lock on the netCDF library, made re-entrant.

    The library crashes when two threads are in it. xarray locks it for a file's values but not for
    its metadata, so a whole opening has to hold the lock, within which xarray takes it again.
    """

    def __init__(self) -> None:
        self._turn, self._depth = threading.RLock(), 0

    def acquire(self, blocking: bool = True) -> bool:
        if not self._turn.acquire(blocking):
            return False
        if not self._depth and not NETCDF4_PYTHON_LOCK.acquire(blocking):
            self._turn.release()
            return False
        self._depth += 1
        return True

    def release(self, *_exception: object) -> None:
        self._depth -= 1
        if not self._depth:
            NETCDF4_PYTHON_LOCK.release()
        self._turn.release()

    __enter__, __exit__ = acquire, release

    def __reduce__(self) -> str:
        return "NETCDF_LOCK"  # another process has its own


NETCDF_LOCK: Any = _LibraryLock()


def save_netcdf(dataset: xr.Dataset, path: Path, group: str | None = None) -> None:
    """Write a new file, or add a `group` to one."""
    loaded, mode = dataset.compute(), "a" if group else "w"  # Dask's threads may need the lock
    with (
        NETCDF_LOCK,
        xr.backends.NetCDF4DataStore.open(path, mode, group=group, lock=NETCDF_LOCK) as store,
    ):
        loaded.dump_to_store(store)


def open_netcdf(path: Path, group: str | None = None) -> xr.Dataset:
    with NETCDF_LOCK:
        # While any handle to a file is open, HDF5 reads from its cache, even if that is outdated.
        now = stamp(path)
        earlier = [(before, held()) for before, held in _opened.pop(now[:1], [])]
        for before, other in earlier:
            if other is not None and before != now:
                other.close()
        how: dict[str, Any] = {"decode_timedelta": True, "cache": False}
        if signature(path) == b"\x89HDF":
            dataset = xr.open_dataset(_shared_store(path, group), **how)
        else:
            dataset = xr.open_dataset(path, group=group, lock=NETCDF_LOCK, **how)
        _opened[now[:1]] = [
            (s, weakref.ref(d)) for s, d in (*earlier, (now, dataset)) if d is not None
        ]
    # The netCDF library reads zeros beyond the end of a classic file, and says nothing.
    stored = (v.size * v.encoding.get("dtype", v.dtype).itemsize for v in _numbers(dataset))
    if signature(path).startswith(b"CDF") and sum(stored) > path.stat().st_size:
        dataset.close()
        raise OSError("the file is cut short; download it again")
    return dataset


@contextmanager
def netcdf_header(path: Path) -> Iterator[Any]:
    """Open a file as a `netCDF4.Dataset`, for a look at its variables and attributes."""
    with NETCDF_LOCK, private_hdf5.open_file(str(path)) as file:
        yield file


def _shared_store(path: Path, group: str | None) -> xr.backends.NetCDF4DataStore:
    """Use one handle, and so one cache of chunks, for all our openings of a file."""
    name = str(path.resolve())
    key = name, stamp(path)
    # xarray passes a `mode` after pickling, even if it was given none.
    handle = xr.backends.CachingFileManager(
        private_hdf5.open_file, name, key, mode="r", lock=NETCDF_LOCK, manager_id=key
    )
    return xr.backends.NetCDF4DataStore(handle, group, "r", _Reading(key))


@dataclass(frozen=True)
class _Reading:
    """The lock that xarray holds around each read of one file."""

    key: Hashable

    def __enter__(self) -> None:
        NETCDF_LOCK.acquire()
        try:
            private_hdf5.check_whole(self.key)
        except OSError:
            NETCDF_LOCK.release()
            raise

    def __exit__(self, *_exception: object) -> None:
        try:
            private_hdf5.drop_pages(self.key)
        finally:
            NETCDF_LOCK.release()


def stamp(path: Path) -> Stamp:
    """Return the file's inode, size and modification time, or an empty tuple if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _numbers(dataset: xr.Dataset) -> list[xr.Variable]:
    return [variable for variable in dataset.variables.values() if variable.dtype.kind in "fiuMm"]
