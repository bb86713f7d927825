"""Check that the values to be compared are plausible, without any model's statistics."""

from collections.abc import Collection

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.grids import is_global
from graphcast.weather.periods import RUNNING, SIX_HOURLY
from graphcast.weather.running_totals import adds_up_over_the_globe
from graphcast.weather.times import HOUR, STEP
from graphcast.weather.variables import GRAVITY, describe

_PLAUSIBLE = {  # by units; far wider than any record
    "K": (100, 400),
    "Pa": (20_000, 130_000),
    "m s-1": (-400, 400),
    "kg kg-1": (-0.02, 0.2),
    "m": (-0.1, 3),
    "m2 s-2": (-30_000, 700_000),
}
_GLOBAL_RAIN = 0.00015, 0.0025  # m in six hours; the Earth's is 0.0007
_LEEWAY = 2  # the factor that widens the limits for a forecast, which may just be bad
_UNIT_FACTORS = {"geopotential": 6, "specific_humidity": 300}  # somewhat under g, and 1,000
_FILL_VALUES = 999, 9999, 99_999, 32_767, 32_768
_SCALE_HEIGHT = 7500 * GRAVITY


def check_block(
    frames: dict[str, np.ndarray], like: xr.DataArray, leads: np.ndarray, ours: Collection[str]
) -> None:
    """Raise `InputError` if any role's (lead, level, point) values of `like` are implausible.

    The roles in `ours` are this package's own forecasts. They are checked only at their first lead,
    since a poor model is to be scored, not refused.
    """
    _check_values(frames, like, ours)
    if like.name == SIX_HOURLY:
        for role in frames.keys() & {"forecast", "baseline"} - set(ours):
            _check_not_running(frames[role], leads, like, role)
    elif ours and leads[0] <= STEP:
        _check_values({role: values[:1] for role, values in frames.items()}, like, ())


def _check_values(
    frames: dict[str, np.ndarray], like: xr.DataArray, free_to_drift: Collection[str]
) -> None:
    """Raise `InputError` for implausible values, unless all are alike, as synthetic data is."""
    quantity = describe(str(like.name)).quantity
    if quantity.units not in _PLAUSIBLE:
        return
    known = {role: values for role, values in frames.items() if not np.isnan(values).all()}
    if "climatology" in known and not np.ptp(known["climatology"], axis=-1).any():
        del known["climatology"]  # a constant, such as zero, is chosen on purpose
    problems = {
        role: _implausible(values, like, _LEEWAY if role in ("forecast", "baseline") else 1)
        for role, values in known.items()
    }
    blamed = [role for role, problem in problems.items() if problem and role not in free_to_drift]
    if blamed and not (all(problems.values()) and _are_alike(list(known.values()))):
        raise InputError(
            f"The {blamed[0]}'s {like.name} {problems[blamed[0]]} {quantity.units}; check its "
            "units and fill value."
        )
    for role in (role for role in known if role not in ("truth", "climatology", *free_to_drift)):
        if factor := _factor_apart(known[role], frames["truth"], like):
            raise InputError(
                f"The {role}'s {like.name} is {factor:.3g} times the truth's; check their units."
            )


def _check_not_running(rain: np.ndarray, leads: np.ndarray, like: xr.DataArray, role: str) -> None:
    """Raise `InputError` if a total since the forecast's start is labelled as six-hour rain."""
    known = np.isfinite(rain[:, 0]).all(axis=-1)
    if (
        is_global(like)
        and known.sum() > 1
        and adds_up_over_the_globe(rain[known, 0], leads[known] / HOUR)
    ):
        raise InputError(
            f"The {role}'s {SIX_HOURLY} never eases, so it is summed since the start. Rename it to "
            f"{RUNNING}."
        )


def _factor_apart(frames: np.ndarray, truth: np.ndarray, like: xr.DataArray) -> float:
    """Return the ratio of the frames to the truth if it suggests other units, or else 0.

    Range checks miss those for heights near the ground and for humidity high up.
    """
    if like.name not in _UNIT_FACTORS or not is_global(like):
        return 0
    known = np.isfinite(frames + truth)
    ours, theirs = (
        abs(values).sum(axis=-1, where=known, dtype=float) for values in (frames, truth)
    )
    factors = ours[ours * theirs > 0] / theirs[ours * theirs > 0]
    return next(iter(factors[abs(np.log(factors)) > np.log(_UNIT_FACTORS[str(like.name)])]), 0)


def _implausible(frames: np.ndarray, like: xr.DataArray, leeway: float) -> str:
    variable = describe(str(like.name))
    low, high = _PLAUSIBLE[variable.quantity.units]
    low, high = min(low * leeway, low / leeway), high * leeway
    least, most = np.fmin.reduce(frames, axis=None), np.fmax.reduce(frames, axis=None)
    if least < low or most > high:
        return f"reaches {least if least < low else most:.4g}"
    if variable.name == SIX_HOURLY and is_global(like):
        means = frames.mean(axis=-1)  # NaN with a mask, which says nothing of the globe
        wrong = means[(means <= _GLOBAL_RAIN[0]) | (means >= _GLOBAL_RAIN[1])]
        return f"averages, over six hours, {wrong[0]:.4g}" if len(wrong) else ""
    if variable.name == "geopotential" and "level" in like.dims:
        levels, peaks = like.level.values, np.fmax.reduce(frames, axis=-1)
        wrong = peaks[(levels <= 925) & (peaks < 0.3 * _SCALE_HEIGHT * np.log(1013 / levels))]
        return f"reaches only {wrong[0]:.4g}" if len(wrong) else ""
    return ""


def _are_alike(frames: list[np.ndarray]) -> bool:
    """Return whether the frames can be in the same units, and hold no fill value."""
    sizes = np.array([np.nanmean(abs(values), dtype=float) for values in frames])
    filled = any(np.isin(abs(v), _FILL_VALUES).any() or (abs(v) > 1e15).any() for v in frames)
    return bool(sizes.max() <= 5 * sizes.min() and not filled)
