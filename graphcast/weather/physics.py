"""Physical formulas on arrays, in SI units. Fields end in the axes latitude and longitude."""

import numpy as np
import xarray as xr

from graphcast.graph.sphere import EARTH_RADIUS_KM
from graphcast.weather.grids import neighbours_along
from graphcast.weather.variables import GRAVITY

GAS_CONSTANT, HEAT_CAPACITY = 287.05, 1004.7  # of dry air, in J/kg/K
LATENT_HEAT = 2.501e6  # of vaporisation, in J/kg
ROTATION = 7.2921e-5  # of the Earth, in rad/s
GEOSTROPHIC_FROM = 10  # degrees of latitude; nearer to the equator there is no such balance
_WATER_OVER_AIR = 0.622  # the ratio of their molar masses


def coriolis(latitude: np.ndarray) -> np.ndarray:
    return 2 * ROTATION * np.sin(np.radians(latitude))


def virtual_temperature(temperature: np.ndarray, humidity: np.ndarray | float) -> np.ndarray:
    return temperature * (1 + (1 / _WATER_OVER_AIR - 1) * humidity)


def saturation_pressure(temperature: np.ndarray) -> np.ndarray:
    """Return the saturation vapour pressure over water in Pa, by Tetens as in the IFS."""
    return 611.21 * np.exp(17.502 * (temperature - 273.16) / (temperature - 32.19))


def vapour_pressure(humidity: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    return pressure * humidity / (_WATER_OVER_AIR + (1 - _WATER_OVER_AIR) * humidity)


def specific_humidity(vapour: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Invert `vapour_pressure`."""
    return _WATER_OVER_AIR * vapour / (pressure - (1 - _WATER_OVER_AIR) * vapour)


def relative_humidity(q: xr.DataArray, temperature: xr.DataArray) -> np.ndarray:
    """Return the relative humidity over water, in per cent."""
    pressure = (100.0 * q.level).broadcast_like(q).transpose(*q.dims).values
    return 100 * vapour_pressure(q.values, pressure) / saturation_pressure(temperature.values)


def column_integral(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Integrate over the mass between the first and last level, which are in hPa."""
    return np.trapezoid(values, 100.0 * levels, axis=-3) / GRAVITY


def vorticity(u: xr.DataArray, v: xr.DataArray) -> np.ndarray:
    """Return relative vorticity in s⁻¹, by centred differences that are one-sided at the edges."""
    latitude = np.radians(u.latitude.values.astype(float))
    cosine = np.cos(latitude)[:, None]
    curl = _by_longitude(v) - np.gradient(u.values * cosine, latitude, axis=-2, edge_order=2)
    curl /= 1000 * EARTH_RADIUS_KM * np.maximum(cosine, 1e-9)
    for pole, beside in (0, 1), (-1, -2):
        if cosine[pole] < 1e-6:
            curl[..., pole, :] = curl[..., beside, :].mean(axis=-1, keepdims=True)
    return curl


def divergence(u: xr.DataArray, v: xr.DataArray) -> np.ndarray:
    return vorticity(-v, u)  # of the wind turned to the left


def geostrophic_wind(geopotential: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """Return the geostrophic u and v in m/s, which are NaN near the equator and at the poles."""
    degrees = geopotential.latitude.values.astype(float)[:, None]
    holds = (abs(degrees) >= GEOSTROPHIC_FROM) & (abs(degrees) < 89.99)
    divisor = np.where(holds, 1000 * EARTH_RADIUS_KM * coriolis(degrees), np.nan)
    northward = np.gradient(geopotential.values, np.radians(degrees[:, 0]), axis=-2, edge_order=2)
    return -northward / divisor, _by_longitude(geopotential) / np.cos(np.radians(degrees)) / divisor


def _by_longitude(field: xr.DataArray) -> np.ndarray:
    """Return the derivative with respect to longitude in radians."""
    longitude, values = np.radians(field.longitude.values.astype(float)), field.values
    west, east = neighbours_along(field.longitude.values)
    across = (longitude[east] - longitude[west]) % (2 * np.pi)
    return (values[..., east] - values[..., west]) / across
