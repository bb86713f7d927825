"""Fields from several files as one dataset."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import xarray as xr

from graphcast.errors import InputError
from graphcast.weather.canonical import deferred

SAME_PLACE = 2e-3  # degrees; float32 coordinates and GRIB's thousandths differ by less
Gridded = TypeVar("Gridded", xr.Dataset, xr.DataArray)


def merge_fields(fields: Sequence[xr.DataArray]) -> xr.Dataset:
    """On the weather's coarsest grid. Times and levels that only other variables have are NaN."""
    changing = [field for field in fields if "time" in field.dims] or fields
    coarsest = min(changing, key=lambda field: field.latitude.size * field.longitude.size)
    pieces = defaultdict(list)
    for field in fields:
        pieces[field.name].append(on_grid_of(coarsest, field))
    whole = [_joined(same_name) for same_name in pieces.values()]
    try:
        xr.align(*whole, join="exact", copy=False)
    except ValueError:
        whole = [deferred(field) for field in whole]
    return xr.merge(
        whole, join="outer", compat="no_conflicts", combine_attrs="override"
    ).drop_attrs(deep=False)


def on_grid_of(like: xr.Dataset | xr.DataArray, weather: Gridded) -> Gridded:
    """The points of `weather` that `like` has. Nothing is interpolated."""
    for axis in ("latitude", "longitude"):
        if weather.indexes[axis].equals(like.indexes[axis]):
            continue
        wanted = like[axis].values
        found = weather.indexes[axis].get_indexer(wanted, method="nearest", tolerance=SAME_PLACE)
        if (found < 0).any():
            raise InputError(
                f"A grid of {weather.latitude.size} × {weather.longitude.size} points does not "
                f"contain the other's {like.latitude.size} × {like.longitude.size}: it lacks "
                f"{axis} {wanted[found < 0][0]:g}. Regrid one of them."
            )
        if len(found) != weather.sizes[axis]:
            weather = weather.isel({axis: found})
        weather = weather.assign_coords({axis: like[axis].variable})
    return weather


def _joined(pieces: list[xr.DataArray]) -> xr.DataArray:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    if any(piece.dims != first.dims for piece in pieces):
        raise InputError(f"The files hold {first.name} on different axes.")
    if "level" in first.dims and any(not piece.level.equals(first.level) for piece in pieces):
        levels = np.unique(np.concatenate([piece.level for piece in pieces]))
        slices = [
            _joined(
                [deferred(piece).sel(level=[level]) for piece in pieces if level in piece.level]
            )
            for level in levels
        ]
        return xr.concat(slices, "level", join="outer")
    if "time" not in first.dims:
        _refuse_disagreement(pieces)
        return first

    series = xr.concat([deferred(piece) for piece in pieces], "time", join="exact")
    repeated = series.time.values[series.indexes["time"].duplicated()]
    if len(repeated):
        _refuse_disagreement(list(series.isel(time=series.time.values == repeated[0])))
    return series.drop_duplicates("time").sortby("time")


def _refuse_disagreement(copies: list[xr.DataArray]) -> None:
    first = copies[0].values
    packing_error = 1e-4 * (np.nanmax(first) - np.nanmin(first))
    if not all(np.allclose(first, copy, 0, packing_error, equal_nan=True) for copy in copies[1:]):
        raise InputError(f"Two files hold different values of {copies[0].name}; give only one.")
