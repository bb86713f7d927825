"""Open a NetCDF-4 file that has text, so that HDF5 shares no variable with other openings of it.

HDF5 keeps one record of a variable for all of a process's handles to a file. A record of text
points to the handle that read it last. Once that handle is closed while another is open, the next
opening crashes Python, whoever opens it. A file that is given as memory has records of its own, so
we give HDF5 a memory map, of which the system reads only the pages that are used.
"""

import ctypes
import mmap
import os
import weakref
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any, Literal

_maps: weakref.WeakValueDictionary[Hashable, mmap.mmap] = weakref.WeakValueDictionary()


def open_file(name: str, key: Hashable = None, mode: Literal["r"] = "r") -> Any:
    """Return a `netCDF4.Dataset` for reading. The other functions know it by its `key`."""
    import netCDF4

    # What cannot be mapped is opened as usual, which also says best what is wrong with it.
    with suppress(OSError, ValueError), open(name, "rb") as stream:
        pages = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        file = netCDF4.Dataset(name, mode, memory=pages)
        if any(isinstance(v.datatype, netCDF4.VLType) for v in _variables(file)):
            for variable in _variables(file):  # in memory it would get HDF5's far smaller cache
                variable.set_var_chunk_cache(*netCDF4.get_chunk_cache())
            _maps[key] = pages
            _forbid_overwriting(name, pages)
            return file
        file.close()
    return netCDF4.Dataset(name, mode)


def check_whole(key: Hashable) -> None:
    """Raise `OSError` if the file has shrunk, since touching a page beyond its end is fatal."""
    if (pages := _maps.get(key)) is not None and pages.size() < len(pages):
        raise OSError("the file was cut short after it was opened")


def drop_pages(key: Hashable) -> None:
    """Leave what was read to the system's cache, or it would count as this process's memory."""
    if (pages := _maps.get(key)) is not None and os.name == "posix":
        pages.madvise(mmap.MADV_DONTNEED)


def _variables(group: Any) -> Iterator[Any]:
    yield from group.variables.values()
    for inner in group.groups.values():
        yield from _variables(inner)


def _forbid_overwriting(name: str, pages: mmap.mmap) -> None:
    """Have HDF5 hold the file, but none of its variables, for as long as it is mapped.

    Otherwise `open_weather(path).to_netcdf(path)` would empty the file before it is read. Windows
    forbids that by itself.
    """
    from netCDF4 import _netCDF4

    if os.name == "posix":
        hdf5, read_only, defaults = ctypes.PyDLL(_netCDF4.__file__), 0, ctypes.c_int64(0)
        hdf5.H5Fopen.restype = ctypes.c_int64
        if (handle := hdf5.H5Fopen(os.fsencode(name), read_only, defaults)) >= 0:
            weakref.finalize(pages, hdf5.H5Fclose, ctypes.c_int64(handle))
