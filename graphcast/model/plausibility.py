"""Whether values can be weather, judged by a model's statistics."""

import numpy as np
import xarray as xr

from graphcast._util.errors import refuse_if_any
from graphcast.model.channels import Channels
from graphcast.weather.periods import SIX_HOURLY
from graphcast.weather.times import format_time
from graphcast.weather.variables import GEOPOTENTIAL, PRESSURE, TEMPERATURE, WIND, describe

# In standard deviations. The seasons move a level's global mean by less than one.
_TYPICAL_LEVEL, _ANY_LEVEL = 6, 12
_ANY_POINT, _ANY_POINT_WITH_LONG_TAILS = 100, 10_000
_RAIN_FACTOR = 4.5
_SHORT_TAILED = (GEOPOTENTIAL, PRESSURE, TEMPERATURE, WIND)


def refuse_implausible(inputs: xr.Dataset, channels: Channels) -> None:
    found = (next(filter(None, implausible(field, channels)), "") for field in inputs.values())
    refuse_if_any(summarised(list(filter(None, found))), "The data cannot start a forecast")


def implausible(field: xr.DataArray, channels: Channels, *, whole_globe: bool = True) -> list[str]:
    """For each time of the field, or once for a static one: what is wrong, or nothing."""
    name, frames = str(field.name), field.sizes.get("time", 1)
    values = field.values.reshape(frames, field.sizes.get("level", 1), -1)
    levels = channels.task.pressure_levels
    own = [levels.index(p) for p in field.level.values] if "level" in field.dims else [0]
    mean, stddev = (channels.statistic(table, name)[own] for table in ("mean", "stddev"))
    quantity = describe(name).quantity
    far = _ANY_POINT if quantity in _SHORT_TAILED else _ANY_POINT_WITH_LONG_TAILS

    def mismatch(verb: str, found: float, expected: float, cure: str = "its units") -> str:
        amount = f"{expected:.4g} {quantity.units}".removesuffix(" 1").strip()
        return f"{name} {verb} {found:.4g} where the model expects about {amount}; check {cure}"

    def problem(number: int) -> str:
        frame = values[number]
        extremes = np.stack([frame.min(axis=1), frame.max(axis=1)])
        if not np.isfinite(extremes).all():
            when = f" at {format_time(field.time.values[number])}" if "time" in field.dims else ""
            return f"{name} has missing values (NaN){when}"
        means = frame.mean(axis=1, dtype=float)
        distance = abs(means - mean) / stddev
        if np.median(distance) > _TYPICAL_LEVEL or distance.max() > _ANY_LEVEL:
            worst = distance.argmax()
            mostly_sound = abs(np.median(frame[worst]) - mean[worst]) < 3 * stddev[worst]
            cure = "its units and fill value" if mostly_sound else "its units"
            return mismatch("averages", means[worst], mean[worst], cure)
        # The globe's rain hardly varies, but one hour's or a day's is within one stddev of it.
        is_rain = name == SIX_HOURLY and whole_globe and mean[0] > 0.1 * stddev[0]
        if is_rain and not 1 / _RAIN_FACTOR < means[0] / mean[0] < _RAIN_FACTOR:
            return mismatch("averages", means[0], mean[0], "that it is the sum of six hours, in m")
        reach = abs(extremes - mean) / stddev
        if reach.max() > far:
            side, level = np.unravel_index(reach.argmax(), reach.shape)
            return mismatch("reaches", float(extremes[side, level]), mean[level], "its fill value")
        # Terrain in metres has a plausible mean, but a tenth of the spread.
        if "time" not in field.dims and whole_globe and not 1 / 3 < frame.std() / stddev[0] < 3:
            return mismatch("varies by", frame.std(), stddev[0])
        return ""

    return [problem(number) for number in range(frames)]


def summarised(problems: list[str]) -> list[str]:
    """An empty frame is one problem, not one for each variable."""
    names: dict[str, list[str]] = {}
    for problem in problems:
        name, _, what = problem.partition(" ")
        names.setdefault(what, []).append(name)
    return [
        f"{', '.join(same)} {what.replace('has', 'have', 1) if len(same) > 1 else what}"
        for what, same in names.items()
    ]
