"""Watch a forecast's frames for values that are no longer weather."""

import warnings
from dataclasses import dataclass

import numpy as np

from graphcast._util.errors import InputError
from graphcast.model.channels import Channels
from graphcast.model.rollout import Frame
from graphcast.weather.times import STEP
from graphcast.weather.values import departure, unnatural


@dataclass
class RangeCheck:
    """Warn at the first frame of one forecast that leaves the physical range, and refuse NaN."""

    channels: Channels
    init: np.datetime64
    has_warned: bool = False

    def __call__(self, frame: Frame, lead: int) -> Frame:
        """Return the frame, whose variables are (level, point) and on the CPU."""
        refuse_nan(frame, lead, self.channels)
        for name in [] if self.has_warned else frame:
            levels = self.channels.task.pressure_levels if self.channels.is_aloft(name) else ()
            if clause := unnatural(name, frame[name].numpy(), levels):
                self.has_warned = True
                warnings.warn(departure("forecast", self.init, lead * STEP, clause), stacklevel=2)
                break
        return frame


def refuse_nan(frame: Frame, lead: int, channels: Channels) -> None:
    sums = (v.nansum() if name in channels.fills else v.sum() for name, v in frame.items())
    if not all(total.isfinite() for total in sums):
        raise InputError(f"The forecast turned to NaN at step {lead}.")
