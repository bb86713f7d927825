"""Helpers for errors, progress, signals, safe writing and formatting."""

from typing import TYPE_CHECKING

from graphcast._util.lazy_imports import import_on_first_use

if TYPE_CHECKING:
    from graphcast._util.disks import explaining_a_full_disk
    from graphcast._util.errors import OUT_OF_MEMORY, ReadError
    from graphcast._util.formatting import (
        write_count,
        write_duration,
        write_latitude,
        write_longitude,
        write_place,
        write_time,
    )
    from graphcast._util.progress import portion
    from graphcast._util.writing import replacing, scratch, starting_with
else:
    __getattr__, __dir__ = import_on_first_use(__name__)
