"""Pick out the forecasts among a source's fields."""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather.grids import AXES, MEMBER
from graphcast.weather.layouts.canonical import converted, file_of
from graphcast.weather.lazy import gaps, is_filled, lazy_variable, mark_gaps
from graphcast.weather.meaning import Form, Meaning, meanings
from graphcast.weather.origin import CHANGES
from graphcast.weather.provenance import LeftOut
from graphcast.weather.times import HOUR, LEAD, format_time
from graphcast.weather.variables import Unit, describe, long_name

_START = 0 * HOUR


def forecasts_among(
    fields: list[xr.DataArray], start: np.datetime64 | None, left_out: LeftOut
) -> list[xr.DataArray]:
    """Return the fields that have leads. If none has, `start` turns valid times into leads."""
    timed = [field for field in fields if "time" in field.dims]
    forecasts = [field for field in timed if LEAD in field.dims]
    if forecasts:
        files = set(map(file_of, forecasts))
        for field in (field for field in timed if LEAD not in field.dims):
            what = str(field.name) if file_of(field) in files else file_of(field)
            left_out[what] = "it is weather, with no leads"
    elif start is not None:
        forecasts = [_from(start, field) for field in timed]
    ahead = [f.sel({LEAD: slice(_START, None)}) for f in forecasts if f[LEAD].values[-1] >= _START]
    if any(field[LEAD].values[0] < _START for field in forecasts):
        left_out["the first frames"] = "they are from before the initial time"
    if fields and not ahead:
        why = _why_no_forecast(fields[0], bool(timed), start)
        raise InputError(f"Expected a forecast, but {file_of(fields[0])} {why}.")
    return ahead


def _why_no_forecast(field: xr.DataArray, has_times: bool, start: np.datetime64 | None) -> str:
    if Meaning.of(field).form is Form.GRADIENT:
        return "holds a sensitivity's gradient, which `plot.map` draws and `probe.influence` ranks"
    if not has_times:
        return "has no field with a time or a lead"
    if start is not None:
        return f"ends before the initial time, {format_time(start)}"
    cure = "give the initial time before them as init= or --init"
    return f"has no leads. If its times are a forecast's valid times, {cure}"


def refuse_several_models(sources: list[xr.Dataset]) -> None:
    """Raise `InputError` if the sources say that their forecasts are of different models."""
    fields = [meaning for source in sources for meaning in meanings(source).values()]
    fields = [meaning for meaning in fields if describe(long_name(meaning.name)).kind != "static"]
    origins = dict.fromkeys(meaning.origin for meaning in fields)
    by_weights = {one.weights: one.model for one in origins if one.weights}
    named = {one.model for one in origins if one.model and not one.weights} - {*by_weights.values()}
    models = [f"{name} (weights {digest[:8]})" for digest, name in by_weights.items()] + [*named]
    # One centre's rain may well lie beside another's state, so centres count by variable.
    for name in {meaning.name for meaning in fields} if len(models) < 2 else ():
        in_grib = {m.origin for m in fields if m.name == name and m.origin.centre}
        models = max(models, [*{f"{one.centre} {one.model}".strip() for one in in_grib}], key=len)
    if len(changes := {s.attrs.get(CHANGES) for s in sources if "model_digest" in s.attrs}) > 1:
        models = [f"one with {own or 'no changes'}" for own in changes]
    if len(models) > 1:
        raise InputError(
            f"These are the forecasts of several models: {', '.join(sorted(models))}. Give those "
            "of one, and to compare two, give the other's as the baseline."
        )


def as_members(sources: list[tuple[Hashable | None, list[xr.DataArray]]]) -> list[xr.DataArray]:
    """Return the fields of all sources, each of which comes with its one member's label, if any.

    A variable gets the axis of members if several of them hold it at one time.
    """
    labels: dict[tuple, set] = defaultdict(set)
    for label, fields in sources:
        for field in (field for field in fields if "time" in field.dims):
            own = field[MEMBER].values.tolist() if MEMBER in field.dims else {label} - {None}
            for time in field.time.values if own else ():
                labels[field.name, time].update(own)
    names = {name for (name, _), members in labels.items() if len(members) > 1}
    return [
        _with_axis(MEMBER, label, field, gaps(field))
        if field.name in names and MEMBER not in field.dims and label is not None
        else field
        for label, fields in sources
        for field in fields
    ]


def without_analyses(forecast: xr.Dataset) -> xr.Dataset:
    """Drop the initial times that have only lead 0.

    GRIB stores an analysis as a forecast of no length, which would otherwise count as an initial
    time.
    """
    ahead = forecast[LEAD].values > _START
    if ahead.all() or not ahead.any():
        return forecast
    filled = np.any([is_filled(f, "time") for f in forecast.isel({LEAD: ahead}).values()], axis=0)
    return forecast if filled.all() else forecast.isel(time=filled)


def _from(start: np.datetime64, field: xr.DataArray) -> xr.DataArray:
    def by_lead(values: xr.DataArray) -> xr.DataArray:
        return values.rename(time=LEAD).assign_coords({LEAD: field.time.values - start})

    return _with_axis("time", start, by_lead(field), by_lead(gaps(field)))


def _with_axis(axis: str, label: Any, field: xr.DataArray, absent: xr.DataArray) -> xr.DataArray:
    """Return the field with one more axis of length 1, still lazily."""
    sizes = {a: field.sizes.get(a, 1) for a in AXES if a in field.dims or a == axis}
    values = lazy_variable(sizes, partial(converted, field.variable, Unit("")), field.dtype)
    shell = field.coords.to_dataset().assign_coords({axis: [label]})
    result = shell.assign({field.name: values})[field.name].assign_attrs(field.attrs)
    mark_gaps(result, absent)
    return result
