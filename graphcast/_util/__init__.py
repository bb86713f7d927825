"""Helpers for errors, progress, signals and safe writing, none of them specific to weather."""

from graphcast._util.disks import explaining_a_full_disk
from graphcast._util.errors import OUT_OF_MEMORY, ReadError
from graphcast._util.writing import scratch

__all__ = ["OUT_OF_MEMORY", "ReadError", "explaining_a_full_disk", "scratch"]
