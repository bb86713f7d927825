"""Compute matrix products, which take four fifths of a step."""

import time
from functools import lru_cache

import torch
from torch import Tensor

# torch.mm calls MKL, which leaves AVX-512 unused on an AMD processor. oneDNN, which is in the same
# wheel, is twice as fast there, and a seventh slower with AVX2 alone. It is chosen by the kind of
# machine and never by timing, so that a forecast repeats exactly. `torch.compile` rejects oneDNN's
# packed weights, and is slower without them.
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_ROWS, _WIDTH, _TRIES = 2048, 512, 8
_RATES: dict[tuple, list[float]] = {}


def product(
    rows: Tensor, matrix: Tensor, bias: Tensor | None = None, onto: Tensor | None = None
) -> Tensor:
    """Return `rows @ matrix + bias`, plus `onto`, which this may overwrite."""
    if suits_onednn(rows, matrix, onto):
        if onto is not None and rows.dtype == torch.bfloat16:  # rounded once, and faster too
            return torch.ops.mkldnn._linear_pointwise.binary(
                rows, onto, _packed(matrix), bias, "add"
            )
        result = with_onednn(rows, matrix, bias)
        return result if onto is None else onto.add_(result)
    if onto is None:
        return rows @ matrix if bias is None else torch.addmm(bias, rows, matrix)
    return (onto if bias is None else onto.add_(bias)).addmm_(rows, matrix)


def with_onednn(rows: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    # Packing a small matrix takes longer than its few uses gain.
    return times_transposed(rows, _packed(matrix) if matrix.shape[1] > 128 else matrix.T, bias)


def times_transposed(rows: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `rows @ weights.T + bias`, by oneDNN."""
    return torch.ops.mkldnn._linear_pointwise(rows, weights, bias, "none", [], "")


def product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Return multiplications a second: the best of a few calls, since the machine may be busy."""
    rates = _RATES.setdefault((device, dtype), [])
    if len(rates) < _TRIES:
        count = _ROWS * (1 if device.type == "cpu" else 32)
        rows, matrix = (torch.ones(n, _WIDTH, device=device, dtype=dtype) for n in (count, _WIDTH))
        durations = []
        for _ in range(3):
            began = time.perf_counter()
            product(rows, matrix)[0, 0].item()  # which waits for a GPU
            durations.append(time.perf_counter() - began)
        rates.append(count * _WIDTH**2 / min(durations))
    return max(rates)


@lru_cache(16)  # one stage's matrices, since packing all would double the weights' memory
def _packed(matrix: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(matrix.T.contiguous(), 1024)


def suits_onednn(rows: Tensor, matrix: Tensor, onto: Tensor | None) -> bool:
    """Return whether oneDNN applies: CPU, at most 32 bits and no autograd."""
    learning = (
        rows.requires_grad or matrix.requires_grad or (onto is not None and onto.requires_grad)
    )
    return (
        HAS_ONEDNN
        and rows.is_cpu
        and rows.dtype != torch.float64
        and len(rows) > 0
        and not learning
    )
