"""Read GRIB files message by message.

cfgrib's own datasets drop variables where a file mixes level types, and take a minute for GFS.

`open_grib` turns the messages into lazy fields, and `_decoded` unpacks one when it is read.
"""

import json
import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.grids import PLANE, QUARTER_DEGREE, on_grid_of
from graphcast.weather.layouts.conventions import GRIB_KEYS, grib_statistics
from graphcast.weather.lazy import Indexer, lazy_variable, mark_gaps
from graphcast.weather.meaning import MEAN, Meaning
from graphcast.weather.provenance import with_left_out
from graphcast.weather.times import HOUR, LEAD
from graphcast.weather.variables import HOURLY, RUNNING, describe, long_name, summed_over

_HECTOPASCALS = {"isobaricInhPa": 1, "isobaricInPa": 0.01}
_NEAR_THE_GROUND = ("surface", "meanSea", "heightAboveGround")
_REDUCED = "reduced_gg", "reduced_ll"
_REANALYSES_IN_STEPS = ("l5", "l6")  # ERA5-Land and ERA6-Land, by their class in MARS
# GRIB has no attributes, so ours are JSON after the last message, which readers pass over.
OWN_MARK, _LONGEST_ENDING = b"\nWritten by GraphCast Explorer: ", 2**16
_MISSING = float(np.finfo(np.float32).max)
_decoding = threading.Lock()  # ecCodes keeps messages with several fields in global state
_orders: dict[tuple, np.ndarray] = {}  # `_order_of`, by a message's grid and the wanted one


@dataclass(frozen=True)
class Message:
    offset: Any
    number: int
    time: np.datetime64  # the start
    step: np.timedelta64
    level: float | None
    period: np.timedelta64  # over which it is summed, up to the step
    reversed_rows: int  # their length if every second row is stored backwards, and otherwise 0


class _FieldHeader(NamedTuple):
    """What the messages of one field have in common."""

    name: str
    aloft: bool
    grid: str
    over_time: str
    over_members: str
    centre: str
    model: str

    @property
    def attributes(self) -> dict[str, str]:
        meaning = Meaning(self.name, over_time=self.over_time, over_members=self.over_members)
        stated = {"cell_methods": meaning.cell_methods, "GRIB_centre": self.centre}
        return {key: text for key, text in (stated | {"GRIB_model": self.model}).items() if text}


def open_grib(path: Path) -> list[xr.Dataset]:
    """Return one dataset for each variable on pressure levels or near the ground.

    A last, empty dataset records what was left out.
    """
    series: dict[_FieldHeader, list[Message]] = defaultdict(list)
    described: dict[_FieldHeader, dict[str, str]] = {}
    grids, left_out = {}, {}
    with _decoding:
        for offset, header in _stream(path).items():
            name, kind = header["cfVarName"], header["typeOfLevel"]
            aloft = kind in _HECTOPASCALS
            if not aloft and not _is_surface_field(name, kind):
                left_out[name] = "it is on levels of another kind; get pressure levels"
                continue
            grid = header["md5GridSection"]
            if grid not in grids:
                grids[grid] = _axes(path, header)
            statistics = grib_statistics({key: header.get(key) for key in GRIB_KEYS})
            own = _FieldHeader(name, aloft, grid, *statistics, header["centre"], _model(header))
            if own not in described:
                described[own] = own.attributes | {
                    "units": header["units"],
                    "long_name": header["name"],
                }
            series[own].append(_message(offset, header, grids[grid]))
    datasets = []
    for one, messages in series.items():
        if not one.aloft and one.name != "z" and one._replace(aloft=True) in series:
            continue  # one name cannot stand for both
        name, places = one.name, {(m.number, m.time, m.step, m.level) for m in messages}
        if len(places) < len(messages) and one.over_members not in ("", MEAN):
            left_out[name] = f"it is an ensemble's {one.over_members}, several times over"
            continue
        if len(places) < len(messages) and long_name(name) == name:
            left_out[name] = "it is at several heights or over several periods"
            continue
        for label, part in (_by_period(messages) if name == "tp" else {name: messages}).items():
            datasets.append(_dataset(path, label, part, grids[one.grid], described[one]))
    read = {long_name(str(name)) for dataset in datasets for name in dataset}
    unread = {
        long_name(name): f"in {path}, {why}"
        for name, why in left_out.items()
        if long_name(name) not in read
    }
    stated = stated_in(path)
    return [
        *(dataset.assign_attrs(stated) for dataset in datasets),
        with_left_out(xr.Dataset(), unread),
    ]


def stated_in(path: Path) -> dict[str, Any]:
    """Return the attributes at the end of a file that this package wrote, or else none."""
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _LONGEST_ENDING))
        _, mark, ending = stream.read().rpartition(OWN_MARK)
    return dict(json.loads(ending)) if mark and ending.endswith(b"}\n") else {}


def decode_message(content: bytes, plane: xr.Dataset) -> tuple[np.ndarray, str]:
    """Return the values of one GRIB 2 message on the plane's axes, and their units."""
    import eccodes
    from cfgrib.messages import Message as Header

    length = int.from_bytes(content[8:16])
    if content[:4] != b"GRIB" or content[length - 4 : length] != b"7777":
        raise InputError("a message is not where the index says")
    try:
        with _decoding:
            header = Header(eccodes.codes_new_from_message(content[:length]))
            grids = header["md5GridSection"], *(plane.indexes[a].values.tobytes() for a in PLANE)
            if grids not in _orders:
                _orders[grids] = _order_of(_axes("it", header), plane)
            return _decoded(header, 0)[_orders[grids]], header["units"]
    except eccodes.GribInternalError as error:
        raise InputError(f"a message is damaged ({error})") from error


def _order_of(stored: xr.Coordinates, plane: xr.Dataset) -> np.ndarray:
    """Return the position of each of the plane's points among a message's values."""
    shape = list(stored.sizes.values())
    order = xr.DataArray(np.arange(np.prod(shape)).reshape(shape), stored, list(stored.sizes))
    order = order.transpose(*PLANE)
    order = order.assign_coords(longitude=order.longitude % 360).sortby(list(PLANE))
    return on_grid_of(plane, order).values


def _stream(path: Path) -> Any:
    from cfgrib.messages import FileStream

    return FileStream(str(path), errors="raise")


def _is_surface_field(name: str, kind: str) -> bool:
    """Return whether a message is a field near the ground that can be used.

    Temperature at the surface, or wind at 80 m, must not be mistaken for the fields on pressure
    levels.
    """
    if name == "z":
        return kind == "surface"
    is_aloft = describe(long_name(name)).kind == "aloft"
    return kind in _NEAR_THE_GROUND and name != "unknown" and not is_aloft


def _axes(path: Path | str, header: Any) -> xr.Coordinates:
    """Return the latitudes and longitudes, on the axes along which the values are stored."""
    if (kind := header["gridType"]) not in ("regular_ll", "regular_gg", *_REDUCED):
        first = "-sp2gp " if kind == "sh" else ""
        raise InputError(
            f"{path} is on a {kind} grid. Regrid it to regular latitudes and longitudes, for "
            f"example with `cdo remapbil,{QUARTER_DEGREE} {first}IN OUT`."
        )
    latitude, longitude = (np.atleast_1d(header[key]) for key in ("latitudes", "longitudes"))
    if kind in _REDUCED:
        return xr.Coordinates({"latitude": ("point", latitude), "longitude": ("point", longitude)})
    rows, columns = header["Nj"], header["Ni"]
    if header["jPointsAreConsecutive"]:
        return xr.Coordinates({"longitude": longitude[::rows], "latitude": latitude[:rows]})
    return xr.Coordinates({"latitude": latitude[::columns], "longitude": longitude[:columns]})


def _model(header: Any) -> str:
    """Return ECMWF's name for a learned model, whose files look like those of its IFS."""
    return str(header.get("model") or "AIFS") if header.get("class") == "ai" else ""


def _message(offset: Any, header: Any, plane: xr.Coordinates) -> Message:
    start, valid = (
        pd.Timestamp(f"{header[f'{kind}Date']:08}T{header[f'{kind}Time']:04}").as_unit("ns").asm8
        for kind in ("data", "validity")
    )
    scale = _HECTOPASCALS.get(header["typeOfLevel"])
    first, last = header["startStep:int"], header["endStep:int"]  # in whatever unit the file has
    if first == last and header.get("class") in _REANALYSES_IN_STEPS:
        start = valid
    return Message(
        offset,
        header.get("number") or 0,
        start,
        valid - start,
        scale * header["level:float"] if scale else None,
        (valid - start) // (last or 1) * (last - first),
        [*plane.sizes.values()][-1] if header.get("alternativeRowScanning") else 0,
    )


def _by_period(messages: list[Message]) -> dict[str, list[Message]]:
    """Group rain messages under the variable name for their accumulation period.

    Unlike NetCDF, GRIB says over which hours each total was summed.
    """
    summed = [message for message in messages if message.period]
    if not summed:
        return {HOURLY: messages} if len(messages) > 1 or messages[0].step else {}
    if all(m.period == m.step for m in summed) and any(m.period > 6 * HOUR for m in summed):
        return {RUNNING: summed}
    named = defaultdict(list)
    for message in summed:
        hours = message.period / HOUR
        running = message.period == message.step and hours not in (1, 3, 6)
        named[RUNNING if running else summed_over(hours)].append(message)
    return named


def _dataset(
    path: Path,
    name: str,
    messages: list[Message],
    plane: xr.Coordinates,
    attributes: dict[str, str],
) -> xr.Dataset:
    leading = ["number", "time", "step", *(["level"] if messages[0].level is not None else [])]
    labels = {
        axis: np.unique([getattr(message, axis) for message in messages], return_inverse=True)
        for axis in leading
    }
    axes = {axis: values for axis, (values, _) in labels.items()}
    table = np.full([len(values) for values in axes.values()], None)
    for message, *place in zip(messages, *(where for _, where in labels.values()), strict=True):
        earlier = table[*place]
        if earlier is not None and not np.array_equal(
            _values(path, earlier), _values(path, message), equal_nan=True
        ):
            raise InputError(
                f"{path} holds different values of {name} for one time, step and level. Keep "
                "one of them, for example with `grib_copy -w`."
            )
        table[*place] = message
    sizes = {axis: len(values) for axis, values in axes.items()} | dict(plane.sizes)
    variable = lazy_variable(sizes, partial(_read, path, table, tuple(plane.sizes.values())))
    variable.attrs = attributes
    mark_gaps(variable, xr.DataArray(table, axes).isnull().rename(step=LEAD))
    return xr.Dataset({name: variable}, plane.assign(axes))


def _read(path: Path, table: np.ndarray, shape: tuple[int, ...], at: Indexer) -> np.ndarray:
    def cut(values: np.ndarray, positions: list) -> np.ndarray:
        for axis, own in enumerate(positions):
            values = values[(slice(None),) * axis + (own,)]
        return values

    table, points = cut(table, [*at.values()][: table.ndim]), [*at.values()][table.ndim :]
    size = cut(np.broadcast_to(False, shape), points).shape
    block = np.full((*table.shape, *size), np.nan, np.float32)
    for place, message in np.ndenumerate(table):
        if message is not None:
            block[place] = cut(_values(path, message).reshape(shape), points)
    return block


def _values(path: Path, message: Message) -> np.ndarray:
    with _decoding:
        return _decoded(_stream(path)[message.offset], message.reversed_rows)


def _decoded(header: Any, reversed_rows: int) -> np.ndarray:
    header["missingValue"] = _MISSING
    values = np.atleast_1d(header["values"])
    if reversed_rows:
        rows = values.reshape(-1, reversed_rows)
        rows[1::2] = rows[1::2, ::-1]
    return np.where(values == _MISSING, np.nan, values)
