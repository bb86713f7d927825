"""WeatherNext 2's fast forward pass, for forecasting, tracing and training alike.

`plain_weathernext2.py` is the same function written plainly. The encoder and decoder are those of
`forward_pass.py`, and each processor layer is a transformer's, with local attention.

Noise enters only as the scale and offset of every LayerNorm. So once a step's noise is given, each
block is an ordinary one, and nothing can be kept from step to step.
"""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from graphcast.model.channels import Columns
from graphcast.model.hardware.products import product
from graphcast.model.networks import weathernext2_names as names
from graphcast.model.networks.blocks import Block, Interaction, attend
from graphcast.model.networks.forward_pass import Flow, ForwardPass, Rows
from graphcast.model.networks.wiring import Chunk, Wiring
from graphcast.model.signals import Signal, Signals, offer


class WeatherNext2Network:
    """The WeatherNext 2 network on one graph, built from weights under their official names."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        columns: Columns,
        wiring: Wiring,
        layers: int,
        heads: int,
        encoder_divisor: float,
    ) -> None:
        self.wiring, self.layers, self.heads = wiring, layers, heads
        self.encoder_divisor = encoder_divisor
        self.noise_matrix = next(w for name, w in weights.items() if name.startswith(names.NOISE))
        self.noise_size = len(self.noise_matrix)
        self.clocks = torch.as_tensor(names.clock_columns(columns), device=self.noise_matrix.device)
        self.weights = dict(weights)
        # The checkpoint has a matrix in parts, one for each variable or kind of input.
        for name, parts in names.split_weights(columns).items():
            self.weights[name] = torch.cat(
                [weights[part] for part in parts], names.joining_axis(name)
            )
        for block in names.EMBED_GRID, names.EMBED_MESH:
            # The checkpoint takes the longitude's sine first, and the graph gives its cosine first.
            matrix = self.weights[f"{block}/mlp/linear_0:w"]
            self.weights[f"{block}/mlp/linear_0:w"] = torch.cat([matrix[:-2], matrix[-2:].flip(0)])

    def given(self, noise: Tensor) -> ForwardPass:
        return _Pass(self, noise.to(self.noise_matrix) @ self.noise_matrix)


class _Pass(ForwardPass):
    def __init__(self, network: WeatherNext2Network, conditioning: Tensor) -> None:
        self.network, self.conditioning, self.weights = network, conditioning, network.weights
        self.wiring, self.layer_count = network.wiring, network.layers
        block, encoder, decoder = self._block, names.ENCODER, names.DECODER
        self.embed_grid, self.embed_mesh = block(names.EMBED_GRID), block(names.EMBED_MESH)
        self.embed_encoder_edges = block(encoder.embed_edges)
        self.encoder = Interaction(
            block(encoder.message),
            block(encoder.update_nodes),
            network.encoder_divisor,
            reads_receiver=False,
        )
        self.update_grid = block(encoder.update_points)
        self.embed_decoder_edges = block(decoder.embed_edges)
        self.decoder = Interaction(block(decoder.message), block(decoder.update_points))
        self.output = block(names.OUTPUT, has_norm=False)

    def _blank_mesh(self, inputs: Rows) -> Tensor:
        features = self.wiring.mesh_features
        clocks = inputs[:1].index_select(1, self.network.clocks).expand(len(features), -1)
        return self._by_rows(self.embed_mesh, torch.cat([clocks, features], 1).to(self.dtype))

    def _encoder_term(self, chunk: Chunk) -> Tensor:
        edges = self.embed_encoder_edges(chunk.features.to(self.dtype))
        return product(edges, self.encoder.of_edge, self.encoder.edge_block.bias)

    def _layer(self, number: int, flow: Flow) -> Signals:
        layer, mesh = names.Layer(number), flow.mesh
        added = yield from offer(Signal("attention", number, self._attention(layer, flow)))
        updated = self._by_rows(partial(self._feed_forward, layer), mesh, added)
        flow.mesh = yield from offer(Signal("mesh_nodes", number, updated, before=mesh))

    def _attention(self, layer: names.Layer, flow: Flow) -> Tensor:
        (chunks, places), heads, mesh = self.wiring.patches, self.network.heads, flow.mesh
        padded, head = sum(chunk.nodes.numel() for chunk in chunks), mesh.shape[1] // heads
        projected = [flow.empty(n, heads, len(mesh), head) for n in ("queries", "keys", "values")]
        attended, first = flow.empty("attended", padded, mesh.shape[1]), 0
        for start in range(0, len(mesh), self.wiring.rows):
            rows = slice(start, start + self.wiring.rows)
            normed = self._norm(layer.attention_norm, mesh[rows])
            for name, whole in zip(layer.projections, projected, strict=True):
                whole[:, rows] = (
                    self._linear(name, normed).unflatten(1, (heads, -1)).transpose(0, 1)
                )
        for chunk in chunks:
            attended[first : (first := first + chunk.nodes.numel())] = attend(chunk, *projected)

        def joined(own: Tensor) -> Tensor:
            return self._linear(layer.attention_output, attended.index_select(0, own))

        return self._by_rows(joined, places)

    def attention_weights(self, number: int, nodes: Tensor) -> Tensor:
        layer, heads = names.Layer(number), self.network.heads
        normed = self._norm(layer.attention_norm, nodes.to(self.conditioning))
        query = self._linear(layer.projections[0], normed[:1]).unflatten(1, (heads, -1))
        keys = self._linear(layer.projections[1], normed).unflatten(1, (heads, -1))
        return ((query * keys).float().sum(2).T / keys.shape[2] ** 0.5).softmax(1)

    def _feed_forward(self, layer: names.Layer, before: Tensor, added: Tensor) -> Tensor:
        hidden = self._linear(
            layer.up, self._norm(layer.feed_forward_norm, nodes := before + added)
        )
        return self._linear(layer.down, functional.gelu(hidden, approximate="tanh")).add_(nodes)

    def decode(self, grid: Tensor, mesh: Tensor) -> Signals:
        return super().decode(grid, self._norm(names.FINAL_NORM, mesh))

    def _decoder_term(self, chunk: Chunk) -> Tensor:
        edges = self.embed_decoder_edges(chunk.features.to(self.dtype))
        return product(edges, self.decoder.of_edge)

    def _block(self, name: str, has_norm: bool = True) -> Block:
        linears = (f"{name}/mlp/linear_{i}" for i in (0, 1))
        layers = [(self.weights[f"{own}:w"], self.weights[f"{own}:b"]) for own in linears]
        norm = self._scale_and_offset(names.norm_of(name)) if has_norm else (None, None)
        return Block(layers, *norm)

    def _linear(self, name: str, rows: Tensor) -> Tensor:
        return product(rows, self.weights[f"{name}:w"], self.weights.get(f"{name}:b"))

    def _norm(self, name: str, rows: Tensor) -> Tensor:
        return functional.layer_norm(rows, rows.shape[1:], *self._scale_and_offset(name))

    def _scale_and_offset(self, name: str) -> tuple[Tensor, Tensor]:
        matrix, bias = self.weights[f"{name}:w"], self.weights[f"{name}:b"]
        scale, offset = (self.conditioning @ matrix + bias).chunk(2)
        return 1 + scale, offset
