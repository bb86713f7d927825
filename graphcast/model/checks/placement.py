"""Detect a global field that is flipped, mirrored or shifted against a reference field.

The test is phase correlation: each zonal wave on each latitude has one vote, whatever its size. A
field that was moved whole wins most votes in its true place. A daily cycle, a tide or a travelling
wave has few, and noise wins nowhere.

Each level up to 100 hPa is compared with the other input frame. The land-sea mask and each frame's
2 m temperature, sea-level and surface pressure are compared with the terrain, if the model takes
it. A field is refused if its correlation is 0.15 higher in some other position than within 5° or
one cell of its own. Grids coarser than about 4° need more: 0.48 at 15°.

That gain was 0.00 in 79 pairs of the demo's frames, and in 359 of ERA5's sea-level pressure and 850
hPa vorticity at 2.5°. With one frame reversed or shifted by 180°, it was at least 0.40 and 0.31.
Shifts from about 10° were found in both. The test misses:

- Smaller shifts, which weather also makes, and a 90° westward shift of a variable whose name is
  unknown, which may follow the sun.
- A variable that is misplaced alike in both frames, unless it is compared with the terrain.
  Sea-level pressure alone shows a flip in 95% of those ERA5 frames.
- Anything in noise or in a few smooth waves, and a frame of the wrong date.
"""

from itertools import product

import numpy as np
import xarray as xr
from scipy import fft, ndimage

from graphcast.weather.variables import describe

SHAPED_BY_TERRAIN = (
    "2m_temperature",
    "mean_sea_level_pressure",
    "surface_pressure",
    "land_sea_mask",
)
_ROWS, _WAVES, _SMOOTHED_ROWS = 73, 36, 9
_TOP_HPA = 100  # higher up, winds can turn a hemisphere's tracers as one
_DRIFT_DEGREES, _SUN_DEGREES = 5, 90  # in six hours
_LEAST_GAIN = 0.15  # in correlation
_CHANCE = 6  # over the root of the number of votes, which is about 7 standard deviations of noise
_REVERSALS = list(product([False, True], repeat=3))  # of levels, latitudes and longitudes


def phases(planes: np.ndarray) -> np.ndarray:
    """Return the phases, or votes, of a ([level,] latitude, longitude) frame.

    They are on (level, row, wave), and are weighted by area, so that the sum of two frames'
    products is their correlation.
    """
    count = planes.shape[-2]
    rows = np.linspace(0, count - 1, min(count, _ROWS)).round().astype(int)
    sample = np.nan_to_num(planes.reshape(-1, *planes.shape[-2:])[:, rows])
    spectrum = fft.rfft(sample.astype(float))
    rounding = 1e-6 * abs(spectrum).max(axis=(1, 2), keepdims=True) + np.finfo("f4").tiny
    waves = spectrum[..., 1 : _WAVES + 1]
    # What neighbouring rows share would vote many times over.
    waves = waves - ndimage.uniform_filter1d(waves, _SMOOTHED_ROWS, axis=1)
    areas = np.sin(np.pi * (rows + 0.5) / count)[:, None]
    return waves / (abs(waves) + rounding) * np.sqrt(areas / areas.sum() / waves.shape[-1])


def against_earlier(field: xr.DataArray, votes: np.ndarray, earlier: np.ndarray) -> str:
    """Return how a frame is misplaced against the one 6 hours earlier, or "" if it is not."""
    name = str(field.name)
    follows_sun = name == "2m_temperature" or describe(name).kind == "unknown"
    low = field.level.values >= _TOP_HPA if "level" in field.dims else slice(None)
    fits, moves = _correlations(votes, earlier)[low], [0, _SUN_DEGREES] if follows_sun else [0]
    found = _misplacement(field, fits, votes[0].size, moves)
    return found or _shift_in_latitude(votes[low], earlier[low], fits)


def against_terrain(field: xr.DataArray, votes: np.ndarray, terrain: np.ndarray) -> str:
    """Return how a frame is misplaced against the terrain, or "" if it is not."""
    # Mountains raise or lower sea-level pressure, depending on how it was reduced.
    return _misplacement(field, abs(_correlations(votes, terrain)), votes[0].size, [0])


def _correlations(votes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the phase correlations on (level, reversal, eastward shift in degrees)."""
    by_wave = np.zeros((len(votes), len(_REVERSALS), votes.shape[-1] + 1), complex)
    for i, (levels, latitudes, longitudes) in enumerate(_REVERSALS):
        turned = votes[:: -1 if levels else 1, :: -1 if latitudes else 1]
        by_wave[:, i, 1:] = (reference * (turned if longitudes else turned.conj())).sum(axis=1)
    return fft.irfft(by_wave, 360, norm="forward") / 2


def _shift_in_latitude(votes: np.ndarray, earlier: np.ndarray, fits: np.ndarray) -> str:
    """Return "latitudes shifted" if rolling the rows clearly beats all the `fits`, or else ""."""
    spectrum = fft.fft(earlier, axis=1) * fft.fft(votes, axis=1).conj()
    by_rows = fft.ifft(spectrum.sum(axis=-1), axis=1).real
    drift = max(1, round(_DRIFT_DEGREES * votes.shape[1] / 180))
    gains = by_rows[:, drift + 1 : -drift].max(axis=1, initial=0) - fits.max(axis=(1, 2))
    return "latitudes shifted" if _is_clear(gains, votes.shape[1] * votes.shape[2]) else ""


def _is_clear(gains: np.ndarray, votes: int) -> bool:
    return bool(gains.max(initial=0) >= max(_LEAST_GAIN, _CHANCE / votes**0.5))


def _misplacement(field: xr.DataArray, fits: np.ndarray, votes: int, moves: list[int]) -> str:
    """Describe the best fit if it clearly beats those near the expected `moves`, or return ""."""
    drift = max(_DRIFT_DEGREES, round(360 / field.sizes["longitude"]))
    usual = np.add.outer(moves, np.arange(-drift, drift + 1)).ravel() % 360
    gains = fits.max(axis=(1, 2)) - fits[:, 0, usual].max(axis=1, initial=0)
    if not _is_clear(gains, votes):
        return ""
    reversal, east = divmod(int(fits[gains.argmax()].argmax()), 360)
    axes = dict(zip(("levels", "latitudes", "longitudes"), _REVERSALS[reversal], strict=True))
    causes = [f"{axis} reversed" for axis, is_reversed in axes.items() if is_reversed]
    if (degrees := min(east, 360 - east)) > drift and not axes["longitudes"]:
        causes.append(f"longitudes shifted by about {5 * round(degrees / 5)}°")
    return " and ".join(causes)
