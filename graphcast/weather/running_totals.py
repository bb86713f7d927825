"""Recognise from its values that rain is a running total, which decreases nowhere."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from graphcast.weather.findings import Fault, Finding
from graphcast.weather.grids import is_global
from graphcast.weather.lazy import PLANE, gaps
from graphcast.weather.times import HOUR, LEAD, format_time
from graphcast.weather.variables import RAIN, describe

ENOUGH_POINTS = 20
_EASING = 0.1  # the share that a total may lose, since a learned model's rain is negative in places
_SHOWER = 9  # square degrees, within which rain can well grow everywhere at once
_DRIZZLE = 1e-4  # m; a learned model's dry regions drift by less in a step


class _Step(NamedTuple):
    """What rain does from one frame to the next. The amounts are sums over the points."""

    before: float
    rises: float
    falls: float
    wet_points: float  # weighted by their rain
    likeness: float  # the cosine between the earlier frame and the change
    expected: float  # by a witness
    error: float  # of the later frame, against the witness
    error_of_change: float


class RainSeries:
    """Follow a field's frames in order, to tell whether they are a running total of rain.

    Args:
        like: The field, which gives the name and the grid. Any but rain is passed over.
        start: The initial time, if the frames are a forecast's.
    """

    def __init__(self, like: xr.DataArray, start: np.datetime64 | None = None) -> None:
        self._like, self._variable, self._start = like, describe(str(like.name)), start
        self._is_global = self._variable.quantity is RAIN and is_global(like)
        self._times: list[np.datetime64] = []
        self._last = np.zeros(0)
        self.steps: list[_Step] = []

    def add(
        self,
        frames: Iterable[np.ndarray],
        times: Iterable[np.datetime64],
        witness: np.ndarray | None = None,
    ) -> None:
        """Add frames. A `witness` has another source's rain at the same times and points."""
        if self._variable.quantity is not RAIN:
            return
        # In a region, sums that overlap keep a lone shower as a total does.
        apart = 0 if self._is_global else self._variable.hours or 0
        for i, (frame, time) in enumerate(zip(frames, times, strict=True)):
            too_soon = self._times and (time - self._times[-1]) / HOUR < apart
            if too_soon or time == self._start or not np.isfinite(frame).any():
                continue
            amounts = frame.ravel().astype(float)
            if self._times:
                expected = amounts if witness is None else witness[i].ravel()
                self.steps.append(_step(self._last, amounts, expected))
            self._last = amounts
            self._times.append(time)

    def finding(self) -> Finding | None:
        """Return a finding if the frames so far add up, even if they start again at times."""
        if not (self.steps and self._adds_up()):
            return None
        first, last = self._times[0], self._times[-1]
        what = f"from {format_time(first)} to {format_time(last)}, so it is a running total"
        cure = "give each period's own sum, which is the difference of two totals"
        return Finding(Fault.RUNNING_TOTAL, self._variable.name, "never eases", what, cure, last)

    def never_eases(self) -> bool:
        """Return whether the frames add up steadily, and never start again."""
        steps, wet, keeps = self._columns()
        return bool(wet.any() and keeps[wet].all() and self._is_steady(steps, wet))

    def _columns(self) -> tuple[Any, np.ndarray, np.ndarray]:
        """Return all the steps as one, which of them start wet, and which keep what they had."""
        steps = np.rec.fromrecords(self.steps, [(name, float) for name in _Step._fields])
        wet = steps.before > 0
        return steps, wet, wet & (steps.falls <= _EASING * np.minimum(steps.rises, steps.before))

    def _adds_up(self) -> bool:
        steps, wet, keeps = self._columns()
        if self._is_global:
            if self._start is None:
                keeps &= steps.likeness < 0.999  # one pattern that grows is no sum of weather
            starts_again = steps.falls > 0.25 * steps.before
            is_sawtooth = (keeps | starts_again)[wet].all() and keeps.sum() >= 0.4 * wet.sum()
            return bool(keeps.any() and is_sawtooth) and self._is_steady(steps, keeps)
        # In a region real rain can grow too, so the less of it there is, the better its changes
        # have to match the witness.
        error = np.where(keeps, np.minimum(steps.error, steps.error_of_change), steps.error).sum()
        as_it_is, expected = steps.error.sum(), steps.expected.sum()
        is_close = error <= 0.05 * min(keeps.sum(), 6) * expected
        if is_close and as_it_is > max(4 * error, 0.3 * expected) > 0:
            return True
        # The sun's heat makes rain grow over a whole continent, but for two steps at most.
        if keeps.sum() < 3 or not self.never_eases():
            return False
        cell = np.prod([np.diff(self._like[axis]).min(initial=_SHOWER**0.5) for axis in PLANE])
        showers = steps.wet_points[keeps] * cell / _SHOWER
        drizzles = steps.rises.mean() / np.isfinite(self._last).sum() / _DRIZZLE
        if (showers.sum() >= 100 and drizzles > 1) or (len(showers) >= 16 and drizzles > 5):
            return True
        return bool(showers.mean() >= 6 and error < min(0.9 * expected, as_it_is / 2.5))

    def _is_steady(self, steps: Any, chosen: np.ndarray) -> bool:
        """Return whether the chosen steps add about as much as it rained before them."""
        times, first = np.array(self._times), np.flatnonzero(steps.before > 0)[0]
        rates = (steps.rises / (np.diff(times) / HOUR))[chosen]
        if self._start is None and not self._is_global:
            return bool(rates.any())  # the total may be of any age
        age = 24 if self._start is None else (times[first] - self._start) / HOUR
        ratio = np.median(rates) / (steps.before[first] / age)
        return bool(0.7 < ratio < 10 if self._is_global else ratio > 0.15)


def running_total(
    like: xr.DataArray, frames: Iterable[np.ndarray], times: Iterable[np.datetime64]
) -> Finding | None:
    """Return a finding if these frames of the weather are a running total of rain."""
    series = RainSeries(like)
    series.add(frames, times)
    return series.finding()


def _step(earlier: np.ndarray, later: np.ndarray, expected: np.ndarray) -> _Step:
    known = np.isfinite(earlier) & np.isfinite(later)
    before, changes = abs(earlier[known]), later[known] - earlier[known]
    norm, expected = np.linalg.norm(before) or 1, expected[known]
    return _Step(
        before.sum(),
        changes.clip(min=0).sum(),
        -changes.clip(max=0).sum(),
        (before.sum() / norm) ** 2,
        before @ changes / norm / (np.linalg.norm(changes) or 1),
        *(np.nansum(abs(expected - ours)) for ours in (0, later[known], changes)),
    )


def grows_from_the_start(rain: xr.DataArray) -> bool:
    """Return whether a forecast's rain on (lead, latitude, longitude) is a running total.

    It is for rain that states no period. That is often a total, so less proof will do in a region.
    """
    known = ~gaps(rain).values & (rain[LEAD].values > 0 * HOUR)
    rain = rain[np.flatnonzero(known)[:26]]  # enough to see a total start again after a day
    amounts, start = np.nan_to_num(rain.values), np.datetime64(0, "ns")
    series = RainSeries(rain, start)
    series.add(amounts, start + rain[LEAD].values)
    if is_global(rain):
        return len(amounts) >= 2 and series.never_eases()
    if len(amounts) < 3 or np.count_nonzero(amounts[-1] > 0) < ENOUGH_POINTS:
        return False
    _, rises, falls, *_ = np.transpose(series.steps)
    return bool(rises.any() and (falls <= 0.002 * rises.max()).all())


def grows_for_hours(hourly: xr.Variable, windows: np.ndarray) -> bool:
    """Return whether hourly rain accumulates within the windows, each of six hours' positions."""
    sample = np.unique([*windows[::6][:8], windows[-1]], axis=0)
    growth = [growing_points(hourly[hours].values) for hours in sample]
    # At a few points, real rain can grow for six hours, but not day after day.
    persistent = len(growth) >= 3 and np.count_nonzero(growth) >= 0.75 * len(growth)
    return bool(persistent) or max(growth) >= ENOUGH_POINTS


def growing_points(amounts: np.ndarray) -> int:
    """Return the number of wet points if the rain decreases at none, or else 0.

    One decrease is allowed, since a running total falls when it starts again.
    """
    amounts = np.nan_to_num(amounts.reshape(len(amounts), -1))
    noise = 1e-3 * abs(amounts).max()  # from packing
    changes = np.diff(amounts, axis=0)
    grows = (changes.min(axis=1) >= -noise) & (changes.max(axis=1) > noise)
    if grows.sum() < len(changes) - 1:
        return 0
    # A total that was shared out over its hours may grow too, but it keeps one pattern.
    strengths = np.linalg.svd(amounts, compute_uv=False)
    one_pattern = len(strengths) > 1 and strengths[1] <= 1e-3 * strengths[0]
    return 0 if one_pattern else int((amounts.max(axis=0) > noise).sum())
