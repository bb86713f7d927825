"""From what the user names to one lazy, canonical dataset."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from graphcast import demo
from graphcast._util.errors import InputError, check_format, refuse_if_any
from graphcast.cloud.transfer import without_secrets
from graphcast.weather.axes import LEAD
from graphcast.weather.canonical import LeftOut, canonical_fields
from graphcast.weather.formats import is_remote, open_place
from graphcast.weather.merge import merge_fields
from graphcast.weather.places import locate
from graphcast.weather.rain import with_six_hour_rain
from graphcast.weather.variables import VARIABLES

Source = str | os.PathLike[str] | xr.Dataset
Sources = Source | Sequence[Source]
Opened = list[tuple[str, xr.Dataset]]
RECORD, FINISHED = "made_from", "input_digest"  # an attribute and a coordinate of resumable stores
STORE_FORMAT = 2
UNFINISHED = "unfinished_initial_times"


def open_weather(sources: Sources) -> xr.Dataset:
    """Open "demo", a named source, file, folder, glob, URL or dataset, or a list of them, as one.

    It is lazy, and has GraphCast's long names and SI units on (time, level, latitude, longitude).
    """
    opened = _open_all(sources)
    # A forecast that was saved among the data must not pass for what happened.
    observed = [(name, dataset) for name, dataset in opened if LEAD not in dataset.coords]
    if opened and not observed:
        raise InputError(f"Expected weather, but {opened[0][0]} is a forecast.")
    weather = _merged(observed)
    return with_six_hour_rain(weather, remote=is_remote(weather))


def open_forecast(sources: Sources, *, finished_only: bool = False) -> xr.Dataset:
    """Like `open_weather`, for forecasts in WeatherBench 2's layout, such as HRES's."""
    opened = [(name, finished(data, name, finished_only)) for name, data in _open_all(sources)]
    for name, dataset in opened:
        if LEAD not in dataset.coords:
            raise InputError(f"Expected a forecast, but {name} has no {LEAD}.")
    merged = _merged(opened).assign_attrs(opened[0][1].attrs)
    if len(opened) > 1:
        merged.attrs.pop(RECORD, None)
        merged.attrs[UNFINISHED] = sum(data.attrs.get(UNFINISHED, 0) for _, data in opened)
    return merged


def record_in(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a store of the product's was made from; nothing if it does not say."""
    try:
        return dict(json.loads(attributes[RECORD]))
    except (KeyError, ValueError, TypeError):
        return {}


def finished(forecast: xr.Dataset, name: str, leave_out_the_rest: bool = False) -> xr.Dataset:
    """A store that `graphcast forecast` is still to finish never passes for a whole one."""
    check_format(name, record_in(forecast.attrs).get("format", STORE_FORMAT), STORE_FORMAT)
    if FINISHED not in forecast.coords:
        return forecast
    try:
        done = forecast[FINISHED].values != 0
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{name} is damaged in {FINISHED}. Run the forecast again.") from error
    if done.all():
        return forecast
    if not (leave_out_the_rest and done.any()):
        raise InputError(
            f"{name} is unfinished: it has {done.sum():,} of {done.size:,} initial times. Run the "
            "same `graphcast forecast` again to finish it"
            + (", or score those with --finished-only." if done.any() else ".")
        )
    return forecast.isel(time=done).assign_attrs({UNFINISHED: int((~done).sum())})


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


def listed(sources: Sources) -> Sequence[Source]:
    return [sources] if isinstance(sources, str | os.PathLike | xr.Dataset) else sources


def _open_all(sources: Sources) -> Opened:
    opened: Opened = []
    for source in listed(sources):
        if isinstance(source, xr.Dataset):
            opened.append(("the dataset", source))
        else:
            for place in locate(source):
                opened += [(without_secrets(place), dataset) for dataset in open_place(place)]
    return opened


def left_out_of(weather: xr.Dataset) -> LeftOut:
    return weather.encoding.get("left_out", {})


def _merged(opened: Opened) -> xr.Dataset:
    fields: list[xr.DataArray] = []
    left_out: LeftOut = {}
    for name, dataset in opened:
        try:
            fields += canonical_fields(dataset, name, left_out)
        except InputError as error:
            raise InputError(f"Cannot use {name}: {str(error).rstrip('.')}.") from None
    merged = merge_fields(fields, left_out) if fields else xr.Dataset()
    if not merged:
        refuse_if_any([f"{name}: {why}" for name, why in left_out.items()], "No field can be used")
        raise InputError("The data holds no field on latitude and longitude.")
    for name in left_out.keys() & VARIABLES:
        warnings.warn(f"{name} is left out: {left_out[name]}.", stacklevel=3)
    for _, dataset in opened:  # what an earlier opening found still holds
        left_out |= left_out_of(dataset)
        merged.encoding |= {
            k: v for k, v in dataset.encoding.items() if k in ("remote", "thinned_to")
        }
    merged.encoding["left_out"] = left_out
    if any(dataset.attrs.get("simulated") for _, dataset in opened):
        merged.attrs["simulated"] = "yes"
    return merged
