"""Closures, which estimate the subgrid term from the slow variables alone."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphcast._util.errors import InputError
from graphcast.lorenz96.system import FINE_STEP, System, runge_kutta

Closure = Callable[[Tensor], Tensor]
_WIDTH, _WINDOWS, _RATE = 32, 48, 1e-2


def polynomial(x: Tensor, subgrid: Tensor) -> Closure:
    """Return the quartic closure that fits the true subgrid term best, by least squares."""
    fit = np.polynomial.Polynomial.fit(x.flatten().double(), subgrid.flatten().double(), 4)
    coefficients = fit.convert().coef[::-1].tolist()

    def closure(x: Tensor) -> Tensor:
        value = torch.zeros_like(x)
        for coefficient in coefficients:
            value = value * x + coefficient
        return value

    return closure


class Learned:
    """A neural closure: one small network, applied at every place on the ring to its neighbours."""

    def __init__(self, sample: Tensor, neighbours: int, random: torch.Generator) -> None:
        self._mean, self._stddev = sample.mean(), sample.std().clamp(min=1e-3)
        places = torch.arange(sample.shape[-1])
        self._seen = (places[:, None] + torch.arange(neighbours) - neighbours // 2) % len(places)
        self.layers = [
            (torch.randn(after, before, generator=random) / before**0.5, torch.zeros(after))
            for before, after in pairwise((neighbours, _WIDTH, _WIDTH, 1))
        ]
        self.layers[-1][0].zero_()  # so that it starts as no closure

    def __call__(self, x: Tensor) -> Tensor:
        hidden = ((x - self._mean) / self._stddev)[..., self._seen]
        for matrix, bias in self.layers[:-1]:
            hidden = functional.silu(functional.linear(hidden, matrix, bias))
        return functional.linear(hidden, *self.layers[-1]).squeeze(-1)


def closed(system: System, closure: Closure, x: Tensor, dt: float) -> Iterator[Tensor]:
    """Integrate the slow variables with a closure, and yield each state after `x`, endlessly."""

    def tendency(x: Tensor) -> Tensor:
        return system.resolved(x) - closure(x)

    while True:
        yield (x := runge_kutta(tendency, x, dt))


def learn(
    system: System,
    closure: Learned,
    truth: Tensor,
    dt: float,
    window: int,
    updates: int,
    random: torch.Generator,
) -> Iterator[float]:
    """Train the closure through the solver, and yield the loss of each update.

    `truth` holds the slow variables on (time, trajectory, place). The true subgrid term is never
    used.
    """
    weights = [tensor.requires_grad_() for layer in closure.layers for tensor in layer]
    optimiser = torch.optim.Adam(weights, fused=True)
    offsets = round(dt / FINE_STEP) * torch.arange(window + 1)[:, None]
    for update in range(updates):
        starts = torch.randint(len(truth) - int(offsets[-1]), (_WINDOWS,), generator=random)
        first, *later = truth[
            starts + offsets, torch.randint(truth.shape[1], (_WINDOWS,), generator=random)
        ]
        with torch.enable_grad():
            pairs = zip(later, closed(system, closure, first, dt), strict=False)
            loss = torch.stack([functional.mse_loss(ours, real) for real, ours in pairs]).mean()
            optimiser.zero_grad()
            loss.backward()
        if not (loss + torch.nn.utils.clip_grad_norm_(weights, 1)).isfinite():
            raise InputError(
                f"Training blows up with a step of {dt:g} and a window of {window}. Shorten the "
                "step or the window."
            )
        optimiser.param_groups[0]["lr"] = _RATE * (1 + math.cos(math.pi * update / updates)) / 2
        optimiser.step()
        yield loss.item()
