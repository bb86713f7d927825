"""Wrap a `Remote` as a read-only Zarr store."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NoReturn

import numpy as np
import zarr
from zarr.abc.store import ByteRequest, RangeByteRequest, Store, SuffixByteRequest
from zarr.core.buffer import Buffer, BufferPrototype

from graphcast.cloud.remote import Remote

_COMPRESSED = 0.72  # of ERA5's chunks, in WeatherBench 2's and ARCO's stores


class RemoteStore(Store):
    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, remote: Remote) -> None:
        super().__init__(read_only=True)
        self.remote = remote

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RemoteStore) and other.remote.url == self.remote.url

    @cached_property
    def group(self) -> Any:
        """The store's arrays. Ask for it while the remote is `opening`."""
        return zarr.open_consolidated(self, mode="r")

    def to_fetch(self, name: str, positions: Iterable[np.ndarray]) -> dict[str, int]:
        """Return about how large each chunk is that holds these positions and is not cached."""
        array = self.group[name]
        size = prod(array.chunks) * array.dtype.itemsize * (_COMPRESSED if array.compressors else 1)
        touched = (np.unique(p // n).tolist() for p, n in zip(positions, array.chunks, strict=True))
        keys = (f"{name}/{array.metadata.encode_chunk_key(c)}" for c in product(*touched))
        return {f"{self.remote.url}/{key}": int(size) for key in keys if not self.remote.has(key)}

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        part = _as_slice(byte_range) if byte_range else None
        content = await asyncio.to_thread(self.remote.read, key, part)
        return None if content is None else prototype.buffer.from_bytes(content)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, part) for key, part in key_ranges))

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(self.remote.read, key) is not None

    async def set(self, key: str, value: Buffer) -> NoReturn:
        raise NotImplementedError("The store is read-only.")

    async def delete(self, key: str) -> NoReturn:
        raise NotImplementedError("The store is read-only.")

    def list(self, *_: Any) -> AsyncIterator[str]:
        raise NotImplementedError("HTTP cannot list a store.")

    list_prefix = list_dir = list  # type: ignore[assignment]


def _as_slice(request: ByteRequest) -> slice:
    if isinstance(request, SuffixByteRequest):
        return slice(-request.suffix, None)
    if isinstance(request, RangeByteRequest):
        return slice(request.start, request.end)
    return slice(request.offset, None)
