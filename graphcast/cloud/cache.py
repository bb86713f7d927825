"""Cache pieces of cloud stores on disk, evicting the least recently read at a size cap.

A piece is one file: a line of JSON, then the bytes as they were served. A piece is safe from
eviction while a list names it. There is one list under `kept/` for each name given to `keeping`,
and one under `readers/` for each running process.
"""

import hashlib
import json
import os
import re
import uuid
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from graphcast._util import disks, locks, writing
from graphcast._util.capped_folder import CappedFolder
from graphcast._util.errors import InputError
from graphcast._util.writing import OutputKind
from graphcast.cloud.metering import setting
from graphcast.cloud.storage import (
    format_size,
    gigabytes_from,
    home,
    note_unwritable,
    require_writable,
)
from graphcast.cloud.transfer import without_secrets

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 1
DEFAULT_GB = 20
_keeping: list[set[Path]] = []
_bypassing = ContextVar("bypassing", default=False)
_PIECE_NAME = re.compile(r"stores/[\w.-]*-[0-9a-f]{12}/(layout|values)/_[^/\\]*")
_HEADER = writing.starting_with("a header", '{"format": ')


def _is_piece(path: Path) -> bool:
    return bool(_PIECE_NAME.fullmatch("/".join(path.parts[-4:]))) and _HEADER.is_at(path)


def _is_list(path: Path) -> bool:
    """Return whether the file is a list of pieces.

    Its last line may have been cut off, by a kill or a full disk.
    """
    lines = path.read_text("utf-8").splitlines()
    return all(map(_PIECE_NAME.fullmatch, lines[:-1] or lines))


_PIECE, _LIST = (
    OutputKind("a piece of the cache", _is_piece),
    OutputKind("a list of pieces", _is_list),
)
_READER = OutputKind("a reader's file", lambda path: bool(re.fullmatch("[0-9a-f]{32}", path.stem)))


@dataclass(frozen=True)
class Piece:
    content: bytes | None  # None where the store has no such key, which is worth knowing offline
    validators: dict[str, str]  # request headers that ask whether it has changed


def folder() -> Path:
    return home() / "cache"


def cap() -> int:
    return gigabytes_from("GRAPHCAST_CACHE_GB", DEFAULT_GB)


def store_name(url: str) -> str:
    url = url.rstrip("/")
    readable = re.sub(r"[^\w.-]", "_", without_secrets(url).rpartition("/")[2])[:80]
    return f"{readable}-{hashlib.sha256(url.encode()).hexdigest()[:12]}"


def path_of(url: str, key: str, *, layout: bool = False) -> Path:
    """Return the cache file for a key of a remote store.

    `layout` marks the metadata that is needed to open the store, which is evicted last.
    """
    kind = "layout" if layout else "values"
    return folder() / "stores" / store_name(url) / kind / f"_{quote(key, safe='')}"


def load(path: Path) -> Piece | None:
    """Return the piece, or None if it is absent, damaged or in another format."""
    try:
        with path.open("rb") as stream:
            header, content = json.loads(stream.readline()), stream.read()
        if (header["format"], header["crc32"]) != (FORMAT, zlib.crc32(content)):
            return None
        piece = Piece(content if header["exists"] else None, header["validators"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    _note_use(path)
    return piece


def save(path: Path, piece: Piece) -> None:
    """Cache the piece if there is room. A failure raises `InputError` only within `keeping`."""
    limit = cap()
    if is_bypassed():
        return
    try:
        with disks.explaining_a_full_disk(folder(), folder()):
            _save(path, piece, limit)
    except (OSError, InputError) as error:
        if _keeping:
            raise InputError(str(error)) from error
        if isinstance(error, OSError):
            note_unwritable()


def bypassed() -> AbstractContextManager[bool]:
    """Within this block, what is fetched is not cached, and so evicts nothing."""
    return setting(_bypassing, True)


def is_bypassed() -> bool:
    return _bypassing.get()


def discard(path: Path) -> None:
    with suppress(OSError):  # the cache may be read-only
        writing.remove(path, _PIECE)


def _save(path: Path, piece: Piece, limit: int) -> None:
    content = piece.content or b""
    facts = {"exists": piece.content is not None, "validators": piece.validators}
    header = json.dumps({"format": FORMAT, "crc32": zlib.crc32(content), **facts}).encode() + b"\n"
    size, capped = len(header) + len(content), _capped()
    with capped.locked():
        if size > limit or capped.reserve(size, limit):
            raise InputError(
                f"That does not fit in the cache's {format_size(limit)}. Raise GRAPHCAST_CACHE_GB, "
                "or make room with `graphcast cache clear NAME`."
            )
        writing.write_whole(path, header, content)
        _note_use(path)


@contextmanager
def keeping(name: str) -> Iterator[None]:
    """Protect all cloud data that is read in this block from eviction, until `name` is cleared."""
    require_writable()
    pieces: set[Path] = set()
    _keeping.append(pieces)
    try:
        yield
        with _capped().locked():
            _append(folder() / "kept" / f"{quote(name, safe='')}.txt", pieces)
    finally:
        _keeping[:] = [others for others in _keeping if others is not pieces]


def kept() -> dict[str, set[Path]]:
    lists = filter(_LIST.is_at, sorted(folder().glob("kept/*.txt")))
    return {unquote(file.stem): _listed(file) for file in lists}


def usage() -> dict[str, int]:
    """Return the cached bytes of each store, by the store's name."""
    sizes: Counter[str] = Counter()
    for path, size in _scan().items():
        sizes[path.parts[-3]] += size
    return sizes


def clear(store: str | None = None) -> None:
    """Remove the pieces that are neither kept nor in use, from one store or from all."""
    _capped().clear(lambda path: store in (None, path.parts[-3]))


def release(name: str) -> None:
    """Stop keeping the pieces listed under `name`, and remove those that nothing else needs."""
    with _capped().locked():
        pieces = kept()[name]
        writing.remove(folder() / "kept" / f"{quote(name, safe='')}.txt", _LIST)
        for path in _idle(pieces):
            if path.parent.name != "layout":
                writing.remove(path, _PIECE)


def _capped() -> CappedFolder:
    return CappedFolder(folder(), _scan, _idle, _evict)


def _scan() -> dict[Path, int]:
    """Return each piece's bytes: values before layouts, and the least recently read first."""
    found = {}
    for path in filter(_PIECE.is_at, folder().glob("stores/*/*/_*")):
        with suppress(FileNotFoundError):
            found[path] = path.stat()
    in_order = sorted(found, key=lambda p: (p.parent.name == "layout", found[p].st_mtime_ns))
    return {path: found[path].st_size for path in in_order}


def _evict(path: Path) -> None:
    writing.remove(path, _PIECE)
    writing.remove_if_empty(path.parent)
    writing.remove_if_empty(path.parent.parent)


def _idle(paths: Iterable[Path]) -> list[Path]:
    """Return the pieces that are neither kept nor read by another live process.

    This process may evict its own older pieces, since it holds in memory what it works on.
    """
    protected = {path for pieces in (*kept().values(), *_keeping) for path in pieces}
    own = _reader(folder(), os.getpid())[0]
    for file in set(filter(_READER.is_at, folder().glob("readers/*.txt"))) - {own}:
        if locks.is_held(file.with_suffix(".lock")):
            protected |= _listed(file)
        else:  # its process has ended
            writing.remove(file, _READER)
            writing.remove(file.with_suffix(".lock"), _READER)
    return [path for path in paths if path not in protected]


def _note_use(path: Path) -> None:
    for pieces in _keeping:
        pieces.add(path)
    with suppress(OSError):  # a cache that is read-only still serves
        os.utime(path)
        file, _, noted = _reader(folder(), os.getpid())
        if path not in noted:
            noted.add(path)
            _append(file, {path})


@cache
def _reader(cache_folder: Path, _process: int) -> tuple[Path, "BaseFileLock", set[Path]]:
    """Return this process's list file, the lock that shows it is alive, and the pieces listed."""
    file = cache_folder / "readers" / f"{uuid.uuid4().hex}.txt"
    lock = locks.lock(file.with_suffix(".lock"))
    lock.acquire()
    writing.append(file, [])
    return file, lock, set()


def _append(file: Path, pieces: set[Path]) -> None:
    writing.append(file, (path.relative_to(folder()).as_posix() for path in pieces))


def _listed(file: Path) -> set[Path]:
    root = folder()
    return {root / line for line in file.read_text(encoding="utf-8").splitlines()}
