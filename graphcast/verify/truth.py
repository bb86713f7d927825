"""Whether what is offered as truth can be weather at all, which needs no model's statistics."""

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.grids import is_global
from graphcast.weather.rain import SIX_HOURLY
from graphcast.weather.variables import GRAVITY, describe

_EARTHLY = {  # by units; far wider than any record
    "K": (100, 400),
    "Pa": (20_000, 130_000),
    "m s-1": (-400, 400),
    "kg kg-1": (-0.02, 0.2),
    "m": (-0.1, 3),
    "m2 s-2": (-30_000, 700_000),
}
_GLOBAL_RAIN = 0.00015, 0.0025  # m in six hours; the Earth's is 0.0007
_SCALE_HEIGHT = 7500 * GRAVITY


def check_truth(
    truth: np.ndarray, forecast: np.ndarray, like: xr.DataArray, role: str = "truth"
) -> None:
    """Made-up numbers on both sides are the user's business; on one side, they are a mistake.

    Both are (frame, level, point) of the field `like`.
    """
    if (problem := _unearthly(truth, like)) and not _unearthly(forecast, like):
        units = describe(str(like.name)).quantity.units
        raise InputError(
            f"The {role}'s {like.name} {problem} {units}; check its units and fill value."
        )


def _unearthly(frames: np.ndarray, like: xr.DataArray) -> str:
    variable = describe(str(like.name))
    if variable.quantity.units not in _EARTHLY:
        return ""
    low, high = _EARTHLY[variable.quantity.units]
    least, most = np.fmin.reduce(frames, axis=None), np.fmax.reduce(frames, axis=None)
    if least < low or most > high:
        return f"reaches {least if least < low else most:.4g}"
    if variable.name == SIX_HOURLY and is_global(like):
        means = frames.mean(axis=-1)
        wrong = means[(means <= _GLOBAL_RAIN[0]) | (means >= _GLOBAL_RAIN[1])]
        return f"averages, over six hours, {wrong[0]:.4g}" if len(wrong) else ""
    if variable.name == "geopotential" and "level" in like.dims:
        levels, means = like.level.values, frames.mean(axis=-1)
        wrong = means[(levels <= 850) & (means < 0.3 * _SCALE_HEIGHT * np.log(1013 / levels))]
        return f"averages {wrong[0]:.4g}" if len(wrong) else ""
    return ""
