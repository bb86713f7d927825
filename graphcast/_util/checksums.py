"""Record and verify CRC-32 checksums of a Zarr store's files, so that damage is noticed.

The checksums lie inside an array's folder, where Zarr's readers ignore them, as lines of JSON that
map a file's key to its CRC-32. The list `layout` covers the files that are written once. The other
lists are named for a forecast's position, which is its index in time or in an ensemble
MEMBER.TIME, and grow by a line with each frame.

To change several files of the layout at once, their new versions are staged, the list is replaced,
and only then are they put in place. Meanwhile a reader takes the version that the list names.
"""

import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from graphcast._util.errors import InputError
from graphcast._util.writing import write_whole

FOLDER, LAYOUT = "time/checksums", "layout"
STAGED = f"{FOLDER}/staged"
Checksums = dict[str, Any]


def of(store: Path, keys: Iterable[str]) -> Checksums:
    """Return each file's checksum, or None if it is absent, as a chunk with only NaN is."""
    sums: Checksums = dict.fromkeys(keys)
    for key in sums:
        with suppress(FileNotFoundError):
            sums[key] = zlib.crc32((store / key).read_bytes())
    return sums


def hold(store: Path, sums: Checksums) -> bool:
    """Return whether all the files in `sums` match their checksums."""
    try:
        return of(store, sums) == sums
    except (OSError, ValueError):
        return False


def seal(store: Path, keys: Iterable[str] | None = None) -> None:
    """Write the `layout` checksums for `keys`, or by default for every file now in the store."""
    if keys is None:
        keys = _keys_in(store)
    sums = of(store, sorted(key for key in keys if not key.startswith(f"{FOLDER}/")))
    write(store, LAYOUT, [sums])


def layout(store: Path) -> Checksums:
    return dict(_load(store, LAYOUT)[1])


def adopt(store: Path, draft: Path) -> None:
    """Give the store the sealed draft's layout in one step. `settle` has to follow.

    The draft's other files are copied first, so the earlier layout must have no use for them.
    """
    sums = layout(draft)
    for key in _keys_in(draft):
        if not (key.startswith(f"{FOLDER}/") or hold(store, of(draft, [key]))):
            folder = store / STAGED if key in sums else store
            write_whole(folder / key, (draft / key).read_bytes())
    if sums != layout(store):
        write(store, LAYOUT, [sums])


def settle(store: Path) -> None:
    """Copy the staged files that the layout names to their places."""
    for key in _keys_in(store / STAGED):
        if (staged := current(store, key)) != key:
            write_whole(store / key, (store / staged).read_bytes())


def current(store: Path, key: str) -> str:
    """Return the key of the file's staged version if the layout names that, or else its own."""
    staged = f"{STAGED}/{key}"
    is_named = (store / staged).is_file() and hold(store, {staged: layout(store).get(key)})
    return staged if is_named else key


def is_sealed(store: Path) -> bool:
    return (store / FOLDER / LAYOUT).is_file()


def layout_holds(store: Path) -> bool:
    try:
        check_layout(store)
    except InputError:
        return False
    return True


def write(store: Path, name: str | int, lines: Iterable[Checksums]) -> None:
    write_whole(store / FOLDER / str(name), *(f"{json.dumps(line)}\n".encode() for line in lines))


def read(store: Path, name: str | int) -> list[Checksums]:
    """Return the lines of the checksum list `name`, up to the first damaged line."""
    return list(_load(store, name)[0])


def check(store: Path, key: str, content: bytes | memoryview | None) -> None:
    """Raise `InputError` unless `content` is what was written under `key`.

    A `content` of None stands for a missing file.
    """
    array, _, chunk = key.partition("/")
    sealed, indices = _load(store, LAYOUT)[1], chunk.split(".")
    # Only a subset's frames can have three axes. Such an array without marks is a kept result.
    fewest_axes = 3 if "input_digest/.zarray" in sealed else 4
    is_frame = f"{array}/.zarray" in sealed and key not in sealed and len(indices) >= fewest_axes
    if is_frame or key in sealed:
        of_a_member = ".".join(indices[:2])
        position = of_a_member if (store / FOLDER / of_a_member).is_file() else indices[0]
        recorded = (_load(store, position)[1] if is_frame else sealed).get(key)
        if recorded != (None if content is None else zlib.crc32(content)):
            raise _damaged(store, f"{key} is {'missing' if content is None else 'changed'}")
        if recorded is None and not (store / FOLDER / position).exists():
            raise _damaged(store, f"{key} is missing")


def check_layout(store: Path) -> None:
    """Raise `InputError` unless every file in the `layout` list matches its checksum."""
    if not (lines := read(store, LAYOUT)):
        raise _damaged(store, "its checksums cannot be read")
    for key, recorded in lines[0].items():
        if not hold(store, {current(store, key): recorded}):
            raise _damaged(store, f"{key} is missing or changed")


def _keys_in(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]


def _damaged(store: Path, how: str) -> InputError:
    return InputError(
        f"{store} is damaged: {how}. Compute it again, or, if you edited it yourself, "
        f"delete its folder {FOLDER}."
    )


def _load(store: Path, name: str | int) -> tuple[list[Checksums], Checksums]:
    try:
        return _parsed((store / FOLDER / str(name)).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return [], {}


@lru_cache(16)
def _parsed(content: bytes) -> tuple[list[Checksums], Checksums]:
    """Return the parsed lines, and one dictionary that merges them all."""
    lines: list[Checksums] = []
    merged: Checksums = {}
    for text in content.splitlines():
        try:
            merged |= (line := dict(json.loads(text)))
        except (ValueError, TypeError):
            break
        lines.append(line)
    return lines, merged
