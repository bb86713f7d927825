"""The learned functions that a network is built from, the sum of messages, and attention."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphcast.model.hardware.products import product, suits_onednn, times_transposed
from graphcast.model.networks.wiring import Chunk, Patches

_WIDE_HEAD = 64  # channels, from which a head's products outweigh the calls to them


class Block:
    """An MLP: Linear, then SiLU and Linear for each hidden layer, then an optional LayerNorm."""

    def __init__(
        self, layers: Sequence[tuple[Tensor, Tensor]], scale: Tensor | None, offset: Tensor | None
    ) -> None:
        """Take each layer's (input, output) matrix and bias, and the LayerNorm's weights."""
        (self.first, self.bias), *self.rest = layers
        self.scale, self.offset = scale, offset

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.finish(product(inputs, self.first, self.bias))

    def finish(self, hidden: Tensor) -> Tensor:
        """Apply everything after the first linear layer. This may overwrite `hidden`."""
        for matrix, bias in self.rest:
            hidden = product(functional.silu(hidden, not hidden.requires_grad), matrix, bias)
        if self.scale is None:
            return hidden
        return functional.layer_norm(hidden, hidden.shape[1:], self.scale, self.offset)


class Interaction:
    """One round of messages, with each block's first matrix split by the input that it reads.

    Those are [edge, sender, receiver] and [receiver, sum]. With a `divisor`, the sum is divided.
    """

    def __init__(
        self, edge_block: Block, node_block: Block, divisor: float = 1, reads_receiver: bool = True
    ) -> None:
        self.edge_block, self.node_block = edge_block, node_block
        self.of_node, self.of_sum = node_block.first.chunk(2)
        self.of_sum = self.of_sum if divisor == 1 else self.of_sum / divisor
        # An edge's state may be narrower than a node's, and the receiver's may be left out.
        latent = len(self.of_node)
        edge = len(edge_block.first) - latent * (2 if reads_receiver else 1)
        self.of_edge, self.of_sender, self.of_receiver = edge_block.first.tensor_split(
            [edge, edge + latent]
        )

    def sender_term(self, nodes: Tensor) -> Tensor:
        return product(nodes, self.of_sender)

    def receiver_term(self, nodes: Tensor) -> Tensor:
        return product(nodes, self.of_receiver, self.edge_block.bias)

    def updated(self, nodes: Tensor, sums: Tensor) -> Tensor:
        hidden = product(sums, self.of_sum, onto=product(nodes, self.of_node, self.node_block.bias))
        return self.node_block.finish(hidden).add_(nodes)


class _SumByReceiver(torch.autograd.Function):
    """A segment sum without atomic adds, so it repeats exactly. It accumulates in float32.

    The gradient is written out, since `embedding_bag`'s own keeps every message.
    """

    @staticmethod
    def forward(context: Any, messages: Tensor, chunk: Chunk) -> Tensor:
        context.chunk = chunk
        each = torch.arange(len(messages), device=messages.device)
        return functional.embedding_bag(each, messages, chunk.offsets, mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        chunk = context.chunk
        return gradient.index_select(0, chunk.receivers - chunk.nodes.start), None


sum_by_receiver = _SumByReceiver.apply


def attend(chunk: Patches, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Return what the patches' nodes take from their halos, on (patch's node, channel).

    The arguments are those of the whole mesh, on (head, node, channel of the head).
    """
    is_wide = queries.dtype == torch.float32 and queries.shape[2] >= _WIDE_HEAD
    if is_wide and suits_onednn(queries, keys, values):
        patches = zip(chunk.nodes, chunk.halos, chunk.attends, strict=True)
        return torch.cat([_head_by_head(*patch, queries, keys, values) for patch in patches])

    def of(nodes: Tensor, everywhere: Tensor) -> Tensor:
        # As whole rows, so that each thread gathers the heads that it goes on to use.
        heads, count, width = everywhere.shape
        rows = nodes[:, None] + count * torch.arange(heads, device=nodes.device)[:, None]
        return everywhere.view(-1, width).index_select(0, rows.flatten()).unflatten(0, rows.shape)

    attended = functional.scaled_dot_product_attention(
        of(chunk.nodes, queries), of(chunk.halos, keys), of(chunk.halos, values), chunk.attends
    )
    return attended.transpose(1, 2).reshape(chunk.nodes.numel(), -1)


def _head_by_head(
    nodes: Tensor, halo: Tensor, attends: Tensor, queries: Tensor, keys: Tensor, values: Tensor
) -> Tensor:
    """Attend in one patch with oneDNN's products, which torch's attention does not use."""
    mask, heads = torch.where(attends[0], 0, -torch.inf), []
    own = queries.index_select(1, nodes).mul_(queries.shape[2] ** -0.5)
    for query, key, value in zip(own, keys, values, strict=True):
        weights = times_transposed(query, key.index_select(0, halo)).add_(mask).softmax(1)
        heads.append(times_transposed(weights, value.index_select(0, halo).T))
    return torch.cat(heads, 1)
