"""The SOAP optimiser of Vyas et al. (2024): AdamW in the eigenbasis of each matrix's gradients.

The two input frames are nearly alike, and so are neighbouring levels, so the loss is badly
conditioned. In that basis it is not.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_UPDATES_PER_BASIS = 30
_BETAS = 0.95, 0.99  # the decay of the gradients' mean, and of their squares and covariances


class Soap(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    direction = _direction(weight.grad, self.state[weight])
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(direction, alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    """Update the state, and return Adam's step. A vector has no basis, so it gets plain Adam."""
    sides = (gradient, gradient.T) if gradient.ndim == 2 else ()
    if not state:
        state.update(count=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["covariances"] = [side.new_zeros(len(side), len(side)) for side in sides]
    state["count"] = count = state["count"] + 1
    for covariance, side in zip(state["covariances"], sides, strict=True):
        covariance.addmm_(side, side.T, beta=_BETAS[1], alpha=1 - _BETAS[1])
    mean = state["mean"].lerp_(gradient, 1 - _BETAS[0])
    if sides:
        if count <= 10 or count % _UPDATES_PER_BASIS == 0:
            # The eigenvectors are sorted, so each keeps about the mean square that it had.
            state["bases"] = [_eigenvectors(c) for c in state["covariances"]]
        left, right = state["bases"]
        gradient, mean = left.T @ gradient @ right, left.T @ mean @ right
    square = state["square"].lerp_(gradient.square(), 1 - _BETAS[1])
    step = mean / (1 - _BETAS[0] ** count) / ((square / (1 - _BETAS[1] ** count)).sqrt() + 1e-8)
    return left @ step @ right.T if sides else step


def _eigenvectors(covariance: Tensor) -> Tensor:
    """Compute the eigenvectors in float64, and so on the CPU for Apple's GPU, which lacks it."""
    matrix = covariance if covariance.is_cuda else covariance.cpu()
    return torch.linalg.eigh(matrix.double())[1].float().to(covariance.device)
