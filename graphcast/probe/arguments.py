"""Check the arguments of changes and gradients."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError, check_positive
from graphcast.graph import to_xyz
from graphcast.graph.sphere import Place, check_place, distance_km
from graphcast.model.channels import Channels
from graphcast.model.step import Step

RADIUS_KM = 2000  # the default of a change inside the network


def column_of(channels: Channels, name: str, level: int | None) -> int:
    levels = channels.task.pressure_levels if channels.is_aloft(name) else (None,)
    if level not in levels:
        wanted = "no level" if levels == (None,) else f"a level among {', '.join(map(str, levels))}"
        raise InputError(f"Expected {wanted} for {name}, got {level}.")
    return list(levels).index(level)


def distances(points: np.ndarray, place: Place, radius_km: float, kind: str) -> np.ndarray:
    """Return each point's distance from the place, as a multiple of `radius_km`."""
    check_place(place)
    check_positive(radius_km=radius_km)
    km = distance_km(points, to_xyz(*place))
    if not km.min() < radius_km:
        raise InputError(
            f"No {kind} lies within {radius_km:g} km of the place; the nearest is {km.min():.0f} "
            "km away."
        )
    return km / radius_km


class Local(Protocol):
    """A change that can be limited to a disc."""

    @property
    def place(self) -> Place | None: ...
    @property
    def radius_km(self) -> float: ...


def near(points: np.ndarray, change: Local, kind: str) -> np.ndarray:
    """Return which points lie within the change's disc. Without a place, all do."""
    if change.place is not None:
        return distances(points, change.place, change.radius_km, kind) < 1
    if change.radius_km != RADIUS_KM:
        raise InputError("Expected a `place` to go with `radius_km`.")
    return np.ones(len(points), bool)


def on_device(values: np.ndarray, step: Step) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=step.device)
