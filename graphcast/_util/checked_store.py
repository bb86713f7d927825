"""Read a Zarr store that this package wrote, verifying each file against its checksum."""

from collections.abc import AsyncIterator
from pathlib import Path

import xarray as xr
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import LocalStore

from graphcast._util import checksums
from graphcast._util.writing import PARTIAL


class CheckedStore(LocalStore):
    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        content = await super().get(checksums.current(self.root, key), prototype, byte_range)
        if byte_range is None:  # format 2 of Zarr reads only whole files
            held = None if content is None else content.as_numpy_array().data
            checksums.check(self.root, key, held)
        return content

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        async for name in super().list_dir(prefix):
            # A result without times has only its checksums in that folder.
            is_no_array = not prefix and name == "time" and not await self.exists("time/.zarray")
            if not (name.startswith(PARTIAL) or name.endswith(".partial") or is_no_array):
                yield name


def open_checked(path: Path) -> xr.Dataset:
    """Open the store lazily. Reading a damaged part of it raises `InputError`."""
    if checksums.is_sealed(path):
        checksums.check_layout(path)
    options = {"cache": False, "decode_timedelta": True, "consolidated": False, "zarr_format": 2}
    store = CheckedStore(path.absolute(), read_only=True)
    return xr.open_dataset(store, engine="zarr", **options)  # type: ignore[arg-type]
