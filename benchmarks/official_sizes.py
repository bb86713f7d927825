"""Checkpoints of the official sizes with random weights, and weather to run them on."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from graphcast.graph import Grid
from graphcast.graph.borderline import OFFICIAL_RADIUS_FRACTION
from graphcast.model.channels import Channels, Statistics
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.config import Task
from graphcast.model.forcings import FORCINGS, SUN
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture

RAIN = "total_precipitation_6hr"
SURFACE = (
    "2m_temperature",
    "mean_sea_level_pressure",
    "10m_v_component_of_wind",
    "10m_u_component_of_wind",
    RAIN,
)
ALOFT = (
    "temperature",
    "geopotential",
    "u_component_of_wind",
    "v_component_of_wind",
    "vertical_velocity",
    "specific_humidity",
)
STATIC = ("geopotential_at_surface", "land_sea_mask")
LEVELS_13 = (50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)
LEVELS_37 = (
    1,
    2,
    3,
    5,
    7,
    10,
    20,
    30,
    50,
    70,
    *range(100, 250, 25),
    *range(250, 750, 50),
    *range(750, 1001, 25),
)
SIZES = {  # resolution, mesh, levels, whether rain is an input
    "small": (1.0, 5, LEVELS_13, True),
    "operational": (0.25, 6, LEVELS_13, False),
    "graphcast": (0.25, 6, LEVELS_37, True),
}


def random_checkpoint(
    size: str, statistics: Statistics | None = None, **changes: Any
) -> Checkpoint:
    """`changes` are to the architecture, for tests that want the official task in miniature."""
    resolution, mesh, levels, takes_rain = SIZES[size]
    inputs = tuple(
        name for name in (*SURFACE, *ALOFT, *FORCINGS, *STATIC) if takes_rain or name != RAIN
    )
    channels = Channels(
        Task(inputs, (*SURFACE, *ALOFT), FORCINGS, levels), statistics or _plausible_statistics()
    )
    official = GraphCastArchitecture(resolution, mesh, 512, 16, 1, OFFICIAL_RADIUS_FRACTION, 0.618)
    architecture = replace(official, **changes)
    return Checkpoint(architecture, channels, architecture.initial_weights(channels, output_gain=1))


def random_weather(checkpoint: Checkpoint) -> xr.Dataset:
    """Two frames of noise with the checkpoint's means and spreads."""
    channels, grid = checkpoint.channels, Grid.regular(checkpoint.architecture.resolution)
    random = np.random.default_rng(0)
    fields = {}
    for name in (*channels.task.weather_inputs, *STATIC):
        mean, stddev = (
            channels.statistic(t, name).astype("f4")[:, None, None] for t in ("mean", "stddev")
        )
        noise = random.standard_normal((2, len(mean), *grid.shape), np.float32)
        field = xr.DataArray(mean + stddev * noise, dims=("time", "level", "latitude", "longitude"))
        field = field if name in ALOFT else field.isel(level=0)
        fields[name] = field.isel(time=0) if name in STATIC else field
    times = np.array(["2022-01-01T00", "2022-01-01T06"], "datetime64[ns]")
    axes = {
        "level": channels.task.pressure_levels,
        "latitude": grid.latitude,
        "longitude": grid.longitude,
    }
    return xr.Dataset(
        fields, {"time": times} | {axis: list(values) for axis, values in axes.items()}
    )


def smooth_weather(checkpoint: Checkpoint) -> xr.Dataset:
    """The same with planetary waves added, so that its contours are as long as real ones."""
    weather = random_weather(checkpoint)
    north, east = np.radians(weather.latitude), np.radians(weather.longitude)
    wave = (np.cos(north) * np.sin(5 * east + 5 * north) + np.cos(2 * north)).astype("f4")
    mean, stddev = (checkpoint.channels.statistic(t, "geopotential")[0] for t in ("mean", "stddev"))
    smooth = mean + stddev * wave + (weather.geopotential - mean) / 100
    return weather.assign(geopotential=smooth.astype("f4").transpose(*weather.geopotential.dims))


def _plausible_statistics() -> Statistics:
    """The same on every level, and such that noise with them passes the checks of an input."""
    moments = dict.fromkeys((*SURFACE, *ALOFT, *STATIC, *FORCINGS), (0.0, 1.0)) | {
        "2m_temperature": (280, 5),
        "temperature": (250, 5),
        "mean_sea_level_pressure": (101_000, 500),
        "geopotential": (55_000, 1000),
        "specific_humidity": (2e-3, 2e-4),
        RAIN: (1e-3, 1e-4),
        "land_sea_mask": (0.5, 0.05),
        SUN: (0, 1.5e6),
    }
    mean, stddev = (
        xr.Dataset(
            {
                name: ("level", np.full(37, float(pair[n]))) if name in ALOFT else float(pair[n])
                for name, pair in moments.items()
            },
            {"level": list(LEVELS_37)},
        )
        for n in (0, 1)
    )
    return Statistics(mean, stddev, stddev / 10)
