"""Weights that carry values along one axis, of latitude or of longitude, to other points on it."""

import numpy as np
from scipy.sparse import csr_array

from graphcast.weather.grids import SAME_PLACE


def neighbours(axis: str, centres: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two centres around each wanted point and their linear weights, as (point, 2).

    Longitudes are periodic. Beyond the last latitude, that one has all of the weight.
    """
    count, given = len(centres), np.asarray(wanted, float)
    if axis == "longitude":
        centres, given = (
            np.append(centres, centres[0] + 360),
            centres[0] + (given - centres[0]) % 360,
        )
    position = np.interp(given, centres, np.arange(len(centres)))
    # On a centre, a missing value beside it must not spread.
    nearest = position.round()
    position = np.where(
        abs(centres[nearest.astype(int)] - given) < SAME_PLACE / 10, nearest, position
    )
    first = np.floor(position)
    pairs = np.stack([first, np.ceil(position)], axis=1).astype(int) % count
    return pairs, np.stack([1 - (position - first), position - first], axis=1)


def linear(axis: str, centres: np.ndarray, wanted: np.ndarray) -> csr_array:
    """Return the weights of linear interpolation, as (wanted, centre)."""
    pairs, weights = neighbours(axis, centres, wanted)
    rows = np.arange(len(wanted)).repeat(2)
    return csr_array((weights.ravel(), (rows, pairs.ravel())), (len(wanted), len(centres)))


def overlaps(axis: str, centres: np.ndarray, wanted: np.ndarray) -> csr_array:
    """Return the share of each wanted cell that each cell takes up, as (wanted, centre).

    Both sets of cells go round the globe, and meet halfway between their centres.
    """
    ours, theirs = _bounds(axis, centres), _bounds(axis, wanted)
    if axis == "longitude":
        ours = np.concatenate([ours[:-1] - 360, ours[:-1], ours + 360])
    cuts = np.union1d(ours[(theirs[0] < ours) & (ours < theirs[-1])], theirs)
    middles = (cuts[1:] + cuts[:-1]) / 2
    rows, columns = (np.searchsorted(bounds, middles, "right") - 1 for bounds in (theirs, ours))
    rows = rows.clip(max=len(wanted) - 1)
    shares = np.diff(cuts) / np.diff(theirs)[rows]
    kept = shares > 1e-7  # or rounding would spread a missing value
    at = rows[kept], columns[kept] % len(centres)
    return csr_array((shares[kept], at), (len(wanted), len(centres)))


def _bounds(axis: str, centres: np.ndarray) -> np.ndarray:
    """Return the cells' bounds, in a measure that is proportional to area."""
    if axis == "longitude":
        around = np.concatenate([centres[-1:] - 360, centres, centres[:1] + 360])
        return (around[1:] + around[:-1]) / 2
    return np.sin(np.radians([-90, *(centres[1:] + centres[:-1]) / 2, 90]))
