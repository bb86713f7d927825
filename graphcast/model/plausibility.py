"""Whether values can be weather, judged by a model's statistics."""

import numpy as np
import xarray as xr

from graphcast.model.channels import Channels
from graphcast.weather.times import format_time
from graphcast.weather.variables import GEOPOTENTIAL, PRESSURE, TEMPERATURE, WIND, describe

# In standard deviations. The seasons move a level's global mean by less than one.
_TYPICAL_LEVEL, _ANY_LEVEL = 6, 12
_ANY_POINT, _ANY_POINT_WITH_LONG_TAILS = 100, 10_000
_SHORT_TAILED = (GEOPOTENTIAL, PRESSURE, TEMPERATURE, WIND)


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
        amount = f"{expected:.4g} {quantity.units}".strip()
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
            return mismatch("averages", means[distance.argmax()], mean[distance.argmax()])
        reach = abs(extremes - mean) / stddev
        if reach.max() > far:
            side, level = np.unravel_index(reach.argmax(), reach.shape)
            return mismatch("reaches", float(extremes[side, level]), mean[level], "its fill value")
        # Terrain in metres has a plausible mean, but a tenth of the spread.
        if "time" not in field.dims and whole_globe and not 1 / 3 < frame.std() / stddev[0] < 3:
            return mismatch("varies by", frame.std(), stddev[0])
        return ""

    return [problem(number) for number in range(frames)]
