"""Attribute a forecast value to the messages that carried it.

Each message is multiplied by a gate of 1. The gradient with respect to that gate is, to first
order, what the value would lose if the message were silenced. What attention adds to a node counts
as one message.
"""

from itertools import product

import numpy as np
import torch
import xarray as xr

from graphcast.model.signals import Signal, Site
from graphcast.model.step import Step
from graphcast.probe.tracing.anatomy import graph_coordinates


class Gates:
    """A watcher that gates every message of a forecast."""

    def __init__(self, first: Step, steps: int) -> None:
        self._first, self._steps, graph = first, range(1, steps + 1), first.graph
        size = first.model.architecture
        on_the_mesh = graph.mesh_to_mesh.senders if size.has_messages else graph.mesh.nodes
        edges: dict[Site, int] = {
            "encoder_messages": len(graph.grid_to_mesh.senders),
            size.processor_site: len(on_the_mesh),
            "decoder_messages": 3 * graph.grid.size,
        }
        self._layers = {site: size.sites[site] for site in edges}
        # One tensor for each layer, since a slice's gradient is as large as the whole.
        self._gates = {
            (site, step, layer): torch.ones(edges[site], 1, device=first.device, requires_grad=True)
            for site, layers in self._layers.items()
            for step, layer in product(self._steps, layers)
        }

    def __call__(self, signal: Signal) -> None:
        if signal.site in self._layers:
            gate = self._gates[signal.site, signal.step, signal.layer]
            signal.values = signal.values * gate[signal.rows]

    def contributions(self) -> xr.Dataset:
        """Return the gates' gradients, once the backward pass is done."""
        encoder, processor, decoder = (
            np.array([[_gradient(self._gates[site, s, n]) for n in layers] for s in self._steps])
            for site, layers in self._layers.items()
        )
        graph, (steps, layers, _) = self._first.graph, processor.shape
        by_corner = decoder.reshape(steps, *graph.grid.shape, 3)
        has_messages = self._first.model.architecture.has_messages
        name, row = ("processor", "edge") if has_messages else ("attention", "node")
        found = xr.Dataset(
            {
                "encoder": (("step", "link"), encoder[:, 0]),
                name: (("step", "layer", row), processor),
                "decoder": (("step", "latitude", "longitude", "corner"), by_corner),
            },
            {"step": 1 + np.arange(steps), "layer": 1 + np.arange(layers)}
            | graph_coordinates(graph)
            | {"time": self._first.init},
        )
        if not has_messages:
            sizes = abs(found.attention).sum(["step", "node"]).reset_coords(drop=True)
            return found.assign(share_by_layer=sizes / (sizes.sum().item() or 1))
        # The grouped axis cannot take the name of the edges' own coordinate.
        levels = found.mesh_level.rename("edge_level")
        sizes = abs(found.processor).groupby(levels).sum().reset_coords(drop=True)
        share = sizes / (sizes.sum().item() or 1)
        return found.assign(
            net=found.processor.groupby(levels).sum().reset_coords(drop=True),
            share=share,
            share_by_layer=share.sum(["step", "edge_level"]),
            share_by_level=share.sum(["step", "layer"]),
        )


def _gradient(gate: torch.Tensor) -> np.ndarray:
    return (torch.zeros_like(gate) if gate.grad is None else gate.grad)[:, 0].cpu().numpy()
