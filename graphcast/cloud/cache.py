"""Pieces of cloud stores on disk, under a cap. The least recently read go first.

A piece is one file: a line of JSON, then the bytes as they were served. Lists of pieces protect
them: one under `kept/` for each talk, and one under `readers/` for each running process.
"""

import hashlib
import json
import os
import re
import shutil
import uuid
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from graphcast._util.errors import InputError
from graphcast.cloud.home import format_size, gigabytes_from, home
from graphcast.cloud.transfer import without_secrets

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 1
DEFAULT_GB = 20
_keeping: list[set[Path]] = []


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
    """The layout is what it takes to open a store, so it is the last to go."""
    kind = "layout" if layout else "values"
    return folder() / "stores" / store_name(url) / kind / f"_{quote(key, safe='')}"


def load(path: Path) -> Piece | None:
    try:
        with path.open("rb") as stream:
            header, content = json.loads(stream.readline()), stream.read()
    except (FileNotFoundError, ValueError):
        return None
    if zlib.crc32(content) != header["crc32"]:
        return None
    _note_use(path)
    return Piece(content if header["exists"] else None, header["validators"])


def save(path: Path, piece: Piece) -> None:
    """Unless no room can be made for it."""
    content = piece.content or b""
    facts = {"exists": piece.content is not None, "validators": piece.validators}
    header = json.dumps({"format": FORMAT, "crc32": zlib.crc32(content), **facts}).encode() + b"\n"
    size, limit = len(header) + len(content), cap()
    with _locked():
        tally = folder() / "size"  # spares a walk through the cache for every piece
        try:
            total = int(tally.read_text())
        except (FileNotFoundError, ValueError):
            total = limit
        if total + size > limit and size <= limit:
            total = _evict(down_to=min(limit - size, int(0.95 * limit)))
        if total + size <= limit:
            tally.write_text(str(total + size))
            path.parent.mkdir(parents=True, exist_ok=True)
            with (folder() / "draft").open("wb") as stream:
                stream.writelines([header, content])
            (folder() / "draft").replace(path)
            _note_use(path)
        elif _keeping:
            raise InputError(
                f"That does not fit in the cache's {format_size(limit)}. Raise GRAPHCAST_CACHE_GB, "
                "or make room with `graphcast cache clear NAME`."
            )


@contextmanager
def keeping(name: str) -> Iterator[None]:
    """Whatever is read from the cloud in this block stays, until it is cleared by this name."""
    pieces: set[Path] = set()
    _keeping.append(pieces)
    try:
        yield
        with _locked():
            _append(folder() / "kept" / f"{quote(name, safe='')}.txt", pieces)
    finally:
        _keeping[:] = [others for others in _keeping if others is not pieces]


def kept() -> dict[str, set[Path]]:
    return {unquote(file.stem): _listed(file) for file in sorted(folder().glob("kept/*.txt"))}


def usage() -> dict[str, int]:
    """Bytes, by the name of the store."""
    sizes: Counter[str] = Counter()
    for path, stat in _pieces().items():
        sizes[path.parts[-3]] += stat.st_size
    return sizes


def clear(store: str | None = None) -> None:
    """All that is neither kept nor in use."""
    with _locked():
        _evict(down_to=-1, store=store)


def release(name: str) -> None:
    """Stop keeping it, and remove what nothing else needs."""
    with _locked():
        pieces = kept()[name]
        (folder() / "kept" / f"{quote(name, safe='')}.txt").unlink()
        for path in pieces - _protected():
            if path.parent.name != "layout":
                path.unlink(missing_ok=True)


def _evict(down_to: int, store: str | None = None) -> int:
    pieces, protected = _pieces(), _protected()
    total = sum(stat.st_size for stat in pieces.values())
    by_age = sorted(pieces, key=lambda p: (p.parent.name == "layout", pieces[p].st_mtime_ns))
    for path in by_age:
        if total > down_to and path not in protected and store in (None, path.parts[-3]):
            path.unlink(missing_ok=True)
            total -= pieces[path].st_size
    for emptied in folder().glob("stores/*"):
        if not any(emptied.glob("*/*")):
            shutil.rmtree(emptied)
    (folder() / "size").write_text(str(total))
    return total


def _pieces() -> dict[Path, os.stat_result]:
    found = {}
    for path in folder().glob("stores/*/*/_*"):
        with suppress(FileNotFoundError):
            found[path] = path.stat()
    return found


def _protected() -> set[Path]:
    """A process may give up its own older pieces, since it holds in memory what it works on."""
    from filelock import FileLock, Timeout

    protected = {path for pieces in (*kept().values(), *_keeping) for path in pieces}
    own = _reader(folder(), os.getpid())[0]
    for file in set(folder().glob("readers/*.txt")) - {own}:
        try:
            with FileLock(file.with_suffix(".lock"), timeout=0):
                file.unlink()  # its process has ended
            file.with_suffix(".lock").unlink(missing_ok=True)
        except Timeout:
            protected |= _listed(file)
    return protected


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
    """This process's list, and the lock that shows others that it is still running."""
    from filelock import FileLock

    file = cache_folder / "readers" / f"{uuid.uuid4().hex}.txt"
    lock = FileLock(file.with_suffix(".lock"), thread_local=False)
    lock.acquire()
    file.touch()
    return file, lock, set()


def _append(file: Path, pieces: set[Path]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a", encoding="utf-8") as stream:
        stream.writelines(f"{path.relative_to(folder()).as_posix()}\n" for path in pieces)


def _listed(file: Path) -> set[Path]:
    root = folder()
    return {root / line for line in file.read_text(encoding="utf-8").splitlines()}


def _locked() -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(folder() / "lock")
