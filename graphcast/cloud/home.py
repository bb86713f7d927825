"""The folder for everything that is downloaded."""

import atexit
import os
import re
import shutil
import tempfile
from pathlib import Path

from graphcast._util.errors import InputError


def home() -> Path:
    if chosen := os.environ.get("GRAPHCAST_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("graphcast-explorer", appauthor=False)


def scratch_folder() -> Path:
    """It lasts as long as the process."""
    folder = tempfile.mkdtemp(prefix="graphcast-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def gigabytes_from(variable: str, default: int) -> int:
    """In bytes."""
    text = os.environ.get(variable) or str(default)
    if not re.fullmatch(r"\d+\.?\d*", text):
        raise InputError(f"Expected {variable} to be a number such as {default}, got {text!r}.")
    return int(float(text) * 1e9)


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
