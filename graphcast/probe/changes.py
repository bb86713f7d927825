"""Define the changes inside the network, which act in every step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast.forecast.changes import Change
from graphcast.graph.sphere import Place
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step
from graphcast.probe.arguments import Numbers, check_finite, distances, on_device, within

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
        levels = within(self.levels, 0, len(mesh.faces) - 1, "mesh levels")
        is_active = on_device(~np.isin(mesh.all_edges[2], levels)[:, None], step)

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
        layers = within(self.layers, 1, step.model.architecture.gnn_msg_steps, "layers")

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
        channels = within(self.channels, 0, size.latent_size - 1, "channels")
        (layer,) = within(self.layer, 0, size.gnn_msg_steps, "a layer")
        check_finite(factor=self.factor)
        near = np.ones(len(mesh.nodes), bool)
        if self.place is not None:
            near = distances(mesh.nodes, self.place, self.radius_km, "mesh node") < 1
        factors = np.ones((len(near), size.latent_size), np.float32)
        factors[np.ix_(near, np.array(channels, int))] = self.factor
        by_node = on_device(factors, step)

        def watch(signal: Signal) -> None:
            if (signal.part, signal.layer) == ("nodes", layer):
                signal.values = signal.values * by_node

        return watch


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
    are_several = isinstance(changes, Iterable) and not isinstance(changes, str | xr.Dataset)
    listed: list[Any] = list(changes) if are_several else [changes]  # type: ignore[arg-type]
    if odd := [
        c for c in listed if isinstance(c, type) or not (isinstance(c, Change) or callable(c))
    ]:
        raise InputError(f"Expected a change from `graphcast.probe` or a function, got {odd[0]!r}.")
    return [change if isinstance(change, Change) else Own(change) for change in listed]
