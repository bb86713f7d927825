"""Keep a folder under a size cap, by evicting the entries that were used least recently."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from graphcast._util.locks import lock
from graphcast._util.writing import write_whole

if TYPE_CHECKING:
    from filelock import BaseFileLock

HEADROOM = 0.05  # the share that eviction frees beyond the need, so that scans are rare


@dataclass(frozen=True)
class CappedFolder:
    """A folder with a running total of its size, so that adding an entry needs no scan.

    The total may still count entries that were deleted. It is corrected when it reaches the cap.
    """

    path: Path
    scan: Callable[[], dict[Path, int]]  # returns each entry's bytes, in the order of eviction
    idle: Callable[[Iterable[Path]], list[Path]]  # returns those entries that may be evicted
    evict: Callable[[Path], None]

    def locked(self) -> "BaseFileLock":
        """Return the lock that must be held for every change to the folder."""
        return lock(self.path / ".graphcast-lock")

    def total(self) -> float:
        """Return the running total in bytes, or infinity if it is unknown."""
        try:
            return int((self.path / ".graphcast-size").read_bytes())
        except (FileNotFoundError, ValueError):
            return inf

    def reserve(self, needed: int, cap: int, free_disk: float = inf) -> int:
        """Make room for `needed` bytes and add them to the total. The caller holds the lock.

        Returns:
            The bytes that eviction cannot free. Unless that is 0, nothing is evicted or reserved.
        """
        total = self.total()
        if needed > min(free_disk, cap - total):
            sizes = self.scan()
            idle, total = self.idle(sizes), sum(sizes.values())
            room = min(free_disk, cap - total)
            if (lacking := needed - room - sum(sizes[entry] for entry in idle)) > 0:
                self._record(total)
                return int(lacking)
            wanted = needed + HEADROOM * total if room < needed else needed
            for entry in idle:
                if room < wanted or not sizes[entry]:
                    self.evict(entry)
                    room, total = room + sizes[entry], total - sizes[entry]
        self._record(total + needed)
        return 0

    def clear(self, is_chosen: Callable[[Path], bool] = lambda _: True) -> None:
        """Evict all the idle entries, or the chosen ones among them."""
        with self.locked():
            for entry in filter(is_chosen, self.idle(self.scan())):
                self.evict(entry)
            self._record(sum(self.scan().values()))

    def _record(self, total: float) -> None:
        write_whole(self.path / ".graphcast-size", b"%d" % total)
