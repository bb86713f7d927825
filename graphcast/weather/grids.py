"""Describe the grid that weather is on, and check whether a model can use it."""

from typing import TypeVar

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_between
from graphcast.weather.times import LEAD

PLANE = ("latitude", "longitude")
MEMBER, RUN = "number", "run"
CONTROL = "control"  # the run of an experiment that has no changes
AXES = (RUN, MEMBER, "time", LEAD, "dayofyear", "hour", "level", *PLANE)
FORECAST_AXES = ("time", LEAD, "level", *PLANE)
AXIS_ATTRIBUTES = {
    "latitude": {"standard_name": "latitude", "units": "degrees_north"},
    "longitude": {"standard_name": "longitude", "units": "degrees_east"},
    "level": {"standard_name": "air_pressure", "units": "hPa", "positive": "down"},
}
QUARTER_DEGREE = "r1440x721"  # as CDO calls that grid
REGRID_IT = "interpolate it with `graphcast forecast --regrid` or `graphcast.regrid(data, {:g})`"
Gridded = TypeVar("Gridded", xr.Dataset, xr.DataArray)
SAME_PLACE = 2e-3  # degrees; float32 coordinates and GRIB's thousandths differ by less
MAX_GRID_POINTS = 1_100_000  # 0.25° has 1,038,240


def is_global(weather: xr.Dataset | xr.DataArray) -> bool:
    latitude, longitude = weather.latitude.values, weather.longitude.values
    row_spacing = 180 / len(latitude)
    return bool(
        min(len(latitude), len(longitude)) > 1
        and np.allclose(np.diff(longitude), 360 / len(longitude), atol=SAME_PLACE)
        and np.allclose(np.diff(latitude), row_spacing, rtol=0.25)
        and max(latitude[0] + 90, 90 - latitude[-1]) < 0.9 * row_spacing
    )


def describe_grid(weather: xr.Dataset | xr.DataArray) -> str:
    latitude, longitude = weather.latitude.values, weather.longitude.values
    if is_global(weather):
        return f"{len(latitude)} × {len(longitude)} points, global, {360 / len(longitude):g}°"
    after_widest_gap = np.diff(longitude, prepend=longitude[-1] - 360).round(2).argmax()
    west, east = longitude[after_widest_gap], longitude[after_widest_gap - 1]
    return (
        f"{len(latitude)} latitudes from {latitude[0]:g} to {latitude[-1]:g} and "
        f"{len(longitude)} longitudes from {west:g} to {east:g}"
    )


def grid_stride(weather: xr.Dataset, resolution: float) -> int:
    """Return the stride that thins a global grid to `resolution`, or raise `InputError`."""
    check_between(0, 90, resolution=resolution)
    if not is_global(weather):
        raise InputError(
            f"expected an even, global grid, got a regional or uneven one: {describe_grid(weather)}"
        )
    rows, columns = weather.latitude.size, weather.longitude.size
    spacing = 360 / columns
    stride = max(1, round(resolution / spacing))
    rows_fit = stride == 1 or (rows - 1) % stride == 0
    if resolution and not (
        np.isclose(stride * spacing, resolution) and rows_fit and has_square_cells(weather)
    ):
        raise InputError(
            f"expected a {resolution:g}° grid or a finer one that contains it, "
            f"got {rows} × {columns} points ({spacing:g}°); {REGRID_IT.format(resolution)}"
        )
    if rows * columns / stride**2 > MAX_GRID_POINTS:
        raise InputError(
            f"expected a grid of at most {MAX_GRID_POINTS:,} points, as at 0.25°, "
            f"got {rows} × {columns}; {REGRID_IT.format(resolution or 0.25)}"
        )
    return stride


def has_square_cells(weather: xr.Dataset) -> bool:
    return weather.latitude.size - weather.longitude.size // 2 in (0, 1)


def neighbours_along(longitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each column's western and eastern neighbour.

    At a region's edge, that is the column itself.
    """
    own = np.arange(len(longitude))
    gaps = (np.roll(longitude, -1) - longitude) % 360
    joined = gaps < 1.5 * np.median(gaps)
    west = np.where(np.roll(joined, 1), np.roll(own, 1), own)
    east = np.where(joined, np.roll(own, -1), own)
    return west, east


def on_grid_of(like: xr.Dataset | xr.DataArray, weather: Gridded) -> Gridded:
    """Return `weather` at the grid points of `like`. Nothing is interpolated."""
    for axis in PLANE:
        if weather.indexes[axis].equals(like.indexes[axis]):
            continue
        found = positions(like, weather, axis)
        if (found < 0).any():
            raise InputError(
                f"A grid of {weather.latitude.size} × {weather.longitude.size} points does not "
                f"contain the other's {like.latitude.size} × {like.longitude.size}: it lacks "
                f"{axis} {like[axis].values[found < 0][0]:g}. Regrid one of them with "
                "`graphcast.regrid`."
            )
        if not np.array_equal(found, np.arange(weather.sizes[axis])):
            weather = weather.isel({axis: found})
        weather = weather.assign_coords({axis: like[axis].variable})
    return weather


def positions(like: xr.Dataset | xr.DataArray, weather: Gridded, axis: str) -> np.ndarray:
    """Return the index in `weather` of each latitude or longitude of `like`, or −1 if absent."""
    wanted = like[axis].values % 360 if axis == "longitude" else like[axis].values
    return weather.indexes[axis].get_indexer(wanted, method="nearest", tolerance=SAME_PLACE)
