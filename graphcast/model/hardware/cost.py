"""Estimate what a step costs on this machine, without taking one."""

from dataclasses import dataclass

import torch

from graphcast.model.hardware.products import product_rate

_OVERHEAD = 1.25  # a step's time over that of its matrix products
_SECONDS_AT_LEAST = 0.05  # added for each step


@dataclass(frozen=True)
class StepCost:
    """The work and memory of one step on one grid, as a network's `Architecture` estimates them."""

    multiplications: int  # in matrix products
    frame_bytes: int  # one frame of the forecast
    step_bytes: int  # the peak of a forecast's step
    activation_bytes: int  # what a step keeps for a backward pass that recomputes nothing
    training_bytes: float  # the peak of a training step that recomputes, without the weights
    gradient_bytes: float  # the peak of a gradient with respect to the inputs, in float32


def seconds_for(
    multiplications: float, steps: int, device: torch.device, dtype: torch.dtype
) -> float:
    """Estimate the time of a run from its multiplications in matrix products and its steps."""
    return _OVERHEAD * multiplications / product_rate(device, dtype) + steps * _SECONDS_AT_LEAST
