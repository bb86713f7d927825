"""Whether what is offered as truth can be weather at all, which needs no model's statistics."""

import numpy as np
import xarray as xr

from graphcast.errors import InputError
from graphcast.weather.grids import is_global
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


def check_truth(truth: xr.DataArray, forecast: xr.DataArray) -> None:
    """Made-up numbers on both sides are the user's business; on one side, they are a mistake."""
    if (problem := _unearthly(truth)) and not _unearthly(forecast):
        units = describe(str(truth.name)).quantity.units
        raise InputError(
            f"The truth's {truth.name} {problem} {units}; check its units and fill value."
        )


def _unearthly(frame: xr.DataArray) -> str:
    variable = describe(str(frame.name))
    values = frame.transpose(..., "latitude", "longitude").values
    if variable.quantity.units not in _EARTHLY or not np.isfinite(values).all():
        return ""
    low, high = _EARTHLY[variable.quantity.units]
    if not (low <= values.min() and values.max() <= high):
        return f"reaches {values.min() if values.min() < low else values.max():.4g}"
    means = values.mean(axis=(-2, -1)).ravel()
    if variable.name == "total_precipitation_6hr" and is_global(frame):
        too_far = not _GLOBAL_RAIN[0] < means[0] < _GLOBAL_RAIN[1]
        return f"averages, over six hours, {means[0]:.4g}" * too_far
    if variable.name == "geopotential" and "level" in frame.dims:
        levels = frame.level.values
        too_low = (levels <= 850) & (means < 0.3 * _SCALE_HEIGHT * np.log(1013 / levels))
        return f"averages {means[too_low.argmax()]:.4g}" * bool(too_low.any())
    return ""
