"""Decide which findings in the values stop a score. A poor model is scored, and not refused.

A forecast's possible range is twice as wide, and it may drift out of that. It is refused for a fill
value, a running total, other units or sudden outliers at any lead, and if its first heights or
ascent are not on the truth's scale. Made-up data is scored if all of it is implausible alike, and
so is data that is all in °C. A constant climatology is taken to be intended.
"""

from dataclasses import replace
from itertools import chain
from typing import NoReturn

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.findings import Fault, ValueFinding
from graphcast.weather.layouts.rain import RENAME_THE_TOTAL, RainSeries
from graphcast.weather.times import HOUR
from graphcast.weather.values import ValueCheck
from graphcast.weather.variables import is_rain

_FORECASTS = "forecast", "baseline"
_LEEWAY = 2  # the factor that widens the possible range for a forecast
_EARLY = 120 * HOUR  # a forecast that is first seen later than this may have drifted already


class _Course:
    """One field of a forecast's member, or of a truth, as it is followed from lead to lead."""

    def __init__(self, like: xr.DataArray, init: np.datetime64, is_forecast: bool) -> None:
        self.init, self.is_forecast = init, is_forecast
        self.check = ValueCheck(like, leeway=_LEEWAY if is_forecast else 1)
        self.rain = RainSeries(like, init if is_forecast else None)
        self.last: np.ndarray | None = None  # the latest frame that had any value
        self.has_drifted = False

    def follow(
        self,
        frames: np.ndarray,
        found: list[ValueFinding | None],
        leads: np.ndarray,
        other: np.ndarray,
    ) -> ValueFinding | None:
        """Return the first of the frames' findings that a forecast's drift does not explain.

        `other` is what the frames are compared with: the truth, or for a truth the forecast.
        """
        self.rain.add(frames, self.init + leads, other)
        for i in np.flatnonzero(~np.isnan(frames).all(axis=(1, 2))):
            finding = found[i]
            if self.is_forecast and self.last is None and leads[i] <= _EARLY:
                finding = finding or self.check.against_truth(frames[i], other[i])
            if finding and not (
                self.is_forecast and self._is_drift(finding, leads[i], frames[i], other[i])
            ):
                return replace(finding, time=self.init + leads[i])
            self.has_drifted |= bool(finding)
            self.last = frames[i]
        return None

    def _is_drift(
        self, finding: ValueFinding, lead: np.timedelta64, frame: np.ndarray, truth: np.ndarray
    ) -> bool:
        if finding.fault is Fault.FILL_VALUE or (finding.unit and not self.has_drifted):
            return False
        if finding.fault is Fault.SCALE and is_rain(finding.name) and _is_washed_out(frame, truth):
            return True
        if self.last is None:
            return bool(lead > _EARLY)
        # Drift is gradual, unless the whole field has gone.
        return finding.fault is Fault.IMPOSSIBLE or not self.check.is_ordinary(self.last)


class FieldCheck:
    """Check one field of one initial time, in every role, as its leads are read in order."""

    def __init__(self, like: xr.DataArray, init: np.datetime64) -> None:
        self._like, self._init = like, init
        self._courses: dict[tuple[str, int], _Course] = {}

    def add(self, given: dict[str, np.ndarray], leads: np.ndarray) -> None:
        """Raise `InputError` if some role's (member, lead, level, point) values are implausible."""
        known = {role: values for role, values in given.items() if not np.isnan(values).all()}
        if "climatology" in known and not np.ptp(known["climatology"], axis=-1).any():
            del known["climatology"]  # a constant, such as zero, is chosen on purpose
        faults: dict[str, ValueFinding] = {}
        # Unlike the faults, these include the findings that a forecast's drift explains.
        odd: dict[str, list[ValueFinding]] = {role: [] for role in known}
        for role, members in known.items():
            other = given["truth" if role in _FORECASTS else "forecast"][0]
            for number, frames in enumerate(members):
                course = self._course(role, number)
                found = course.check(frames)
                odd[role] += filter(None, found)
                if fault := course.follow(frames, found, leads, other):
                    faults.setdefault(role, fault)
        if faults and not _is_synthetic(known, odd):
            self.finish()  # a running total outgrows the limits, but is better named as one
            _refuse(*next(iter(faults.items())))

    def finish(self) -> None:
        """Raise `InputError` if some role's rain was a running total."""
        for (role, _), course in self._courses.items():
            if role != "climatology" and (found := course.rain.finding()):
                _refuse(
                    role, replace(found, cure=RENAME_THE_TOTAL) if role in _FORECASTS else found
                )

    def _course(self, role: str, member: int) -> _Course:
        if (role, member) not in self._courses:
            self._courses[role, member] = _Course(self._like, self._init, role in _FORECASTS)
        return self._courses[role, member]


def _is_washed_out(rain: np.ndarray, truth: np.ndarray) -> bool:
    """Return whether rain has lost the truth's pattern, as a disturbed model's does.

    Rain of another period keeps that pattern, or at least its contrast.
    """
    known = np.isfinite(rain) & np.isfinite(truth)
    pair = np.array([rain[known], truth[known]], float)
    if not (known.any() and np.ptp(pair, axis=1).all()):
        return False
    ours, theirs = pair.std(1) / abs(pair).mean(1)
    return bool(ours < 0.7 * theirs and np.corrcoef(pair)[0, 1] < 0.6)


def _is_synthetic(known: dict[str, np.ndarray], odd: dict[str, list[ValueFinding]]) -> bool:
    """Return whether all roles are implausible alike, and in no way that makes a score wrong."""
    if not all(odd.values()) or any(
        found.fault is Fault.FILL_VALUE or (found.unit and found.unit.scale != 1)
        for found in chain(*odd.values())
    ):
        return False
    sizes = [np.nanmean(abs(values), dtype=float) for values in known.values()]
    return bool(max(sizes) <= 5 * min(sizes))


def _refuse(role: str, finding: ValueFinding) -> NoReturn:
    raise InputError(f"The {role}'s {finding}.")
