"""Compute matrix products, which take four fifths of a step."""

from functools import lru_cache

import torch
from torch import Tensor

# torch.mm calls MKL, which leaves half of an AMD processor's width unused. oneDNN, which is in
# the same wheel, does not. It is chosen by the kind of machine and never by timing, so that a
# forecast repeats exactly.
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)


def product(
    rows: Tensor, matrix: Tensor, bias: Tensor | None = None, plus: Tensor | None = None
) -> Tensor:
    """Return `rows @ matrix + bias + plus` as a new tensor."""
    if _suits_onednn(rows, matrix, plus):
        # Packing a small matrix takes longer than its few uses gain.
        weights = _packed(matrix) if matrix.shape[1] > 128 else matrix.T
        result = torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "none", [], "")
        return result if plus is None else result.add_(plus)
    if plus is None:
        return rows @ matrix if bias is None else torch.addmm(bias, rows, matrix)
    return torch.addmm(plus if bias is None else plus + bias, rows, matrix)


@lru_cache(16)  # those of one stage; all of them would be a second copy of the weights
def _packed(matrix: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(matrix.T.contiguous(), 1024)


def _suits_onednn(rows: Tensor, matrix: Tensor, plus: Tensor | None) -> bool:
    """Return whether oneDNN applies: CPU, float32 and no autograd."""
    learning = (
        rows.requires_grad or matrix.requires_grad or (plus is not None and plus.requires_grad)
    )
    return (
        HAS_ONEDNN
        and rows.is_cpu
        and rows.dtype == torch.float32
        and len(rows) > 0
        and not learning
    )
