"""Choose the weather to train on, and the weather to validate on."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, refuse_if_any
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.forcings import FORCINGS
from graphcast.weather import fitting
from graphcast.weather.grids import grid_stride
from graphcast.weather.selection import select
from graphcast.weather.times import Time, format_time, parse_time

HELD_OUT, FEWEST_TO_SPLIT = 0.1, 60  # a share of the frames, and their number
_FRAMES_TO_TRY = 12  # frames that are searched for a complete one


def split(
    weather: xr.Dataset, since: Time | None, until: Time | None
) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the training frames from `since` to `until` inclusive, and the frames after them."""
    if "time" not in weather.dims:
        raise InputError("The data has no variable that changes with time.")
    times = weather.time.values
    first = 0 if since is None else int(np.searchsorted(times, parse_time(since)))
    if until is not None:
        end = int(np.searchsorted(times, parse_time(until), "right"))
    else:
        count = len(times) - first
        end = len(times) - (round(HELD_OUT * count) if count >= FEWEST_TO_SPLIT else 0)
    if end <= first:
        raise InputError(
            "No frame lies from --since to --until. The data starts at "
            f"{format_time(times[0])} and ends at {format_time(times[-1])}."
        )
    return weather.isel(time=slice(first, end)), weather.isel(time=slice(end, None))


def learnable(weather: xr.Dataset, variables: Sequence[str], levels: Sequence[int]) -> xr.Dataset:
    """Return the fields that a new model can learn: those chosen or all, and the static ones."""
    weather = weather.drop_vars(FORCINGS, errors="ignore")  # always computed
    statics = [str(name) for name in weather if "time" not in weather[name].dims]
    weather = select(weather, [*variables, *statics] if variables else (), levels, "The data")
    refuse_if_any(fitting.snapshot_problems(weather), "Cannot train on this data")
    try:
        grid_stride(weather, 0)
    except InputError as error:
        raise InputError(f"Cannot train on this data: {error}.") from None
    kept = []
    for name, field in weather.data_vars.items():
        count = field.sizes.get("time", 0)
        tried = np.random.default_rng(0).permutation(count)[:_FRAMES_TO_TRY] if count else [...]
        if not any(np.isfinite(field.variable[i].values).all() for i in tried):
            warnings.warn(f"{name} is left out: its frames have missing values.", stacklevel=2)
        elif count or ("level" not in field.dims and np.ptp(field.values)):
            kept.append(name)  # any other static teaches nothing
    if not set(kept) - set(statics):
        raise InputError("No variable to be learned is complete, and changes with time.")
    return weather[kept]


def suited(weather: xr.Dataset, base: Checkpoint) -> xr.Dataset:
    """Fit the weather to a model for fine-tuning: its inputs, and truth for its other outputs."""
    channels = base.channels
    needs = channels.needs(base.architecture.resolution)
    for name in sorted(set(channels.outputs) - set(channels.task.input_variables)):
        if name not in weather:
            warnings.warn(f"{name} is left out of the loss: the data lacks it.", stacklevel=2)
        elif channels.is_aloft(name):
            needs = replace(needs, aloft=(*needs.aloft, name))
        else:
            needs = replace(needs, surface=(*needs.surface, name))
    return fitting.fit(weather, needs)
