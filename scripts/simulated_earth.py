"""Simulate an Earth with jcm's SPEEDY physics, and save it as GraphCast's variables."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import xarray as xr
from dinosaur.spherical_harmonic import uv_nodal_to_vor_div_modal
from jax.tree_util import tree_map
from jcm.forcing import ForcingData
from jcm.model import Model, RunState
from jcm.physics.speedy.speedy_coords import get_speedy_coords
from jcm.physics_interface import PhysicsState
from jcm.terrain import TerrainData

LEVELS = np.array([100, 200, 300, 500, 700, 850, 925])
GAS_CONSTANT = 287.05
GRAVITY = 9.80665
LAPSE_RATE = 0.0065
MASS = 0.984  # of jcm's initial atmosphere, whose mean sea-level pressure would be 1029 hPa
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


class Earth:
    """A running simulation, which can branch into twin runs that start from a changed state.

    The forcing repeats yearly, so two Earths need different spin-ups to differ.
    """

    def __init__(self, start: str, spin_up_days: int, restart_file: Path) -> None:
        boundary = Path(str(files("jcm"))) / "data/bc/t30/clim"
        coords = get_speedy_coords()
        self._grid, self._sigma = coords.horizontal, np.asarray(coords.vertical.centers)
        self._terrain = TerrainData.from_file(boundary / "terrain.nc", coords=coords)
        self._forcing = ForcingData.from_file(boundary / "forcing.nc", coords=coords)
        first_day = np.datetime64(start) - np.timedelta64(spin_up_days, "D")
        self._model = Model(coords=coords, terrain=self._terrain, start_time=str(first_day))
        self._steady: tuple | None = None  # a mean state, and where one step takes it
        if not restart_file.exists():
            rest = self._model.initial_state()
            lighter = self._modal(np.full((1, *self._grid.nodal_shape), np.log(MASS)))
            rest = rest.replace(log_surface_pressure=rest.log_surface_pressure + lighter)
            self._model.run(rest, self._forcing, spin_up_days, spin_up_days)
            restart_file.write_bytes(pickle.dumps(self._model.run_state))
        self._restore(pickle.loads(restart_file.read_bytes()))

    @property
    def statics(self) -> xr.Dataset:
        fields = {
            "geopotential_at_surface": GRAVITY * np.asarray(self._terrain.orog),
            "land_sea_mask": np.asarray(self._terrain.fmask),
        }
        return _tidy(xr.Dataset({name: (("lon", "lat"), v) for name, v in fields.items()}))

    def run(self, days: float) -> xr.Dataset:
        """Advance by whole or half days, and return a frame for every six hours."""
        return xr.concat([self._advance(0.5) for _ in range(round(2 * days))], "time")

    def step(self, forcing: xr.Dataset | None = None) -> xr.Dataset:
        """Advance by six hours, and return that frame. `forcing` is added at its end."""
        before, frame = self._model.run_state, self._advance(0.25).isel(time=0, drop=True)
        if self._steady:
            mean, drifted = self._steady
            held = tree_map(
                lambda a, b, c: a - b + c, self._model.run_state.dynamics, drifted, mean
            )
            self._restore(replace(before, dynamics=held))
        if forcing is not None:
            frame = frame.assign({name: frame[name] + v for name, v in self.add(forcing).items()})
        return frame

    def hold_the_mean_still(self, days: int) -> None:
        """Turn to the mean of the coming days, and make it steady for `step`, as `Steady` does.

        The clock stops, and the mean's own change is taken out of every step.
        """
        present, states = self._model.run_state, []
        for _ in range(days):
            states.append(self._model.run_state.dynamics)
            self.run(1)
        mean = tree_map(lambda *values: sum(values) / days, *states)
        mean = mean.replace(sim_time=present.dynamics.sim_time)
        self._restore(replace(present, dynamics=mean))
        with self.branch():
            self._advance(0.25)
            drifted = self._model.run_state.dynamics
        self._steady = mean, drifted

    @contextmanager
    def branch(self) -> Iterator[None]:
        """Return to the present state after the block."""
        present, steady = self._model.run_state, self._steady
        yield
        self._restore(present)
        self._steady = steady

    def add(self, increments: xr.Dataset) -> xr.Dataset:
        """Add temperature, wind and humidity on pressure levels, and sea-level pressure.

        The simulator is hydrostatic, so its heights follow from those. The result is the change
        of every field but the near-surface ones, heights included.
        """
        present, before = self._model.run_state, self._diagnosed()
        state, nodal = present.dynamics, self._model.dycore.to_physics_state(present.dynamics)
        log_pressure = np.log(self._pressure(nodal))
        increments = increments.transpose(..., "longitude", "latitude")

        def on_sigma(name: str) -> np.ndarray:
            """Linear in log pressure, and constant beyond the first and last level."""
            if name not in increments:
                return np.zeros_like(log_pressure)
            shares = [np.interp(log_pressure, np.log(100.0 * LEVELS), one) for one in np.eye(7)]
            return np.einsum("lsxy,lxy->sxy", shares, increments[name].values)

        heavier = np.zeros_like(log_pressure[:1])
        if "mean_sea_level_pressure" in increments:
            heavier += np.log1p(increments.mean_sea_level_pressure.values / 101_200)
        # More mass moves each sigma layer to a higher pressure, where the air is warmer.
        lapse = np.gradient(np.asarray(nodal.temperature), np.log(self._sigma), axis=0)
        vorticity, divergence = uv_nodal_to_vor_div_modal(
            self._grid, on_sigma("u_component_of_wind"), on_sigma("v_component_of_wind")
        )
        humidity = state.tracers["specific_humidity"]
        moister = on_sigma("specific_humidity")
        if humidity.shape != moister.shape:
            moister = self._modal(moister)
        changed = state.replace(
            vorticity=state.vorticity + vorticity,
            divergence=state.divergence + divergence,
            temperature_variation=state.temperature_variation
            + self._modal(on_sigma("temperature") + lapse * heavier),
            log_surface_pressure=state.log_surface_pressure + self._modal(heavier),
            tracers=state.tracers | {"specific_humidity": humidity + moister},
        )
        self._restore(replace(present, dynamics=changed))
        return self._diagnosed() - before

    def _advance(self, days: float) -> xr.Dataset:
        return _tidy(six_hourly(self._model.resume(self._forcing, 1 / 24, days).to_xarray()))

    def _diagnosed(self) -> xr.Dataset:
        nodal = self._model.dycore.to_physics_state(self._model.run_state.dynamics)
        fields = {name: getattr(nodal, name) for name in RENAMED_ALOFT}
        fields["pressure_full"] = self._pressure(nodal)
        dims = "time", "sigma", "lon", "lat"
        upwards = {name: (dims, np.asarray(v)[None, ::-1]) for name, v in fields.items()}
        weather = on_pressure_levels(xr.Dataset(upwards))
        weather["mean_sea_level_pressure"] = sea_level_pressure(weather)
        return _tidy(weather.isel(time=0).drop_vars(["time", "lon", "lat"]))

    def _pressure(self, nodal: PhysicsState) -> np.ndarray:
        return 1e5 * self._sigma[:, None, None] * np.asarray(nodal.normalized_surface_pressure)

    def _modal(self, field: np.ndarray) -> np.ndarray:
        return self._grid.clip_wavenumbers(self._grid.to_modal(field.astype("float32")))

    def _restore(self, state: RunState) -> None:
        self._model.restore_state(state.dynamics, state.physics, time=state.time, step=state.step)


def _tidy(weather: xr.Dataset) -> xr.Dataset:
    renamed = weather.astype("float32").drop_attrs().rename(lat="latitude", lon="longitude")
    return renamed.transpose(..., "latitude", "longitude")


def six_hourly(hourly: xr.Dataset) -> xr.Dataset:
    frames = hourly.isel(time=slice(5, None, 6)).reset_coords(drop=True)
    # jcm's own `pressure_full` is from the time step before.
    frames["pressure_full"] = 1e5 * frames.level * frames.normalized_surface_pressure
    weather = on_pressure_levels(frames.transpose("time", "level", ...))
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
