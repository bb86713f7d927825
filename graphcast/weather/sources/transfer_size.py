"""Estimate how much a selection of cloud weather would transfer, without reading it."""

from contextlib import AbstractContextManager
from functools import partial

import numpy as np
import xarray as xr

from graphcast.cloud import metering
from graphcast.weather.grids import PLANE
from graphcast.weather.provenance import is_remote
from graphcast.weather.times import STEP, among


def bytes_to_fetch(*selections: xr.Dataset) -> int:
    """Return about how many bytes it takes to read these whole maps, less what is cached."""
    with metering.dry_run() as pieces:
        for fields in filter(is_remote, selections):
            one_point = fields.isel(dict.fromkeys(PLANE, slice(1)), missing_dims="ignore")
            one_point.compute(scheduler="synchronous")  # other threads are not in the dry run
    return sum((pieces or {}).values())


def fetching(*selections: xr.Dataset) -> AbstractContextManager[None]:
    """Announce that the block reads these selections, if any of them is in the cloud."""
    return metering.announced(partial(bytes_to_fetch, *selections))


def at_times(weather: xr.Dataset, times: np.ndarray | np.datetime64) -> xr.Dataset:
    """Return the weather at those of the times that it has."""
    if "time" not in weather.dims:
        return weather
    wanted = np.unique(times)
    return weather.sel(time=wanted[among(wanted, weather.time.values)])


def inputs_of(weather: xr.Dataset, starts: np.ndarray | np.datetime64) -> xr.Dataset:
    """Return the two input frames of each initial time."""
    return at_times(weather, np.array([starts - STEP, starts]))
