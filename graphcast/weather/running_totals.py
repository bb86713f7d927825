"""Recognise from its values that rain is a running total, which decreases nowhere."""

import numpy as np
import xarray as xr

from graphcast.weather.grids import is_global
from graphcast.weather.lazy import gaps
from graphcast.weather.times import HOUR, LEAD

ENOUGH_POINTS = 20


def grows_from_the_start(series: xr.DataArray) -> bool:
    """Return whether a forecast's rain on (lead, latitude, longitude) is a running total."""
    known = ~gaps(series).values & (series[LEAD].values > 0 * HOUR)
    series = series[np.flatnonzero(known)[:26]]  # enough to see a total start again after a day
    amounts = np.nan_to_num(series.values.reshape(len(series), -1))
    if len(amounts) < (2 if is_global(series) else 3):
        return False
    if not is_global(series):
        rises, falls = _rises_and_falls(amounts)
        wet = np.count_nonzero(amounts[-1] > 0)
        return bool(wet >= ENOUGH_POINTS and rises.any() and (falls <= 0.002 * rises.max()).all())
    return adds_up_over_the_globe(amounts, series[LEAD].values / HOUR)


def adds_up_over_the_globe(amounts: np.ndarray, hours: np.ndarray) -> bool:
    """Return whether rain on (lead, point) is a running total, given two leads or more."""
    rises, falls = _rises_and_falls(amounts)
    # The globe's rain is steady, and a learned model's is slightly negative in places.
    steady = rises / np.diff(hours) > 0.3 * abs(amounts[0]).sum() / hours[0]
    return bool((steady & (falls < 0.1 * rises)).all())


def _rises_and_falls(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    changes = np.diff(amounts, axis=0)
    return changes.clip(min=0).sum(axis=1), -changes.clip(max=0).sum(axis=1)


def grows_for_hours(hourly: xr.Variable, windows: np.ndarray) -> bool:
    """Return whether hourly rain accumulates within the windows, each of six hours' positions."""
    sample = np.unique([*windows[::6][:8], windows[-1]], axis=0)
    growth = [growing_points(hourly[hours].values) for hours in sample]
    # At a few points, real rain can grow for six hours, but not day after day.
    persistent = len(growth) >= 3 and np.count_nonzero(growth) >= 0.75 * len(growth)
    return bool(persistent) or max(growth) >= ENOUGH_POINTS


def growing_points(amounts: np.ndarray) -> int:
    """Return the number of wet points if the rain decreases at none, or else 0.

    One decrease is allowed, since a running total falls when it starts again.
    """
    amounts = np.nan_to_num(amounts.reshape(len(amounts), -1))
    noise = 1e-3 * abs(amounts).max()  # from packing
    changes = np.diff(amounts, axis=0)
    grows = (changes.min(axis=1) >= -noise) & (changes.max(axis=1) > noise)
    if grows.sum() < len(changes) - 1:
        return 0
    # A total that was shared out over its hours may grow too, but it keeps one pattern.
    strengths = np.linalg.svd(amounts, compute_uv=False)
    one_pattern = len(strengths) > 1 and strengths[1] <= 1e-3 * strengths[0]
    return 0 if one_pattern else int((amounts.max(axis=0) > noise).sum())
