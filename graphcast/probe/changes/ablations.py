"""Define the changes inside the network, which act in every step."""

from dataclasses import dataclass

import numpy as np
import torch

from graphcast._util.errors import check_finite, within
from graphcast.graph.sphere import Place
from graphcast.model.changes import Change, Numbers
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step
from graphcast.probe.arguments import near, on_device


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
        levels = within(self.levels, 0, mesh.refinements, "mesh levels")
        is_active = on_device(~np.isin(mesh.all_edges[2], levels)[:, None], step)

        def watch(signal: Signal) -> None:
            if signal.site == "processor_messages":
                signal.values = signal.values * is_active[signal.rows].to(signal.values)

        return watch


@dataclass(frozen=True)
class Skip(Change):
    """A change that makes some processor layers leave the nodes and edges unchanged.

    Args:
        layers: One processor layer or several, counting from 1.
    """

    layers: Numbers

    def watcher(self, step: Step) -> Watcher:
        layers = within(self.layers, 1, step.model.architecture.layers, "layers")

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
        (layer,) = within(self.layer, 0, size.layers, "a layer")
        check_finite(factor=self.factor)
        nodes = near(mesh.nodes, self.place, self.radius_km, "mesh node")
        factors = np.ones((len(nodes), size.latent_size), np.float32)
        factors[np.ix_(nodes, np.array(channels, int))] = self.factor
        by_node = on_device(factors, step)

        def watch(signal: Signal) -> None:
            if (signal.site, signal.layer) == ("mesh_nodes", layer):
                signal.values = signal.values * by_node.to(signal.values)

        return watch
