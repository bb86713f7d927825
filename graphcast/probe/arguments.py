"""Check the arguments of changes and gradients."""

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError, check_positive
from graphcast.graph import to_xyz
from graphcast.graph.sphere import Place, check_place, distance_km
from graphcast.model.channels import Channels
from graphcast.model.step import Step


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


def near(points: np.ndarray, place: Place | None, radius_km: float, kind: str) -> np.ndarray:
    """Return which points lie within `radius_km` of the place. Without a place, all do."""
    if place is None:
        return np.ones(len(points), bool)
    return distances(points, place, radius_km, kind) < 1


def on_device(values: np.ndarray, step: Step) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=step.device)
