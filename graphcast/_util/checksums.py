"""Record and verify CRC-32 checksums of a Zarr store's files, so that damage is noticed.

The checksums lie inside an array's folder, where Zarr's readers ignore them, as lines of JSON that
map a file's key to its CRC-32. The list `layout` covers the files that are written once. The other
lists are named for a forecast's position, which is its index in time or in an ensemble
MEMBER.TIME, and grow by a line with each frame.
"""

import json
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from graphcast._util.errors import InputError
from graphcast._util.writing import write_whole

FOLDER, LAYOUT = "time/checksums", "layout"
Sums = dict[str, Any]


def of(store: Path, keys: Iterable[str]) -> Sums:
    return {key: zlib.crc32((store / key).read_bytes()) for key in keys}


def hold(store: Path, sums: Sums) -> bool:
    """Return whether all the files in `sums` exist and match their checksums."""
    try:
        return of(store, sums) == sums
    except (OSError, ValueError):
        return False


def seal(store: Path, keys: Iterable[str] | None = None) -> None:
    """Write the `layout` checksums for `keys`, or by default for every file now in the store."""
    if keys is None:
        keys = [file.relative_to(store).as_posix() for file in store.rglob("*") if file.is_file()]
    sums = of(store, sorted(key for key in keys if not key.startswith(f"{FOLDER}/")))
    write(store, LAYOUT, [sums])


def is_sealed(store: Path) -> bool:
    return (store / FOLDER / LAYOUT).is_file()


def layout_holds(store: Path) -> bool:
    try:
        check_layout(store)
    except InputError:
        return False
    return True


def write(store: Path, name: str | int, lines: Iterable[Sums]) -> None:
    write_whole(store / FOLDER / str(name), *(f"{json.dumps(line)}\n".encode() for line in lines))


def read(store: Path, name: str | int) -> list[Sums]:
    """Return the lines of the checksum list `name`, up to the first damaged line."""
    return list(_load(store, name)[0])


def check(store: Path, key: str, content: bytes | memoryview | None) -> None:
    """Raise `InputError` unless `content` is what was written under `key`.

    A `content` of None stands for a missing file.
    """
    array, _, chunk = key.partition("/")
    layout = _load(store, LAYOUT)[1]
    position = ".".join(chunk.split(".")[: 2 if "number/.zarray" in layout else 1])
    is_frame = f"{array}/.zarray" in layout and key not in layout and chunk.count(".") >= 3
    if is_frame or key in layout:
        recorded = (_load(store, position)[1] if is_frame else layout).get(key)
        if recorded != (None if content is None else zlib.crc32(content)):
            raise _damaged(store, f"{key} is {'missing' if content is None else 'changed'}")
        if recorded is None and not (store / FOLDER / position).exists():
            raise _damaged(store, f"{key} is missing")


def check_layout(store: Path) -> None:
    """Raise `InputError` unless every file in the `layout` list matches its checksum."""
    if not (lines := read(store, LAYOUT)):
        raise _damaged(store, "its checksums cannot be read")
    for key, recorded in lines[0].items():
        if not hold(store, {key: recorded}):
            raise _damaged(store, f"{key} is missing or changed")


def _damaged(store: Path, how: str) -> InputError:
    return InputError(
        f"{store} is damaged: {how}. Compute it again, or, if you edited it yourself, "
        f"delete its folder {FOLDER}."
    )


def _load(store: Path, name: str | int) -> tuple[list[Sums], Sums]:
    try:
        return _parsed((store / FOLDER / str(name)).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return [], {}


@lru_cache(16)
def _parsed(content: bytes) -> tuple[list[Sums], Sums]:
    """Return the parsed lines, and one dictionary that merges them all."""
    lines: list[Sums] = []
    merged: Sums = {}
    for text in content.splitlines():
        try:
            merged |= (line := dict(json.loads(text)))
        except (ValueError, TypeError):
            break
        lines.append(line)
    return lines, merged
