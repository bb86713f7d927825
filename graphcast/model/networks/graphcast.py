"""GraphCast's fast forward pass, for forecasting, tracing and training alike.

`plain_graphcast.py` is the same function written plainly. An interaction is

    message   = EdgeBlock([edge, sender, receiver])
    receiver += NodeBlock([receiver, sum of incoming messages])
    edge     += message

Three things halve its textbook cost without changing the function. An edge block's first layer
is three products, of which the sender's and receiver's are done per node and then gathered. What
depends on the graph alone is kept from step to step, and the decoder's edges share it where the
graph's symmetry makes them alike. Edges are worked through in chunks.

The pass is a generator of signals. So anything that flows through it can be read or replaced, and
two passes can be compared side by side, without either keeping its messages.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from graphcast.model.channels import NODE_FEATURES
from graphcast.model.hardware.memory import return_free_memory
from graphcast.model.hardware.products import product
from graphcast.model.networks.blocks import Block, Interaction, sum_by_receiver
from graphcast.model.networks.interface import Rows
from graphcast.model.networks.wiring import Chunk, Wiring
from graphcast.model.signals import Signal, Signals, Watcher, offer, run_through

ENCODER, PROCESSOR, DECODER = (
    f"{gnn}/~_networks_builder/" for gnn in ("grid2mesh_gnn", "mesh_gnn", "mesh2grid_gnn")
)
OUTPUT_BLOCK = DECODER + "decoder_nodes_grid_nodes"


@dataclass(frozen=True)
class BlockNames:
    """The official names of one block's weights."""

    block: str

    def matrix(self, layer: int) -> str:
        return f"{self.block}_mlp/~/linear_{layer}:w"

    def bias(self, layer: int) -> str:
        return f"{self.block}_mlp/~/linear_{layer}:b"

    @property
    def norm(self) -> tuple[str, str]:
        return f"{self.block}_layer_norm:scale", f"{self.block}_layer_norm:offset"


@dataclass
class Flow:
    """The latent state that each stage of the forward pass reads and updates."""

    inputs: Rows
    grid: Tensor = field(default_factory=Tensor)
    mesh: Tensor = field(default_factory=Tensor)
    edges: list[Tensor] = field(default_factory=list)  # by chunk


NetworkStage = Callable[[Flow], Signals]


class GraphCastNetwork:
    """The GraphCast network on one graph, built from weights under their official names."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        layers: int,
        hidden_layers: int,
        wiring: Wiring,
        cache_bytes: float,
    ) -> None:
        def block(name: str) -> Block:
            names, depth = BlockNames(name), range(hidden_layers + 1)
            linear = [(weights[names.matrix(i)], weights[names.bias(i)]) for i in depth]
            return Block(linear, *map(weights.get, names.norm))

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
            interaction(PROCESSOR, "mesh", "mesh_nodes", layer) for layer in range(layers)
        ]
        self.embed_decoder_edges = block(DECODER + "encoder_edges_mesh2grid")
        self.decoder = interaction(DECODER, "mesh2grid", "grid_nodes")
        self.output = block(OUTPUT_BLOCK)

        self.wiring, self.mesh_chunks = wiring, wiring.mesh_chunks
        self.dtype, self.output_width = self.output.first.dtype, len(self.output.rest[-1][1])
        self._cache: dict[tuple[Chunk, str], Tensor] = {}
        self._cache_room = cache_bytes
        # A mesh node's input is zeros, then its node features.
        embed = block(ENCODER + "encoder_nodes_mesh_nodes")
        features = wiring.mesh_features.to(self.dtype)
        self.blank_mesh = embed.finish(
            torch.addmm(embed.bias, features, embed.first[-NODE_FEATURES:])
        )
        self.blank_mesh_term = self.encoder.receiver_term(self.blank_mesh)

    def signals(self, inputs: Rows) -> Signals:
        flow = Flow(inputs)
        for stage in self._stages():
            yield from stage(flow)

    def checkpointed(self, inputs: Rows, watch: Watcher | None = None) -> Tensor:
        """Run the forward pass with gradient checkpointing.

        It keeps few activations, and recomputes groups of layers during the backward pass.
        """

        def advance(stages: list[NetworkStage], start: Flow) -> Flow:
            return_free_memory()
            flow = replace(start, edges=list(start.edges))
            for stage in stages:
                run_through(stage(flow), watch)
            return flow

        embed, encode, *layers, decode = self._stages()
        size = math.isqrt(len(layers))
        groups = [layers[first : first + size] for first in range(0, len(layers), size)]
        flow = Flow(inputs)
        for stages in [embed, encode], *groups:
            flow = checkpoint(advance, stages, flow, use_reentrant=False, preserve_rng_state=False)
        return_free_memory()
        return run_through(decode(flow), watch)

    def _stages(self) -> list[NetworkStage]:
        layers = [partial(self._exchange, number) for number in range(1, len(self.layers) + 1)]
        return [self._embed, self._encode, *layers, lambda flow: self.decode(flow.grid, flow.mesh)]

    def _embed(self, flow: Flow) -> Signals:
        flow.grid = self._by_rows(lambda rows: self.embed_grid(rows.to(self.dtype)), flow.inputs)
        flow.grid = yield from offer(Signal("grid_nodes", 0, flow.grid))

    def _encode(self, flow: Flow) -> Signals:
        sums = torch.empty_like(self.blank_mesh)
        for chunk in self.wiring.encoder:
            # Per edge, though there are fewer points: it spares a second tensor of the grid's size.
            senders = flow.grid.index_select(0, chunk.senders)
            hidden = product(senders, self.encoder.of_sender)
            hidden += self._cached(self._encoder_term, chunk)
            messages = self.encoder.edge_block.finish(hidden)
            messages = yield from offer(Signal("encoder_messages", 0, messages, chunk.edges))
            sums[chunk.nodes] = sum_by_receiver(messages, chunk)
        mesh = self._by_rows(self.encoder.updated, self.blank_mesh, sums)
        flow.edges = [self._cached(self._mesh_edges, chunk) for chunk in self.mesh_chunks]
        flow.mesh = yield from offer(Signal("mesh_nodes", 0, mesh))

    def _exchange(self, number: int, flow: Flow) -> Signals:
        layer, mesh, edges = self.layers[number - 1], flow.mesh, flow.edges
        sent, received = product(mesh, layer.of_sender), layer.receiver_term(mesh)
        sums = torch.empty_like(self.blank_mesh)
        for i, chunk in enumerate(self.mesh_chunks):
            hidden = sent.index_select(0, chunk.senders)
            hidden += received.index_select(0, chunk.receivers)
            if number == 1:  # Layer 1's edges depend only on the graph.
                hidden += self._cached(self._first_layers_term, chunk, edges[i])
            else:
                hidden = product(edges[i], layer.of_edge, onto=hidden)
            messages = layer.edge_block.finish(hidden)
            messages = yield from offer(Signal("processor_messages", number, messages, chunk.edges))
            sums[chunk.nodes] = sum_by_receiver(messages, chunk)
            # Add in place, since new tensors fragment the heap, unless the edges are cached or
            # needed for a gradient.
            if number == 1 or messages.requires_grad:
                edges[i] = edges[i] + messages
            elif number < len(self.layers):
                edges[i] += messages
        if number == len(self.layers):
            edges.clear()
        updated = self._by_rows(layer.updated, mesh, sums)
        flow.mesh = yield from offer(Signal("mesh_nodes", number, updated, before=mesh))

    def decode(self, grid: Tensor, mesh: Tensor) -> Signals:
        sent, last = product(mesh, self.decoder.of_sender), len(self.layers) + 1
        outputs = grid.new_empty(len(grid), self.output_width, dtype=torch.float32)
        for chunk in self.wiring.decoder:
            # The encoder's update of the grid waits until here, which spares a copy of the grid.
            points = self.update_grid(rows := grid[chunk.nodes]).add_(rows)
            points = yield from offer(Signal("grid_nodes", last, points, chunk.nodes))
            hidden = sent.index_select(0, chunk.senders)
            hidden += self._cached(self._decoder_term, chunk).index_select(0, chunk.feature_rows)
            hidden = hidden.unflatten(0, (-1, 3)).add_(self.decoder.receiver_term(points)[:, None])
            messages = self.decoder.edge_block.finish(hidden.flatten(0, 1))
            messages = yield from offer(Signal("decoder_messages", last, messages, chunk.edges))
            sums = messages.unflatten(0, (-1, 3)).sum(1)
            outputs[chunk.nodes] = self.output(self.decoder.updated(points, sums))
        yield Signal("output", last, outputs)

    def _encoder_term(self, chunk: Chunk) -> Tensor:
        edges = self.embed_encoder_edges(chunk.features.to(self.dtype))
        receivers = self.blank_mesh_term.index_select(0, chunk.receivers)
        return product(edges, self.encoder.of_edge, onto=receivers)

    def _mesh_edges(self, chunk: Chunk) -> Tensor:
        return self.embed_mesh_edges(chunk.features.to(self.dtype))

    def _first_layers_term(self, _chunk: Chunk, edges: Tensor) -> Tensor:
        return product(edges, self.layers[0].of_edge)

    def _decoder_term(self, chunk: Chunk) -> Tensor:
        return product(
            self.embed_decoder_edges(chunk.features.to(self.dtype)), self.decoder.of_edge
        )

    def _cached(self, compute: Callable[..., Tensor], chunk: Chunk, *terms: Tensor) -> Tensor:
        """Return a term that depends only on the graph, and cache it if there is room."""
        key = chunk, compute.__name__
        if key in self._cache:
            return self._cache[key]
        value = compute(chunk, *terms)
        if value.nbytes <= self._cache_room:
            self._cache_room -= value.nbytes
            self._cache[key] = value
        return value

    def _by_rows(self, function: Callable[..., Tensor], *tensors: Rows) -> Tensor:
        count, rows = len(tensors[0]), self.wiring.rows
        if count <= rows:
            return function(*(t[:] for t in tensors))
        result = self.blank_mesh.new_empty(count, self.blank_mesh.shape[1])
        for start in range(0, count, rows):
            result[start : start + rows] = function(*(t[start : start + rows] for t in tensors))
        return result
