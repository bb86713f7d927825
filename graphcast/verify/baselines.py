"""Build the persistence and climatology baselines, in the layout of a forecast."""

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.verify.align.comparable import matching
from graphcast.weather.climatology import day_and_hour, open_climatology
from graphcast.weather.meaning import marked
from graphcast.weather.opening import Sources, open_forecast, open_weather


def persistence(weather: Sources, like: Sources) -> xr.Dataset:
    """Return the persistence baseline, which repeats the initial state at every lead.

    Args:
        weather: Anything that `open_weather` takes. It needs each initial time of `like`.
        like: A forecast, as anything that `open_forecast` takes.

    Returns:
        A forecast in SI units, with the initial times, leads and grid of `like`, and the variables
        and levels that both have.
    """
    like = open_forecast(like)
    known = matching(like, open_weather(weather), "weather")
    if "time" not in known.dims or not like.time.isin(known.time).all():
        raise InputError("Persistence needs the weather at each of the forecast's initial times.")
    start = known.sel(time=like.time.values).compute()
    return start.expand_dims(prediction_timedelta=like.prediction_timedelta.values, axis=1)


def climatology_forecast(climatology: Sources, like: Sources) -> xr.Dataset:
    """Return the climatology baseline, which is the climatological mean at each valid time.

    Args:
        climatology: Anything that `open_climatology` takes.
        like: A forecast, as anything that `open_forecast` takes.

    Returns:
        A forecast in SI units, with the initial times, leads and grid of `like`, and the variables
        and levels that both have. It is NaN on days that the climatology lacks.
    """
    like = open_forecast(like)
    normal = matching(like, open_climatology(climatology), "climatology")
    valid = like.time + like.prediction_timedelta
    labels = day_and_hour(normal, pd.DatetimeIndex(valid.values.ravel()))
    at = {a: valid.copy(data=labels[a].reshape(valid.shape)) for a in labels if a in normal.dims}
    days = {axis: np.unique(values) for axis, values in at.items()}
    there = {axis: np.intersect1d(wanted, normal[axis]) for axis, wanted in days.items()}
    needed = normal.sel(there).compute().reindex(days)  # reindexing first would read every day
    means = needed.sel(at).drop_vars(list(at)).broadcast_like(valid).transpose(*valid.dims, ...)
    return marked(means, over_time="")  # as a forecast, each mean stands for its valid time
