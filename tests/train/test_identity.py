"""The settings that 0.9.0 stored. Users' trainings resume only while these stay the same."""

import numpy as np
import xarray as xr

from graphcast.train import train
from graphcast.weather.times import LEAD, STEP

SMALL = {"latent": 4, "layers": 1, "device": "cpu"}
DEFAULTS = {
    "minutes": None,
    "updates": 1,
    "batch": 1,
    "steps": 4,
    "rate": None,
    "warm_up": 0.02,
    "rollouts": 0.4,
    "rollout_rate": None,
    "mesh": None,
    "latent": 4,
    "layers": 1,
    "seed": 0,
    "precision": "float32",
    "data": "e3b72a05139ebe1a7bbb972f6f4d6028f2e924eef3d0fc55da43e5e086a305a2",
    "from": None,
}


def exact_weather():
    """Multiples of a quarter, which are the same on every machine."""
    axes = {"time": np.datetime64("2020-01-01", "ns") + STEP * np.arange(8), "level": [500, 850]}
    axes |= {"latitude": np.arange(-75.0, 90, 30), "longitude": np.arange(0.0, 360, 30)}
    aloft = xr.DataArray(250 + np.arange(8 * 2 * 6 * 12).reshape(8, 2, 6, 12) % 37 / 4, axes)
    surface = aloft.isel(level=0, drop=True)
    return xr.Dataset({"t": aloft, "dye": surface, "lsm": surface.isel(time=0, drop=True) % 1})


def test_the_data_and_the_default_settings():
    assert train(exact_weather(), updates=1, **SMALL).training["settings"] == DEFAULTS


def test_every_option():
    weather = exact_weather()
    twins = weather[["t", "dye"]].isel(time=slice(3)).rename(t="temperature", time=LEAD) + 1
    twins = twins.assign_coords({LEAD: STEP * np.arange(-1, 2)})
    twins = twins.expand_dims(time=weather.time.values[[1]])
    options = {"minutes": 0.001, "batch": 2, "steps": 1, "rate": 0.01, "warm_up": 0.1}
    options |= {"rollouts": 0.5, "rollout_rate": 1e-4, "mesh": 1, "seed": 3}
    options |= {"penalties": True, "optimiser": "soap"}
    settings = train(weather, twins=twins, **options, **SMALL).training["settings"]
    assert settings == DEFAULTS | options | {
        "updates": None,
        "twins": "aa94a5b15bcd0ad557fb7a3875ec2a5a474c539d1ed69ee2ca946c26bbb67561",
    }
