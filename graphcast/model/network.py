"""The one forward pass, for forecasting, tracing and training alike.

An interaction is

    message   = EdgeBlock([edge, sender, receiver])
    receiver += NodeBlock([receiver, sum of incoming messages])
    edge     += message

Three things halve its textbook cost without changing the function. An edge block's first layer
is three products, of which the sender's and receiver's are done per node and then gathered. What
depends on the graph alone is kept from step to step. Edges are worked through in chunks.

The pass is a generator of signals. So anything that flows through it can be read or replaced, and
two passes can be compared side by side, without either keeping its messages.
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from graphcast.model.channels import NODE_FEATURES
from graphcast.model.config import Architecture
from graphcast.model.weights import DECODER, ENCODER, OUTPUT_BLOCK, PROCESSOR, BlockNames
from graphcast.model.wiring import Chunk, Wiring


@dataclass
class Signal:
    """Something in flight. The pass goes on with `values`, so a watcher can replace them.

    | part    | layer  | values                                   |
    |---------|--------|------------------------------------------|
    | grid    | 0      | (point, channel): the embedded inputs    |
    | encoder | 0      | (edge, channel): some `edges`' messages  |
    | nodes   | 0 to L | (node, channel): the mesh after a layer  |
    | mesh    | 1 to L | (edge, channel): some `edges`' messages  |
    | decoder | L + 1  | (edge, channel): some `edges`' messages  |
    | output  | L + 1  | (point, output)                          |
    """

    part: Literal["grid", "encoder", "nodes", "mesh", "decoder", "output"]
    layer: int
    values: Tensor
    edges: slice | None = None
    before: Tensor | None = None  # the nodes that a processor layer started from


Watcher = Callable[[Signal], object]
Signals = Iterator[Signal]


def run_through(signals: Signals, watch: Watcher | None = None) -> Tensor:
    """The last signal's values."""
    for signal in signals:
        if watch:
            watch(signal)
    return signal.values


class Block:
    """Linear, then SiLU and Linear for each hidden layer, then LayerNorm if it has one."""

    def __init__(
        self, weights: Mapping[str, Tensor], name: str, hidden_layers: int, recompute: bool
    ) -> None:
        self.recompute = recompute
        names = BlockNames(name)
        layers = [
            (weights[names.matrix(i)], weights[names.bias(i)]) for i in range(hidden_layers + 1)
        ]
        (self.first, self.bias), *self.rest = layers
        self.scale, self.offset = (weights.get(key) for key in names.norm)

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.finish(torch.addmm(self.bias, inputs, self.first))

    def finish(self, hidden: Tensor) -> Tensor:
        """Everything after the first product. It overwrites `hidden`."""
        if self.recompute and hidden.requires_grad:
            return checkpoint(self._finish, hidden, use_reentrant=False, preserve_rng_state=False)
        return self._finish(hidden)

    def _finish(self, hidden: Tensor) -> Tensor:
        for matrix, bias in self.rest:
            hidden = torch.addmm(
                bias, functional.silu(hidden, inplace=not hidden.requires_grad), matrix
            )
        if self.scale is None:
            return hidden
        return functional.layer_norm(hidden, hidden.shape[1:], self.scale, self.offset)


class Interaction:
    def __init__(self, edge_block: Block, node_block: Block) -> None:
        self.edge_block, self.node_block = edge_block, node_block
        self.of_edge, self.of_sender, self.of_receiver = edge_block.first.chunk(3)
        self.of_node, self.of_sum = node_block.first.chunk(2)

    def receiver_term(self, nodes: Tensor) -> Tensor:
        return torch.addmm(self.edge_block.bias, nodes, self.of_receiver)

    def updated(self, nodes: Tensor, sums: Tensor) -> Tensor:
        hidden = torch.addmm(self.node_block.bias, nodes, self.of_node).addmm_(sums, self.of_sum)
        return nodes + self.node_block.finish(hidden)


class Network:
    """Weights under their official names, bound to one graph."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        architecture: Architecture,
        wiring: Wiring,
        cache_bytes: float = float("inf"),
        *,
        recompute: bool = False,
    ) -> None:
        """With `recompute`, a gradient takes half the memory, and each block's tail runs twice."""

        def block(name: str) -> Block:
            return Block(weights, name, architecture.hidden_layers, recompute)

        def interaction(part: str, edges: str, nodes: str, layer: int = 0) -> Interaction:
            return Interaction(
                block(f"{part}processor_edges_{layer}_{edges}"),
                block(f"{part}processor_nodes_{layer}_{nodes}"),
            )

        self.embed_grid = block(ENCODER + "encoder_nodes_grid_nodes")
        self.embed_encoder_edges = block(ENCODER + "encoder_edges_grid2mesh")
        self.encoder = interaction(ENCODER, "grid2mesh", "mesh_nodes")
        self.update_grid = block(ENCODER + "processor_nodes_0_grid_nodes")
        self.embed_mesh_edges = block(PROCESSOR + "encoder_edges_mesh")
        self.layers = [
            interaction(PROCESSOR, "mesh", "mesh_nodes", layer)
            for layer in range(architecture.gnn_msg_steps)
        ]
        self.embed_decoder_edges = block(DECODER + "encoder_edges_mesh2grid")
        self.decoder = interaction(DECODER, "mesh2grid", "grid_nodes")
        self.output = block(OUTPUT_BLOCK)

        self.wiring = wiring
        self.dtype = self.output.first.dtype
        self._cache: dict[tuple[Chunk, str], Tensor] = {}
        self._cache_room = cache_bytes
        # A mesh node's input is zeros, then its node features.
        embed = block(ENCODER + "encoder_nodes_mesh_nodes")
        features = wiring.mesh_features.to(self.dtype)
        self.blank_mesh = embed.finish(
            torch.addmm(embed.bias, features, embed.first[-NODE_FEATURES:])
        )
        self.blank_mesh_term = self.encoder.receiver_term(self.blank_mesh)

    def __call__(self, inputs: Tensor) -> Tensor:
        """Normalised (point, input) -> normalised (point, output), in float32."""
        return run_through(self.signals(inputs))

    def signals(self, inputs: Tensor) -> Signals:
        embedded = self._by_rows(lambda rows: self.embed_grid(rows.to(self.dtype)), inputs)
        del inputs  # 2 GB at 0.25°
        grid = yield from _offer(Signal("grid", 0, embedded))
        mesh = yield from self.encode(grid)
        mesh = yield from self.process(mesh)
        yield from self.decode(grid, mesh)

    def encode(self, grid: Tensor) -> Generator[Signal, None, Tensor]:
        sent = grid @ self.encoder.of_sender
        sums = []
        for chunk in self.wiring.encoder:
            hidden = sent.index_select(0, chunk.senders).add_(self._kept(self._encoder_term, chunk))
            messages = self.encoder.edge_block.finish(hidden)
            messages = yield from _offer(Signal("encoder", 0, messages, chunk.edges))
            sums.append(_sum_by_receiver(messages, chunk))
        mesh = self._by_rows(self.encoder.updated, self.blank_mesh, torch.cat(sums))
        return (yield from _offer(Signal("nodes", 0, mesh)))

    def process(self, mesh: Tensor) -> Generator[Signal, None, Tensor]:
        chunks = self.wiring.processor
        edges = [self._kept(self._mesh_edges, chunk) for chunk in chunks]
        for number, layer in enumerate(self.layers, 1):
            sent, received = mesh @ layer.of_sender, layer.receiver_term(mesh)
            sums = []
            for i, chunk in enumerate(chunks):
                hidden = sent.index_select(0, chunk.senders)
                hidden += received.index_select(0, chunk.receivers)
                if number == 1:
                    hidden += self._kept(self._first_layer_term, chunk)
                else:
                    hidden.addmm_(edges[i], layer.of_edge)
                messages = layer.edge_block.finish(hidden)
                messages = yield from _offer(Signal("mesh", number, messages, chunk.edges))
                sums.append(_sum_by_receiver(messages, chunk))
                if number < len(self.layers):
                    edges[i] = edges[i] + messages
            updated = self._by_rows(layer.updated, mesh, torch.cat(sums))
            mesh = yield from _offer(Signal("nodes", number, updated, before=mesh))
        return mesh

    def decode(self, grid: Tensor, mesh: Tensor) -> Signals:
        sent, last = mesh @ self.decoder.of_sender, len(self.layers) + 1
        outputs = []
        for chunk in self.wiring.decoder:
            # The encoder's update of the grid waits until here, which spares a copy of the grid.
            points = grid[chunk.nodes] + self.update_grid(grid[chunk.nodes])
            hidden = sent.index_select(0, chunk.senders).add_(self._kept(self._decoder_term, chunk))
            hidden = hidden.unflatten(0, (-1, 3)) + self.decoder.receiver_term(points)[:, None]
            messages = self.decoder.edge_block.finish(hidden.flatten(0, 1))
            messages = yield from _offer(Signal("decoder", last, messages, chunk.edges))
            sums = messages.unflatten(0, (-1, 3)).sum(1)
            outputs.append(self.output(self.decoder.updated(points, sums)))
        yield Signal("output", last, torch.cat(outputs).float())

    def _encoder_term(self, chunk: Chunk) -> Tensor:
        edges = self.embed_encoder_edges(chunk.features.to(self.dtype))
        return self.blank_mesh_term.index_select(0, chunk.receivers).addmm_(
            edges, self.encoder.of_edge
        )

    def _mesh_edges(self, chunk: Chunk) -> Tensor:
        return self.embed_mesh_edges(chunk.features.to(self.dtype))

    def _first_layer_term(self, chunk: Chunk) -> Tensor:
        return self._kept(self._mesh_edges, chunk) @ self.layers[0].of_edge

    def _decoder_term(self, chunk: Chunk) -> Tensor:
        return self.embed_decoder_edges(chunk.features.to(self.dtype)) @ self.decoder.of_edge

    def _kept(self, compute: Callable[[Chunk], Tensor], chunk: Chunk) -> Tensor:
        """What depends on the graph alone, remembered for as long as there is room."""
        key = chunk, compute.__name__
        if key in self._cache:
            return self._cache[key]
        value = compute(chunk)
        if value.nbytes <= self._cache_room:
            self._cache_room -= value.nbytes
            self._cache[key] = value
        return value

    def _by_rows(self, function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        count, rows = len(tensors[0]), self.wiring.rows
        if count <= rows:
            return function(*tensors)
        result = self.blank_mesh.new_empty(count, self.blank_mesh.shape[1])
        for start in range(0, count, rows):
            result[start : start + rows] = function(*(t[start : start + rows] for t in tensors))
        return result


def _offer(signal: Signal) -> Generator[Signal, None, Tensor]:
    yield signal
    return signal.values


def _sum_by_receiver(messages: Tensor, chunk: Chunk) -> Tensor:
    """A segment sum without atomic adds, so it repeats exactly. It accumulates in float32."""
    each = torch.arange(len(messages), device=messages.device)
    return functional.embedding_bag(each, messages, chunk.offsets, mode="sum")
