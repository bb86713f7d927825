"""Work through the few edges into one place with a plain network, and keep every result."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphcast.graph import Subgraph
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.networks import weathernext2_names as names
from graphcast.model.networks.plain_graphcast import PlainGraphCast
from graphcast.model.networks.plain_weathernext2 import PlainWeatherNext2

Variables = dict[str, tuple[tuple[str, ...], Any]]


class Record:
    """Each MLP's input and the results of its operations, by the block's layer and role."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._blocks = {b.name: b for b in checkpoint.architecture.blocks(checkpoint.channels)}
        self.constants: Variables = {}  # extra results of one kind of network, such as its noise
        self._results: dict[tuple[int, str], list[np.ndarray]] = {}

    def keep(self, block: str, *results: Tensor) -> None:
        size = self._blocks[block]
        self._results[size.layer, size.role] = [values.numpy() for values in results]

    def round(self, layer: int) -> Variables:
        """Return one round of messages into the first receiver."""
        joined, update = self._results[layer, "message"][0], self._results[layer, "update"]
        embedded = self._results.get((layer, "embed edges")) or self._results[1, "embed edges"]
        receiver, total = np.split(update[0][0], 2)
        edge, ends = np.split(joined, [embedded[-1].shape[1]], axis=1)
        edge_axis = "channel" if edge.shape[1] == len(receiver) else "edge_channel"
        return {
            "features": (("edge", "feature"), embedded[0]),
            "edge_state": (("edge", edge_axis), edge),
            "sender": (("edge", "channel"), ends[:, : len(receiver)]),
            "receiver": (("channel",), receiver),
            **self.mlp("message", layer, "message", ("edge",)),
            "message_sum": (("channel",), total),
            **self.mlp("receiver_update", layer, "update"),
            "updated": (("channel",), receiver + update[-1][0]),
        }

    def mlp(self, name: str, layer: int, role: str, rows: tuple[str, ...] = ()) -> Variables:
        """Name a block's results, for all of its rows if they have an axis, else for the first."""
        _, *hidden, before_norm, result = self._results[layer, role]
        return {
            **_hidden(name, hidden, rows),
            f"{name}_before_norm": ((*rows, "channel"), before_norm if rows else before_norm[0]),
            name: ((*rows, "channel"), result if rows else result[0]),
        }

    def output(self, layer: int) -> Variables:
        return _hidden("output", self._results[layer, "output"][1:-1], ())


def _hidden(name: str, results: list[np.ndarray], rows: tuple[str, ...]) -> Variables:
    """Name the results of Linear and SiLU in turn, in each hidden layer."""
    stacked = np.stack(results, axis=1)[slice(None) if rows else 0]
    dims = *rows, "hidden", "channel"
    return {
        f"{name}_linear": (dims, stacked[..., ::2, :]),
        f"{name}_silu": (dims, stacked[..., 1::2, :]),
    }


class WorkedGraphCast(PlainGraphCast):
    def __init__(self, checkpoint: Checkpoint, graph: Subgraph) -> None:
        super().__init__(checkpoint, graph)
        self.record = Record(checkpoint)

    def work(self, inputs: Tensor, _noise: Tensor, states: Sequence[Tensor]) -> list[Variables]:
        """Start each stage from the mesh's `states`, and return each processor layer's results."""
        grid, edges = self.encode(inputs)[0], self.embed_edges("mesh", self.graph.mesh_to_mesh)
        for layer in self.layers:
            edges = self.exchange(layer, states[layer], edges)[1]
        self.decode(grid, states[-1])
        return [self.record.round(layer + 1) for layer in self.layers]

    def operations(self, block: str, x: Tensor) -> Iterator[Tensor]:
        self.record.keep(block, x, *(results := list(super().operations(block, x))))
        return iter(results)


class WorkedWeatherNext2(PlainWeatherNext2):
    def __init__(self, checkpoint: Checkpoint, graph: Subgraph) -> None:
        super().__init__(checkpoint, graph)
        self.record, self._linears = Record(checkpoint), dict[str, tuple[Tensor, Tensor]]()
        self._attended = torch.as_tensor(graph.mesh_to_mesh.senders)

    def work(self, inputs: Tensor, noise: Tensor, states: Sequence[Tensor]) -> list[Variables]:
        """Start each stage from the mesh's `states`, and return each processor layer's results."""
        self.take(noise)
        self.record.constants["noise"] = ("noise_value",), noise.numpy()
        self.record.constants["encoder_divisor"] = (), self.size.encoder_divisor
        self.decode(self.encode(inputs)[0], states[-1])
        return [
            self._layer(names.Layer(number), mesh[self._attended])
            for number, mesh in enumerate(states[:-1], 1)
        ]

    def _layer(self, own: names.Layer, mesh: Tensor) -> Variables:
        """The first node attends to all of `mesh`. The others' results are not used."""
        self._linears.clear()
        updated, seen = self.layer(own, mesh), self._linears
        scale, offset = seen[own.attention_norm][1].chunk(2)
        (normed, query), (_, key), (_, value) = (seen[name] for name in own.projections)
        of_the_node = {
            "receiver": mesh[0],
            "standardised": functional.layer_norm(mesh[0], mesh.shape[1:]),
            "noise_scale": 1 + scale,
            "noise_offset": offset,
            "normed": normed[0],
            "query": query[0],
            "mean_value": seen[own.attention_output][0][0],
            "attention": seen[own.attention_output][1][0],
            "feed_forward_normed": seen[own.up][0][0],
            "feed_forward": seen[own.down][1][0],
            "updated": updated[0],
        }
        found = {name: (("channel",), values) for name, values in of_the_node.items()} | {
            "key": (("edge", "channel"), key),
            "value": (("edge", "channel"), value),
            "score": (("head", "edge"), self._scores),
            "weight": (("head", "edge"), self._weights),
            "feed_forward_linear": (("wide_channel",), seen[own.up][1][0]),
            "feed_forward_gelu": (("wide_channel",), seen[own.down][0][0]),
        }
        # Copies, since a view of one row would keep all the rows in memory.
        return {name: (dims, values.numpy().copy()) for name, (dims, values) in found.items()}

    def softmax(self, scores: Tensor) -> Tensor:
        weights = scores.softmax(-1)
        self._scores, self._weights = scores[:, 0].clone(), weights[:, 0].clone()
        return weights

    def linear(self, name: str, x: Tensor) -> Tensor:
        self._linears[name] = x, (result := super().linear(name, x))
        return result

    def mlp(self, name: str, x: Tensor) -> Tensor:
        result = super().mlp(name, x)
        self.record.keep(name, *self._operations(name))
        return result

    def block(self, name: str, *parts: Tensor) -> Tensor:
        result = super().block(name, *parts)
        self.record.keep(name, *self._operations(name), result)
        return result

    def _operations(self, mlp: str) -> list[Tensor]:
        return [values for i in (0, 1) for values in self._linears[f"{mlp}/mlp/linear_{i}"]]


def worked(checkpoint: Checkpoint, graph: Subgraph) -> WorkedGraphCast | WorkedWeatherNext2:
    kind = WorkedGraphCast if checkpoint.architecture.has_messages else WorkedWeatherNext2
    return kind(checkpoint, graph)
