"""Compute gradients and update the weights.

As in the paper, AdamW has β = (0.9, 0.95) and a decay of 0.1 on matrices, and gradients are clipped
at a norm of 32.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from graphcast.graph import Grid
from graphcast.model.channels import Channels
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.memory import check_room, room_for_activations
from graphcast.model.loss import Loss
from graphcast.model.module import Module
from graphcast.model.networks.interface import Architecture
from graphcast.model.noise import Draw, NoiseSource, no_noise
from graphcast.train.examples import Example
from graphcast.train.parallel import add_up
from graphcast.train.soap import Joined, Soap

OPTIMISERS: dict[str, Callable[[list[dict], list[Joined]], torch.optim.Optimizer]] = {
    "adamw": lambda groups, _: torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True),
    "soap": Soap,
}
MAX_GRADIENT_NORM = 32
_BYTES_PER_PARAMETER = 24  # itself, its gradient, AdamW's two moments, and two saved copies


@dataclass(frozen=True)
class Setting:
    channels: Channels
    grid: Grid
    device: torch.device
    dtype: torch.dtype
    optimiser: str = "adamw"
    penalties: bool = False
    squared: bool = False


def check_room_to_train(architecture: Architecture, setting: Setting) -> None:
    cost = architecture.cost(setting.grid.size, setting.channels.output_width, setting.dtype)
    weights = _BYTES_PER_PARAMETER * architecture.parameter_count(setting.channels)
    needed = cost.training_bytes + weights
    check_room("An update", needed, setting.device, "Choose a smaller network, or a coarser grid.")


class Trainer:
    """The weights, loss and optimiser of one training.

    The weights, their gradients and the optimiser stay in float32, whatever the precision of the
    forward pass.
    """

    def __init__(
        self, architecture: Architecture, weights: Mapping[str, np.ndarray], setting: Setting
    ) -> None:
        check_room_to_train(architecture, setting)
        self.setting, self.room = setting, room_for_activations(setting.device)
        weights = architecture.without_noise(weights) if setting.squared else weights
        checkpoint = Checkpoint(architecture, setting.channels, weights)
        model = Forecaster(checkpoint, device=setting.device, precision="float32")
        self.net = Module(model, architecture.graph(setting.grid))
        self.weights = dict(self.net.named_parameters())
        self.activation_bytes = self.net.activation_bytes(setting.dtype)
        self.loss = Loss(self.net, setting.penalties, setting.squared)
        groups = [
            {"params": [w for w in self.weights.values() if w.ndim == ndim], "weight_decay": decay}
            for ndim, decay in ((2, 0.1), (1, 0.0))
        ]
        joined: list[Joined] = [
            ([self.weights[name] for name in parts], axis)
            for parts, axis in architecture.split_matrices(setting.channels)
        ]
        self.optimiser = OPTIMISERS[setting.optimiser](groups, joined)

    def noises(self, seed: int) -> list[NoiseSource]:
        """Return each member's noise. Squared error has one member, which noise would only harm."""
        return (
            [Draw(seed, n) for n in range(self.loss.members)] if self.loss.is_crps else [no_noise]
        )

    def update(
        self, examples: Iterable[Sequence[Example]], batch: int, rate: float, seed: int = 0
    ) -> float:
        """Update the weights from this process's part of a batch, and return the mean loss.

        An example is a window, with or without a twin. A loss of NaN leaves the weights unchanged.
        The `seed` decides any noise, together with each window's initial time.
        """
        self.optimiser.zero_grad()
        loss = torch.stack(
            [self.accumulate(one, batch, *twin, seed=seed) for one, *twin in examples]
        ).sum()
        add_up([loss, *(w.grad for w in self.weights.values() if w.grad is not None)])
        norm = torch.nn.utils.clip_grad_norm_(self.weights.values(), MAX_GRADIENT_NORM)
        if not (loss + norm).isfinite():
            return float("nan")
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        self.optimiser.step()
        return loss.item()

    def accumulate(
        self, window: Example, batch: int = 1, twin: Example | None = None, *, seed: int = 0
    ) -> Tensor:
        """Add one window's gradients to the weights', and return its share of the batch's loss.

        Activations that do not fit are recomputed in the backward pass: whole steps first, then
        their layers.
        """
        time, (previous, current, *truths) = window
        passes = self.loss.members * (2 if twin else 1) * len(truths)
        fits = passes * self.activation_bytes <= self.room
        stepper = self.net.stepper(self.setting.dtype, cache=fits)
        members = [replace(stepper, noise=noise) for noise in self.noises(seed)]
        one_fits = self.activation_bytes <= self.room
        steps: list[Callable] = [own.step if one_fits else own.checkpointed_step for own in members]
        if not fits and passes > 1:
            again = partial(checkpoint, use_reentrant=False, preserve_rng_state=False)
            steps = [partial(again, step) for step in steps]
        changed = twin and (stepper.start(twin[1][0], twin[1][1], time), twin[1][2:])
        start = stepper.start(previous, current, time)
        loss = self.loss.of_rollout(steps, start, truths, changed) / batch
        loss.backward()
        return loss.detach()
