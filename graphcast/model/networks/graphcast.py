"""GraphCast's fast forward pass, for forecasting, tracing and training alike.

`plain_graphcast.py` is the same function written plainly. Each processor layer is a round of
messages like those of `forward_pass.py`, after which

    edge += message

What depends on the graph alone is kept from step to step.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from graphcast.model.channels import NODE_FEATURES
from graphcast.model.hardware.products import product
from graphcast.model.networks.blocks import Block, Interaction, sum_by_receiver
from graphcast.model.networks.edge_term import edge_term
from graphcast.model.networks.forward_pass import Flow, ForwardPass, Rows
from graphcast.model.networks.wiring import Chunk, Wiring
from graphcast.model.signals import Signal, Signals, offer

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


class GraphCastNetwork(ForwardPass):
    """The GraphCast network on one graph, built from weights under their official names."""

    noise_size = 0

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
        self.encoder = interaction(ENCODER, "grid2mesh", "mesh_nodes")
        self.update_grid = block(ENCODER + "processor_nodes_0_grid_nodes")
        self.embed_mesh_edges = block(PROCESSOR + "encoder_edges_mesh")
        self.layers = [
            interaction(PROCESSOR, "mesh", "mesh_nodes", layer) for layer in range(layers)
        ]
        self.decoder = interaction(DECODER, "mesh2grid", "grid_nodes")
        self.output = block(OUTPUT_BLOCK)
        self.encoder_edges = edge_term(
            block(ENCODER + "encoder_edges_grid2mesh"), self.encoder.of_edge, wiring.encoder
        )
        self.decoder_edges = edge_term(
            block(DECODER + "encoder_edges_mesh2grid"), self.decoder.of_edge, wiring.decoder
        )

        self.wiring, self.mesh_chunks, self.layer_count = wiring, wiring.mesh_chunks, layers
        self._cache: dict[tuple[Chunk, str], Tensor] = {}
        self._cache_room = cache_bytes
        # A mesh node's input is zeros, then its node features.
        embed = block(ENCODER + "encoder_nodes_mesh_nodes")
        features = wiring.mesh_features.to(self.dtype)
        self.blank_mesh = embed.finish(
            torch.addmm(embed.bias, features, embed.first[-NODE_FEATURES:])
        )
        self.blank_mesh_term = self.encoder.receiver_term(self.blank_mesh)

    def given(self, noise: Tensor) -> Self:
        return self

    def _blank_mesh(self, inputs: Rows) -> Tensor:
        return self.blank_mesh

    def _layer(self, number: int, flow: Flow) -> Signals:
        if number == 1:
            flow.edges = [self._cached(self._mesh_edges, chunk) for chunk in self.mesh_chunks]
        layer, mesh, edges = self.layers[number - 1], flow.mesh, flow.edges
        if torch.is_grad_enabled():  # each chunk's gradient would have the size of the whole mesh
            sent, received = layer.sender_term(mesh), layer.receiver_term(mesh)
        else:
            sent, received = (flow.empty(name, *mesh.shape) for name in ("sent", "received"))
            sent = self._by_rows(layer.sender_term, mesh, into=sent)
            received = self._by_rows(layer.receiver_term, mesh, into=received)
        sums = flow.empty("sums", *mesh.shape).zero_()
        for i, chunk in enumerate(self.mesh_chunks):
            hidden = sent.index_select(0, chunk.senders)
            hidden += received.index_select(0, chunk.receivers)
            if number == 1:  # Layer 1's edges depend only on the graph.
                hidden += self._cached(self._first_layers_term, chunk, edges[i])
            else:
                hidden = product(edges[i], layer.of_edge, onto=hidden)
            messages = layer.edge_block.finish(hidden)
            messages = yield from offer(Signal("processor_messages", number, messages, chunk.edges))
            sums[chunk.nodes].add_(sum_by_receiver(messages, chunk))
            if number == len(self.layers):
                continue  # nothing reads the last layer's edges
            # Add in place, since new tensors fragment the heap, unless the edges are cached or
            # needed for a gradient.
            if number == 1 or messages.requires_grad:
                edges[i] = edges[i] + messages
            else:
                edges[i] += messages
        updated = self._by_rows(layer.updated, mesh, sums)
        flow.mesh = yield from offer(Signal("mesh_nodes", number, updated, before=mesh))

    def _encoder_term(self, chunk: Chunk) -> Tensor:
        return self._cached(self._edges_and_blank_mesh, chunk)

    def _decoder_term(self, chunk: Chunk) -> Tensor:
        return self._cached(self._decoder_edges, chunk)

    def _edges_and_blank_mesh(self, chunk: Chunk) -> Tensor:
        receivers = self.blank_mesh_term.index_select(0, chunk.receivers)
        return self.encoder_edges(chunk.features, receivers)

    def _mesh_edges(self, chunk: Chunk) -> Tensor:
        return self.embed_mesh_edges(chunk.features.to(self.dtype))

    def _first_layers_term(self, _chunk: Chunk, edges: Tensor) -> Tensor:
        return product(edges, self.layers[0].of_edge)

    def _decoder_edges(self, chunk: Chunk) -> Tensor:
        return self.decoder_edges(chunk.features, None)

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
