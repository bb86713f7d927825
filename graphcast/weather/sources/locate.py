"""Resolve a source's name to files and stores."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from graphcast import demo
from graphcast._util.errors import InputError
from graphcast._util.netcdf import signature
from graphcast.cloud.downloads import SAMPLES
from graphcast.cloud.transfer import without_secrets
from graphcast.weather.sources.archives import STORES
from graphcast.weather.sources.feeds import FEEDS

FILE_SUFFIXES = (".nc", ".nc4", ".netcdf", ".grib", ".grib1", ".grib2", ".grb", ".grb2", ".zip")


def locate(source: str | os.PathLike[str]) -> list[str]:
    """Return the paths and URLs that a source stands for, downloading a sample if necessary."""
    if source == "demo":
        return [str(demo.WEATHER)]
    text = os.path.expanduser(source)
    if "://" in text:
        return [text]
    if isinstance(source, str) and not os.path.exists(text):
        if text in SAMPLES:
            return [str(SAMPLES[text].fetch())]
        if text in STORES:
            return [STORES[text].url]
        if text.lower() in FEEDS:
            return [FEEDS[text.lower()].url]
    found = sorted(name for name in glob.glob(text, recursive=True) if not name.endswith(".idx"))
    matches = [text] if os.path.exists(text) else found
    if not matches:
        named = (
            " `graphcast sources` lists the named ones."
            if text.startswith(("wb2", "sample"))
            else ""
        )
        raise InputError(f"There is no file or folder {text}.{named}")
    try:
        places = list(dict.fromkeys(str(p) for match in matches for p in contents(Path(match))))
    except PermissionError as error:
        raise InputError(f"Cannot read {error.filename} (permission denied).") from error
    if not places:
        raise InputError(f"{text} holds no NetCDF, GRIB or Zarr.")
    return places


def locate_all(sources: Iterable[object]) -> list[str]:
    """Return the paths and URLs of all the sources, skipping datasets in memory."""
    named = (source for source in sources if isinstance(source, str | os.PathLike))
    return [place for source in named for place in locate(source)]


def short_name(source: str | os.PathLike[str]) -> str:
    return Path(os.path.abspath(without_secrets(os.fspath(source)))).name


def contents(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Return the file or store itself, or the weather in a folder and all of its subfolders."""
    if not path.is_dir() or _is_zarr(path):
        return [path]
    if path.resolve() in above:  # a link back to a folder that contains it
        return []
    found = []
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(".") and _may_be_weather(entry):
            found += contents(entry, (*above, path.resolve()))
    return found


def _may_be_weather(path: Path) -> bool:
    if path.is_dir():
        return path.name != "lost+found"
    # GRIB often has no suffix: GFS ends its names with the lead.
    return path.suffix.lower() in FILE_SUFFIXES or (
        path.is_file() and os.access(path, os.R_OK) and signature(path) == b"GRIB"
    )


def _is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" or any(
        (path / name).exists() for name in (".zgroup", "zarr.json")
    )
