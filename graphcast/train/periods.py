"""Choose the weather to train on, and the weather to validate on."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, refuse_if_any
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.forcings import FORCINGS
from graphcast.train.screening import CANNOT_TRAIN
from graphcast.weather import fitting
from graphcast.weather.coverage import without_land
from graphcast.weather.grids import PLANE, grid_stride
from graphcast.weather.selection import between, select
from graphcast.weather.times import Time
from graphcast.weather.variables import CYCLONE_FIELDS, SST, describe, is_sunshine

HELD_OUT, FEWEST_TO_SPLIT = 0.1, 60  # a share of the frames, and their number
_FRAMES_TO_TRY = 12  # frames that are searched for a complete one


def split(
    weather: xr.Dataset, since: Time | None, until: Time | None
) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the training frames from `since` to `until` inclusive, and the frames after them."""
    chosen = between(weather, since, until)
    if until is None and (count := chosen.time.size) >= FEWEST_TO_SPLIT:
        chosen = chosen.isel(time=slice(-round(HELD_OUT * count)))
    end = int(np.searchsorted(weather.time.values, chosen.time.values[-1], "right"))
    return chosen, weather.isel(time=slice(end, None))


def learnable(
    weather: xr.Dataset,
    variables: Sequence[str],
    levels: Sequence[int],
    with_gaps: bool = False,
) -> xr.Dataset:
    """Return the fields that a new model can learn: those chosen or all, and the static ones.

    If it learns `with_gaps`, a variable that is not defined everywhere need not be complete.
    """
    computed = [name for name, field in weather.items() if name in FORCINGS or is_sunshine(field)]
    weather = weather.drop_vars(computed)
    wanted = [name for name in variables if name not in computed]
    statics = [str(name) for name in weather if "time" not in weather[name].dims]
    weather = select(weather, [*wanted, *statics] if variables else (), levels, "The data")
    if variables and not wanted:
        raise InputError(f"{variables[0]} is computed, and not learned. Choose other variables.")
    refuse_if_any(fitting.snapshot_problems(weather), CANNOT_TRAIN)
    try:
        grid_stride(weather, 0)
    except InputError as error:
        raise InputError(f"{CANNOT_TRAIN}: {error}.") from None
    shares = {str(name): _finite_shares(field) for name, field in weather.items()}
    changing = {name: own for name, own in shares.items() if name not in statics}
    shared = {"level": _shared_levels(changing, levels)}
    kept = []
    for name, own in shares.items():
        used = own.sel(shared) if name in changing and "level" in own.dims else own
        is_partial = with_gaps and describe(name).only and name in changing and used.any()
        if not (is_partial or (used.size and any((frame == 1).all() for frame in used.values))):
            warnings.warn(f"{name} is left out: its frames have missing values.", stacklevel=2)
        elif name in changing or ("level" not in own.dims and np.ptp(weather[name].values)):
            kept.append(name)  # any other static teaches nothing
    if not set(kept) - set(statics):
        raise InputError("No variable to be learned is complete, and changes with time.")
    weather = without_land(weather[kept], SST) if with_gaps else weather[kept]
    return weather.sel(shared) if "level" in weather.dims else weather


def _finite_shares(field: xr.DataArray) -> xr.DataArray:
    """Return the share of finite values on (time, [level]), in random frames up to a whole one."""
    count, shares = field.sizes.get("time", 1), []
    for i in np.random.default_rng(0).permutation(count)[:_FRAMES_TO_TRY]:
        frame = field.variable.isel(time=i, missing_dims="ignore").compute()
        shares.append(frame.copy(data=np.isfinite(frame.values)).mean(PLANE))
        if (shares[-1] == 1).all():
            break
    levels = {"level": field.level.values} if "level" in field.dims else {}
    return xr.DataArray(xr.Variable.concat(shares, "time"), levels)


def _shared_levels(shares: dict[str, xr.DataArray], asked: Sequence[int]) -> list[int]:
    """Return the levels at which the variables have values, or refuse them if those differ."""
    names: dict[tuple[int, ...], list[str]] = {}
    for name, own in shares.items():
        if "level" in own.dims and (own.any() or len(asked)):
            names.setdefault(tuple(own.level[own.any("time")].values.tolist()), []).append(name)
    union = sorted({*asked, *chain(*names)})
    if all(len(own) == len(union) for own in names):
        return union
    held = [
        f"{', '.join(same)} at {', '.join(map(str, own)) + ' hPa' if own else 'none of them'}"
        for own, same in names.items()
    ]
    cures = []
    if common := sorted(set(union).intersection(*names)):
        cures.append(f"--levels {' '.join(map(str, common))}")
    if len(names) > 1:
        others = [name for name, own in shares.items() if "level" not in own.dims]
        cures.append(f"--variables {' '.join([*names[max(names, key=len)], *others])}")
    raise InputError(
        f"{CANNOT_TRAIN}: every variable needs the same levels, but it has {'; '.join(held)}. "
        f"Choose {', or '.join(cures) or 'other levels'}."
    )


def suited(weather: xr.Dataset, base: Checkpoint) -> xr.Dataset:
    """Fit the weather to a model for fine-tuning: its inputs, and truth for its other outputs."""
    channels = base.channels
    needs = channels.needs(base.architecture.resolution)
    only_outputs = sorted(set(channels.outputs) - set(channels.task.input_variables))
    # No archive has the cyclone fields, so their absence gets no warning.
    for name in (n for n in only_outputs if n not in weather and n not in CYCLONE_FIELDS):
        warnings.warn(f"{name} is left out of the loss: the data lacks it.", stacklevel=2)
    for name in (name for name in only_outputs if name in weather):
        if channels.is_aloft(name):
            needs = replace(needs, aloft=(*needs.aloft, name))
        else:
            needs = replace(needs, surface=(*needs.surface, name))
    return fitting.fit(weather, needs)
