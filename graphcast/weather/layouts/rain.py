"""Find the period over which rain is summed, and make sums over the period that is needed.

A file may state the period. If it does not, the values may show a running total.

The period is stated by GRIB's steps, CF's time bounds, CDO's sums of hours, a name such as `tp06`,
units such as `mm/6h`, or words such as "over 6 hours" or "since the start" in the attributes. The
rain then opens as `total_precipitation_3hr`, `total_precipitation_since_start` and so on. Hourly
rain, and rain that states no period, is `total_precipitation`.

A running total never eases, or does so only to start again. In a region of a few points, real rain
can grow for days, so a total is known there only if it lasts four days, or if its changes match the
rain that it is scored against.
"""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.findings import Fault, ValueFinding
from graphcast.weather.grids import PLANE, is_global
from graphcast.weather.lazy import Indexer, gaps, is_filled, lazy_variable, mark_gaps
from graphcast.weather.meaning import MEAN, Meaning, restated
from graphcast.weather.provenance import with_left_out
from graphcast.weather.times import HOUR, LEAD, STEP, format_time
from graphcast.weather.variables import (
    HOURLY,
    RAIN,
    RUNNING,
    SIX_HOURLY,
    describe,
    full_name,
    hours_of,
    is_rain,
    rain_among,
    summed_over,
)

_IN_WORDS = (
    r"(?<![\d.])(\d+|six|three)[ -]?h(?:rs?|ours?|ourly(?= (accum|sum|total|precip|rain)))?\b"
)
_FROM_THE_START = r"(since|from) (the )?(forecast('s)? )?(start|beginning|init)"
RENAME_THE_TOTAL = f"if it is summed since the start, rename it to {RUNNING}"
_LEADS_TO_TELL = 6
_SINCE_THE_START = "since the start of a forecast"
_CURE = "Give `tp` for every hour, as ERA5 has it"
ENOUGH_POINTS = 20
_EASING = 0.1  # the share that a total may lose, since a learned model's rain is negative in places
_SHOWER = 9  # square degrees, within which rain can well grow everywhere at once
_DRIZZLE = 1e-4  # m; a learned model's dry regions drift by less in a step


def rain_name(name: str, field: xr.DataArray) -> str:
    """Return the name for the period that the field states, or else the name that it has."""
    if name != HOURLY:
        return name
    keys = "units", "long_name", "description", "comment", "cell_methods"
    for text in (str(field.attrs.get(key, "")).lower() for key in keys):
        if is_rain(text.replace(" ", "_")):
            continue  # our own `long_name`, which survives a user's arithmetic
        if re.search(_FROM_THE_START, text):
            return RUNNING
        if stated := re.search(_IN_WORDS, text):
            return summed_over({"six": 6, "three": 3}.get(stated[1]) or int(stated[1]))
    return name


def by_period(source: xr.Dataset) -> Iterator[xr.Dataset]:
    """Yield the source in parts, with its `tp` named and dated as its time bounds say."""
    for name in [name for name in source.data_vars if is_rain(full_name(str(name)))]:
        if parts := list(_by_bounds(source, source[name])):
            yield from (part.to_dataset().assign_attrs(source.attrs) for part in parts)
            source = source.drop_vars([name])
        elif source.attrs.get("GRIB_centre") == "kwbc" and _is_at_the_first_step(source[name]):
            source = source.assign({name: source[name].assign_attrs(comment="over 6 hours")})
    yield source


def _is_at_the_first_step(rain: xr.DataArray) -> bool:
    """Return whether the rain's only step is +6 h.

    cfgrib drops the period, but at that step NOAA's buckets and its running totals are the same.
    """
    return "step" in rain.coords and np.array_equal(np.ravel(rain.step), [STEP])


def _by_bounds(source: xr.Dataset, rain: xr.DataArray) -> Iterator[xr.DataArray]:
    name, history = full_name(str(rain.name)), str(source.attrs.get("history"))
    summed = re.search(r"(?:timsel|run)sum,(\d+)|(day)sum|(?:tim|mon|seas|year)sum", history)
    each = hours_of(name) or 1
    for label, axis in rain.coords.items():
        bounds = source.variables.get(axis.attrs.get("bounds", axis.encoding.get("bounds")))
        if bounds is None or axis.ndim > 1 or not bounds.dtype.kind == axis.dtype.kind in "Mm":
            continue
        begin, end = np.atleast_2d(bounds.transpose(*axis.dims, ...).values).T
        hours = (end - begin) / HOUR
        # A name that states a period stands, unless CDO has since summed it over a longer one.
        # The bounds of two periods span one, as do those of two halves that had bounds.
        of_halves = np.diff(end).min(initial=99 * HOUR) / HOUR <= each / (1 + ("runsum" in history))
        is_longer = (hours > each).any() or (summed and summed[1] == "2" and not of_halves)
        if name != HOURLY and not (summed and hours_of(name) and is_longer):
            return
        if summed:
            # CDO's bounds run from the first time in a sum to the last, unless those had bounds.
            whole = 24 if summed[2] else each * float(summed[1] or "nan")
            hours = np.where(np.isin(hours, (whole - each, whole)), whole, np.nan)
        if summed and summed[2]:  # the usual recipe shifts the times back, to make whole days
            end = end - min(_shift_in(history), 0 * HOUR)
        if not np.array_equal(end, np.ravel(axis)):
            others = [n for n, c in rain.coords.items() if n != label and c.dims == axis.dims != ()]
            rain = rain.drop_vars(others).assign_coords(
                {label: axis.copy(data=end.reshape(axis.shape))}
            )
        if len(end) > 1 and (begin == begin[0]).all():
            yield rain.rename(RUNNING)
            return
        for period in np.unique(hours[hours > 0]):
            own = dict.fromkeys(axis.dims, np.flatnonzero(hours == period))
            yield rain.isel(own).rename(summed_over(period))
        if summed and np.isnan(hours).all():
            yield rain.rename(HOURLY).assign_attrs(summed="by CDO, over a period that is not known")
        return


def _shift_in(history: str) -> np.timedelta64:
    """Return by how much CDO has shifted a file's times."""
    shifts = re.findall(r"shifttime,([+-]?\d+)(s|mi|h|d)", history)
    units = {"s": HOUR // 3600, "mi": HOUR // 60, "h": HOUR, "d": 24 * HOUR}
    return sum((int(count) * units[unit] for count, unit in shifts), 0 * HOUR)


class _Term(NamedTuple):
    """One amount in a sum. `positions` holds its index along the axis for each frame, or −1."""

    field: xr.DataArray
    positions: np.ndarray
    sign: int = 1


def with_six_hour_rain(data: xr.Dataset, *, remote: bool) -> xr.Dataset:
    """Add or complete the sums of six hours, and complete any longer ones."""
    axis = LEAD if LEAD in data.dims else "time"
    if HOURLY in data and SIX_HOURLY not in data and axis in data.dims:
        data = _with_period_from_values(data, axis, remote)
    for hours in {6, *(own for own in map(hours_of, data) if own and own > 6)}:
        data = _with_sums(data, hours)
    if axis == LEAD and rain_among(data) == RUNNING:  # its leads are further apart
        apart = np.diff(np.union1d(data[LEAD].values, [0 * HOUR]))
        data = _with_sums(data, apart.max() / HOUR) if (apart > STEP).any() else data
    return data


def check_is_no_total(forecast: xr.Dataset, name: str) -> None:
    """Raise `InputError` if a forecast's rain is named for a period, but adds up from its start."""
    has_leads = name in forecast and forecast[name].sizes.get(LEAD, 0) > 1
    if hours_of(name) and has_leads and forecast[name].size:
        rain = forecast[name].isel({LEAD: slice(_LEADS_TO_TELL)})
        rain = rain.isel({dim: 0 for dim in rain.dims if dim not in (LEAD, *PLANE)})
        # A map that is the same everywhere is made up, or a single point, and proves nothing.
        if not (Meaning.of(rain).is_state and np.ptp(amounts := rain.values, axis=(-2, -1)).any()):
            return
        start = rain.time.values[()]
        if found := running_total(rain, amounts, start + rain[LEAD].values, start):
            raise InputError(f"The forecast's {replace(found, cure=RENAME_THE_TOTAL)}.")


def with_rain_of(names: Iterable[Hashable], data: xr.Dataset) -> xr.Dataset:
    """Add the rain among `names` that the data lacks, where its other periods add up to it."""
    for hours in {hours_of(name) for name in names if name not in data}:
        data = _with_sums(data, hours) if hours else data
    return data


def _with_sums(data: xr.Dataset, hours: float) -> xr.Dataset:
    """Add or complete the rain of a period of `hours`, along the leads or else the times."""
    axis, name = LEAD if LEAD in data.dims else "time", summed_over(hours)
    if axis not in data.dims:
        return data
    given = name in data
    too_early = axis == LEAD and given and data[LEAD].values[0] < hours * HOUR
    if given and not too_early and not gaps(data[name]).any():
        return data
    sums = list(_sums(data, axis, hours))
    if not sums or (given and len(sums) == 1 and not too_early):
        return data
    like = sums[0][0].field
    kind = like.dims, Meaning.of(like).qualifier
    sums = [s for s in sums if (s[0].field.dims, Meaning.of(s[0].field).qualifier) == kind]
    choice = np.select([_complete(terms, axis) for terms in sums], range(len(sums)), -1)
    if (choice < 0).all():
        why = f"none of its sums is of {hours:g} hours after the start"
        return with_left_out(data.drop_vars(name), {name: why}) if given else data
    total = lazy_variable(like.sizes, partial(_read, sums, choice, like.get_axis_num(axis)))
    total.attrs = restated(like, name=name).attrs
    mark_gaps(total, gaps(like).copy(data=choice < 0))
    return data.assign({name: total})


def why_no_six_hour_rain(data: xr.Dataset) -> str:
    """Return why the data's rain gives no six-hour sums, or "" if it has no rain."""
    cure = (
        f"Only if each value is the sum of the six hours before it, rename it to {SIX_HOURLY}, "
        f"or for a day's to {summed_over(24)}"
    )
    hourly = Meaning.of(data[HOURLY]) if HOURLY in data else Meaning(HOURLY)
    if hourly.over_time:
        return f"its `tp` holds monthly or other means over time. {_CURE}"
    if hourly.summed:
        return f"its `tp` is summed {hourly.summed}. {_CURE}"
    if not hourly.is_state:
        return f"its `tp` is only the {hourly.qualifier}"
    if LEAD in data.dims and RUNNING in data:
        return "its `tp` is summed since the start, and no two of its leads are six hours apart"
    if RUNNING in data:
        return f"its `tp` is summed {_SINCE_THE_START}. {_CURE}"
    if LEAD in data.dims and HOURLY in data:
        return (
            f"its `tp` is not there for six hours in a row, and states no longer period. {cure}; "
            f"if it is summed since the start, to {RUNNING}"
        )
    if HOURLY in data:
        return (
            "its `tp` is not there for six hours in a row, and one hour is a sixth of the rain. "
            f"{_CURE}. {cure}"
        )
    others = [describe(str(name)).label for name in data if is_rain(name) and name != SIX_HOURLY]
    return f"its {others[0]} does not add up to periods of six hours" if others else ""


def _sums(data: xr.Dataset, axis: str, hours: float) -> Iterator[list[_Term]]:
    """Yield each way to add the data's rain up to a period of `hours`, the most direct first."""
    ends, span = data.indexes[axis], hours * HOUR

    def term(name: str, back: np.timedelta64, where: np.ndarray | bool = True) -> _Term:
        return _Term(data[name], np.where(where, ends.get_indexer(ends - back), -1))

    whole = ends >= span if axis == LEAD else True  # a forecast has no rain from before its start
    own = sorted({1, *filter(None, map(hours_of, data))}, reverse=True)
    periods = [
        h for h in own if not hours % h and _is_summable(data, summed_over(h), axis, h < hours)
    ]
    for part in periods:
        yield [
            term(summed_over(part), back * HOUR, whole) for back in np.arange(0, hours, part)[::-1]
        ]
    if axis == LEAD and _is_summable(data, RUNNING, axis):
        yield [term(RUNNING, 0 * HOUR, ends == span)]
        yield [term(RUNNING, 0 * HOUR), term(RUNNING, span)._replace(sign=-1)]
        for part in periods:  # a running total's first file looks like any other period
            first = term(summed_over(part), span, ends == span + part * HOUR)
            yield [term(RUNNING, 0 * HOUR), first._replace(sign=-1)]


def _is_summable(data: xr.Dataset, name: str, axis: str, is_a_part: bool = True) -> bool:
    if name not in data or axis not in data[name].dims:
        return False
    meaning = Meaning.of(data[name])
    # Means and differences add up, but spreads and extremes do not.
    adds_up = not meaning.over_time and meaning.over_members in ("", MEAN)
    if meaning.summed or (is_a_part and not adds_up):
        return False
    if name != HOURLY:
        return True
    ends = data[axis].values[is_filled(data[name], axis)]
    # With amounts for less than an hour, those on the hour would be a part of the rain.
    return not (np.diff(ends) < HOUR).any()


def _complete(terms: list[_Term], axis: str) -> np.ndarray:
    """Return where all of the terms are there, on the field's axes other than the plane's."""
    there = (
        ~gaps(field).variable.isel({axis: positions}) & xr.Variable(axis, positions >= 0)
        for field, positions, _ in terms
    )
    return np.all([term.values for term in there], axis=0)


def _read(sums: list[list[_Term]], choice: np.ndarray, axis: int, at: Indexer) -> np.ndarray:
    like = sums[0][0].field
    *leading, rows, columns = (np.arange(like.sizes[dim])[at[dim]] for dim in at)
    totals = np.full((*map(len, leading), len(rows), len(columns)), np.nan, np.float32)
    for place in np.ndindex(totals.shape[:-2]):
        frame = tuple(positions[i] for positions, i in zip(leading, place, strict=True))
        if choice[frame] >= 0:
            terms = sums[choice[frame]]
            amounts = np.array(  # whole, since a few points prove nothing
                [
                    field.variable[*frame[:axis], positions[frame[axis]], *frame[axis + 1 :]].values
                    for field, positions, _ in terms
                ]
            )
            if (
                len(terms) == 6
                and terms[0].field.name == HOURLY
                and growing_points(amounts) >= ENOUGH_POINTS
            ):
                raise InputError(f"The data's `tp` is summed {_SINCE_THE_START}. {_CURE}.")
            signs = np.array([term.sign for term in terms], float)
            totals[place] = np.tensordot(signs, amounts[:, rows][:, :, columns], 1)
    return totals


def _with_period_from_values(data: xr.Dataset, axis: str, remote: bool) -> xr.Dataset:
    """Relabel rain that states no period as a running total, if its values never decrease."""
    field = data[HOURLY]
    if axis not in field.dims:
        return data
    series = field.isel({dim: 0 for dim in field.dims if dim not in (axis, *PLANE)})
    if axis == LEAD and RUNNING not in data and grows_from_the_start(series):
        return data.drop_vars(HOURLY).assign({RUNNING: field})
    # In the cloud, the test waits until a frame is read.
    if remote or not _is_summable(data, HOURLY, axis):
        return data
    terms = next(_sums(series.to_dataset(), axis, 6))
    windows = np.stack([term.positions for term in terms], axis=1)[_complete(terms, axis)]
    if len(windows) and grows_for_hours(series.variable, windows):
        return data.assign({HOURLY: restated(field, summed=_SINCE_THE_START)})
    return data


class _RainChange(NamedTuple):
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
        self.steps: list[_RainChange] = []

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

    def finding(self) -> ValueFinding | None:
        """Return a finding if the frames so far add up, even if they start again at times."""
        if not (self.steps and self._adds_up()):
            return None
        first, last = self._times[0], self._times[-1]
        what = f"from {format_time(first)} to {format_time(last)}, so it is a running total"
        cure = "give each period's own sum, which is the difference of two totals"
        return ValueFinding(
            Fault.RUNNING_TOTAL, self._variable.name, "never eases", what, cure, last
        )

    def never_eases(self) -> bool:
        """Return whether the frames add up steadily, and never start again."""
        steps, wet, keeps = self._columns()
        return bool(wet.any() and keeps[wet].all() and self._is_steady(steps, wet))

    def _columns(self) -> tuple[Any, np.ndarray, np.ndarray]:
        """Return the changes as one table, and masks of those that start wet and never ease."""
        steps = np.rec.fromrecords(self.steps, [(name, float) for name in _RainChange._fields])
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
    like: xr.DataArray,
    frames: Iterable[np.ndarray],
    times: Iterable[np.datetime64],
    start: np.datetime64 | None = None,
) -> ValueFinding | None:
    """Return a finding if these frames are a running total of rain. A forecast gives `start`."""
    series = RainSeries(like, start)
    series.add(frames, times)
    return series.finding()


def _step(earlier: np.ndarray, later: np.ndarray, expected: np.ndarray) -> _RainChange:
    known = np.isfinite(earlier) & np.isfinite(later)
    before, changes = abs(earlier[known]), later[known] - earlier[known]
    norm, expected = np.linalg.norm(before) or 1, expected[known]
    return _RainChange(
        before.sum(),
        changes.clip(min=0).sum(),
        -changes.clip(max=0).sum(),
        (before.sum() / norm) ** 2,
        before @ changes / norm / (np.linalg.norm(changes) or 1),
        *(np.nansum(abs(expected - ours)) for ours in (0, later[known], changes)),
    )


def grows_from_the_start(rain: xr.DataArray) -> bool:
    """Return whether a forecast's rain on (lead, latitude, longitude) is a running total.

    Rain that states no period is often a total, so in a region this needs less proof than
    `running_total` does.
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
