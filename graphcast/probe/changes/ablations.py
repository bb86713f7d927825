"""Define the changes inside the network, which act in every step."""

from dataclasses import dataclass

import numpy as np
import torch

from graphcast._util.errors import InputError, check_finite, within
from graphcast.graph.sphere import Place, to_degrees
from graphcast.model.changes import Change, Numbers, layers_of
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step
from graphcast.probe.arguments import RADIUS_KM, near, on_device
from graphcast.verify.regions import Region, name_of, nodes_in


@dataclass(frozen=True)
class Silence(Change):
    """A change that zeroes the messages along some mesh levels, in every step.

    The edges of the other levels keep their features.

    Args:
        levels: One mesh level or several, from 0 for the coarsest.
        layers: One processor layer or several, counting from 1. The default is all.
        region: A name or (south, north, west, east). Only its nodes lose their messages.
        place: (latitude, longitude) in degrees, to choose the nodes by distance instead.
        radius_km: The distance from `place` within which nodes are changed.
    """

    levels: Numbers
    layers: Numbers | None = None
    region: Region | None = None
    place: Place | None = None
    radius_km: float = RADIUS_KM

    def watcher(self, step: Step) -> Watcher:
        step.model.architecture.check_has_messages("no mesh level to silence")
        (_, receivers, own), size = step.graph.mesh.all_edges, step.model.architecture
        levels = within(self.levels, 0, size.mesh.refinements, "mesh levels")
        layers = layers_of("processor_messages", self.layers, size)
        is_active = on_device(
            ~(np.isin(own, levels) & _nodes(self, step)[receivers])[:, None], step
        )

        def watch(signal: Signal) -> None:
            if signal.site == "processor_messages" and signal.layer in layers:
                signal.values = signal.values * is_active[signal.rows].to(signal.values)

        return watch


@dataclass(frozen=True)
class Skip(Change):
    """A change that makes some processor layers leave the nodes and edges unchanged.

    Args:
        layers: One processor layer or several, counting from 1.
        region: A name or (south, north, west, east). Only its nodes and the edges into them skip.
        place: (latitude, longitude) in degrees, to choose the nodes by distance instead.
        radius_km: The distance from `place` within which nodes are changed.
    """

    layers: Numbers
    region: Region | None = None
    place: Place | None = None
    radius_km: float = RADIUS_KM

    def watcher(self, step: Step) -> Watcher:
        layers = within(self.layers, 1, step.model.architecture.layers, "layers")
        nodes = torch.as_tensor(_nodes(self, step)[:, None], device=step.device)
        edges = nodes[torch.tensor(step.graph.mesh.all_edges[1], device=step.device)]

        def watch(signal: Signal) -> None:
            if signal.layer not in layers:
                return
            if signal.site == "processor_messages":  # a zero message leaves its edge unchanged
                signal.values = signal.values.masked_fill(edges[signal.rows], 0)
            elif signal.before is not None:
                signal.values = torch.where(nodes, signal.before, signal.values)

        return watch


def _nodes(change: Silence | Skip, step: Step) -> np.ndarray:
    """Return which mesh nodes the change is limited to."""
    if change.place is not None and change.region is not None:
        raise InputError("Expected a `place` or a `region`, got both.")
    nodes = step.graph.mesh.nodes
    chosen = near(nodes, change, "mesh node")
    if change.region is None:
        return chosen
    chosen = nodes_in(change.region, *to_degrees(nodes))
    if not chosen.any():
        raise InputError(f"No mesh node lies in the region {name_of(change.region)}.")
    return chosen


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
    radius_km: float = RADIUS_KM

    is_of_one_training = True

    def watcher(self, step: Step) -> Watcher:
        size, mesh = step.model.architecture, step.graph.mesh
        channels = within(self.channels, 0, size.latent_size - 1, "channels")
        (layer,) = within(self.layer, 0, size.layers, "a layer")
        check_finite(factor=self.factor)
        nodes = near(mesh.nodes, self, "mesh node")
        factors = np.ones((len(nodes), size.latent_size), np.float32)
        factors[np.ix_(nodes, np.array(channels, int))] = self.factor
        by_node = on_device(factors, step)

        def watch(signal: Signal) -> None:
            if (signal.site, signal.layer) == ("mesh_nodes", layer):
                signal.values = signal.values * by_node.to(signal.values)

        return watch
