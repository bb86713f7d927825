"""Define the changes that an experiment can make. One inside the network acts in every step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast.forecast.changes import Change
from graphcast.graph import Grid, to_xyz
from graphcast.graph.sphere import Place, check_place, distance_km
from graphcast.model.channels import Channels
from graphcast.model.rollout import State
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step

Numbers = int | Iterable[int]
OwnFunction = Callable[[int, int, Tensor], Tensor | None]
"""A function of the step from 1, the layer from 0, and the (node, channel) state after it."""


Changes = Change | OwnFunction | Iterable[Change | OwnFunction]


@dataclass(frozen=True)
class Silence(Change):
    """A change that zeroes the messages along some mesh levels, in every layer and step.

    The edges of the other levels keep their features.

    Args:
        levels: One mesh level or several, from 0 for the coarsest.
    """

    levels: Numbers

    def watcher(self, step: Step) -> Watcher:
        mesh = step.graph.mesh
        levels = _within(self.levels, 0, len(mesh.faces) - 1, "mesh levels")
        is_active = _on_device(~np.isin(mesh.all_edges[2], levels)[:, None], step)

        def watch(signal: Signal) -> None:
            if signal.part == "mesh":
                signal.values = signal.values * is_active[signal.edges]

        return watch


@dataclass(frozen=True)
class Skip(Change):
    """A change that makes some processor layers leave the nodes and edges unchanged.

    Args:
        layers: One processor layer or several, counting from 1.
    """

    layers: Numbers

    def watcher(self, step: Step) -> Watcher:
        layers = _within(self.layers, 1, step.model.architecture.gnn_msg_steps, "layers")

        def watch(signal: Signal) -> None:
            if signal.layer in layers:
                before = signal.before  # only nodes have it; a message of zero changes no edge
                signal.values = torch.zeros_like(signal.values) if before is None else before

        return watch


@dataclass(frozen=True)
class Scale(Change):
    """A change that multiplies channels of the mesh's latent state after one layer.

    Args:
        channels: One latent channel or several, counting from 0.
        layer: The layer after which to multiply, where 0 is the encoder.
        factor: The multiplier. The default of 0 ablates the channels.
        place: (latitude, longitude) in degrees, or None to change every node.
        radius_km: The distance from `place` within which nodes are changed.
    """

    channels: Numbers
    layer: int
    factor: float = 0.0
    place: Place | None = None
    radius_km: float = 2000

    def watcher(self, step: Step) -> Watcher:
        size, mesh = step.model.architecture, step.graph.mesh
        channels = _within(self.channels, 0, size.latent_size - 1, "channels")
        (layer,) = _within(self.layer, 0, size.gnn_msg_steps, "a layer")
        _check_finite(factor=self.factor)
        near = np.ones(len(mesh.nodes), bool)
        if self.place is not None:
            near = _distances(mesh.nodes, self.place, self.radius_km, "mesh node") < 1
        factors = np.ones((len(near), size.latent_size), np.float32)
        factors[np.ix_(near, np.array(channels, int))] = self.factor
        by_node = _on_device(factors, step)

        def watch(signal: Signal) -> None:
            if (signal.part, signal.layer) == ("nodes", layer):
                signal.values = signal.values * by_node

        return watch


@dataclass(frozen=True)
class Bump(Change):
    """A change that adds a smooth bump to one variable in both input frames.

    Args:
        place: The bump's centre, as (latitude, longitude) in degrees.
        amount: What is added at the centre, in the variable's SI unit.
        radius_km: The distance at which the bump has faded to 0, as a squared cosine.
        variable: The long name of a variable that the model both takes in and predicts.
        level: A pressure level in hPa. By default every level gets the bump.
    """

    place: Place
    amount: float = 2.0
    radius_km: float = 1000
    variable: str = "temperature"
    level: int | None = None

    def on(self, grid: Grid) -> np.ndarray:
        """Return the amount that is added at each point of the grid, as (point,)."""
        away = _distances(to_xyz(*grid.points()), self.place, self.radius_km, "grid point")
        return self.amount * np.where(away < 1, np.cos(np.pi / 2 * away) ** 2, 0)

    def initial_state(self, step: Step) -> State:
        channels, name = step.model.channels, self.variable
        _check_finite(amount=self.amount)
        if name not in channels.task.weather_inputs:
            known = ", ".join(channels.task.weather_inputs)
            raise InputError(f"This model takes no {name} in, only {known}.")
        on_level = np.ones(channels.width(name))
        if self.level is not None:
            on_level = np.eye(len(on_level))[column_of(channels, name, self.level)]
        bump, state = _on_device(np.outer(self.on(step.graph.grid), on_level), step), step.state
        return replace(
            state,
            previous=state.previous | {name: state.previous[name] + bump},
            current=state.current | {name: state.current[name] + bump},
        )


@dataclass(frozen=True)
class Own(Change):
    function: OwnFunction

    def watcher(self, step: Step) -> Watcher:
        number = 0

        def watch(signal: Signal) -> None:
            nonlocal number
            number += signal.part == "grid"
            if signal.part != "nodes":
                return
            # A copy, since after a skipped layer it is the tensor that the function saw before.
            nodes = signal.values.clone()
            result = self.function(number, signal.layer, nodes)
            if result is not None and tuple(np.shape(result)) != tuple(nodes.shape):
                raise InputError(
                    f"Expected the function to return None, or nodes of shape "
                    f"{tuple(nodes.shape)}; got shape {tuple(np.shape(result))}."
                )
            signal.values = torch.as_tensor(nodes if result is None else result).to(nodes).detach()

        return watch


def as_changes(changes: Changes) -> list[Change]:
    listed = list(changes) if isinstance(changes, Iterable) else [changes]
    if odd := [c for c in listed if not (isinstance(c, Change) or callable(c))]:
        raise InputError(f"Expected a Silence, Skip, Scale, Bump or function, got {odd[0]!r}.")
    return [change if isinstance(change, Change) else Own(change) for change in listed]


def column_of(channels: Channels, name: str, level: int | None) -> int:
    levels = channels.task.pressure_levels if channels.is_aloft(name) else (None,)
    if level not in levels:
        wanted = "no level" if levels == (None,) else f"a level among {', '.join(map(str, levels))}"
        raise InputError(f"Expected {wanted} for {name}, got {level}.")
    return list(levels).index(level)


def _within(numbers: Numbers, low: int, high: int, what: str) -> list[int]:
    listed = list(numbers) if isinstance(numbers, Iterable) else [numbers]
    if any(number not in range(low, high + 1) for number in listed):
        raise InputError(f"Expected {what} from {low} to {high}, got {numbers}.")
    return [int(number) for number in listed]


def _check_finite(**numbers: float) -> None:
    for name, number in numbers.items():
        if not np.isfinite(number):
            raise InputError(f"Expected a finite {name}, got {number}.")


def _distances(points: np.ndarray, place: Place, radius_km: float, kind: str) -> np.ndarray:
    """Return each point's distance from the place, as a multiple of `radius_km`."""
    check_place(place)
    km = distance_km(points, to_xyz(*place))
    if not km.min() < radius_km:
        raise InputError(
            f"No {kind} lies within {radius_km:g} km of the place; the nearest is {km.min():.0f} "
            "km away."
        )
    return km / radius_km


def _on_device(values: np.ndarray, step: Step) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=step.model.device)
