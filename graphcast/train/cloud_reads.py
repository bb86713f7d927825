"""Estimate how much a training would fetch from the cloud."""

import numpy as np
import xarray as xr

from graphcast.train.schedule import Schedule
from graphcast.weather.provenance import is_remote
from graphcast.weather.sources.transfer_size import bytes_to_fetch

_SAMPLED = 200  # frames in a row, which stand for the whole period
_FOR_CHECKS, _FOR_STATISTICS = 56, 2000  # the most frames that are read beside the examples


def bytes_to_train(weather: xr.Dataset, schedule: Schedule, is_new: bool) -> int:
    """Return the size of the whole period, or that of the frames drawn from it if that is less.

    A schedule in minutes may draw any number of them.
    """
    if not is_remote(weather) or "time" not in weather.dims:
        return 0
    count = weather.sizes["time"]
    whole = bytes_to_fetch(weather.isel(time=slice(_SAMPLED))) * count / min(count, _SAMPLED)
    if not schedule.updates:
        return int(whole)
    length = np.mean([schedule.rollout_length(done) for done in np.arange(100) / 100])
    frames = schedule.updates * schedule.batch * (length + 2)
    frames += _FOR_CHECKS + (_FOR_STATISTICS if is_new else 0)
    one = max(bytes_to_fetch(weather.isel(time=[at])) for at in (0, count // 2, -1))
    return int(min(whole, frames * one))
