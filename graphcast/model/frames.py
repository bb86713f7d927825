"""Convert weather from xarray to tensors, and forecasts back to xarray."""

from collections.abc import Mapping

import numpy as np
import torch
import xarray as xr

from graphcast.graph import Grid
from graphcast.model.rollout import Frame
from graphcast.weather.grids import AXIS_ATTRIBUTES, FORECAST_AXES
from graphcast.weather.meaning import Meaning
from graphcast.weather.provenance import with_provenance


def to_frame(weather: xr.Dataset, device: torch.device) -> Frame:
    """Convert the weather at one time to a (point, level) tensor for each variable."""
    points = weather.latitude.size * weather.longitude.size
    return {
        str(name): torch.from_numpy(np.array(field.values, np.float32, order="C"))
        .reshape(-1, points)
        .to(device)
        .T.contiguous()
        for name, field in weather.data_vars.items()
    }


def as_forecast(
    arrays: Mapping[str, np.ndarray],
    times: np.ndarray,
    leads: np.ndarray,
    levels: tuple[int, ...],
    grid: Grid,
) -> xr.Dataset:
    """Return a dataset in WeatherBench 2's layout.

    The arrays are (time, lead, [level,] latitude, longitude).
    """
    surface_axes = tuple(axis for axis in FORECAST_AXES if axis != "level")
    fields = {
        name: (
            FORECAST_AXES if values.ndim == 5 else surface_axes,
            values,
            Meaning(name).attributes,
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
    forecast = with_provenance(xr.Dataset(fields, coordinates, {"Conventions": "CF-1.8"}))
    return (
        forecast
        if list(levels) == sorted(levels) or "level" not in used
        else forecast.sortby("level")
    )
