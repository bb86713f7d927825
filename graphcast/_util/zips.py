"""Limit the size that a zip may unpack to."""

import zipfile
from pathlib import Path

from graphcast._util.errors import InputError

MAX_RATIO = 100  # weather and weights shrink to a third, and a field of rain to a twentieth
ALWAYS_ALLOWED = 50_000_000  # bytes; a small file of constants may shrink by any ratio
_SMALLEST_FILE = 4096  # bytes on a disk


def allowance(path: Path) -> int:
    """Return the bytes that this zip may unpack to."""
    return max(ALWAYS_ALLOWED, MAX_RATIO * path.stat().st_size)


def unpacked_size(archive: zipfile.ZipFile, name: object, allowed: int) -> int:
    """Return the zip's unpacked size in bytes, or raise `InputError` if it exceeds `allowed`.

    The members' declared sizes can be trusted, since `zipfile` unpacks nothing beyond them.
    """
    size = sum(max(member.file_size, _SMALLEST_FILE) for member in archive.infolist())
    if size > allowed:
        raise InputError(
            f"{name} unpacks to more than {MAX_RATIO} times its size, which is the limit: neither "
            "weather nor weights shrink that far."
        )
    return size
