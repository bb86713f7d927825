"""Open NetCDF files, guarding against files that were truncated or rewritten."""

import weakref
from pathlib import Path

import xarray as xr

Stamp = tuple[int, ...]
_opened: dict[Stamp, list[tuple[Stamp, weakref.ref[xr.Dataset]]]] = {}  # by inode


def open_netcdf(path: Path) -> xr.Dataset:
    # While any handle to a file is open, HDF5 reads from its cache, even if that is outdated.
    now = stamp(path)
    earlier = [(before, held()) for before, held in _opened.pop(now[:1], [])]
    for before, other in earlier:
        if other is not None and before != now:
            other.close()
    dataset = xr.open_dataset(path, decode_timedelta=True, cache=False)
    _opened[now[:1]] = [(s, weakref.ref(d)) for s, d in (*earlier, (now, dataset)) if d is not None]
    # The netCDF library reads zeros beyond the end of a classic file, and says nothing.
    stored = (v.size * v.encoding.get("dtype", v.dtype).itemsize for v in _numbers(dataset))
    if signature(path).startswith(b"CDF") and sum(stored) > path.stat().st_size:
        dataset.close()
        raise OSError("the file is cut short; download it again")
    return dataset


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
