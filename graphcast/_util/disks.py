"""Check whether a folder can be written, and explain why a write failed."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphcast._util.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def can_write(folder: Path) -> bool:
    """Return whether files can be made in the folder, which need not exist yet."""
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError:
        return False
    return True


@contextmanager
def explaining_a_full_disk(out: Path, folder: Path) -> Iterator[None]:
    """Turn any library's exception for a failed write in `folder` into an `InputError`."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        causes = error, error.__context__
        reason = next(filter(None, map(_lack_of_room, causes)), "")
        # HDF5 does not say what went wrong, and NetCDF reports any failure to create a file as a
        # permission error.
        if not reason and ("NetCDF: " in str(error) or isinstance(error, PermissionError)):
            reason = _why_no_room(folder) or str(error)
        if not reason:
            raise
        raise InputError(f"Writing {out} failed: {reason}.") from error


def _lack_of_room(error: BaseException | None) -> str:
    if not (isinstance(error, OSError) and error.errno in _NO_ROOM):
        return ""
    return "the disk is full" if error.errno == errno.ENOSPC else str(error.strerror).lower()


def _why_no_room(folder: Path) -> str:
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(2**22))
    except OSError as error:
        return _lack_of_room(error)
    return ""
