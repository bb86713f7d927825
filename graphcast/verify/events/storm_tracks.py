"""List all the tropical cyclones of a forecast that has WeatherNext 2's cyclone outputs."""

import os

import numpy as np
import pandas as pd
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.verify.events.best_tracks import as_best_tracks
from graphcast.verify.events.cyclones import forecast_frames, six_hourly
from graphcast.verify.events.storm_outputs import SHORTEST_LIFE, UNITS, Storm, advancing_storms
from graphcast.weather.grids import MEMBER, RUN
from graphcast.weather.opening import Sources, open_forecast
from graphcast.weather.origin import credited
from graphcast.weather.times import LEAD
from graphcast.weather.variables import CYCLONE_EXISTS


def storm_tracks(
    forecast: Sources, observed: str | os.PathLike[str] | pd.DataFrame | None = None
) -> xr.Dataset:
    """Track every tropical cyclone in WeatherNext 2's cyclone outputs, also those that form later.

    Args:
        forecast: A forecast or an ensemble from one initial time, as anything that `open_forecast`
            takes.
        observed: Best tracks, as a .csv file or from `read_best_tracks`. Their storms at the
            initial time come first, under their own labels. Any other is listed only if it lasts
            for over 2.5 days.

    Returns:
        The results of `track` on ([number,] storm, time), with NaN where there is no fix. The
        storms that were not observed are called "new 1", "new 2" and so on, in each member anew.
    """
    opened = open_forecast(forecast)
    if RUN in opened.dims:
        raise InputError(f"Expected one forecast, got several runs. Select one with .sel({RUN}=…).")
    init, starts = opened.time.values[0], {}
    if observed is not None:
        fixes = (best := as_best_tracks(observed))[best.time == init]
        starts = dict(zip(fixes.storm, fixes[["latitude", "longitude"]].to_numpy(), strict=True))
    each = []
    for member in range(opened.sizes.get(MEMBER, 1)):
        storms = [Storm(place, init) for place in starts.values()]
        one = opened.isel({MEMBER: member}, missing_dims="ignore")
        frames = six_hourly(forecast_frames(None, one, None, CYCLONE_EXISTS), None)
        list(advancing_storms(storms, frames, births=True))
        new = [s for s in storms[len(starts) :] if s.times[-1] - s.times[0] > SHORTEST_LIFE]
        each.append(storms[: len(starts)] + new)

    count, times = max(map(len, each)), np.union1d(init, init + opened[LEAD].values)
    values = np.full((len(UNITS), len(each), count, len(times)), np.nan)
    for member, storms in enumerate(each):
        for number, storm in enumerate(storms):
            values[:, member, number, np.searchsorted(times, storm.times)] = np.transpose(
                storm.centres
            )
    labels = [*starts, *(f"new {n + 1}" for n in range(count - len(starts)))]
    columns = zip(UNITS.items(), values, strict=True)
    found = xr.Dataset(
        {
            name: ((MEMBER, "storm", "time"), own, {"units": units})
            for (name, units), own in columns
        },
        {"storm": np.array(labels, str), "time": times},
    )
    is_an_ensemble = MEMBER in opened.dims
    found = (
        found.assign_coords({MEMBER: opened[MEMBER]}) if is_an_ensemble else found.squeeze(MEMBER)
    )
    return credited(found, opened)
