"""Check that input values are plausible, by a model's statistics and by their placement."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from graphcast._util.errors import refuse_if_any
from graphcast.model.channels import Channels
from graphcast.model.placement import (
    SHAPED_BY_TERRAIN,
    against_earlier,
    against_terrain,
    phases,
)
from graphcast.weather.grids import is_global
from graphcast.weather.origin import TERRAIN
from graphcast.weather.periods import SIX_HOURLY
from graphcast.weather.ranges import impossible
from graphcast.weather.times import STEP, format_time
from graphcast.weather.variables import GEOPOTENTIAL, PRESSURE, TEMPERATURE, WIND, describe

# In standard deviations. The seasons move a level's global mean by less than one.
_TYPICAL_LEVEL, _ANY_LEVEL = 6, 12
_ANY_POINT, _ANY_POINT_WITH_LONG_TAILS = 100, 10_000
_RAIN_FACTOR = 4.5
_SHORT_TAILED = (GEOPOTENTIAL, PRESSURE, TEMPERATURE, WIND)
_BYTES_AT_ONCE = 2**27
_REORDER = "check that the values are in the order of their coordinates"


@dataclass(frozen=True)
class Fault:
    sentence: str
    time: np.datetime64 | None  # None for a static field
    of_pair: bool = False  # each frame is plausible, but this one and the one before disagree


def refuse_implausible(inputs: xr.Dataset, channels: Channels) -> None:
    times = inputs.time.values
    found = (next(faults(inputs, str(name), times, channels), None) for name in inputs)
    sentences = [fault.sentence for fault in found if fault]
    refuse_if_any(summarised(sentences), "The data cannot start a forecast")


def faults(fitted: xr.Dataset, name: str, times: np.ndarray, channels: Channels) -> Iterator[Fault]:
    """Yield what is wrong with a variable at these ascending times, reading each frame once."""
    field, whole_globe = fitted[name], is_global(fitted)
    shows_terrain = whole_globe and name in SHAPED_BY_TERRAIN and TERRAIN in fitted
    terrain = phases(fitted[TERRAIN].values) if shows_terrain else None
    earlier: dict[np.datetime64, np.ndarray] = {}
    for time, frame, problem in _frames(field, times, channels, whole_globe):
        if problem:
            yield Fault(problem, time)
        elif whole_globe:
            votes = phases(frame)
            if terrain is not None and (how := against_terrain(field, votes, terrain)):
                yield Fault(f"{name} has {how} against {TERRAIN}{_at(time)}; {_REORDER}", time)
            elif time is not None:
                before = time - STEP
                if before in earlier and (how := against_earlier(field, votes, earlier[before])):
                    between = f"between {format_time(before)} and {format_time(time)}"
                    yield Fault(f"{name} has {how} {between}; {_REORDER}", time, of_pair=True)
                earlier = {time: votes}


def _frames(
    field: xr.DataArray, times: np.ndarray, channels: Channels, whole_globe: bool
) -> Iterator[tuple[np.datetime64 | None, np.ndarray, str]]:
    """Yield each frame's time, its values, and what is wrong with them or ""."""
    if "time" not in field.dims:
        field = field.compute()
        yield None, field.values, _implausible(field, channels, whole_globe)[0]
        return
    count = max(1, _BYTES_AT_ONCE * field.sizes["time"] // field.nbytes)
    for i in range(0, len(times), count):
        block = field.sel(time=times[i : i + count]).compute()
        problems = _implausible(block, channels, whole_globe)
        yield from zip(block.time.values, block.values, problems, strict=True)


def _at(time: np.datetime64 | None) -> str:
    return "" if time is None else f" at {format_time(time)}"


def _implausible(field: xr.DataArray, channels: Channels, whole_globe: bool) -> list[str]:
    """Return what is wrong with the field at each time, or "". A static field gives one item."""
    name, times = str(field.name), field.time.values if "time" in field.dims else [None]
    values = field.values.reshape(len(times), field.sizes.get("level", 1), -1)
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
        when = _at(times[number])
        if not np.isfinite(extremes).all():
            return f"{name} has missing values (NaN){when}"
        means = frame.mean(axis=1, dtype=float)
        distance = abs(means - mean) / stddev
        if distance.mean() > max(1, 4 * (abs(means[::-1] - mean) / stddev).mean()):
            return f"{name} has levels reversed{when}; {_REORDER}"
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
        if "time" not in field.dims and whole_globe and not 1 / 6 < frame.std() / stddev[0] < 3:
            cure = "its units, or make a deliberate change with `probe.Add`"
            return mismatch("varies by", frame.std(), stddev[0], cure)
        clause = impossible(name, extremes.min(), extremes.max())
        return clause and f"{clause}{when}"

    return [problem(number) for number in range(len(times))]


def summarised(problems: list[str]) -> list[str]:
    """Merge the problems that several variables share, so that an empty frame is reported once."""
    names: dict[str, list[str]] = {}
    for problem in problems:
        name, _, what = problem.partition(" ")
        names.setdefault(what, []).append(name)
    return [
        f"{', '.join(same)} {what.replace('has', 'have', 1) if len(same) > 1 else what}"
        for what, same in names.items()
    ]
