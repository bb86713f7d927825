"""Turn an ensemble's cyclone tracks into the probability of a strike."""

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from graphcast._util.errors import InputError, check_holds, is_number, python_number
from graphcast.graph import Grid, to_xyz
from graphcast.graph.sphere import EARTH_RADIUS_KM, chord_of, distance_km, normalised
from graphcast.weather.grids import MEMBER, PLANE
from graphcast.weather.origin import credited

_RADIUS_KM = 120  # ECMWF's
_PIECES_IN_A_RADIUS = 10


def strike_probability(
    tracks: xr.Dataset, like: xr.Dataset, radius_km: float | None = None
) -> xr.DataArray:
    """Compute the share of the members whose cyclone passes near each grid point, at any time.

    Args:
        tracks: The result of `track` for an ensemble, or of `storm_tracks`, of which any storm
            strikes. A member that lost the storm still counts.
        like: Weather or a forecast, whose grid is used.
        radius_km: How near the centre has to pass. The default is 120 km, or the distance between
            the grid's rows if that is more.

    Returns:
        The share from 0 to 1 on (latitude, longitude), with the attribute `radius_km`.
    """
    check_holds(PLANE, "the result of `track`", tracks=tracks)
    if MEMBER not in tracks.dims:
        raise InputError(f"Expected the tracks of an ensemble, on the axis `{MEMBER}`.")
    check_holds(PLANE, "opened weather or a forecast", like=like)
    grid = Grid.of(like)
    if radius_km is None:
        rows_km = EARTH_RADIUS_KM * np.radians(np.diff(grid.latitude).max(initial=0))
        radius_km = max(_RADIUS_KM, round(rows_km, -1))
    if not is_number(radius_km := python_number(radius_km), 1):
        raise InputError(f"Expected a radius_km of at least 1, got {radius_km!r}.")
    points, strikes = to_xyz(*grid.points()), np.zeros(grid.size)
    chord = chord_of(radius_km)
    degrees = (tracks[axis].transpose(MEMBER, ..., "time").values for axis in PLANE)
    for member in to_xyz(*degrees):
        paths = [path[np.isfinite(path[:, 0])] for path in member.reshape(-1, *member.shape[-2:])]
        if pieces := [_along(path, radius_km) for path in paths if len(path)]:
            centres = KDTree(np.concatenate(pieces))
            strikes += np.isfinite(centres.query(points, distance_upper_bound=chord)[0])
    share = strikes.reshape(grid.shape) / tracks.sizes[MEMBER]
    axes = {axis: like[axis].variable for axis in PLANE}
    found = xr.DataArray(share, axes, PLANE, "strike_probability", {"radius_km": radius_km})
    return credited(found, tracks)


def _along(path: np.ndarray, radius_km: float) -> np.ndarray:
    """Return a track's fixes, and points between them about a tenth of the radius apart or less."""
    longest = distance_km(path[1:], path[:-1]).max(initial=0)
    along = np.linspace(0, 1, 2 + int(_PIECES_IN_A_RADIUS * longest / radius_km))
    between = path[:-1] + along[:, None, None] * np.diff(path, axis=0)
    return normalised(np.concatenate([path, *between]))
