"""Helpers for errors, progress, signals, safe writing and formatting."""

from graphcast._util.disks import explaining_a_full_disk
from graphcast._util.errors import OUT_OF_MEMORY, ReadError
from graphcast._util.formatting import (
    write_duration,
    write_latitude,
    write_longitude,
    write_place,
    write_time,
)
from graphcast._util.writing import scratch

__all__ = [
    "OUT_OF_MEMORY",
    "ReadError",
    "explaining_a_full_disk",
    "scratch",
    "write_duration",
    "write_latitude",
    "write_longitude",
    "write_place",
    "write_time",
]
