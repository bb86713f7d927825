"""Build a model's network for a grid, within the memory that is free, and keep it for reuse."""

import threading

import torch

from graphcast.graph import Grid
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.hardware.devices import suggest_bfloat16
from graphcast.model.hardware.memory import check_room, spend, what_would_fit
from graphcast.model.networks.official import OFFICIAL
from graphcast.model.networks.wiring import Wiring
from graphcast.model.rollout import Normalisation, Stepper

_WIDE_LATENT = 256  # a narrower network spends less in products, and gains little from bfloat16


class StepperCache:
    """The stepper for the grid that was last used. With `may_suggest`, it may advise bfloat16."""

    def __init__(
        self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype, may_suggest: bool
    ) -> None:
        self._checkpoint, self._device, self._dtype = checkpoint, device, dtype
        self._may_suggest, self._building = may_suggest, threading.Lock()
        self._stepper: Stepper | None = None

    def on(self, grid: Grid, model_name: str) -> Stepper:
        """Return the stepper for the grid, or raise `InputError` if a step would not fit."""
        architecture, channels = self._checkpoint.architecture, self._checkpoint.channels
        device, dtype = self._device, self._dtype
        cost = architecture.cost(grid.size, channels.output_width, dtype)

        def advice() -> str:
            costs = {name: design.cost(dtype) for name, design in OFFICIAL.items()}
            return what_would_fit(cost, device, costs)

        with self._building:
            if self._stepper and self._stepper.network.wiring.grid != grid:
                self._stepper = None  # frees the old cache before the new one is budgeted
            check_room(f"A step of {model_name}", cost.step_bytes, device, advice)
            if self._stepper is None:
                if self._may_suggest and architecture.latent_size >= _WIDE_LATENT:
                    suggest_bfloat16()
                rows, cache_bytes = spend(cost, architecture.latent_size, dtype, device)
                wiring = Wiring(architecture.graph(grid), device, rows)
                weights = self._checkpoint.tensors(device, dtype)
                network = architecture.network(weights, channels, wiring, cache_bytes)
                self._stepper = Stepper(network, Normalisation(channels, device))
            return self._stepper
