"""Read from a URL through the cache, using the cache alone when the server is out of reach."""

import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from graphcast.cloud import cache, metering, transfer
from graphcast.cloud.transfer import RefusedError, TransferError

_ASK_IF_CHANGED = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_ZARR_GUESSES = "zarr.json", ".zgroup", ".zattrs", ".zmetadata"
_OFFLINE_SECONDS = 60  # a dead network then costs one timeout, not one for every piece
_failures: dict[str, tuple[float, TransferError]] = {}  # the time and the reason, by host
_piece_locks = [threading.Lock() for _ in range(64)]  # two threads fetch one piece once
_one_range = threading.Lock()  # until ranges are known to work, each may bring a whole file


@dataclass(eq=False)
class Remote:
    """A remote store or file that is read through the cache.

    Each cached piece is checked against the server once, in case the store was rewritten.

    A bucket that cannot be listed answers 403 for a missing key, but so does a blocked network, for
    every key. So a 403 means a missing key only while the server gives one of the `landmarks`.
    """

    url: str
    opening: bool = False
    landmarks: Sequence[str] = ()  # keys of which at least one should be there
    failure: TransferError | None = None  # why the last read could not ask the server
    _last_given: str = ""  # the key, which is the best landmark
    _refused_at: float = -_OFFLINE_SECONDS
    _reaches: dict[tuple[str, int], bool] = field(default_factory=dict)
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
            failed_at, reason = _failures.get(host, (-_OFFLINE_SECONDS, None))
            if known and time.monotonic() < failed_at + _OFFLINE_SECONDS:
                self.failure = reason
                return known.content
            try:
                with ExitStack() as turn:
                    turn.enter_context(_one_range if part else nullcontext())
                    if self._takes_ranges:
                        turn.close()
                    piece = self._fetch(key, part, known)
            except TransferError as error:
                self.failure = copy(error)  # which leaves its traceback behind
                if not known:
                    raise self._lacking(called or self._called(key), error) from None
                if not isinstance(error, RefusedError):  # which may be of this bucket alone
                    _failures[host] = time.monotonic(), self.failure
                return known.content
            _failures.pop(host, None)
            self.failure = None
            if piece.content is None and known and known.content and not self.opening:
                return None  # it may be back tomorrow, and offline the copy is still of use
            if piece != known:
                cache.save(path, piece)
            self._current.add(path)
            return piece.content

    def reaches(self, key: str, size: int, called: str = "") -> bool:
        """Return whether the server has at least `size` bytes of `key`. It is asked only once."""
        with _piece_locks[hash(key) % len(_piece_locks)]:
            if (key, size) not in self._reaches:
                try:
                    self._reaches[key, size] = self._has_last_byte(key, size)
                except TransferError as error:
                    self.failure = copy(error)
                    raise self._lacking(called or self._called(key), error) from None
            return self._reaches[key, size]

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
            if self._is_absent(key, answer):
                return cache.Piece(None, {})
            if known and answer.status == 304:
                return known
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

    def _has_last_byte(self, key: str, size: int) -> bool:
        with transfer.Transfer(transfer.beneath(self.url, key), slice(size - 1, size)) as answer:
            if answer.status == 416 or self._is_absent(key, answer):
                return False
            if answer.status == 206:
                return any(answer.blocks())
            return int(answer.headers.get("Content-Length", size)) >= size  # it ignores ranges

    def _is_absent(self, key: str, answer: transfer.Transfer) -> bool:
        """Return whether the answer means that there is no such key. A failure is raised."""
        landmarks = _ZARR_GUESSES if key in _ZARR_GUESSES else self.landmarks
        if answer.status == 404 or (answer.status == 403 and self._gives_any(landmarks)):
            return True
        answer.raise_if_failed()
        self._last_given, self._refused_at = key, -_OFFLINE_SECONDS
        return False

    def _gives_any(self, landmarks: Sequence[str]) -> bool:
        if not landmarks or time.monotonic() < self._refused_at + _OFFLINE_SECONDS:
            return False
        for key in filter(None, [self._last_given, *landmarks]):
            with transfer.Transfer(transfer.beneath(self.url, key), slice(0, 1)) as answer:
                if answer.status in (200, 206):
                    self._last_given = key
                    return True
        self._refused_at = time.monotonic()
        return False

    def _called(self, key: str) -> str:
        url = transfer.without_secrets(self.url)
        return (
            url if self.opening or not key else f"{key.partition('/')[0]} at this time from {url}"
        )

    def _lacking(self, what: str, reason: TransferError) -> TransferError:
        return reason.reworded(
            f"Cannot read {what}: {reason}, and it is not in the cache ({cache.folder()})."
        )
