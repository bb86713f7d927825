"""Read from a URL through the cache, using the cache alone when the network is down."""

import threading
import time
import warnings
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from graphcast._util.errors import InputError
from graphcast.cloud import cache, metering, transfer

_ASK_IF_CHANGED = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_ZARR_GUESSES = "zarr.json", ".zgroup", ".zattrs", ".zmetadata"
_OFFLINE_SECONDS = 60  # a dead network then costs one timeout, not one for every piece
_failures: dict[str, tuple[float, str]] = {}  # the time and the reason, by host
_piece_locks = [threading.Lock() for _ in range(64)]  # two threads fetch one piece once
_one_range = threading.Lock()  # until ranges are known to work, each may bring a whole file


@dataclass(eq=False)
class Remote:
    """A remote store or file that is read through the cache.

    Each cached piece is checked against the server once, in case the store was rewritten.
    """

    url: str
    opening: bool = False
    hides_absence: bool = False  # as a bucket that cannot be listed does, by answering 403
    failure: str = ""  # why the last read could not ask the server
    _takes_ranges: bool = False
    _current: set[Path] = field(default_factory=set)
    _last_read: set[Path] = field(default_factory=set)

    def read(self, key: str = "", part: slice | None = None, called: str = "") -> bytes | None:
        """Return the bytes of `key`, or of a `part` of it, or None if there is no such key."""
        self._last_read.add(path := self._path(key, part))
        host = urlsplit(transfer.address(self.url)).netloc
        with _piece_locks[hash(path) % len(_piece_locks)]:
            known = cache.load(path)
            if known and path in self._current:
                return known.content
            failed_at, reason = _failures.get(host, (-_OFFLINE_SECONDS, ""))
            if known and time.monotonic() < failed_at + _OFFLINE_SECONDS:
                self.failure = reason
                return known.content
            try:
                with ExitStack() as turn:
                    turn.enter_context(_one_range if part else nullcontext())
                    if self._takes_ranges:
                        turn.close()
                    piece = self._fetch(key, part, known)
            except transfer.TransferError as error:
                self.failure = str(error)
                if not known:
                    raise InputError(self._lacking(called or self._called(key), error)) from None
                _failures[host] = time.monotonic(), self.failure
                return known.content
            _failures.pop(host, None)
            self.failure = ""
            if piece.content is None and known and known.content and not self.opening:
                return None  # it may be back tomorrow, and offline the copy is still of use
            if piece != known:
                cache.save(path, piece)
            self._current.add(path)
            return piece.content

    def has(self, key: str, part: slice | None = None) -> bool:
        """Return whether this piece is in the cache."""
        return self._path(key, part).exists()

    def cached(self, key: str) -> bytes | None:
        """Return what the cache has of `key`, without asking the server."""
        known = cache.load(self._path(key, None))
        return known.content if known else None

    def forget(self, key: str, part: slice | None) -> None:
        """Drop a piece that could not be decoded, so that it is fetched again."""
        for path in self._path(key, part), self._path(key, None):
            cache.discard(path)

    def begin_reading(self) -> None:
        self._last_read = set()

    def forget_reading(self) -> None:
        """Drop all the pieces that were read since `begin_reading`."""
        for path in list(self._last_read):
            cache.discard(path)

    def _path(self, key: str, part: slice | None) -> Path:
        span = transfer.http_range(part) if part else ""
        return cache.path_of(self.url, key + span, layout=self.opening)

    def _fetch(self, key: str, part: slice | None, known: cache.Piece | None) -> cache.Piece:
        whole_path = self._path(key, None)
        whole = cache.load(whole_path) if part and whole_path in self._current else None
        if part and whole and whole.content:
            return cache.Piece(whole.content[part], whole.validators)
        url, validators = transfer.beneath(self.url, key), known.validators if known else {}
        with transfer.Transfer(url, part, validators, patient=not known) as answer:
            self._takes_ranges = answer.status != 200 if part else self._takes_ranges
            if known and answer.status == 304:
                return known
            is_hidden = answer.status == 403 and (self.hides_absence or key in _ZARR_GUESSES)
            if answer.status == 404 or is_hidden:
                return cache.Piece(None, {})
            content = bytearray()
            for block in answer.blocks():
                content += block
                metering.count(len(block))
        stated = {
            ask: answer.headers[h] for h, ask in _ASK_IF_CHANGED.items() if h in answer.headers
        }
        if part and answer.status == 200:
            warnings.warn("The server ignores byte ranges, so whole files are read.", stacklevel=1)
            cache.save(whole_path, cache.Piece(bytes(content), stated))
            self._current.add(whole_path)
            content = content[part]
        return cache.Piece(bytes(content), stated)

    def _called(self, key: str) -> str:
        url = transfer.without_secrets(self.url)
        return (
            url if self.opening or not key else f"{key.partition('/')[0]} at this time from {url}"
        )

    def _lacking(self, what: str, reason: Exception) -> str:
        return f"Cannot read {what}: {reason}, and it is not in the cache ({cache.folder()})."
