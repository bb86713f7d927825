"""Checking that weather has what a model needs, and cutting it down to that."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast.errors import InputError, refuse_if_any
from graphcast.weather.merge import SAME_PLACE
from graphcast.weather.times import STEP, format_time


@dataclass(frozen=True)
class Needs:
    surface: tuple[str, ...]
    aloft: tuple[str, ...]
    static: tuple[str, ...]
    levels: tuple[int, ...]
    resolution: float  # 0 means any


def fit(weather: xr.Dataset, needs: Needs) -> xr.Dataset:
    """The needed variables and levels on the model's grid, still lazy."""
    problems = _variable_problems(weather, needs)
    try:
        stride = grid_stride(weather, needs.resolution)
    except InputError as error:
        problems.append(str(error))
    refuse_if_any(problems, "The data does not fit the model")
    fitted = weather[[*needs.surface, *needs.aloft, *needs.static]]
    if needs.aloft:
        fitted = fitted.sel(level=list(needs.levels))
    return fitted.isel(latitude=slice(None, None, stride), longitude=slice(None, None, stride))


def initial_times(weather: xr.Dataset) -> np.ndarray:
    """The times that also have the frame six hours earlier."""
    times = weather.time.values if "time" in weather.dims else np.array([], "datetime64[ns]")
    usable = times[np.isin(times - STEP, times)]
    if not len(usable):
        raise InputError(
            "A forecast starts from two frames 6 hours apart; the data has no such pair."
        )
    return usable


def check_initial_times(weather: xr.Dataset, wanted: np.ndarray) -> None:
    usable = initial_times(weather)
    for time in wanted[~np.isin(wanted, usable)][:1]:
        absent = [format_time(t) for t in (time - STEP, time) if t not in weather.time.values]
        raise InputError(
            f"A forecast from {format_time(time)} needs that frame and the one 6 hours earlier, "
            f"and the data lacks {' and '.join(absent)}. Its initial times run from "
            f"{format_time(usable[0])} to {format_time(usable[-1])}."
        )


def grid_stride(weather: xr.Dataset, resolution: float) -> int:
    """Every how many points of a global grid make one of this resolution."""
    latitude, longitude = weather.latitude.values, weather.longitude.values
    spacing = 360 / len(longitude)
    row_spacing = 180 / len(latitude)
    is_global = (
        np.allclose(np.diff(longitude), spacing, atol=SAME_PLACE)
        and np.allclose(np.diff(latitude), row_spacing, rtol=0.25)
        and max(latitude[0] + 90, 90 - latitude[-1]) < 0.9 * row_spacing
    )
    if not is_global:
        raise InputError(
            f"expected an even, global grid, got {len(latitude)} latitudes from {latitude[0]:g} to "
            f"{latitude[-1]:g} and {len(longitude)} longitudes from {longitude[0]:g} to "
            f"{longitude[-1]:g}"
        )
    if not resolution:
        return 1
    stride = max(1, round(resolution / spacing))
    rows_fit = stride == 1 or (len(latitude) - 1) % stride == 0
    if not (np.isclose(stride * spacing, resolution) and rows_fit and has_square_cells(weather)):
        raise InputError(
            f"expected a {resolution:g}° grid or a finer one that contains it, "
            f"got {len(latitude)} × {len(longitude)} points ({spacing:g}°)"
        )
    return stride


def has_square_cells(weather: xr.Dataset) -> bool:
    return weather.latitude.size - weather.longitude.size // 2 in (0, 1)


def _variable_problems(weather: xr.Dataset, needs: Needs) -> list[str]:
    axes = {
        **dict.fromkeys(needs.surface, ("time", "latitude", "longitude")),
        **dict.fromkeys(needs.aloft, ("time", "level", "latitude", "longitude")),
        **dict.fromkeys(needs.static, ("latitude", "longitude")),
    }
    problems = [
        f"expected {name} on ({', '.join(dims)}), got ({', '.join(map(str, weather[name].dims))})"
        for name, dims in axes.items()
        if name in weather and weather[name].dims != dims
    ]
    if missing := [name for name in axes if name not in weather]:
        problems.append(f"it lacks {', '.join(missing)}")
    if needs.aloft and "level" in weather.dims:
        absent = [str(level) for level in needs.levels if level not in weather.level]
        problems += [f"it lacks the levels {', '.join(absent)} hPa"] if absent else []
    return problems
