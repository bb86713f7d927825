"""GRIB, message by message.

cfgrib's own datasets drop variables where a file mixes level types, and take a minute for GFS.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.lazy import Selection, lazy_variable, mark_gaps
from graphcast.weather.rain import HOURLY, RUNNING_TOTAL, SIX_HOURLY
from graphcast.weather.variables import LONG_NAMES, describe

_HECTOPASCALS = {"isobaricInhPa": 1, "isobaricInPa": 0.01}
_NEAR_THE_GROUND = ("surface", "meanSea", "heightAboveGround")
_MONTHLY_STREAMS = ("moda", "mnth", "edmo", "edmm")
_MISSING = float(np.finfo(np.float32).max)
_decoding = threading.Lock()  # ecCodes keeps messages with several fields in global state


@dataclass(frozen=True)
class Message:
    offset: Any
    number: int
    time: np.datetime64
    level: float | None
    hours_summed: int
    from_the_start: bool


def open_grib(path: Path) -> list[xr.Dataset]:
    """One dataset for each variable on pressure levels or near the ground."""
    if not find_spec("cfgrib"):
        raise InputError(f"{path} is GRIB. To read it, run: pip install cfgrib eccodes")
    series: dict[tuple[str, bool, str], list[Message]] = defaultdict(list)
    described: dict[tuple[str, bool, str], dict[str, str]] = {}
    grids = {}
    with _decoding:
        for offset, header in _stream(path).items():
            name, kind = header["cfVarName"], header["typeOfLevel"]
            aloft = kind in _HECTOPASCALS
            if not aloft and not _is_surface_field(name, kind):
                continue
            grid = header["md5GridSection"]
            if grid not in grids:
                grids[grid] = _axes(path, header)
            if (name, aloft, grid) not in described:
                described[name, aloft, grid] = _attributes(header)
            series[name, aloft, grid].append(_message(offset, header))
    datasets = []
    for (name, aloft, grid), messages in series.items():
        attributes = described[name, aloft, grid]
        if not aloft and name != "z" and (name, True, grid) in series:
            continue  # one name cannot stand for both
        if name == "tp":
            name, messages, extra = _rain(messages)
            attributes = attributes | extra
        elif name not in LONG_NAMES and len(_by_place(messages)) < len(messages):
            continue  # at several heights or over several periods, which no model here reads
        datasets.append(_dataset(path, name, messages, grids[grid], attributes))
    return datasets


def _stream(path: Path) -> Any:
    from cfgrib.messages import FileStream

    return FileStream(str(path), errors="raise")


def _is_surface_field(name: str, kind: str) -> bool:
    """Temperature at the surface, or wind at 80 m, must not pass for those on pressure levels."""
    if name == "z":
        return kind == "surface"
    is_aloft = describe(LONG_NAMES.get(name, name)).kind == "aloft"
    return kind in _NEAR_THE_GROUND and name != "unknown" and not is_aloft


def _axes(path: Path, header: Any) -> dict[str, np.ndarray]:
    """In the order in which the values are stored."""
    if header["gridType"] not in ("regular_ll", "regular_gg"):
        raise InputError(
            f"{path} is on a {header['gridType']} grid. Regrid it to regular latitudes and "
            "longitudes, for example with `cdo remapbil,r1440x721`."
        )
    latitude, longitude = header["latitudes"], header["longitudes"]
    rows, columns = header["Nj"], header["Ni"]
    if header["jPointsAreConsecutive"]:
        return {"longitude": longitude[::rows], "latitude": latitude[:rows]}
    return {"latitude": latitude[::columns], "longitude": longitude[:columns]}


def _attributes(header: Any) -> dict[str, str]:
    averaged = header["stepType"].startswith("avg") or header.get("stream") in _MONTHLY_STREAMS
    described = {"units": header["units"], "long_name": header["name"]}
    return described | ({"cell_methods": "time: mean"} if averaged else {})


def _message(offset: Any, header: Any) -> Message:
    valid = f"{header['validityDate']:08}T{header['validityTime']:04}"
    scale = _HECTOPASCALS.get(header["typeOfLevel"])
    start, end = header["startStep:int"], header["endStep:int"]
    return Message(
        offset,
        header.get("number") or 0,
        pd.Timestamp(valid).as_unit("ns").to_datetime64(),
        scale * header["level:float"] if scale else None,
        end - start,
        start == 0,
    )


def _rain(messages: list[Message]) -> tuple[str, list[Message], dict[str, str]]:
    """Unlike NetCDF, GRIB says over which hours each total was summed."""
    for hours, name in (6, SIX_HOURLY), (1, HOURLY):
        # A running total's first message has such a span too, but no later one does.
        spanning = [message for message in messages if message.hours_summed == hours]
        if spanning == messages or not all(message.from_the_start for message in spanning):
            return name, spanning, {}
    running = all(message.from_the_start for message in messages)
    summed = RUNNING_TOTAL if running else "over periods other than one hour or six"
    return HOURLY, list(_by_place(messages).values()), {"summed": summed}


def _by_place(messages: list[Message]) -> dict[tuple, Message]:
    return {(message.number, message.time, message.level): message for message in messages}


def _dataset(
    path: Path, name: str, messages: list[Message], plane: dict, attributes: dict[str, str]
) -> xr.Dataset:
    leading = ["number", "time", *(["level"] if messages[0].level is not None else [])]
    labels = {
        axis: np.unique([getattr(message, axis) for message in messages], return_inverse=True)
        for axis in leading
    }
    axes = {axis: values for axis, (values, _) in labels.items()}
    offsets = np.full([len(values) for values in axes.values()], None)
    for message, *place in zip(messages, *(where for _, where in labels.values()), strict=True):
        earlier = offsets[*place]
        if earlier is not None and not np.array_equal(
            _values(path, earlier), _values(path, message.offset), equal_nan=True
        ):
            raise InputError(
                f"{path} holds different values of {name} for one time, as overlapping forecasts "
                "do. Keep one of them, for example with `grib_copy -w step=0`."
            )
        offsets[*place] = message.offset
    shape = tuple(len(values) for values in plane.values())
    sizes = {axis: len(values) for axis, values in (axes | plane).items()}
    variable = lazy_variable(sizes, partial(_read, path, offsets, shape))
    variable.attrs = attributes
    mark_gaps(variable, xr.DataArray(offsets, axes).isnull())
    return xr.Dataset({name: variable}, axes | plane)


def _read(path: Path, offsets: np.ndarray, shape: tuple[int, ...], at: Selection) -> np.ndarray:
    *leading, rows, columns = at.values()
    for axis, positions in enumerate(leading):
        offsets = offsets[(slice(None),) * axis + (positions,)]
    size = np.arange(shape[0])[rows].size, np.arange(shape[1])[columns].size
    block = np.full((*offsets.shape, *size), np.nan, np.float32)
    for place, offset in np.ndenumerate(offsets):
        if offset is not None:
            block[place] = _values(path, offset).reshape(shape)[rows][:, columns]
    return block


def _values(path: Path, offset: Any) -> np.ndarray:
    with _decoding:
        message = _stream(path)[offset]
        message["missingValue"] = _MISSING
        values = message["values"]
    return np.where(values == _MISSING, np.nan, values)
