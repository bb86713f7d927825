"""From what the user names to one lazy, canonical dataset."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from graphcast import demo
from graphcast.errors import InputError
from graphcast.weather.canonical import canonical_fields
from graphcast.weather.merge import merge_fields

Source = str | os.PathLike[str] | xr.Dataset
Sources = Source | Sequence[Source]
_SUFFIXES = (".nc", ".nc4", ".netcdf", ".zarr")


def open_weather(sources: Sources) -> xr.Dataset:
    """Open "demo", a file, folder, glob or dataset, or a list of them, as one dataset.

    It is lazy, and has GraphCast's long names and SI units on (time, level, latitude, longitude).
    """
    fields: list[xr.DataArray] = []
    notes: list[dict] = []
    forecasts: list[str] = []
    for source in listed(sources):
        for place in [source] if isinstance(source, xr.Dataset) else locate(source):
            dataset = place if isinstance(place, xr.Dataset) else _open(place)
            name = "the dataset" if isinstance(place, xr.Dataset) else place
            if "prediction_timedelta" in dataset.coords:
                forecasts.append(name)
                continue  # one saved among the data must not pass for what happened
            try:
                fields += canonical_fields(dataset)
            except InputError as error:
                raise InputError(f"Cannot use {name}: {error}.") from None
            notes.append(dataset.attrs)
    if forecasts and not fields:
        raise InputError(f"Expected weather, but {forecasts[0]} is a forecast.")
    if not fields:
        raise InputError("The data holds no field on latitude and longitude.")
    weather = merge_fields(fields)
    if any(attributes.get("simulated") for attributes in notes):
        weather.attrs["simulated"] = "yes"
    return weather


def open_climatology(sources: Sources) -> xr.Dataset:
    """Like `open_weather`, for means on `dayofyear` and `hour`, on either, or on neither."""
    named = [demo.CLIMATOLOGY if isinstance(s, str) and s == "demo" else s for s in listed(sources)]
    climatology = open_weather(named)
    if climatology.sizes.get("time", 1) > 1:
        raise InputError(
            "Expected a climatology on `dayofyear` and `hour`, or a single mean, "
            f"got {climatology.sizes['time']} times."
        )
    return climatology.squeeze("time", drop=True) if "time" in climatology.dims else climatology


def locate(source: str | os.PathLike[str]) -> list[str]:
    """The files and stores that a name stands for."""
    if source == "demo":
        return [str(demo.WEATHER)]
    text = os.path.expanduser(source)
    if "://" in text:
        return [text]
    matches = [text] if os.path.exists(text) else sorted(glob.glob(text, recursive=True))
    if not matches:
        raise InputError(f"There is no file or folder {text}.")
    places = [str(place) for match in matches for place in _contents(Path(match))]
    if not places:
        raise InputError(f"{text} holds no NetCDF file or Zarr store.")
    return places


def listed(sources: Sources) -> Sequence[Source]:
    return [sources] if isinstance(sources, str | os.PathLike | xr.Dataset) else sources


def _contents(path: Path) -> list[Path]:
    if path.is_file() or (path / ".zgroup").exists() or (path / "zarr.json").exists():
        return [path]
    visible = (entry for entry in path.iterdir() if not entry.name.startswith("."))
    return sorted(entry for entry in visible if entry.suffix.lower() in _SUFFIXES)


def _open(place: str) -> xr.Dataset:
    engine = None if os.path.isfile(place) else "zarr"
    try:
        return xr.open_dataset(place, engine=engine, decode_timedelta=True, cache=False)
    except Exception as error:  # each backend has its own exceptions for a broken file
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"Cannot read {place} as NetCDF or Zarr ({reason}).") from error
