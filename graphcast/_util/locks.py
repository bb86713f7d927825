"""Lock files, to coordinate processes."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock


def lock(path: Path, timeout: float = -1) -> "BaseFileLock":
    """Return a lock that any thread may release, and that ends with its process."""
    from filelock import FileLock

    return FileLock(path, timeout, thread_local=False)


def is_held(lock_file: Path) -> bool:
    try:
        with lock(lock_file, timeout=0):
            return False
    except TimeoutError:
        return True
