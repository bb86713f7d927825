"""The SOAP optimiser of Vyas et al. (2024): AdamW in the eigenbasis of each matrix's gradients.

The two input frames are nearly alike, and so are neighbouring levels, so the loss is badly
conditioned. In that basis it is not.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_UPDATES_PER_BASIS = 30
_BETAS = 0.95, 0.99  # the decay of the gradients' mean, and of their squares and covariances
_LARGEST_STEP = 2.0  # a gradient of low rank can give a far larger step in a new basis
Joined = tuple[Sequence[Tensor], int]
"""The parts in which one matrix is stored, and the axis along which they join."""


class Soap(torch.optim.Optimizer):
    """SOAP, which treats the parts of each `joined` matrix as one matrix with one basis.

    Only the transformer has such matrices, and it also needs its steps steadied in each new basis.
    GraphCast learns a twin's response less well when they are.
    """

    def __init__(self, groups: list[dict[str, Any]], joined: Sequence[Joined] = ()) -> None:
        super().__init__(groups, {"lr": 0.0})
        self._joined = {part: whole for whole in joined for part in whole[0]}

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                parts, axis = self._joined.get(weight, ([weight], 0))
                if weight is not parts[0] or weight.grad is None:
                    continue
                gradient = torch.cat([part.grad for part in parts], axis)  # type: ignore[misc]
                direction = _direction(gradient, self.state[weight], bool(self._joined))
                sizes = [part.shape[axis] for part in parts]
                for part, own in zip(parts, direction.split(sizes, axis), strict=True):
                    part.mul_(1 - group["lr"] * group["weight_decay"]).sub_(own, alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any], is_steadied: bool) -> Tensor:
    """Update the state, and return Adam's step. A vector has no basis, so it gets plain Adam."""
    sides = (gradient, gradient.T) if gradient.ndim == 2 else ()
    # An older resume file has a state for each part of a joined matrix, which then starts afresh.
    if not state or state["mean"].shape != gradient.shape:
        state.update(count=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["covariances"] = [side.new_zeros(len(side), len(side)) for side in sides]
    state["count"] = count = state["count"] + 1
    for covariance, side in zip(state["covariances"], sides, strict=True):
        covariance.addmm_(side, side.T, beta=_BETAS[1], alpha=1 - _BETAS[1])
    mean = state["mean"].lerp_(gradient, 1 - _BETAS[0])
    if sides:
        if count <= 10 or count % _UPDATES_PER_BASIS == 0:
            _change_bases(state, is_steadied)
        left, right = state["bases"]
        gradient, mean = left.T @ gradient @ right, left.T @ mean @ right
    square = state["square"].lerp_(gradient.square(), 1 - _BETAS[1])
    step = mean / (1 - _BETAS[0] ** count) / ((square / (1 - _BETAS[1] ** count)).sqrt() + 1e-8)
    if is_steadied:
        step.clamp_(-_LARGEST_STEP, _LARGEST_STEP)
    return left @ step @ right.T if sides else step


def _change_bases(state: dict[str, Any], is_steadied: bool) -> None:
    """Find new eigenvectors. They are sorted, so each keeps about the mean square that it had."""
    bases = [_eigenvectors(covariance) for covariance in state["covariances"]]
    if is_steadied and state["count"] > 1:  # carry them over exactly, as variances transform
        left, right = (
            (old.T @ new).square() for old, new in zip(state["bases"], bases, strict=True)
        )
        state["square"] = left.T @ state["square"] @ right
    state["bases"] = bases


def _eigenvectors(covariance: Tensor) -> Tensor:
    """Compute the eigenvectors in float64, and so on the CPU for Apple's GPU, which lacks it."""
    matrix = covariance if covariance.is_cuda else covariance.cpu()
    return torch.linalg.eigh(matrix.double())[1].float().to(covariance.device)
