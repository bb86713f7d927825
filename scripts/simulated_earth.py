"""Simulate an Earth with jcm's SPEEDY physics, and save it as GraphCast's variables."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import xarray as xr

LEVELS = np.array([100, 200, 300, 500, 700, 850, 925])
GAS_CONSTANT = 287.05
GRAVITY = 9.80665
LAPSE_RATE = 0.0065
DAYS_PER_CALL = 5
RENAMED_ALOFT = {
    "geopotential": "geopotential",
    "temperature": "temperature",
    "u_wind": "u_component_of_wind",
    "v_wind": "v_component_of_wind",
    "specific_humidity": "specific_humidity",
}
RENAMED_AT_SURFACE = {
    "surface_flux.t0": "2m_temperature",
    "surface_flux.u0": "10m_u_component_of_wind",
    "surface_flux.v0": "10m_v_component_of_wind",
}


def simulate(start: str, days: int, spin_up_days: int, out: Path) -> None:
    """The forcing repeats yearly, so two runs need different spin-ups to differ."""
    from jcm.forcing import ForcingData
    from jcm.model import Model
    from jcm.physics.speedy.speedy_coords import get_speedy_coords
    from jcm.terrain import TerrainData

    boundary = Path(str(files("jcm"))) / "data/bc/t30/clim"
    coords = get_speedy_coords()
    terrain = TerrainData.from_file(boundary / "terrain.nc", coords=coords)
    forcing = ForcingData.from_file(boundary / "forcing.nc", coords=coords)
    first_day = np.datetime64(start) - np.timedelta64(spin_up_days, "D")
    model = Model(coords=coords, terrain=terrain, start_time=str(first_day))
    model.run(forcing=forcing, save_interval=spin_up_days, total_time=spin_up_days)

    statics = xr.Dataset(
        {
            "geopotential_at_surface": (("lon", "lat"), GRAVITY * np.asarray(terrain.orog)),
            "land_sea_mask": (("lon", "lat"), np.asarray(terrain.fmask)),
        }
    )
    pieces = []
    for day in range(0, days, DAYS_PER_CALL):
        hourly = model.resume(forcing=forcing, save_interval=1 / 24, total_time=DAYS_PER_CALL)
        pieces.append(six_hourly(hourly.to_xarray()))
        print(f"{out.name}: day {day + DAYS_PER_CALL} of {days}", flush=True)
    weather = xr.concat(pieces, "time").merge(statics).astype("float32").drop_attrs()
    weather.attrs["simulated"] = "yes"
    weather = weather.rename(lat="latitude", lon="longitude")
    weather.transpose(..., "latitude", "longitude").to_netcdf(out)


def six_hourly(hourly: xr.Dataset) -> xr.Dataset:
    frames = hourly.isel(time=slice(5, None, 6)).reset_coords(drop=True)
    weather = on_pressure_levels(frames)
    for theirs, ours in RENAMED_AT_SURFACE.items():
        weather[ours] = frames[theirs]
    weather["mean_sea_level_pressure"] = sea_level_pressure(weather)
    rate = hourly["surface_exchange.precipitation"].coarsen(time=6, coord_func="max").mean()
    weather["total_precipitation_6hr"] = rate * 6 * 3600 / 1000
    return weather


def sea_level_pressure(weather: xr.Dataset) -> xr.DataArray:
    """Down from the lowest level. Surface pressure carries the spectral terrain's ripples."""
    lowest = weather.sel(level=LEVELS[-1], drop=True)
    warming = LAPSE_RATE * lowest.geopotential / GRAVITY / lowest.temperature
    return 100.0 * LEVELS[-1] * (1 + warming) ** (GRAVITY / GAS_CONSTANT / LAPSE_RATE)


def on_pressure_levels(frames: xr.Dataset) -> xr.Dataset:
    """Linear in log pressure; below the lowest layer, a standard atmosphere continues it."""
    log_pressure = np.log(frames.pressure_full.values)  # (time, sigma from the ground up, lon, lat)
    wanted = np.log(100.0 * LEVELS)[:, None, None]
    layers_below = (log_pressure[:, :, None] > wanted).sum(axis=1)
    lower = (layers_below - 1).clip(0, log_pressure.shape[1] - 2)

    def around(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.take_along_axis(values, lower, 1), np.take_along_axis(values, lower + 1, 1)

    bottom, top = around(log_pressure)
    share = ((wanted - bottom) / (top - bottom)).clip(0, 1)
    fields = {}
    for theirs, ours in RENAMED_ALOFT.items():
        below, above = around(frames[theirs].values)
        fields[ours] = below + share * (above - below)

    depth = (wanted - log_pressure[:, :1]).clip(min=0)
    warming = fields["temperature"] * np.expm1(depth * GAS_CONSTANT * LAPSE_RATE / GRAVITY)
    fields["temperature"] += warming
    fields["geopotential"] -= warming * GRAVITY / LAPSE_RATE
    dims = ("time", "level", "lon", "lat")
    return xr.Dataset(
        {name: (dims, values.astype("float32")) for name, values in fields.items()},
        {"time": frames.time, "level": LEVELS, "lon": frames.lon, "lat": frames.lat},
    )
