"""The forward pass that the networks share: from the grid to the mesh, through layers, and back.

The encoder and the decoder are each one round of messages:

    message   = EdgeBlock([edge, sender, receiver])
    receiver += NodeBlock([receiver, sum of incoming messages])

An edge block's first layer is three products, of which the sender's and receiver's are done per
node and then gathered. The decoder's edges share theirs where the graph's symmetry makes them
alike. Edges are worked through in chunks.

The pass is a generator of signals. So anything that flows through it can be read or replaced, and
two passes can be compared side by side, without either keeping its messages.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from graphcast.model.hardware.memory import return_free_memory
from graphcast.model.networks.blocks import Block, Interaction, sum_by_receiver
from graphcast.model.networks.wiring import Chunk, Wiring
from graphcast.model.signals import Signal, Signals, Watcher, offer, run_through

_LARGE_BYTES = 2**29  # of edges, from which their memory is worth returning to the system


class Rows(Protocol):
    """A tensor, or an object that computes slices of rows on demand."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Tensor: ...


@dataclass
class Flow:
    """The latent state that each stage of the forward pass reads and updates."""

    inputs: Rows
    grid: Tensor = field(default_factory=Tensor)
    mesh: Tensor = field(default_factory=Tensor)
    edges: list[Tensor] = field(default_factory=list)  # by chunk
    scratch: dict[str, Tensor] = field(default_factory=dict)

    def empty(self, name: str, *shape: int) -> Tensor:
        """Return an empty tensor. Without gradients the layers share it, as new memory is slow."""
        if torch.is_grad_enabled():
            return self.mesh.new_empty(shape)
        if name not in self.scratch:
            self.scratch[name] = self.mesh.new_empty(shape)
        return self.scratch[name]


NetworkStage = Callable[[Flow], Signals]


class ForwardPass(ABC):
    """One step's pass. A subclass gives the blocks, the processor's layers and the edges' terms."""

    wiring: Wiring
    layer_count: int
    embed_grid: Block
    encoder: Interaction
    update_grid: Block
    decoder: Interaction
    output: Block

    @abstractmethod
    def _blank_mesh(self, inputs: Rows) -> Tensor:
        """Return the mesh's state before any weather has reached it."""

    @abstractmethod
    def _encoder_term(self, chunk: Chunk) -> Tensor:
        """Return all of the encoder's first layer but the sender's term, for each edge."""

    @abstractmethod
    def _layer(self, number: int, flow: Flow) -> Signals:
        """Update the mesh's state in a processor layer, counting from 1."""

    @abstractmethod
    def _decoder_term(self, chunk: Chunk) -> Tensor:
        """Return the edge's term in the decoder's first layer, for each distinct edge."""

    @property
    def dtype(self) -> torch.dtype:
        return self.output.first.dtype

    def signals(self, inputs: Rows) -> Signals:
        """Return each signal for normalised (point, input) values. The last is the output."""
        flow = Flow(inputs)
        return (signal for stage in self._stages() for signal in stage(flow))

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

    def attention_weights(self, number: int, nodes: Tensor) -> Tensor:
        """Return how the first of some nodes shares its attention among them, as (head, node).

        `nodes` are the states of its whole neighbourhood, as processor layer `number` gets them.
        """
        raise NotImplementedError

    def _stages(self) -> list[NetworkStage]:
        layers = [partial(self._layer, number) for number in range(1, self.layer_count + 1)]
        return [self._embed, self._encode, *layers, self._decode]

    def _embed(self, flow: Flow) -> Signals:
        flow.grid = self._by_rows(lambda rows: self.embed_grid(rows.to(self.dtype)), flow.inputs)
        flow.grid = yield from offer(Signal("grid_nodes", 0, flow.grid))

    def _encode(self, flow: Flow) -> Signals:
        blank = self._blank_mesh(flow.inputs)
        flow.inputs, sums = Tensor(), torch.zeros_like(blank)  # which may free the earlier frame
        for chunk in self.wiring.encoder:
            # Per edge, though there are fewer points: it spares a second tensor of the grid's size.
            senders = flow.grid.index_select(0, chunk.senders)
            hidden = self.encoder.sender_term(senders)
            hidden += self._encoder_term(chunk)
            messages = self.encoder.edge_block.finish(hidden)
            messages = yield from offer(Signal("encoder_messages", 0, messages, chunk.edges))
            sums[chunk.nodes].add_(sum_by_receiver(messages, chunk))
        mesh = self._by_rows(self.encoder.updated, blank, sums)
        flow.mesh = yield from offer(Signal("mesh_nodes", 0, mesh))

    def _decode(self, flow: Flow) -> Signals:
        is_large = sum(own.nbytes for own in flow.edges) > _LARGE_BYTES
        flow.edges, flow.scratch = [], {}
        if is_large:  # the decoder's output would otherwise come on top of the edges
            return_free_memory()
        return self.decode(flow.grid, flow.mesh)

    def decode(self, grid: Tensor, mesh: Tensor) -> Signals:
        """Yield the decoder's signals for a state of the grid and of the mesh."""
        sent, last = self.decoder.sender_term(mesh), self.layer_count + 1
        outputs = grid.new_empty(len(grid), len(self.output.rest[-1][1]), dtype=torch.float32)
        for chunk in self.wiring.decoder:
            # The encoder's update of the grid waits until here, which spares a copy of the grid.
            points = self.update_grid(rows := grid[chunk.nodes]).add_(rows)
            points = yield from offer(Signal("grid_nodes", last, points, chunk.nodes))
            hidden = sent.index_select(0, chunk.senders)
            hidden += self._decoder_term(chunk).index_select(0, chunk.feature_rows)
            hidden = hidden.unflatten(0, (-1, 3)).add_(self.decoder.receiver_term(points)[:, None])
            messages = self.decoder.edge_block.finish(hidden.flatten(0, 1))
            messages = yield from offer(Signal("decoder_messages", last, messages, chunk.edges))
            sums = messages.unflatten(0, (-1, 3)).sum(1)
            outputs[chunk.nodes] = self.output(self.decoder.updated(points, sums))
        yield Signal("output", last, outputs)

    def _by_rows(
        self, function: Callable[..., Tensor], *tensors: Rows, into: Tensor | None = None
    ) -> Tensor:
        """Apply a function that gives latent states to a chunk of rows at a time."""
        count, rows, like = len(tensors[0]), self.wiring.rows, self.output.first
        if count <= rows:
            return function(*(t[:] for t in tensors))
        result = like.new_empty(count, len(like)) if into is None else into
        for start in range(0, count, rows):
            result[start : start + rows] = function(*(t[start : start + rows] for t in tensors))
        return result
