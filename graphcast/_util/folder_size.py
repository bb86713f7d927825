"""Track the size of a capped folder, so that adding a file needs no scan of the folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from graphcast._util.locks import lock
from graphcast._util.writing import write_whole

if TYPE_CHECKING:
    from filelock import BaseFileLock

HEADROOM = 0.05  # the share of the cap that eviction frees, so that scans are rare in a full folder


@dataclass(frozen=True)
class FolderSize:
    """A running total of a folder's size in bytes, kept in a file inside the folder.

    It may still count files that were deleted, so a caller that finds it at the cap scans the
    folder and corrects it.
    """

    folder: Path

    def locked(self) -> "BaseFileLock":
        """Return the lock that must be held for every change to the folder."""
        return lock(self.folder / ".graphcast-lock")

    def read(self) -> float:
        """Return the recorded size in bytes, or infinity if it is unknown."""
        try:
            return int((self.folder / ".graphcast-size").read_bytes())
        except (FileNotFoundError, ValueError):
            return float("inf")

    def write(self, size: float) -> None:
        write_whole(self.folder / ".graphcast-size", b"%d" % size)
