"""Read from a URL through the cache, using the cache alone when the network is down."""

import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from graphcast._util.errors import InputError
from graphcast.cloud import cache, transfer

_ASK_IF_CHANGED = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_OFFLINE_SECONDS = 60  # a dead network then costs one timeout, not one for every piece
_failed_at: dict[str, float] = {}
_piece_locks = [
    threading.Lock() for _ in range(64)
]  # two threads that want one piece fetch it once


@dataclass(eq=False)
class Remote:
    """A remote store or file that is read through the cache.

    Each cached piece is checked against the server once, in case the store was rewritten.
    """

    url: str
    opening: bool = False
    _current: set[Path] = field(default_factory=set)
    _last_read: dict[str, Path] = field(default_factory=dict)

    def read(self, key: str = "", part: slice | None = None) -> bytes | None:
        """Return the bytes of `key`, or of a `part` of it, or None if there is no such key."""
        span = _http_range(part) if part else ""
        path = cache.path_of(self.url, key + span, layout=self.opening)
        self._last_read[key + span] = path
        host = urlsplit(transfer.address(self.url)).netloc
        with _piece_locks[hash(path) % len(_piece_locks)]:
            known = cache.load(path)
            offline = host in _failed_at and time.monotonic() < _failed_at[host] + _OFFLINE_SECONDS
            if known and (offline or path in self._current):
                return known.content
            try:
                piece = self._fetch(key, part, known)
            except transfer.TransferError as error:
                if not known:
                    raise InputError(self._lacking(key, error)) from None
                _failed_at[host] = time.monotonic()
                return known.content
            _failed_at.pop(host, None)
            if piece.content is None and known and known.content and not self.opening:
                return None  # it may be back tomorrow, and offline the copy is still of use
            if piece != known:
                cache.save(path, piece)
            self._current.add(path)
            return piece.content

    def begin_reading(self) -> None:
        self._last_read = {}

    def forget_reading(self) -> None:
        """Drop the pieces read since `begin_reading` from the cache.

        Call it when they could not be decoded, so that they are fetched again.
        """
        for path in list(self._last_read.values()):
            cache.discard(path)

    def _fetch(self, key: str, part: slice | None, known: cache.Piece | None) -> cache.Piece:
        headers = {"Range": _http_range(part), "Accept-Encoding": "identity"} if part else {}
        headers |= known.validators if known else {}
        with transfer.request(transfer.beneath(self.url, key), headers) as answer:
            if known and answer.status_code == 304:
                return known
            # A bucket that cannot be listed says 403 for the names that Zarr only tries.
            if answer.status_code == 404 or (answer.status_code == 403 and self._is_guess(key)):
                return cache.Piece(None, {})
            content = b"".join(transfer.body(answer))
            if part and answer.status_code != 206:
                content = content[part]
            stated = answer.headers
            return cache.Piece(
                content, {ask: stated[h] for h, ask in _ASK_IF_CHANGED.items() if h in stated}
            )

    def _is_guess(self, key: str) -> bool:
        return key in ("zarr.json", ".zgroup", ".zattrs", ".zmetadata")

    def _lacking(self, key: str, reason: Exception) -> str:
        url = transfer.without_secrets(self.url)
        what = (
            url if self.opening or not key else f"{key.partition('/')[0]} at this time from {url}"
        )
        return f"Cannot read {what}: {reason}, and it is not in the cache ({cache.folder()})."


def _http_range(part: slice) -> str:
    if part.start < 0:
        return f"bytes={part.start}"
    return f"bytes={part.start}-{'' if part.stop is None else part.stop - 1}"
