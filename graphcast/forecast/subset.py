"""Save a part of some weather as a local Zarr store, which resumes where it was stopped."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast._util.progress import progress_bar
from graphcast._util.stopping import saying_if_stopped, uninterrupted
from graphcast._util.writing import Kind, check_target, claimed, entries, write_whole
from graphcast.cloud import cache
from graphcast.cloud.storage import format_size
from graphcast.forecast.batch import RESUMABLE
from graphcast.forecast.digest import digest_of
from graphcast.forecast.store import Store, strays_in_zarr
from graphcast.forecast.writer import check_disk, create_zarr, open_group
from graphcast.graph import Grid
from graphcast.weather.store_format import FRAMES_LACKING
from graphcast.weather.times import format_time
from graphcast.weather.volume import fetching

_RECORD = "time/.zsubset"  # a file and no attribute, so that a user's copy does not inherit it


def _record(path: Path) -> dict:
    return json.loads((path / _RECORD).read_bytes())


def _strays(path: Path) -> list[Path]:
    own = {".zgroup", ".zattrs", ".zmetadata", *_record(path)["arrays"]}
    return [entry for entry in entries(path) if entry.name not in own] or strays_in_zarr(path)


SUBSET = Kind("a subset", lambda path: "arrays" in _record(path), _strays)


def write_subset(
    weather: xr.Dataset, places: list[str], out: Path, overwrite: bool, say: Callable[[str], object]
) -> bool:
    """Copy the frames that `out` lacks, and return whether it lacked any.

    `places` are the files and URLs that the weather is read from. Nothing goes through the cache.
    """
    times = weather.time.values
    changing = weather[[name for name in weather if "time" in weather[name].dims]]
    levels = weather.level.values if "level" in weather.dims else []
    content = [places, list(map(str, weather)), Grid.of(weather), np.array(levels), times]
    record = {"format": 1, "digest": digest_of(content), "arrays": list(weather.variables)}
    with claimed(out, SUBSET, places) as output, cache.bypassed():
        is_new = overwrite or not SUBSET.is_at(out)
        if is_new:
            check_target(out, SUBSET, overwrite)
        elif _record(out) != record:
            raise InputError(
                f"{out} is a subset of other weather. Add --overwrite to replace it, or write "
                "somewhere else."
            )
        lacking = len(times) if is_new else Store(out).attributes.get(FRAMES_LACKING, 0)
        if not lacking:
            return False
        done, frame_bytes = len(times) - lacking, 4 * sum(f[0].size for f in changing.values())
        say(f"To write: {format_size(lacking * frame_bytes)} before compression.")
        check_disk(out, frame_bytes, lacking)
        with fetching(weather.isel(time=slice(done, None))):
            if is_new:
                with output.replacing(overwrite) as draft:
                    _create(weather, draft, record)
            with saying_if_stopped(lambda: RESUMABLE):
                _fill(changing, output.path, done)
    return True


def _create(weather: xr.Dataset, path: Path, record: dict) -> None:
    statics = {n: field.values for n, field in weather.items() if "time" not in field.dims}
    layout = weather.drop_encoding().assign_attrs({FRAMES_LACKING: weather.sizes["time"]})
    with uninterrupted():
        create_zarr(layout, path, weather.time.values, np.array([]))
        for name, values in statics.items():
            open_group(path)[name][...] = values
        write_whole(path / _RECORD, json.dumps(record).encode())


def _fill(changing: xr.Dataset, path: Path, done: int) -> None:
    group, count = open_group(path), changing.sizes["time"]
    with progress_bar("Copying", count - done, unit="frame") as advance:
        for position in range(done, count):
            frame = changing.isel(time=position).compute()
            if empty := [str(name) for name, field in frame.items() if field.isnull().all()]:
                what = "all fields" if len(empty) == len(frame) else ", ".join(empty)
                when = format_time(frame.time.values)
                warnings.warn(f"The data lacks {what} at {when}; the copy has NaN.", stacklevel=1)
            with uninterrupted():
                for name, field in frame.items():
                    group[name][position] = field.values
                group.attrs[FRAMES_LACKING] = count - position - 1
                if position == count - 1:
                    Store(path).consolidate()
            advance()
