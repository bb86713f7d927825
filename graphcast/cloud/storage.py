"""Locate GRAPHCAST_HOME, the folder for everything that is downloaded."""

import os
import re
import warnings
from functools import cache
from pathlib import Path

from graphcast._util.disks import can_write
from graphcast._util.errors import InputError
from graphcast._util.writing import scratch_folder


def home() -> Path:
    if chosen := os.environ.get("GRAPHCAST_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("graphcast-explorer", appauthor=False)


def writable(name: str) -> Path:
    """Return the folder `name` in GRAPHCAST_HOME, or a temporary one if that is unwritable."""
    if can_write(home() / name):
        return home() / name
    (stand_in := _temporary_home(home()) / name).mkdir(exist_ok=True)
    return stand_in


def note_unwritable() -> None:
    warnings.warn(f"{_unwritable()}, so nothing is kept for next time.", stacklevel=1)


def require_writable() -> None:
    """Raise `InputError` if GRAPHCAST_HOME cannot be written."""
    if not can_write(home()):
        raise InputError(f"{_unwritable()}; set it to a folder that can.")


def _unwritable() -> str:
    return f"GRAPHCAST_HOME ({home()}) cannot be written"


@cache
def _temporary_home(_real: Path) -> Path:
    return scratch_folder()


def gigabytes_from(variable: str, default: int) -> int:
    """Read a size in gigabytes from an environment variable, and return it in bytes."""
    text = os.environ.get(variable) or str(default)
    if not re.fullmatch(r"\d+\.?\d*", text):
        raise InputError(f"Expected {variable} to be a number such as {default}, got {text!r}.")
    return int(float(text) * 1e9)


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
