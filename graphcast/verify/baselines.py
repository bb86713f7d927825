"""Forecasts that take no skill, in the layout of a real one."""

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.weather import rain
from graphcast.weather.merge import on_grid_of
from graphcast.weather.sources import Sources, open_climatology, open_weather


def persistence(weather: Sources, like: xr.Dataset) -> xr.Dataset:
    """The initial state at every lead, for the times, variables and grid of the forecast `like`."""
    known = matching(like, open_weather(weather), "weather")
    if "time" not in known.dims or not like.time.isin(known.time).all():
        raise InputError("Persistence needs the weather at each of the forecast's initial times.")
    start = known.sel(time=like.time.values).compute()
    return start.expand_dims(prediction_timedelta=like.prediction_timedelta.values, axis=1)


def climatology_forecast(climatology: Sources, like: xr.Dataset) -> xr.Dataset:
    """The climatology at each valid time of the forecast `like`; NaN on days that it lacks."""
    normal = matching(like, open_climatology(climatology), "climatology")
    valid = like.time + like.prediction_timedelta
    at = {axis: getattr(valid.dt, axis) for axis in ("dayofyear", "hour") if axis in normal.dims}
    days = {axis: np.unique(values) for axis, values in at.items()}
    there = {axis: np.intersect1d(wanted, normal[axis]) for axis, wanted in days.items()}
    needed = normal.sel(there).compute().reindex(days)  # reindexing first would read every day
    return needed.sel(at).drop_vars(list(at)).broadcast_like(valid).transpose(*valid.dims, ...)


def matching(forecast: xr.Dataset, other: xr.Dataset, role: str) -> xr.Dataset:
    """`other`, cut down to the variables, levels and grid that it shares with the forecast."""
    names = [
        name
        for name, field in forecast.data_vars.items()
        if name in other and ("level" in field.dims) == ("level" in other[name].dims)
    ]
    if not names:
        wanted = ", ".join(map(str, forecast.data_vars))
        unusable_rain = rain.SIX_HOURLY in forecast and rain.HOURLY in other
        why = f": {rain.why_no_six_hour_rain(other[rain.HOURLY])}" if unusable_rain else ""
        raise InputError(f"The {role} has none of the variables to be scored ({wanted}){why}.")
    shared = on_grid_of(forecast, other[names])
    if "level" in shared.dims:
        shared = shared.sel(level=np.intersect1d(forecast.level, shared.level))
    return shared
