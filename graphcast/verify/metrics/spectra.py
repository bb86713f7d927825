"""Zonal power spectra, as WeatherBench 2 defines them."""

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_holds, is_number, one_or_several, shown
from graphcast.graph import Grid
from graphcast.verify.align.alignment import Aligned
from graphcast.verify.align.reading import LeadBatch
from graphcast.verify.sums import Named
from graphcast.weather.grids import SAME_PLACE

SIGNALS = ["forecast", "truth", "error"]
MIDDLE_LATITUDES = 30, 60
_EQUATOR_M = 2 * np.pi * 6_367_500


def zonal_spectrum(field: xr.DataArray) -> xr.DataArray:
    """Compute the zonal power spectrum along each latitude, as WeatherBench 2 defines it.

    With F = rfft / N and C the circle's length, the power is C |F₀|² at wavenumber 0, and 2 C |Fₖ|²
    at the others.

    Args:
        field: A field with `latitude` and `longitude`, on whole circles of latitude.

    Returns:
        The power in the field's units squared times metres, with the axis `wavenumber`, from 0, in
        place of `longitude`.
    """
    check_holds(["latitude", "longitude"], "a field", field=field)
    check_circles(field.longitude.values)
    spectrum = xr.apply_ufunc(
        _power, field.compute(), input_core_dims=[["longitude"]], output_core_dims=[["wavenumber"]]
    )
    spectrum = spectrum * circumference(field.latitude.astype(float))
    return spectrum.assign_coords(wavenumber=np.arange(spectrum.sizes["wavenumber"]))


def circumference(latitude: np.ndarray | xr.DataArray) -> np.ndarray:
    return _EQUATOR_M * np.cos(np.radians(latitude))


def check_circles(longitude: np.ndarray) -> None:
    if not np.allclose(abs(np.diff(longitude)), 360 / len(longitude), atol=SAME_PLACE):
        raise InputError("A spectrum needs whole circles of latitude, and this is a region.")


def row_weights(grid: Grid, latitudes: tuple[float, float]) -> np.ndarray:
    """Return area weights for the rows between two latitudes, in both hemispheres."""
    wanted = "two latitudes in degrees"
    if len(bounds := one_or_several(latitudes, wanted)) != 2 or not all(map(is_number, bounds)):
        raise InputError(f"Expected {wanted}, got {shown(latitudes)}.")
    away = abs(np.array(grid.latitude))
    weights = grid.row_areas() * ((latitudes[0] <= away) & (away <= latitudes[1]))
    if not weights.any():
        raise InputError(f"The grid has no latitude from {latitudes[0]}° to {latitudes[1]}°.")
    return weights / weights.sum()


def statistics(latitudes: tuple[float, float], aligned: Aligned, block: LeadBatch) -> Named:
    """Return the count of `cases` and each signal's power, on (lead, wavenumber)."""
    grid, weights = aligned.grid, row_weights(aligned.grid, latitudes)
    rows = np.flatnonzero(weights)
    ours, real = (v.reshape(-1, *grid.shape)[:, rows] for v in (block.forecast, block.truth))
    lengths = (weights * circumference(np.array(grid.latitude)))[rows]
    signals = dict(zip(SIGNALS, (ours, real, ours - real), strict=True))
    power = {signal: lengths @ _power(values) for signal, values in signals.items()}
    known = np.isfinite(power["error"])
    return {"cases": known} | {signal: np.where(known, p, 0) for signal, p in power.items()}


def log_power(sums: Named) -> Named:
    """Return the log of each signal's mean power, so that the power's interval stays positive."""
    return {signal: np.log(sums[signal] / sums["cases"]) for signal in SIGNALS}


def _power(values: np.ndarray) -> np.ndarray:
    power = abs(np.fft.rfft(values.astype(float), norm="forward")) ** 2
    power[..., 1:] *= 2
    return power
