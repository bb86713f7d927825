"""Open the sources that a user names as one lazy, canonical dataset."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_format, refuse_if_any
from graphcast.cloud.transfer import without_secrets
from graphcast.weather.analyses import (
    IS_A_FORECAST,
    at_valid_times,
    dated_if_a_sample,
    files_of,
    is_model_output,
)
from graphcast.weather.axes import MEMBER, member_of
from graphcast.weather.canonical import LeftOut, canonical_fields
from graphcast.weather.feed_reader import FEED
from graphcast.weather.feeds import FEEDS
from graphcast.weather.forecasts import as_members, forecasts_among, without_analyses
from graphcast.weather.formats import decoded, is_remote, open_place
from graphcast.weather.merge import merge_fields
from graphcast.weather.named import ARCHIVE
from graphcast.weather.origin import CREDIT, SIMULATED, TERRAIN
from graphcast.weather.places import locate
from graphcast.weather.rain import with_six_hour_rain
from graphcast.weather.times import Time, format_time, parse_time
from graphcast.weather.variables import VARIABLES

Source = str | os.PathLike[str] | xr.Dataset | xr.DataArray
Sources = Source | Sequence[Source]
Opened = list[tuple[str, xr.Dataset]]
RECORD, FINISHED = "made_from", "input_digest"  # an attribute and a coordinate of resumable stores
STORE_FORMAT = 2
CALIBRATION = "ensemble_caveat"  # an attribute, with a sentence for whoever reads the spread
UNFINISHED = "unfinished_initial_times"
FRAMES_LACKING = "frames_still_to_copy"  # an attribute of a subset
YEAR_LENGTH = "days_in_year"  # of a climatology whose `dayofyear` follows one kind of year
IN_MEMORY = "the dataset"
_LASTING_ENCODING = "remote", "thinned_to", ARCHIVE, FEED
_LASTING_ATTRIBUTES = SIMULATED, YEAR_LENGTH, CREDIT


def open_weather(sources: Sources) -> xr.Dataset:
    """Open weather as one lazy dataset.

    Args:
        sources: "demo", a name from `graphcast sources`, a NetCDF, GRIB or zip file, a Zarr store,
            a folder, a glob, a URL, or an xarray dataset or array. A list of them is merged.

    Returns:
        A dataset with GraphCast's long names and SI units, on (time, level, latitude, longitude).
        Axes ascend, with times in UTC, levels in hPa and longitudes from 0 to 360°. Variables that
        are not in the table of variables keep their names and units.
    """
    opened, left_out = [], LeftOut()
    for name, dataset in _open_all(sources):
        with _naming_source(name):
            if lacking := dataset.attrs.get(FRAMES_LACKING):
                raise InputError(
                    f"it lacks {lacking:,} frames; run the same `graphcast subset` again"
                )
            dataset = dated_if_a_sample(dataset, or_may_be=True)
            if is_model_output(dataset):  # a forecast among the files is not weather
                left_out[name] = IS_A_FORECAST
            else:
                opened.append((name, dataset))
    if left_out and not opened:
        raise InputError(f"Expected weather, but {next(iter(left_out))} is a forecast.")
    fields = at_valid_times(_fields(opened, left_out), left_out)
    read_from = files_of(fields)
    for _, dataset in opened:
        for name, files in dataset.encoding.get("read_from", {}).items():
            read_from[name] = files | read_from.get(name, set())
    weather = _merged(fields, opened, left_out)
    weather.encoding["read_from"] = read_from
    return weather


def open_forecast(
    sources: Sources, init: Time | None = None, *, finished_only: bool = False
) -> xr.Dataset:
    """Open forecasts in any tool's layout as one lazy dataset.

    Args:
        sources: The same kinds of source as `open_weather` takes. A feed gives its centre's own
            forecasts.
        init: The initial time in UTC, for files that do not state it.
        finished_only: Whether to open the finished initial times of an unfinished store, which
            otherwise raises `InputError`.

    Returns:
        A dataset with GraphCast's long names and SI units, on (time, prediction_timedelta, level,
        latitude, longitude). `time` is the initial time, and levels are in hPa. An ensemble has
        the axis `number` first.
    """
    start, left_out = None if init is None else parse_time(init), LeftOut()
    opened = [
        (name, dated_if_a_sample(finished(dataset, name, finished_only), or_may_be=False))
        for name, dataset in _open_all(sources, as_forecasts=True)
    ]
    each = [(member_of(one[1]), _fields([one], left_out, start)) for one in opened]
    fields = forecasts_among(as_members(each), start, left_out)
    forecast = without_analyses(_merged(fields, opened, left_out))
    if start is not None and start not in forecast.indexes["time"]:
        raise InputError(
            f"The forecast says that it starts at {format_time(forecast.time.values[0])}, not at "
            f"{format_time(start)}. Give an initial time only for files that have none."
        )
    files = {field.encoding["source"] for field in fields}
    used = [dataset for name, dataset in opened if name in files]
    files -= {feed.url for feed in FEEDS.values()}  # whose analyses are in other files
    forecast.encoding["files"] = files.union(*(data.encoding.get("files", ()) for data in used))
    forecast.attrs |= used[0].attrs
    own = [field for field in chain(*(f for _, f in each)) if field.name == TERRAIN]
    if (terrain := own[0] if own else used[0].encoding.get(TERRAIN)) is not None:
        forecast.encoding[TERRAIN] = terrain
    if len(used) > 1:
        forecast.attrs.pop(RECORD, None)
        forecast.attrs[UNFINISHED] = sum(data.attrs.get(UNFINISHED, 0) for data in used)
    return forecast


def record_in(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `made_from` record among a store's attributes, or {} if there is none."""
    try:
        return dict(json.loads(attributes[RECORD]))
    except (KeyError, ValueError, TypeError):
        return {}


def finished(forecast: xr.Dataset, name: str, leave_out_the_rest: bool = False) -> xr.Dataset:
    """Return the forecast if `graphcast forecast` has finished it, or raise `InputError`.

    With `leave_out_the_rest`, an unfinished one is cut down to its finished initial times.
    """
    check_format(name, record_in(forecast.attrs).get("format", STORE_FORMAT), STORE_FORMAT)
    if FINISHED not in forecast.coords:
        return forecast
    try:
        marks = np.atleast_2d(forecast[FINISHED].transpose(..., "time").values != 0)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{name} is damaged in {FINISHED}. Run the forecast again.") from error
    if marks.all():
        return forecast
    # Of an ensemble, the first members on the dates that have them all; as many as there can be.
    with_all = np.logical_and.accumulate(marks)
    members = 1 + int((with_all.sum(1) * np.arange(1, len(marks) + 1)).argmax())
    done = with_all[members - 1]
    if not (leave_out_the_rest and done.any()):
        what = "members" if MEMBER in forecast.dims else "initial times"
        raise InputError(
            f"{name} is unfinished: it has {marks.sum():,} of {marks.size:,} {what}. Run the "
            "same `graphcast forecast` again to finish it"
            + (", or score those with --finished-only." if done.any() else ".")
        )
    finished_part = forecast.isel({"time": done, MEMBER: slice(members)}, missing_dims="ignore")
    return finished_part.assign_attrs({UNFINISHED: int((~done).sum())})


def listed(sources: Sources) -> Sequence[Source]:
    if isinstance(sources, str | os.PathLike | xr.Dataset | xr.DataArray):
        return [sources]
    return sources


def left_out_of(weather: xr.Dataset) -> LeftOut:
    return weather.encoding.get("left_out", {})


def _open_all(sources: Sources, as_forecasts: bool = False) -> Opened:
    opened: Opened = []
    for source in listed(sources):
        if isinstance(source, xr.DataArray):
            source = source.to_dataset(name=source.name or "unnamed")
        if isinstance(source, xr.Dataset):
            opened.append((IN_MEMORY, source))
        else:
            for place in locate(source):
                datasets = open_place(place, as_forecasts)
                opened += [(without_secrets(place), dataset) for dataset in datasets]
    return [(name, decoded(dataset, name)) for name, dataset in opened]


@contextmanager
def _naming_source(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {name}: {str(error).rstrip('.')}.") from None


def _fields(
    opened: Opened, left_out: LeftOut, init: np.datetime64 | None = None
) -> list[xr.DataArray]:
    fields: list[xr.DataArray] = []
    for name, dataset in opened:
        with _naming_source(name):
            fields += canonical_fields(dataset, name, left_out, init)
    return fields


def _merged(fields: list[xr.DataArray], opened: Opened, left_out: LeftOut) -> xr.Dataset:
    merged = merge_fields(fields, left_out) if fields else xr.Dataset()
    found_now = left_out.keys() & VARIABLES
    for _, dataset in opened:  # what an earlier opening found still holds
        left_out |= left_out_of(dataset)
        merged.encoding |= {k: v for k, v in dataset.encoding.items() if k in _LASTING_ENCODING}
        merged.attrs |= {k: v for k in _LASTING_ATTRIBUTES if (v := dataset.attrs.get(k))}
    if not merged:
        refuse_if_any([f"{name}: {why}" for name, why in left_out.items()], "No field can be used")
        raise InputError("The data holds no field on axes of latitude and longitude.")
    for name in found_now:
        warnings.warn(f"{name} is left out: {left_out[name]}.", stacklevel=3)
    merged.encoding["left_out"] = left_out
    return with_six_hour_rain(merged, remote=is_remote(merged))
