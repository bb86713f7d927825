"""The folder for everything that is downloaded."""

import os
from pathlib import Path


def home() -> Path:
    if chosen := os.environ.get("GRAPHCAST_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("graphcast-explorer", appauthor=False)


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
