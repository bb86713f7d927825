"""Watch a forecast's frames for values that are no longer weather."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast.model.channels import Channels
from graphcast.model.rollout import State, filled
from graphcast.weather.values import departure, unnatural


@dataclass
class RangeCheck:
    """Warn at the first frame of one forecast that leaves the physical range, and refuse NaN."""

    channels: Channels
    has_warned: bool = False

    def __call__(self, state: State) -> State:
        """Return the state, of whose latest frame only the extremes leave the device."""
        extremes = finite_extremes(state, self.channels)
        for name in [] if self.has_warned else extremes:
            levels = self.channels.task.pressure_levels if self.channels.is_aloft(name) else ()
            if clause := unnatural(name, extremes[name], levels):
                self.has_warned, lead = True, state.time - state.init
                warnings.warn(departure("forecast", state.init, lead, clause), stacklevel=2)
                break
        return state


def finite_extremes(state: State, channels: Channels) -> dict[str, np.ndarray]:
    """Return each output's least and greatest value on (level, 2), or raise `InputError`."""
    frame = filled(state.current, channels)
    names = [name for name in channels.outputs if name in frame]
    each = [_extremes(frame[name]) for name in names]
    extremes = torch.cat(each).cpu()  # in one transfer
    if not extremes.isfinite().all():
        raise InputError(f"The forecast turned to NaN at step {state.step}.")
    parts = extremes.split([len(own) for own in each])
    return {name: part.numpy() for name, part in zip(names, parts, strict=True)}


def _extremes(values: Tensor) -> Tensor:
    """Reduce (point, level) values in two stages, since a CPU is slow on rows of a few levels."""
    wide = values.unflatten(0, (-1, math.gcd(len(values), 1440)))
    return torch.stack([wide.amin(0).amin(0), wide.amax(0).amax(0)], 1)
