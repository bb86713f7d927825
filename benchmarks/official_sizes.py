"""Checkpoints of the official sizes with random weights, and weather to run them on."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from graphcast.graph import Grid
from graphcast.model.channels import Channels, Statistics
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.forcings import FORCINGS, SUN
from graphcast.model.networks.official import ALOFT, LEVELS_37, OFFICIAL, SURFACE
from graphcast.weather.variables import CYCLONE_FIELDS, SIX_HOURLY, SST, STATICS, WINDS_AT_100_M


def random_checkpoint(
    size: str, statistics: Statistics | None = None, **changes: Any
) -> Checkpoint:
    """`changes` are to the architecture, for tests that want the official task in miniature."""
    channels = Channels(OFFICIAL[size].columns.task, statistics or _plausible_statistics())
    architecture = replace(OFFICIAL[size].architecture, **changes)
    channels = architecture.suited(channels)
    return Checkpoint(architecture, channels, architecture.initial_weights(channels, output_gain=1))


def random_weather(checkpoint: Checkpoint) -> xr.Dataset:
    """Two frames of noise with the checkpoint's means and spreads."""
    channels, grid = checkpoint.channels, Grid.regular(checkpoint.architecture.resolution)
    random = np.random.default_rng(0)
    fields = {}
    for name in (*channels.task.weather_inputs, *STATICS):
        mean, stddev = (
            channels.statistic(t, name).astype("f4")[:, None, None] for t in ("mean", "stddev")
        )
        noise = random.standard_normal((2, len(mean), *grid.shape), np.float32)
        field = xr.DataArray(mean + stddev * noise, dims=("time", "level", "latitude", "longitude"))
        field = field if name in ALOFT else field.isel(level=0)
        fields[name] = field.isel(time=0) if name in STATICS else field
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
    moments = dict.fromkeys(
        (*SURFACE, *ALOFT, *STATICS, *FORCINGS, *WINDS_AT_100_M, *CYCLONE_FIELDS), (0.0, 1.0)
    ) | {
        "2m_temperature": (280, 5),
        SST: (285, 2),
        "temperature": (250, 5),
        "mean_sea_level_pressure": (101_000, 500),
        "geopotential": (55_000, 1000),
        "specific_humidity": (2e-3, 2e-4),
        SIX_HOURLY: (1e-3, 1e-4),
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
