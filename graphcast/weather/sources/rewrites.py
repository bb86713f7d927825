"""Detect a file that was rewritten while open, since its new values would get the old axes.

The test is of the files' sizes and modification times. So it misses values that are overwritten in
a Zarr store with nested chunks, unless its axes or metadata change too.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from graphcast._util import checksums
from graphcast._util.errors import InputError
from graphcast._util.netcdf import Stamp, stamp

# In an array's folder, what Zarr touches when it writes there; "" is the folder itself.
_OF_AN_ARRAY = ("", ".zarray", "zarr.json", "c")


@dataclass(frozen=True)
class Unchanged:
    """The files that one variable is read from, as they were when it was opened."""

    name: Path
    stamps: dict[Path, Stamp]

    @classmethod
    def of(cls, place: Path, variable: str, axes: Sequence[Hashable]) -> Self:
        path = place.absolute()
        if path.is_file():
            files = [path]
        elif checksums.is_sealed(path):  # it may be growing, and each chunk is checked anyway
            files = [path / checksums.FOLDER / checksums.LAYOUT]
        else:
            files = [path / str(name) / part for name in (variable, *axes) for part in _OF_AN_ARRAY]
        return cls(place, {file: found for file in files if (found := stamp(file))})

    def check(self) -> None:
        now = {file: stamp(file) for file in self.stamps}
        # A removed file is still read whole, or fails. A removed chunk would be read as NaN.
        if now != self.stamps and now != {self.name.absolute(): ()}:
            raise InputError(
                f"{self.name} was changed or removed after it was opened. Open it again; in the "
                "explorer, restart the server."
            )
