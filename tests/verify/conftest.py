import numpy as np
import pytest
import xarray as xr

from graphcast.graph import Grid
from graphcast.weather.times import STEP, leads

START = np.datetime64("2020-01-01", "ns")


def made_up(frames, spacing=15, levels=(500, 850), seed=0):
    """White noise about 280 K, aloft and at the surface, over a ramp of terrain."""
    grid, random = Grid.regular(spacing), np.random.default_rng(seed)
    axes = {"time": START + STEP * np.arange(frames), "level": list(levels)}
    axes |= {"latitude": list(grid.latitude), "longitude": list(grid.longitude)}
    aloft = xr.DataArray(280 + random.normal(size=[len(v) for v in axes.values()]), axes)
    surface = 560 - aloft.isel(level=0, drop=True)
    flat = xr.zeros_like(surface.isel(time=0, drop=True))
    return xr.Dataset(
        {
            "temperature": aloft,
            "2m_temperature": surface,
            "geopotential_at_surface": flat + 9.80665 * 10 * flat.longitude,
            "land_sea_mask": flat + (flat.longitude < 180),
        }
    )


def foreseen(weather, starts, steps):
    """A forecast without error."""
    times = weather.time[starts].reset_coords(drop=True)
    lead = xr.DataArray(leads(steps), {"prediction_timedelta": leads(steps)})
    changing = weather[[name for name in weather if "time" in weather[name].dims]]
    return changing.rename(time="valid").sel(valid=times + lead).drop_vars("valid")


@pytest.fixture
def weather():
    return made_up(12)
