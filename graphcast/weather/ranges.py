"""The values that a variable can have at all, and those that the Earth's atmosphere reaches."""

import numpy as np

from graphcast.weather.derived import SURFACE_WIND, WIND
from graphcast.weather.times import format_time
from graphcast.weather.variables import GRAVITY, describe

_TEMPERATURES = "temperature", "2m_temperature"

# In SI units. Analyses and forecasts have a little negative water, so the bounds allow for that.
POSSIBLE = {
    **dict.fromkeys(_TEMPERATURES, (100, 400)),
    **dict.fromkeys((*WIND, *SURFACE_WIND), (-400, 400)),
    "geopotential": (-5e3 * GRAVITY, 6e4 * GRAVITY),
    "geopotential_at_surface": (-2e3 * GRAVITY, 2e4 * GRAVITY),
    "land_sea_mask": (-1, 2),  # regridding can overshoot
    "mean_sea_level_pressure": (5e4, 1.5e5),
    "specific_humidity": (-0.01, 0.2),
    "total_precipitation_6hr": (-0.05, 5),
}
# These lie a little beyond the records, so that no analysis leaves them.
NATURAL = {
    **dict.fromkeys(_TEMPERATURES, (160, 340)),
    **dict.fromkeys(WIND, (-150, 150)),
    **dict.fromkeys(SURFACE_WIND, (-100, 100)),
    "mean_sea_level_pressure": (8.5e4, 1.1e5),
    "specific_humidity": (-0.005, 0.05),
}
_POLAR_NIGHT_JET = 250  # m/s, above 100 hPa


def impossible(name: str, low: float, high: float) -> str:
    """Return a clause on a variable whose extremes no atmosphere can have, or ""."""
    least, most = POSSIBLE.get(name, (-np.inf, np.inf))
    if least <= low and high <= most:
        return ""
    return f"{name} reaches {_amount(name, high if high > most else low)}, which is impossible"


def unnatural(name: str, lows: np.ndarray, highs: np.ndarray, levels: tuple[int, ...]) -> str:
    """Return a clause on a variable that is outside the Earth's range, or "".

    `lows` and `highs` are its extremes on each of the `levels`, which a surface field lacks.
    """
    if name not in NATURAL:
        return ""
    for level, low, high in zip(levels or [None], lows, highs, strict=True):
        least, most = NATURAL[name]
        if name in WIND and level and level < 100:
            least, most = -_POLAR_NIGHT_JET, _POLAR_NIGHT_JET
        if low < least or high > most:
            where = f" at {level} hPa" if level else ""
            return f"{name} reaches {_amount(name, high if high > most else low)}{where}"
    return ""


def departure(what: str, init: np.datetime64, lead: np.timedelta64, clause: str) -> str:
    """Return a sentence on a run's first unnatural value. Its first 24 hours are day 1."""
    day = int(np.ceil(lead / np.timedelta64(1, "D")))
    return f"The {what} from {format_time(init)} leaves the physical range on day {day}: {clause}."


def _amount(name: str, value: float) -> str:
    return f"{float(f'{value:.4g}'):g} {describe(name).quantity.units}".removesuffix(" 1")
