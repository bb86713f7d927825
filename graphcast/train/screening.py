"""Check the values of every frame that a training uses, as it is read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.model.channels import Channels
from graphcast.model.checks.plausibility import reference_for
from graphcast.weather.coverage import LAND, is_whole
from graphcast.weather.findings import ValueFinding, summarised
from graphcast.weather.layouts.rain import running_total
from graphcast.weather.values import Reference, ValueCheck

CANNOT_TRAIN = "Cannot train on this data"
_VALUES_AT_ONCE = 2**22
Frames = Sequence[np.ndarray] | np.ndarray
"""One variable's frames, each a (point, level) array."""
Times = Sequence[np.datetime64] | Sequence[None] | np.ndarray
"""The time of each frame. A static field has None."""


class ImplausibleError(InputError):
    """Raised for frames whose values are no weather."""

    def __init__(self, sentences: list[str]) -> None:
        super().__init__(sentences)
        self.sentences = sentences

    def __str__(self) -> str:
        return f"{CANNOT_TRAIN}: {'. '.join(self.sentences)}."


class TrainingCheck:
    """Hold frames against a model's statistics or, without one, against the table of variables.

    After `calibrate`, the latter also holds them against the data's own typical frame. If it is
    `with_gaps`, a variable may be NaN where it is not defined.
    """

    def __init__(
        self, weather: xr.Dataset, channels: Channels | None = None, with_gaps: bool = False
    ) -> None:
        self.with_gaps = with_gaps
        self._land = weather[LAND].values.reshape(-1, 1) if with_gaps and LAND in weather else None
        self._fields = {str(name): field for name, field in weather.items()}
        self._checks = {
            name: ValueCheck(field, reference_for(field, channels) if channels else None)
            for name, field in self._fields.items()
        }

    def is_whole(self, name: str, values: np.ndarray) -> bool:
        if self.with_gaps:
            return is_whole(name, values, self._land)
        return bool(np.isfinite(values).all())

    def calibrate(self, moments: Mapping[str, Sequence[np.ndarray]]) -> None:
        """Take each variable's reference from the (mean, stddev) of some sound frames."""
        for name, own in moments.items():
            check = self._checks[name]
            check.reference = check.reference or Reference.of_the_middle(np.array(own))

    def check_frames(self, series: Mapping[str, Frames], times: Times) -> None:
        _refuse(next(self._findings(name, own, times), None) for name, own in series.items())

    def check_totals(
        self, series: Mapping[str, Frames], times: Sequence[np.datetime64] | np.ndarray
    ) -> None:
        _refuse(running_total(self._fields[name], own, times) for name, own in series.items())

    def _findings(self, name: str, frames: Frames, times: Times) -> Iterator[ValueFinding]:
        count = max(1, _VALUES_AT_ONCE // frames[0].size)
        for first in range(0, len(frames), count):
            block = np.ascontiguousarray(np.swapaxes(frames[first : first + count], 1, 2))
            for i, found in enumerate(self._checks[name](block), first):
                if found and self.is_whole(name, frames[i]):  # or else no window has that frame
                    yield replace(found, time=times[i])


def _refuse(found: Iterable[ValueFinding | None]) -> None:
    if sentences := summarised(filter(None, found)):
        raise ImplausibleError(sentences)
