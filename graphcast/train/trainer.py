"""One update of the weights."""

from dataclasses import dataclass

import numpy as np
import torch

from graphcast.errors import InputError
from graphcast.model.config import Architecture
from graphcast.model.network import Network
from graphcast.model.rollout import Normalisation, Stepper
from graphcast.model.weights import initial_weights
from graphcast.model.wiring import Wiring
from graphcast.train.examples import Examples
from graphcast.train.loss import Loss

MAX_GRADIENT_NORM = 32


@dataclass(frozen=True)
class Setting:
    examples: Examples
    device: torch.device
    dtype: torch.dtype
    seed: int


class Trainer:
    def __init__(self, architecture: Architecture, setting: Setting) -> None:
        examples, device = setting.examples, setting.device
        self.architecture, self.setting = architecture, setting
        self.weights = {
            name: torch.tensor(array, device=device, requires_grad=True)
            for name, array in initial_weights(
                architecture, examples.channels, seed=setting.seed
            ).items()
        }
        self.wiring = Wiring(architecture.graph(examples.grid), device)
        self.normalisation = Normalisation(examples.channels, device)
        self.loss = Loss(examples.channels, examples.grid, device)
        groups = [
            {"params": [w for w in self.weights.values() if w.ndim == ndim], "weight_decay": decay}
            for ndim, decay in ((2, 0.1), (1, 0.0))
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)

    def update(self, start: int, steps: int, rate: float) -> float:
        """Learn from the rollout that starts at one frame, and return its loss."""
        examples = self.setting.examples
        previous, current, *truths = examples.window(start, steps, self.setting.device)
        weights = {name: weight.to(self.setting.dtype) for name, weight in self.weights.items()}
        stepper = Stepper(Network(weights, self.architecture, self.wiring), self.normalisation)
        state = stepper.start(previous, current, examples.times[start])
        loss = self.loss.of_rollout(stepper, state, truths)
        if not loss.isfinite():
            raise InputError("The loss turned to NaN, so training stopped and wrote nothing.")

        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), MAX_GRADIENT_NORM)
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        self.optimiser.step()
        return loss.item()

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: weight.detach().cpu().numpy() for name, weight in self.weights.items()}
