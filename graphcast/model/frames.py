"""The border between xarray and tensors: weather in, forecasts out."""

from collections.abc import Mapping

import numpy as np
import torch
import xarray as xr

from graphcast.errors import InputError, refuse_if_any
from graphcast.graph import Grid
from graphcast.model.channels import Channels
from graphcast.model.rollout import Frame
from graphcast.weather.canonical import AXIS_ATTRIBUTES
from graphcast.weather.times import STEP, format_time
from graphcast.weather.variables import describe

LEAD = "prediction_timedelta"
FORECAST_AXES = ("time", LEAD, "level", "latitude", "longitude")
_IMPLAUSIBLE_STDDEVS = 6  # for a level's global mean; the seasons move it by less than one


def to_frame(weather: xr.Dataset, device: torch.device) -> Frame:
    """From weather at one time."""
    points = weather.latitude.size * weather.longitude.size
    return {
        str(name): torch.tensor(
            np.ascontiguousarray(field.values.reshape(-1, points).T, np.float32), device=device
        )
        for name, field in weather.data_vars.items()
    }


def read_inputs(
    fitted: xr.Dataset, time: np.datetime64, channels: Channels, device: torch.device
) -> tuple[Frame, Frame]:
    """The two frames that a forecast starts from, checked for gaps and wrong units."""
    try:
        frames = {t: to_frame(fitted.sel(time=t), device) for t in (time - STEP, time)}
    except (OSError, RuntimeError) as error:
        if isinstance(error, torch.OutOfMemoryError):
            raise
        raise InputError(f"Cannot read the data at {format_time(time)} ({error}).") from error
    problems = {
        name: problem
        for when, frame in frames.items()
        for name, values in frame.items()
        if (problem := _problem_with(name, values, when, channels))
    }
    refuse_if_any(list(problems.values()), "The data cannot start a forecast")
    return frames[time - STEP], frames[time]


def _problem_with(name: str, values: torch.Tensor, when: np.datetime64, channels: Channels) -> str:
    means = values.mean(0).cpu().numpy()
    if not np.isfinite(means).all():
        return f"{name} has missing values at {format_time(when)}"

    def mismatch(verb: str, found: float, expected: float) -> str:
        amount = f"{expected:.4g} {describe(name).quantity.units}".strip()
        return f"{name} {verb} {found:.4g} where the model expects about {amount}; check its units"

    mean, stddev = channels.statistic("mean", name), channels.statistic("stddev", name)
    distance = np.abs(means - mean) / stddev
    if np.median(distance) > _IMPLAUSIBLE_STDDEVS:
        return mismatch("averages", means[distance.argmax()], mean[distance.argmax()])
    # Terrain in metres has a plausible mean, but a tenth of the spread.
    spread = values.std().item() if name in channels.task.static_inputs else None
    if spread is not None and not 1 / 3 < spread / stddev[0] < 3:
        return mismatch("varies by", spread, stddev[0])
    return ""


def to_arrays(frame: Frame, channels: Channels, grid: Grid) -> dict[str, np.ndarray]:
    """The predicted variables, each ([level,] latitude, longitude)."""
    arrays = {}
    for name in channels.outputs:
        values = frame[name].T.contiguous().cpu().numpy().reshape(-1, *grid.shape)
        arrays[name] = values if channels.is_aloft(name) else values[0]
    return arrays


def as_forecast(
    arrays: Mapping[str, np.ndarray],
    times: np.ndarray,
    leads: np.ndarray,
    levels: tuple[int, ...],
    grid: Grid,
) -> xr.Dataset:
    """WeatherBench 2's layout, from arrays of (time, lead, [level,] latitude, longitude)."""
    surface_axes = tuple(axis for axis in FORECAST_AXES if axis != "level")
    fields = {
        name: (
            FORECAST_AXES if values.ndim == 5 else surface_axes,
            values,
            describe(name).attributes,
        )
        for name, values in arrays.items()
    }
    attributes = AXIS_ATTRIBUTES | {
        "time": {"standard_name": "forecast_reference_time"},
        "prediction_timedelta": {"standard_name": "forecast_period"},
    }
    axes = zip(FORECAST_AXES, (times, leads, levels, grid.latitude, grid.longitude), strict=True)
    used = FORECAST_AXES if any(values.ndim == 5 for values in arrays.values()) else surface_axes
    coordinates = {
        axis: (axis, np.asarray(v), attributes[axis]) for axis, v in axes if axis in used
    }
    forecast = xr.Dataset(fields, coordinates, {"Conventions": "CF-1.8"})
    return (
        forecast
        if list(levels) == sorted(levels) or "level" not in used
        else forecast.sortby("level")
    )
