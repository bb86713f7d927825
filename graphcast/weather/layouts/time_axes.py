"""Find a file's initial time, lead and valid time, however it names them."""

import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.times import LEAD, format_time, parse_time, parse_times

_START = re.compile(
    r"(forecast_)?(init(ial(i[sz]ation)?)?|ref(erence)?|start|base|issue|analysis)_?(time|date)"
    r"(\d_hours)?|init|run"
)
_LEAD = re.compile(rf"{LEAD}|lead(_?(time|hours?))?|step|forecast_(period|time|hour)|fh(ou)?r")
_VALID = re.compile(r"valid(ity)?_?time")
_PLAIN = re.compile(r"(date)?time")
_SECONDS = {"w|weeks?": 604_800, "d|days?": 86_400, "h|hrs?|hours?": 3600, "min(ute)?s?": 60}
_SECONDS |= {"s|sec(ond)?s?": 1}
_CALENDARS = "standard", "gregorian", "proleptic_gregorian"
_CDO_ABSOLUTE = "day as %Y%m%d.%f"
_CDO_JOINS = r"[ -](mergetime|cat) "
_CDO_MAKES_TIMES = (
    r"[ -](int(n?time|year)|shifttime|set(taxis|time|date|day|mon|year)"
    r"|(tim|timsel|run|hour|day|mon|seas|year)(mean|avg|sum|min|max|range|std|var|pctl)1?)[ ,]"
)
# Not `start_time` or `reference_time`, which analyses have too.
_START_ATTRIBUTE = re.compile(
    r"(forecast_|model_)?init(ial(i[sz]ation)?)?_?(time|date(time)?)|init"
    r"|forecast_(reference|start|base)_(time|date)",
    re.IGNORECASE,
)
_LONGEST_LEAD = np.timedelta64(400, "D")
_WGRIB2_FORECAST = 3  # its `reference_time_type`


@dataclass(frozen=True)
class TimeVariables:
    """The names of the variables that hold a file's initial time, lead and valid time."""

    start: Hashable | None
    lead: Hashable | None
    valid: Hashable | None


def is_time_variable(name: Hashable, variable: xr.Variable) -> bool:
    """Return whether a variable says when the frames are, by its name or as an axis of times."""
    if any(_is_called(role, name, variable) for role in (_START, _LEAD, _VALID, _PLAIN)):
        return variable.ndim <= 3 and (name not in ("run", "init") or variable.dtype.kind == "M")
    is_axis = variable.dims == (name,) and name not in ("hour", "dayofyear")
    return is_axis and (_has_dates(variable) or _is_duration(variable))


def time_variables_of(source: xr.Dataset) -> TimeVariables:
    """Return which variables hold the initial time, the lead and the valid time.

    A plain `time` takes the role that the others leave.
    """
    found = {name: v for name, v in source.coords.variables.items() if is_time_variable(name, v)}
    dates = [name for name, variable in found.items() if _has_dates(variable)]
    dates.sort(key=lambda name: (name != "time", name not in source.dims))

    def first(role: re.Pattern, names: list[Hashable]) -> Hashable | None:
        return next((name for name in names if _is_called(role, name, found[name])), None)

    others = [name for name in found if name not in dates]
    lead = first(_LEAD, others) or next((n for n in others if _is_duration(found[n])), None)
    valid = first(_VALID, dates) or first(_LEAD, dates)
    # `datetime` is the valid time, unless it stays the same from lead to lead.
    if "datetime" in dates and set(found[lead].dims if lead else ()) <= set(found["datetime"].dims):
        valid = valid or "datetime"
    start = first(_START, [name for name in dates if name != "time"])
    plain = next((name for name in dates if name not in (start, valid)), None)
    # In the CF conventions, the `time` that goes with a `forecast_period` is the valid one.
    # cdo renames that to `leadtime`, and keeps the standard names.
    stated = [found[name].attrs.get("standard_name") for name in (lead, plain) if name]
    is_cf_lead = lead == "forecast_period" or (
        stated == ["forecast_period", "time"] and found[lead].dims == found[plain].dims
    )
    as_in_cf = is_cf_lead and not valid and not first(_START, dates)
    if start or as_in_cf or not (lead or valid):
        return TimeVariables(start, lead, valid or plain)
    return TimeVariables(plain, lead, valid)


def on_time_axes(
    source: xr.Dataset, init: np.datetime64 | None, repeating: Collection[Hashable]
) -> Iterator[xr.Dataset]:
    """Yield parts on `time` and, if the file gives one, the lead. `time` is then the start.

    `init` serves where there is a lead but no date. Times may repeat only along `repeating`.
    """
    roles, axes = time_variables_of(source), dict[str, xr.Variable]()
    start, valid = (_dates(source, name) for name in (roles.start, roles.valid))
    lead = leads_of(source, roles.lead)
    if start is None and valid is not None and _has_cdos_lead(source, roles.lead):
        lead, start = None, _start_in_attributes(source, roles.valid) if init is None else None
        if start is None and init is None:
            raise InputError(
                f"cdo has changed its times, and left a `{roles.lead}` that no longer fits them; "
                "if it is one forecast, give its initial time as init= or --init"
            )
        start = xr.Variable((), init) if start is None else start
    elif start is None and (valid is None) != (lead is None):
        start = _start_in_attributes(source, roles.valid)
        if start is not None and valid is not None and valid.min() - start > _LONGEST_LEAD:
            start = None  # that of a reanalysis or a climate run
    if start is not None and valid is not None:
        if lead is not None and (start + lead != valid).any():
            raise InputError(
                f"its `{roles.valid}` is not `{roles.start}` plus `{roles.lead}`; correct or "
                "drop one of them"
            )
        axes = {"time": start, LEAD: valid - start if lead is None else lead}
    elif lead is not None:
        start = start if valid is None else valid - lead
        if start is None and init is None:
            raise InputError(
                "it has leads but no date; give its initial time as init= or --init, for "
                "example in open_forecast(path, init=…)"
            )
        axes = {"time": xr.Variable((), init) if start is None else start, LEAD: lead}
    elif roles.lead:
        raise InputError(
            f"its lead `{roles.lead}` is in no unit of time; set its `units`, for example to hours"
        )
    elif (only := start if valid is None else valid) is not None:
        axes = {"time": only}
    elif "time" in source.variables:
        raise InputError("expected `time` to be dates, or leads with `units` such as hours")
    used = [name for name, v in source.coords.variables.items() if is_time_variable(name, v)]
    yield from _separated(source.drop_vars(used), axes, repeating)


def leads_of(source: xr.Dataset, name: Hashable | None) -> xr.Variable | None:
    """Return a variable as durations, or None if it does not say in what unit it is."""
    if name is None:
        return None
    variable = source.variables[name]
    if variable.dtype.kind == "m":
        seconds = variable.values / np.timedelta64(1, "s")
    elif variable.dtype.kind not in "iuf":
        return None
    elif unit := _unit_in_seconds(variable):
        seconds = variable.values.astype(float) * unit
    elif re.search("ho?u?rs?$", str(name)) or _can_only_be_hours(variable):
        seconds = variable.values * 3600.0
    else:
        return None
    if not (abs(seconds) < 1e9).all():
        raise InputError(f"its `{name}` has missing or impossible leads")
    return xr.Variable(variable.dims, np.round(seconds).astype("m8[s]").astype("m8[ns]"))


def _start_in_attributes(source: xr.Dataset, valid: Hashable | None) -> xr.Variable | None:
    """Return the initial time that an attribute of the file, its times or its fields states."""
    stated = source[valid].attrs if valid else {}
    if stated.get("reference_time_type") == _WGRIB2_FORECAST:
        return xr.Variable((), np.datetime64(int(stated["reference_time"]), "s").astype("M8[ns]"))
    if re.search(_CDO_JOINS, str(source.attrs.get("history"))):
        return None  # the attribute is the first file's, and the others may be other runs
    for attributes in source.attrs, stated, *(field.attrs for field in source.values()):
        for name in filter(is_start_attribute, attributes):
            if (start := _time_stated(attributes, name)) is not None:
                return xr.Variable((), start)
    return None


def _time_stated(attributes: Mapping[Any, Any], name: str) -> np.datetime64 | None:
    """Return the time in an attribute. A date alone needs its hour in another beside it."""
    text = str(attributes[name]).strip()
    if as_in_ncl := re.fullmatch(r"(\d\d)/(\d\d)/(\d{4}) \((\d\d:\d\d)\)", text):
        text = as_in_ncl.expand(r"\3-\1-\2T\4")
    if re.fullmatch(r"\d{8}|\d{4}[-/]\d\d?[-/]\d\d?", text):
        others = (re.sub("date$", word, name) for word in ("hour", "time", "cycle"))
        hour = next(
            (attributes[other] for other in others if other in attributes.keys() - {name}), None
        )
        if hour is None:
            return None
        text += f"T{hour!s:0>2}"
    with suppress(InputError):
        return parse_time(text)
    return None


def is_start_attribute(name: Hashable) -> bool:
    return bool(_START_ATTRIBUTE.fullmatch(str(name)))


def _has_cdos_lead(source: xr.Dataset, lead: Hashable | None) -> bool:
    """Return whether the lead may be the first one, which CDO repeats at the times it makes."""
    if lead != "leadtime" or "CDI" not in source.attrs or np.ptp(source[lead].values):
        return False
    if "history" not in source.attrs:
        return source[lead].size > 1
    return bool(re.search(_CDO_MAKES_TIMES, str(source.attrs["history"])))


def _is_called(role: re.Pattern, name: Hashable, variable: xr.Variable) -> bool:
    plain = str(name).lower().rstrip("0123456789")  # servers number their axes, as in `time1`
    stated = (str(variable.attrs.get(key)) for key in ("standard_name", "long_name"))
    return any(map(role.fullmatch, (plain, *(text.lower().replace(" ", "_") for text in stated))))


def _unit_in_seconds(variable: xr.Variable) -> int | None:
    units = str(variable.attrs.get("units")).strip().lower()
    return next((size for name, size in _SECONDS.items() if re.fullmatch(name, units)), None)


def _can_only_be_hours(leads: xr.Variable) -> bool:
    """Return whether the leads are 0, or run 6, 12, 18, … with no units.

    Zero is the same in any unit, and no forecast steps by six of anything but hours.
    """
    ahead = np.unique(leads.values[leads.values != 0])
    regular = len(ahead) != 1 and np.array_equal(ahead, 6 * np.arange(1, len(ahead) + 1))
    return regular and (not len(ahead) or "units" not in leads.attrs)


def _is_duration(variable: xr.Variable) -> bool:
    return variable.dtype.kind == "m" or bool(_unit_in_seconds(variable))


def _has_dates(variable: xr.Variable) -> bool:
    if variable.dtype.kind in "OU" and variable.size:
        return bool(re.match(r"\d{4}-\d\d-\d\d", str(variable.values.flat[0])))
    return variable.dtype.kind == "M" or variable.attrs.get("units") == _CDO_ABSOLUTE


def _dates(source: xr.Dataset, name: Hashable | None) -> xr.Variable | None:
    if name is None:
        return None
    variable = source.variables[name]
    values = variable.values.ravel()
    if values.dtype.kind in "iuf":
        days = pd.to_datetime(values.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        values = days.values + np.round(values % 1 * 1440).astype("m8[m]")
    elif values.dtype.kind != "M":
        if getattr(values[0], "calendar", "standard") not in _CALENDARS:
            raise InputError(f"expected `{name}` to be dates in the standard calendar")
        values = parse_times(map(str, values))
    if np.isnat(values).any():
        raise InputError(f"its `{name}` has missing dates")
    rounded = (values + np.timedelta64(500, "ms")).astype("M8[s]").astype("M8[ns]")
    return xr.Variable(variable.dims, rounded.reshape(variable.shape))


def _separated(
    source: xr.Dataset, axes: dict[str, xr.Variable], repeating: Collection[Hashable]
) -> Iterator[xr.Dataset]:
    """Split the data until initial time and lead each have their own dimension, or none."""
    given = {dim for labels in axes.values() for dim in labels.dims}
    if not _are_apart(axes) or given & set(repeating):
        axes = {axis: _where_it_varies(labels) for axis, labels in axes.items()}
    spanned = {dim: axis for axis, labels in axes.items() for dim in labels.dims}
    idle = given - set(spanned)
    for dim in idle - set(repeating):
        if source.sizes[dim] > 1:
            time = axes["time"].values.flat[0] + (axes[LEAD].values.flat[0] if LEAD in axes else 0)
            raise InputError(f"the time {format_time(time)} is there more than once")
    source = source.squeeze([dim for dim in idle if source.sizes[dim] == 1], drop=True)
    if _are_apart(axes):
        source = source.drop_vars(list(spanned), errors="ignore")
        for dim, axis in reversed(spanned.items()):  # the lead first, which may be called `time`
            source = source if dim == axis else source.rename_dims({dim: axis})
        yield source.assign_coords(
            {axis: ((axis,) * labels.ndim, labels.values) for axis, labels in axes.items()}
        )
        return
    if LEAD in axes and axes[LEAD].ndim == 1:
        (dim,), leads = axes[LEAD].dims, axes[LEAD].values
        parts = [np.flatnonzero(leads == lead) for lead in np.unique(leads)]
    else:
        dim = min(spanned, key=lambda dim: source.sizes[dim])
        parts = list(np.arange(source.sizes[dim])[:, None])
    for part in parts:
        own = {axis: v.isel({dim: part}, missing_dims="ignore") for axis, v in axes.items()}
        yield from _separated(source.isel({dim: part}), own, repeating)


def _are_apart(axes: dict[str, xr.Variable]) -> bool:
    dims = [dim for labels in axes.values() for dim in labels.dims]
    return len(dims) == len(set(dims)) and all(labels.ndim <= 1 for labels in axes.values())


def _where_it_varies(labels: xr.Variable) -> xr.Variable:
    same = [dim for dim in labels.dims if (labels == labels.isel({dim: 0})).all()]
    return labels.isel(dict.fromkeys(same, 0))
