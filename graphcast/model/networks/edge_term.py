"""Compute what an edge's features add to its message's first layer, with few products.

The four features depend on only two numbers, so an embedded edge lies on a smooth surface and has a
low rank. Its last linear layer is projected on that many singular vectors. LayerNorm then needs
only the length of the coefficients, and the rest of it folds into the next matrix.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from graphcast.model.hardware.products import product
from graphcast.model.networks.blocks import Block
from graphcast.model.networks.wiring import Chunk

_LARGE_VALUES = 2**27  # a term with fewer values is computed in full, since it can be cached
_RANKS, _SAMPLE = (16, 32, 48, 64, 96, 128), 8192
_TOLERANCE = 2e-5  # the worst error over the term's standard deviation, near float32's rounding
_EPSILON = 1e-5  # LayerNorm's

EdgeTerm = Callable[[Tensor, Tensor | None], Tensor]
"""A function of edges' features and of what to add their term to, which it may overwrite."""


def edge_term(embed: Block, matrix: Tensor, chunks: Sequence[Chunk]) -> EdgeTerm:
    """Return the embedded edges times the matrix: at the lowest exact rank, or else in full."""
    full = partial(_in_full, embed, matrix)
    is_large = sum(len(chunk.features) for chunk in chunks) * matrix.shape[1] > _LARGE_VALUES
    if not is_large or matrix.dtype != torch.float32 or matrix.requires_grad:
        return full
    features = torch.cat([chunk.features for chunk in chunks])
    drawn = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))[:_SAMPLE]
    sample = features[torch.cat([features.argmin(0), features.argmax(0), drawn.to(matrix.device)])]
    expected, layers = full(sample, None), [(embed.first, embed.bias), *embed.rest]
    rows = Block(layers, None, None)(sample[::2]).cpu().double()  # the other half only tests
    vectors = torch.linalg.svd(rows - rows.mean(1, keepdim=True), full_matrices=False).Vh
    for rank in (rank for rank in _RANKS if 2 * rank <= len(matrix)):
        reduced = _at_low_rank(embed, matrix, vectors[:rank].to(matrix))
        if (reduced(sample, None) - expected).abs().max() <= _TOLERANCE * expected.std():
            return reduced
    return full


def _in_full(embed: Block, matrix: Tensor, features: Tensor, onto: Tensor | None) -> Tensor:
    return product(embed(features.to(matrix.dtype)), matrix, onto=onto)


def _at_low_rank(embed: Block, matrix: Tensor, basis: Tensor) -> EdgeTerm:
    """Return the term within the basis, whose rows have a mean of zero and so also centre it."""
    assert embed.scale is not None and embed.offset is not None
    *hidden, (last, bias) = (embed.first, embed.bias), *embed.rest
    project = Block([*hidden, (last @ basis.T, bias @ basis.T)], None, None)
    folded, constant = (basis * embed.scale) @ matrix, embed.offset @ matrix

    def term(features: Tensor, onto: Tensor | None) -> Tensor:
        coefficients = project(features)
        variance = coefficients.square().sum(1, keepdim=True) / len(matrix)
        return product(coefficients * (variance + _EPSILON).rsqrt(), folded, constant, onto)

    return term
