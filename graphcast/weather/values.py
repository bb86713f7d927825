"""The one check of a field's values, by the table of variables and by a reference, if any.

By the table, a field is refused if:

- An extreme is a usual fill value or beyond 1e15, and far from all other values.
- A value is outside the variable's possible range.
- A level's mean height is off by a factor of 4, or its humidity by 100.
- The globe's rain is off by a factor of 4, or a region's mean is over 0.25 m in six hours.

The reference is a model's statistics, or for a new model one of the data's own frames. With
distances in its standard deviations, a field is refused if:

- Its global mean is off by 6 on the median level, or by 12 on any.
- One value is off by 100, or by 10,000 in a variable with long tails, such as rain.
- Its means are off by 1, and fit 4 times better with the levels reversed.
- Its spread is outside its `Quantity`'s limits. Wind that is in knots throughout is within them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from graphcast.weather.findings import Fault, ValueFinding
from graphcast.weather.grids import is_global
from graphcast.weather.times import format_time
from graphcast.weather.variables import ASCENT, GEOPOTENTIAL, MOISTURE, RAIN, WIND, Unit, presented

REORDER = "check that the values are in the order of their coordinates"
_FILL_VALUES = (
    -999,
    -999.9,
    -9999.9,
    -32_768,
    65_535,
    *np.outer([-1, 1], [9999, 32_767, 99_999]).flat,
)
_HUGE = 1e15  # as are 1e20, NetCDF's own 9.97e36 and infinity
_ENOUGH_POINTS = 20
# In standard deviations. The seasons move a level's global mean by less than one.
_TYPICAL_LEVEL, _ANY_LEVEL = 6, 12
_ANY_POINT, _ANY_POINT_WITH_LONG_TAILS = 100, 10_000
# The globe's water hardly varies, but an hour's rain, or none, is within one stddev of it.
_WATER_FACTORS = {RAIN: 4.5, MOISTURE: 100}
_UNIT_FACTORS = {GEOPOTENTIAL: 6, ASCENT: 30}
_STEADY_FROM = 200  # hPa; higher up, a level's spread follows the seasons
_POLAR_NIGHT_JET = 250  # m/s, above 100 hPa

_Rule = tuple[np.ndarray, Callable[[int, int], ValueFinding | None]]
"""Where a rule is broken, on (frame, level), and a function that words it at such a place."""


@dataclass(frozen=True, eq=False)
class Reference:
    """The mean and standard deviation that a global field should have on each level."""

    mean: np.ndarray
    stddev: np.ndarray
    is_a_models: bool = True  # or else it comes from the field's other frames

    @classmethod
    def of_the_middle(cls, moments: np.ndarray) -> Self:
        """Return the middle one of some frames' moments, which are on (frame, moment, level)."""
        mean, stddev = moments[np.argsort(abs(moments).sum((1, 2)))[(len(moments) - 1) // 2]]
        return cls(mean, stddev, is_a_models=False)


class ValueCheck:
    """Find what is wrong with frames of one field. NaN is passed over.

    Args:
        like: The field, which gives the name, the levels and the grid. It is not read.
        reference: What else the frames are held against.
        leeway: The factor that widens the possible range.
    """

    def __init__(
        self, like: xr.DataArray, reference: Reference | None = None, leeway: float = 1
    ) -> None:
        self.variable, self.reference = presented(str(like.name)), reference
        self.levels = like.level.values if "level" in like.dims else np.array([np.nan])
        self.is_global = is_global(like)
        self._is_wide = np.ptp(like.latitude.values) >= 20 and like.sizes["longitude"] >= 5
        hours = self.variable.hours
        self._period = hours and ("six hours" if hours == 6 else f"{hours:g} hours")
        self._check_units = "check its units" + (
            f", and that it is the sum of {self._period}" if hours else ""
        )
        low, high = self.variable.possible
        self.possible = min(low * leeway, low / leeway), high * leeway

    def __call__(self, values: np.ndarray) -> list[ValueFinding | None]:
        """Return the first finding in each of the frames, which are on (frame, level, point)."""
        return [
            found and replace(found, unit=self._likely_unit(frame, found))
            for frame, found in zip(values, self._findings(values), strict=True)
        ]

    def against_truth(self, frame: np.ndarray, truth: np.ndarray) -> ValueFinding | None:
        """Return a finding if a short forecast's (level, point) frame is not in the truth's units.

        That shows where the table cannot tell: in heights of no stated level, and in ascent.
        """
        quantity = self.variable.quantity
        if self.variable.kind != "aloft" or quantity not in _UNIT_FACTORS:
            return None
        if (known := np.isfinite(frame) & np.isfinite(truth)).sum() < _ENOUGH_POINTS:
            return None
        ours, theirs = frame[known].astype(float), truth[known].astype(float)
        if not (np.ptp(ours) and np.ptp(theirs)):
            return None
        factor = abs(ours).sum() / abs(theirs).sum()
        apart = max(factor, 1 / factor)
        # A mean of many forecasts has weak ascent too, but in m/s it also has the other sign.
        is_opposed = self._is_wide and np.corrcoef(ours, theirs)[0, 1] < -0.6
        is_upended = quantity is ASCENT and apart > 4 and is_opposed
        if is_upended or (self.is_global and apart > _UNIT_FACTORS[quantity]):
            what = f"{-factor if is_upended else factor:.3g} times the truth's"
            return ValueFinding(Fault.SCALE, self.variable.name, "is", what, "check their units")
        return None

    def is_ordinary(self, frame: np.ndarray) -> bool:
        """Return whether a (level, point) frame is well inside every limit of the table."""
        frames = _FrameSummary(frame[None])
        low, high = self.variable.natural or self.variable.possible
        least, most = self._size_limits(frames)
        is_odd = (frames.size < 2 * least) | (frames.size > most / 2)
        return not (is_odd | (frames.low < low) | (frames.high > high)).any()

    def _findings(self, values: np.ndarray) -> list[ValueFinding | None]:
        found: list[ValueFinding | None] = [None] * len(values)
        with np.errstate(all="ignore"):
            for broken, word in self._rules(_FrameSummary(values)):
                for i, k in np.argwhere(broken):
                    found[i] = found[i] or word(i, k)
        return found

    def _rules(self, frames: "_FrameSummary") -> Iterator[_Rule]:
        yield from (self._fill_value(frames, side) for side in (frames.low, frames.high))
        if self.reference and self.reference.is_a_models:
            yield from self._against(frames, self.reference)
            yield self._range(frames)
        else:
            yield from (self._range(frames), self._size(frames))
            yield from self._against(frames, self.reference) if self.reference else ()

    @cached_property
    def _fills(self) -> np.ndarray:
        """The usual fill values, as they are after a conversion from any of the table's units."""
        units = Unit(""), self.variable.quantity.shown, *self.variable.quantity.others
        fills = np.array([np.multiply(_FILL_VALUES, u.scale) + u.offset for u in units]).ravel()
        return fills[abs(fills) > 900]  # a smaller one could be weather, or else is out of range

    def _fill_value(self, frames: "_FrameSummary", extreme: np.ndarray) -> _Rule:
        """A fill value is one of the usual numbers, and lies far from all the other values."""
        low, high = self.possible

        def word(i: int, k: int) -> ValueFinding | None:
            fill, values = float(extreme[i, k]), frames.values[i, k]
            rest = values[np.isfinite(values) & (values != extreme[i, k])].astype(float)
            if abs(fill) >= _HUGE:  # a forecast that blows up has values of every size
                is_apart = abs(rest).max(initial=0) < 1e-6 * abs(fill)
            elif low <= fill <= high:
                has_gap = not len(rest) or abs(rest - fill).min() > np.ptp(rest) / 2
                is_apart = has_gap and np.isfinite(values).sum() >= _ENOUGH_POINTS
            else:
                is_apart = True
            what, cure = self._amount(fill, digits=6), "replace that fill value with NaN"
            return self._finding(Fault.FILL_VALUE, "reaches", what, cure, k) if is_apart else None

        is_usual = (abs(extreme[..., None] / self._fills - 1) < 2e-7).any(-1)
        return is_usual | (abs(extreme) >= _HUGE), word

    def _range(self, frames: "_FrameSummary") -> _Rule:
        low, high = self.possible

        def word(i: int, k: int) -> ValueFinding:
            extreme = frames.high[i, k] if frames.high[i, k] > high else frames.low[i, k]
            least, most = self.variable.natural or self.variable.possible
            are_few = least <= np.nanmedian(frames.values[i, k]) <= most
            return self._finding(
                Fault.OUTLIERS if are_few else Fault.IMPOSSIBLE,
                "reaches",
                f"{self._amount(extreme)}, which is impossible,",
                "check its fill value and its units" if are_few else "check its units",
                k,
            )

        return (frames.low < low) | (frames.high > high), word

    def _size(self, frames: "_FrameSummary") -> _Rule:
        least, most = self._size_limits(frames)

        def word(i: int, k: int) -> ValueFinding:
            what = f"{self._amount(frames.size[i, k])}, unlike any weather,"
            verb = f"averages, over {self._period}," if self._period else "averages"
            return self._finding(Fault.SCALE, verb, what, self._check_units, k)

        if not self.variable.size_limits:
            return np.zeros(frames.low.shape, bool), word
        return (frames.size < least) | (frames.size > most), word

    def _size_limits(self, frames: "_FrameSummary") -> tuple[np.ndarray, np.ndarray]:
        if not (limits := self.variable.size_limits):
            return np.array(0), np.array(np.inf)
        whole = np.isfinite(frames.mean) & self.is_global  # a masked globe is a region
        least, most = limits(self.levels, whole)
        return least, most

    def _against(self, frames: "_FrameSummary", reference: Reference) -> Iterator[_Rule]:
        mean, stddev, variable = reference.mean, reference.stddev, self.variable
        quantity = variable.quantity
        whose = "the model expects" if reference.is_a_models else "other frames have"

        def unlike(
            fault: Fault, verb: str, found: np.ndarray, expected: np.ndarray, cure: str
        ) -> Callable[[int, int], ValueFinding]:
            def word(i: int, k: int) -> ValueFinding:
                what = f"{found[i, k]:.4g} where {whose} about {self._amount(expected[k])}"
                return self._finding(fault, verb, what, cure, k)

            return word

        # One frame says little of how the mean moves in time.
        scale = stddev if reference.is_a_models else np.fmax(stddev, abs(mean) / 20)
        scale = np.where(scale > 0, scale, np.inf)
        distance, upended = (
            abs(means - mean) / scale for means in (frames.mean, frames.mean[:, ::-1])
        )
        is_reversed = distance.mean(1) > np.fmax(1, 4 * upended.mean(1))
        reversal = ValueFinding(Fault.MISPLACED, variable.name, "has", "levels reversed", REORDER)
        yield is_reversed[:, None], lambda *_: reversal

        is_far = (np.median(distance, 1) > _TYPICAL_LEVEL) | (distance.max(1) > _ANY_LEVEL)
        is_off = is_far[:, None] & (distance == distance.max(1, keepdims=True))
        if (factor := _WATER_FACTORS.get(quantity)) and self.is_global and reference.is_a_models:
            is_off |= (abs(np.log(frames.size / mean)) > np.log(factor)) & (mean > 0.1 * stddev)
        yield is_off, unlike(Fault.SCALE, "averages", frames.mean, mean, self._check_units)

        far = _ANY_POINT if quantity.has_short_tails else _ANY_POINT_WITH_LONG_TAILS
        for side in frames.low, frames.high:
            word = unlike(Fault.OUTLIERS, "reaches", side, mean, "check its fill value")
            yield abs(side - mean) > far * scale, word

        steady = ~(self.levels < _STEADY_FROM)
        limits = quantity.spread if reference.is_a_models else quantity.own_spread
        if limits and self.is_global and stddev[steady].any():
            spread = np.array([frame.std(-1) for frame in frames.values])
            ratio = np.linalg.norm(spread[:, steady], axis=1) / np.linalg.norm(stddev[steady])
            is_off = (ratio < limits[0]) | (ratio > limits[1])
            cure = "check its units"
            if variable.kind != "static":
                is_off &= ratio > 1e-5  # no units make a field constant, but for rounding
            if reference.is_a_models:
                cure += ", or make a deliberate change with `probe.Add`"
            where = is_off[:, None] & (stddev == stddev[steady].max())
            yield where, unlike(Fault.SCALE, "varies by", spread, stddev, cure)

    def _likely_unit(self, frame: np.ndarray, found: ValueFinding) -> Unit | None:
        """Return the first of the table's units in which the frame would be sound, if any."""
        quantity = self.variable.quantity
        low, high = self.variable.natural or self.variable.possible
        if found.fault is Fault.FILL_VALUE or quantity is WIND:  # its units are too close to tell
            return None
        for unit in dict.fromkeys((quantity.shown, *quantity.others)):
            values = frame.astype(float) * unit.scale + unit.offset
            if not ((values < low) | (values > high)).any() and not self._findings(values[None])[0]:
                return unit
        return None

    def _finding(self, fault: Fault, verb: str, what: str, cure: str, k: int) -> ValueFinding:
        level = None if np.isnan(self.levels[k]) else float(self.levels[k])
        return ValueFinding(fault, self.variable.name, verb, what, cure, level=level)

    def _amount(self, value: float, digits: int = 4) -> str:
        return _amount(self.variable.name, value, digits)


class _FrameSummary:
    """Values on (frame, level, point), and their statistics on (frame, level)."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.low, self.high = np.fmin.reduce(values, -1), np.fmax.reduce(values, -1)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.values.mean(-1, dtype=float)

    @cached_property
    def size(self) -> np.ndarray:
        """The mean magnitude of the known values."""
        if not (np.isnan(self.mean).any() or (self.low < 0).any()):
            return self.mean
        known = ~np.isnan(self.values)
        with np.errstate(invalid="ignore"):
            return abs(self.values).sum(-1, dtype=float, where=known) / known.sum(-1)


def impossible(name: str, low: float, high: float) -> str:
    """Return a clause on a variable whose extremes no atmosphere can have, or ""."""
    least, most = presented(name).possible
    if least <= low and high <= most:
        return ""
    return f"{name} reaches {_amount(name, high if high > most else low)}, which is impossible"


def unnatural(name: str, values: np.ndarray, levels: Sequence[int]) -> str:
    """Return a clause on a (level, point) frame that is outside the Earth's range, or ""."""
    variable = presented(name)
    if not variable.natural:
        return ""
    frame = _FrameSummary(values)
    for level, low, high in zip(levels or [0], frame.low, frame.high, strict=True):
        least, most = variable.natural
        if variable.quantity is WIND and 0 < level < 100:
            least, most = -_POLAR_NIGHT_JET, _POLAR_NIGHT_JET
        if low < least or high > most:
            where = f" at {level} hPa" if level else ""
            return f"{name} reaches {_amount(name, high if high > most else low)}{where}"
    return ""


def departure(what: str, init: np.datetime64, lead: np.timedelta64, clause: str) -> str:
    """Return a sentence on a run's first unnatural value. Its first 24 hours are day 1."""
    day = int(np.ceil(lead / np.timedelta64(1, "D")))
    return f"The {what} from {format_time(init)} leaves the physical range on day {day}: {clause}."


def _amount(name: str, value: float, digits: int = 4) -> str:
    amount = f"{float(f'{value:.{digits}g}'):g} {presented(name).quantity.units}"
    return amount.removesuffix(" 1").strip()
