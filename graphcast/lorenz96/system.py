"""The two-level Lorenz 96 equations and their solver. A state's last axis is the ring."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from graphcast._util.errors import (
    InputError,
    check_count,
    check_finite,
    check_positive,
    is_number,
    python_number,
    use_python_numbers,
)

FINE_STEP = 0.005  # the fast variables blow up with a longer one
SPIN_UP = 3
MOST_VARIABLES = 1000  # slow ones, and fast ones for each
MOST_VALUES, MAX_SEED = 2**28, 2**63
Tendency = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class System:
    """The two-level Lorenz 96 equations: a ring of slow variables, each driving some fast ones.

    All quantities are dimensionless.

    Args:
        forcing: The constant forcing F of the slow variables.
        coupling: The strength h of the coupling between the two levels.
        slow: The number K of slow variables.
        fast: The number J of fast variables for each slow one.
        amplitude: The ratio b of the slow variables' amplitude to the fast ones'.
        speed: The ratio c of the fast variables' speed to the slow ones'.
        damping: The coefficient of the linear damping on both levels.
    """

    forcing: float = 20
    coupling: float = 1
    slow: int = 36
    fast: int = 10
    amplitude: float = 10
    speed: float = 10
    damping: float = 1

    def __post_init__(self) -> None:
        use_python_numbers(self)
        check_count(1, MOST_VARIABLES, slow=self.slow, fast=self.fast)
        check_positive(amplitude=self.amplitude)
        check_finite(
            forcing=self.forcing, coupling=self.coupling, speed=self.speed, damping=self.damping
        )

    @property
    def _size(self) -> int:
        return self.slow * (1 + self.fast)

    def resolved(self, x: Tensor) -> Tensor:
        """Return the tendency of the slow variables `x` without the effect of the fast ones.

        `x` and the result are (..., slow), and the result is per model time unit.
        """
        return x.roll(1, -1) * (x.roll(-1, -1) - x.roll(2, -1)) - self.damping * x + self.forcing

    def subgrid(self, y: Tensor) -> Tensor:
        """Return the term that the fast variables `y` subtract from the slow tendency.

        A closure has to estimate it from the slow variables. `y` is (..., slow * fast), and the
        result is (..., slow), per model time unit.
        """
        return self._exchange * y.unflatten(-1, (self.slow, self.fast)).sum(-1)

    def driven(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the tendency of the fast variables `y`, as the slow variables `x` drive them.

        The result has the shape of `y`, and is per model time unit.
        """
        advection = self.amplitude * y.roll(-1, -1) * (y.roll(1, -1) - y.roll(-2, -1))
        drive = self._exchange * x.repeat_interleave(self.fast, -1)
        return self.speed * (advection - self.damping * y) + drive

    def tendency(self, state: Tensor) -> Tensor:
        """Return the tendency of a whole `state`: the slow variables, then the fast ones.

        The result has the shape of `state`, and is per model time unit.
        """
        x, y = self.split(state)
        return torch.cat([self.resolved(x) - self.subgrid(y), self.driven(x, y)], -1)

    def split(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Split the last axis of a `state` into the slow variables and the fast ones."""
        return state[..., : self.slow], state[..., self.slow :]

    def trajectories(self, count: int, seed: int) -> Iterator[Tensor]:
        """Return an endless iterator over the states of `count` runs, 0.005 time units apart.

        The runs start from random states, drawn with `seed` and then spun up. Each item is (count,
        slow * (1 + fast)), which `split` separates.
        """
        check_count(1, MOST_VALUES // self._size, count=count)
        check_count(-MAX_SEED, MAX_SEED, seed=seed)
        return self._states(int(count), int(seed))

    def _states(self, count: int, seed: int) -> Iterator[Tensor]:
        state = torch.randn(count, self._size, generator=torch.Generator().manual_seed(seed))
        state[:, self.slow :] /= self.amplitude
        for step in range(-round(SPIN_UP / FINE_STEP), 2**62):
            if step % 20 == 0 and not state.isfinite().all():
                raise InputError(
                    f"The system itself blows up with a forcing of {self.forcing:g} and a coupling "
                    f"of {self.coupling:g}. Lower one of them."
                )
            if step >= 0:
                yield state
            state = runge_kutta(self.tendency, state, FINE_STEP)

    @property
    def _exchange(self) -> float:
        return self.coupling * self.speed / self.amplitude


def runge_kutta(tendency: Tendency, state: Tensor, dt: float) -> Tensor:
    """Take one differentiable step of the classical fourth-order Runge-Kutta method.

    Args:
        tendency: A function that returns the time derivative of a state.
        state: The state at the start of the step, of any shape.
        dt: The length of the step, in the tendency's unit of time.

    Returns:
        The state after the step, in the same shape.
    """
    if not (callable(tendency) and isinstance(state, Tensor) and is_number(dt)):
        raise InputError("Expected a function, a tensor and a finite step.")
    dt = python_number(dt)
    first = tendency(state)
    second = tendency(state.add(first, alpha=dt / 2))
    third = tendency(state.add(second, alpha=dt / 2))
    fourth = tendency(state.add(third, alpha=dt))
    return state.add((first + fourth).add(second + third, alpha=2), alpha=dt / 6)
