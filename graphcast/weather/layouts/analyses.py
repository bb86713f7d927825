"""Extract the analyses from files that may hold forecasts too.

What `open_weather` gives depends on what the files hold:

- Analyses and forecasts: the analyses. The forecasts are left out, and the notes name them.
- Analyses, and forecasts of up to 12 hours in GRIB's steps: the analyses, with the rain that they
  lack from the shortest forecast that ends at their time.
- Forecasts of rain alone for up to 18 hours, as in ERA5's GRIB: that rain, at its valid times.
- Only forecasts in GRIB's steps or with a reference time: their fields at the valid times, with the
  attribute `forecast_up_to`. They can start a model, but are refused as truth.
- Only other forecasts: an error.

Rain from the first steps of a longer forecast is used only where there is no other, and has that
attribute too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
import xarray as xr

from graphcast.weather.layouts.canonical import IS_ANALYSIS, file_of
from graphcast.weather.layouts.time_axes import leads_of, time_variables_of
from graphcast.weather.lazy import gaps, is_filled, mark_gaps
from graphcast.weather.meaning import restated
from graphcast.weather.provenance import LeftOut, Reason
from graphcast.weather.times import HOUR, LEAD, STEP, among, format_lead
from graphcast.weather.variables import STATICS, VARIABLES, is_rain

# Short forecasts bridge the 6 or 12 hours between analyses. Those of ERA5's rain run for 18.
_SHORT, _LONGEST = 12 * HOUR, 18 * HOUR
_START = 0 * HOUR


def is_model_output(source: xr.Dataset) -> bool:
    """Return whether the whole source is a forecast.

    One on a weather centre's `step` is not taken to be, since it may mix analyses and forecasts.
    """
    name = time_variables_of(source).lead
    if name in (None, "step", "forecast_period"):
        return False
    leads = leads_of(source, name)
    return leads is None or bool((leads > _START).any())


def dated_if_a_sample(source: xr.Dataset, *, or_may_be: bool) -> xr.Dataset:
    """Drop the relative `time` of one of DeepMind's samples, so that its dates are used.

    Its samples count `time` from their first frame, and its forecasts from their start. Only a
    sample has both static fields. With `or_may_be`, a frame at zero also counts, since a forecast
    seldom has one.
    """
    roles = time_variables_of(source)
    if roles.lead != "time" or roles.start or not roles.valid:
        return source
    leads = leads_of(source, "time")
    has_statics = set(STATICS) <= source.keys()
    from_zero = or_may_be and leads is not None and (leads <= _START).any()
    return source.drop_vars("time") if has_statics or from_zero else source


@dataclass(frozen=True, eq=False)
class _AtLead:
    """One field at one lead, on its valid times."""

    field: xr.DataArray
    lead: np.timedelta64
    last_lead: np.timedelta64  # of the field that it was cut from

    @property
    def times(self) -> np.ndarray:
        return self.field.time.values

    @property
    def starts(self) -> np.ndarray:
        return self.times - self.lead

    def where(self, keep: np.ndarray) -> Self:
        return replace(self, field=self.field.isel(time=np.flatnonzero(keep)))


def at_valid_times(fields: Sequence[xr.DataArray], left_out: LeftOut) -> list[xr.DataArray]:
    """Put the fields on their valid times, preferring analyses to forecasts.

    The state comes from analyses, and what they lack, such as rain, from the shortest forecasts.
    Other forecasts are used only if there are no analyses of other times, and are then marked as
    forecasts.
    """
    steps = [step for field in fields if LEAD in field.dims for step in _steps(field)]
    known = [field for field in fields if LEAD not in field.dims]
    one_run = len(_starts(steps)) == 1 and not any("time" in field.dims for field in known)
    if one_run and any(step.lead > _START and _is_state(step.field) for step in steps):
        return known + [step.field for step in _marked(steps)]
    known += [step.field for step in steps if step.last_lead <= _START]
    known += _filling(known, [step for step in steps if step.lead <= _START < step.last_lead])
    steps = [step for step in steps if step.lead > _START]
    if not steps:
        return known
    states = [step for step in steps if _is_state(step.field)]
    with_state = _starts(states)
    long = _starts([s for s in states if s.lead > _SHORT] + [s for s in steps if s.lead > _LONGEST])
    analyses = [_times(field) for field in known if "time" in field.dims and _is_state(field)]
    analysed = np.unique(np.concatenate([*analyses, long[:0]]))
    if not analyses and (states or len(long)):
        return known + [step.field for step in _marked(steps)]

    def beside_analyses(step: _AtLead) -> np.ndarray:
        end = step.starts + -(-step.lead // STEP) * STEP
        return among(end, analysed) & (step.lead <= _SHORT)

    rain = [step for step in steps if is_rain(step.field.name)]
    rain = [step.where(~among(step.starts, with_state) | beside_analyses(step)) for step in rain]
    taken = _filling(known, [step.where(~among(step.starts, long)) for step in rain])
    if not any(is_rain(field.name) for field in known + taken):
        taken = _filling(known, _marked([step.where(beside_analyses(step)) for step in rain]))
    sums = [step for step in steps if not (_is_state(step.field) or is_rain(step.field.name))]
    forecast_starts = np.union1d(with_state, long)
    sums = [step.where(~among(step.starts, forecast_starts)) for step in sums]
    taken += _filling(known, _marked(sums))
    used = set(map(file_of, taken))
    for step in steps:
        source = file_of(step.field)
        if _is_state(step.field) or among(step.starts, long).any():
            left_out[source] = Reason.GIVES_ONLY_RAIN if source in used else Reason.IS_A_FORECAST
    return known + taken


def files_of(fields: Sequence[xr.DataArray]) -> dict[str, set[str]]:
    """Return the files that each variable is read from, other than for frames at lead zero."""
    files = defaultdict(set)
    for field in fields:
        if "time" in field.dims and not field.attrs.get(IS_ANALYSIS):
            files[str(field.name)].add(file_of(field))
    return dict(files)


def _steps(field: xr.DataArray) -> Iterator[_AtLead]:
    leads, absent = field[LEAD].values, gaps(field)
    for position, lead in enumerate(leads):
        lacking = absent.isel({LEAD: position}, drop=True)
        own = field.isel({LEAD: position}, drop=True).assign_coords(time=field.time.values + lead)
        own.attrs[IS_ANALYSIS] = lead <= _START
        mark_gaps(own, lacking.assign_coords(time=own.time))
        if (there := is_filled(own, "time")).any():
            yield _AtLead(own, lead, leads[-1]).where(there)


def _is_state(field: xr.DataArray) -> bool:
    return field.name in VARIABLES and not is_rain(field.name)


def _starts(steps: list[_AtLead]) -> np.ndarray:
    return np.unique(np.array([start for step in steps for start in step.starts], "M8[ns]"))


def _times(field: xr.DataArray) -> np.ndarray:
    return field.time.values[is_filled(field, "time")]


def _filling(known: list[xr.DataArray], steps: list[_AtLead]) -> list[xr.DataArray]:
    """Return the steps at the times that neither `known` nor a shorter lead has."""
    covered, taken = defaultdict(list), list[xr.DataArray]()
    names = {step.field.name for step in steps}
    fields = [field for field in known if field.name in names and "time" in field.dims]
    for _, same_lead in groupby(sorted(steps, key=lambda s: s.lead), lambda s: s.lead):
        for field in fields:
            covered[field.name].append(_times(field))
        times = {name: np.unique(np.concatenate(each)) for name, each in covered.items()}
        fields = [
            step.where(~among(step.times, times.get(step.field.name, step.times[:0]))).field
            for step in same_lead
        ]
        taken += [field for field in fields if field.time.size]
    return taken


def _marked(steps: list[_AtLead]) -> list[_AtLead]:
    longest = max((step.lead for step in steps if len(step.times)), default=_START)
    lead = format_lead(longest)
    return [replace(step, field=restated(step.field, forecast_up_to=lead)) for step in steps]
