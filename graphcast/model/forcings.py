"""Compute the forcings: solar radiation and the time forcings, which are known in advance."""

import numpy as np
import torch
from torch import Tensor

from graphcast.graph import Grid

SUN = "toa_incident_solar_radiation"
DAY_PROGRESS = ("day_progress_sin", "day_progress_cos")
YEAR_PROGRESS = ("year_progress_sin", "year_progress_cos")
FORCINGS = (SUN, *YEAR_PROGRESS, *DAY_PROGRESS)
SOLAR_CONSTANT = 1361.0  # W/m²
_DAY, _CPU = np.timedelta64(86400, "s"), torch.device("cpu")


def forcings(time: np.datetime64, grid: Grid, device: torch.device) -> dict[str, Tensor]:
    """Return each forcing at `time`, on (point, 1). Only rows and columns go to the device."""
    days = (time - np.datetime64("1970-01-01")) / _DAY
    year = 2 * np.pi * (days / 365.24219 % 1)
    day = 2 * np.pi * (days % 1) + np.radians(grid.longitude)
    clocks = (_sent(wave(angle), device) for angle in (year, day) for wave in (np.sin, np.cos))
    values = zip(FORCINGS, (solar_energy(time, grid, device), *clocks), strict=True)
    return {name: own.float().expand(grid.shape).reshape(-1, 1) for name, own in values}


def solar_energy(time: np.datetime64, grid: Grid, device: torch.device = _CPU) -> Tensor:
    """Return the solar energy at the top of the atmosphere in the hour up to `time`, in J/m²."""
    days = (time - np.datetime64("2000-01-01T12:30")) / _DAY  # from J2000 to mid-hour
    declination, seconds_ahead, distance = _sun_position(days / 365.25)
    hour_angle = 2 * np.pi * (days % 1 + seconds_ahead / 86400) + np.radians(grid.longitude)

    # The cosine of the zenith angle is steady + swing · cos(hour angle).
    latitude = np.radians(grid.latitude)[:, None]
    steady, swing = np.sin(latitude) * np.sin(declination), np.cos(latitude) * np.cos(declination)
    sunset = np.arccos(np.clip(-steady / swing, -1, 1))
    steady, swing, sunset = _sent(np.stack([steady, swing, sunset]), device)
    whole_day = 2 * (steady * sunset + swing * sunset.sin())

    def integral_from_noon(angle: np.ndarray) -> Tensor:
        turns = np.round(angle / (2 * np.pi))
        turns, rest = _sent(np.stack([turns, angle - 2 * np.pi * turns]), device)
        lit = rest.maximum(-sunset).minimum(sunset)
        return turns * whole_day + steady * lit + swing * lit.sin()

    half_hour = np.pi / 24
    hour = integral_from_noon(hour_angle + half_hour) - integral_from_noon(hour_angle - half_hour)
    return SOLAR_CONSTANT / distance**2 * hour * 86400 / (2 * np.pi)


def _sent(values: np.ndarray, device: torch.device) -> Tensor:
    """Copy values to the device, in float64 if it has that, without waiting for its queued work."""
    dtype = torch.float64 if device.type in ("cpu", "cuda") else torch.float32
    return torch.tensor(values, dtype=dtype).to(device, non_blocking=device.type == "cuda")


def _sun_position(years: float) -> tuple[float, float, float]:
    """Return the sun's declination in radians, equation of time in seconds and distance in AU.

    `years` counts from J2000. The series are those of ECMWF's IFS.
    """
    orbit = 1.7535 + 6.283076 * years
    anomaly = 6.240041 + 6.283020 * years
    mean_longitude = 4.8951 + 6.283076 * years
    longitude = (
        4.8952
        + 6.283320 * years
        - 0.0075 * np.sin(orbit)
        - 0.0326 * np.cos(orbit)
        - 0.0003 * np.sin(2 * orbit)
        + 0.0002 * np.cos(2 * orbit)
    )
    seconds_ahead = (
        591.8 * np.sin(2 * mean_longitude)
        - 459.4 * np.sin(anomaly)
        + 39.5 * np.sin(anomaly) * np.cos(2 * mean_longitude)
        - 12.7 * np.sin(4 * mean_longitude)
        - 4.8 * np.sin(2 * anomaly)
    )
    distance = 1.0001 - 0.0163 * np.sin(orbit) + 0.0037 * np.cos(orbit)
    return np.arcsin(np.sin(0.409093) * np.sin(longitude)), seconds_ahead, distance
