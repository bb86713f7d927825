"""Decide which fields may be compared, and explain why the others may not."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, refuse_if_any
from graphcast.weather.coverage import near_storms, without_land
from graphcast.weather.derived import RECIPES, why_not
from graphcast.weather.fitting import forecasts_left_out, snapshot_problems
from graphcast.weather.grids import MEMBER, RUN, on_grid_of
from graphcast.weather.layouts.canonical import grouped
from graphcast.weather.layouts.rain import why_no_six_hour_rain, with_rain_of
from graphcast.weather.layouts.units import plain_units
from graphcast.weather.lazy import filled_levels
from graphcast.weather.meaning import Meaning, meanings
from graphcast.weather.opening import IN_MEMORY
from graphcast.weather.provenance import LeftOut, Reason, left_out_of, provenance_of, with_left_out
from graphcast.weather.selection import long_names, select
from graphcast.weather.variables import (
    HOURLY,
    RUNNING,
    SIX_HOURLY,
    SST,
    VARIABLES,
    describe,
    hours_of,
    is_rain,
    presented,
    rain_among,
)

_NO_FIXED_PERIOD = HOURLY, RUNNING


def scorable(
    forecast: xr.Dataset, variables: Sequence[str], role: str = "forecast"
) -> tuple[xr.Dataset, list[str], LeftOut]:
    """Return the scorable fields, the names to score, and why other fields are left out."""
    if RUN in forecast.dims:
        raise InputError(
            f"Expected one {role}, got {forecast.sizes[RUN]} runs. Select one, "
            f"as in .sel({RUN}=…), or use `graphcast.score`."
        )
    forecast = near_storms(forecast)
    left_out = {name: why for name, why in left_out_of(forecast).items() if name not in forecast}
    forecast = with_rain_of(long_names(forecast, variables), forecast)
    rain = rain_among(forecast.keys() - set(_NO_FIXED_PERIOD)) or SIX_HOURLY
    if rain not in forecast and (why := why_no_six_hour_rain(forecast)):
        left_out[SIX_HOURLY] = f"the {role} has no sums of six hours: {why}"
    # Means over time are refused below, since the data for their instants can be had.
    others = {n: m for n, m in meanings(forecast).items() if not (m.is_state or m.over_time)}
    left_out |= {n: f"the {role} has only its {m.qualifier}" for n, m in others.items()}
    forecast = forecast.drop_vars([*_NO_FIXED_PERIOD, *others], errors="ignore")
    names = [rain if n in _NO_FIXED_PERIOD else n for n in long_names(forecast, variables)]
    for name in (name for name in names if name not in forecast):
        if why := left_out.get(name, left_out.get(HOURLY, "") if name == SIX_HOURLY else ""):
            raise InputError(f"{name} cannot be scored: {why}.")
        if name not in RECIPES:
            possible = [*map(str, forecast), *(n for n in RECIPES if not why_not(forecast, n))]
            raise InputError(
                f"The forecast has no {name}. It gives {', '.join(dict.fromkeys(possible))}."
            )
        if why := why_not(forecast, name):
            raise InputError(f"There is no {name}: the forecast {why}.")
    if not forecast:
        refuse_if_any([f"{n}: {why}" for n, why in left_out.items()], "No field can be scored")
    asked = forecast[[name for name in names if name in forecast]] if names else forecast
    one_member = asked.isel({MEMBER: 0}, missing_dims="ignore")
    refuse_if_any(snapshot_problems(one_member), f"This cannot serve as a {role}")
    return forecast, names or [str(name) for name in forecast], {} if names else left_out


def check_levels(forecast: xr.Dataset, names: Sequence[str], levels: Sequence[int]) -> None:
    """Raise `InputError` if the forecast lacks a level, or a named variable lacks them all."""
    select(forecast, (), levels, "The forecast")
    for name in (n for n in names if len(levels) and n in forecast and "level" in forecast[n].dims):
        if not np.isin(levels, own := filled_levels(forecast[name])).any():
            there = ", ".join(map(str, own))
            raise InputError(f"The forecast has no {name} at {levels[0]} hPa. It has {there} hPa.")


def as_truth(weather: xr.Dataset, inputs: dict[str, xr.Dataset]) -> tuple[xr.Dataset, list[str]]:
    """Return the weather without the fields that are only forecasts, and notes that say so."""
    said = meanings(weather)
    marked = {name: m.forecast_up_to for name, m in said.items() if m.forecast_up_to}
    if state := next((name for name in marked if name in VARIABLES and not is_rain(name)), None):
        raise InputError(
            f"The truth is itself a forecast, with leads of up to {marked[state]}. Give analyses. "
            "If it holds analyses, drop the attribute that states an initial time, such as "
            "`initialization_time`."
        )
    dropped = {name: f"it is a forecast's, of up to {lead}" for name, lead in marked.items()}
    remarks = [f"In the truth, {clause}." for clause in forecasts_left_out(weather)]
    scored = _files(file for data in inputs.values() for file in provenance_of(data).files)
    for name, files in provenance_of(weather).read_from.items():
        if scored and name in weather and (both := scored & _files(files)):
            same = [n for n in map(str, weather) if n == name or (is_rain(n) and is_rain(name))]
            dropped |= dict.fromkeys(same, f"it comes from {min(both).name}, which is being scored")
    usable = {str(name) for name in inputs["forecast"] if name in weather} - dropped.keys()
    has_rain = rain_among(inputs["forecast"]) and rain_among(said.keys() - dropped.keys())
    if has_rain and any(why is Reason.GIVES_ONLY_RAIN for why in left_out_of(weather).values()):
        remarks.append("The truth's rain comes from the short forecasts beside its analyses.")
    if has_rain and provenance_of(weather).feed:
        remarks.append("The truth's rain is the centre's own forecast of the six hours before.")
    if doubtful := sorted(n for n in usable if said[n].may_be_forecast and not is_rain(n)):
        remarks.append(
            f"The truth's {', '.join(doubtful)} may be a forecast: its GRIB_dataType says so, but "
            "it has no steps."
        )
    return with_left_out(weather.drop_vars(list(dropped)), dropped), remarks


def matching(forecast: xr.Dataset, other: xr.Dataset, role: str) -> xr.Dataset:
    """Return `other` cut down to the variables, levels and grid it shares with the forecast."""
    other = with_rain_of(forecast, without_land(other, SST) if SST in forecast else other)
    reasons = unmatched(forecast, other, role)
    names = [name for name in forecast if name not in reasons]
    if not names:
        refuse_if_any(
            [*grouped(reasons), *forecasts_left_out(other)],
            f"The {role} has none of the variables to be scored",
        )
    shared = on_grid_of(forecast, other[names])
    if "level" in shared.dims:
        shared = shared.sel(level=np.intersect1d(forecast.level, shared.level))
    return shared


def unmatched(forecast: xr.Dataset, other: xr.Dataset, role: str) -> LeftOut:
    """Return the reason for each field of the forecast that cannot be compared with `other`."""
    other = with_rain_of(forecast, other)
    reasons = {str(n): _mismatch(field, other, role) for n, field in forecast.data_vars.items()}
    return {name: why for name, why in reasons.items() if why}


def parts_left_out(inputs: dict[str, xr.Dataset]) -> LeftOut:
    """Return the reason for each variable that is used from some files but not from others."""
    return {
        f"part of the {role}'s {name}": why
        for role, data in inputs.items()
        for name, why in left_out_of(data).items()
        if name in data and name in inputs["forecast"]
    }


def unusable_in(truth: xr.Dataset, forecast: xr.Dataset) -> LeftOut:
    """Return the fields of the state that the truth has, but in a form that cannot be used."""
    wanted = {name for name in forecast if name in VARIABLES and not is_rain(name)} - set(truth)
    return {name: why for name, why in left_out_of(truth).items() if name in wanted}


def _absence(name: str, other: xr.Dataset, role: str) -> str:
    """Return why the other data lacks a variable of the forecast."""
    why = left_out_of(other).get(name)
    if name == SIX_HOURLY and not why:
        why = why_no_six_hour_rain(other) or left_out_of(other).get(HOURLY)
    elif (hours := hours_of(name)) and not why and any(map(is_rain, other)):
        why = f"no rain adds up to periods of {hours:g} hours"
    if why and is_rain(name) and (hours_of(longer := rain_among(other)) or 0) > 6:
        why += f"; to score those sums, name the variable {longer}"
    if not why and presented(name).kind == "unknown":
        return f"not in the {role} by that name, which is not known; rename it if it has another"
    return f"in the {role}, {why}" if why else f"not in the {role}"


def _mismatch(field: xr.DataArray, other: xr.Dataset, role: str) -> str:
    if (name := str(field.name)) not in other:
        return _absence(name, other, role)
    theirs, is_unknown = other[name], describe(name).kind == "unknown"
    ours, said = Meaning.of(field), Meaning.of(theirs)
    are_alike = ours.qualifier == said.qualifier or (ours.is_state and said.is_state)
    if role == "climatology" and not said.is_typical:
        return f"the climatology has only its {said.qualifier}"
    if role != "climatology" and is_unknown and not are_alike:
        return f"the forecast has {ours.label()}, and the {role} {said.label()}"
    if ("level" in field.dims) != ("level" in theirs.dims):
        lacking, having = (role, "forecast") if "level" in field.dims else ("forecast", role)
        return f"the {having} has it on levels, but in the {lacking} its level is unknown"
    if "level" in field.dims and not np.isin(field.level, theirs.level).any():
        return f"the {role} has none of the forecast's levels"
    if "level" not in field.dims and describe(name).kind == "aloft" and "level" in other.dims:
        return "its level is unknown"
    if is_unknown and len({plain_units(m.units) for m in (ours, said) if m.units}) > 1:
        return f"the forecast's is in {ours.units}, the {role}'s in {said.units}"
    return ""


def _files(names: Iterable[str]) -> set[Path]:
    return {Path(name).resolve() for name in names if name != IN_MEMORY}
