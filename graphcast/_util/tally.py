"""A running total of a capped folder's size, which spares a walk through it for each addition."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from graphcast._util.locks import lock
from graphcast._util.writing import write_whole

if TYPE_CHECKING:
    from filelock import BaseFileLock

HEADROOM = 0.05  # the share of the cap that eviction frees, so that walks are rare in a full folder


@dataclass(frozen=True)
class Tally:
    """It may count what has gone since. Whoever finds it at the cap walks, and corrects it."""

    folder: Path

    def locked(self) -> "BaseFileLock":
        """Return the lock that every change to the folder is made under."""
        return lock(self.folder / ".graphcast-lock")

    def read(self) -> float:
        """Return the bytes, or infinity if they are unknown."""
        try:
            return int((self.folder / ".graphcast-size").read_bytes())
        except (FileNotFoundError, ValueError):
            return float("inf")

    def write(self, size: float) -> None:
        write_whole(self.folder / ".graphcast-size", b"%d" % size)
