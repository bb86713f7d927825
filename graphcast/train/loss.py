"""Compute the training loss of the GraphCast paper."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from graphcast.graph import Grid
from graphcast.model.channels import Channels
from graphcast.model.rollout import Frame, State
from graphcast.weather.variables import describe


class Loss:
    """Squared error in units of each output's scale, weighted by area, pressure and variable."""

    def __init__(self, channels: Channels, grid: Grid, device: torch.device) -> None:
        areas = np.repeat(grid.row_areas(), grid.shape[1])
        self.point_weights = torch.tensor(areas / areas.sum(), dtype=torch.float32, device=device)
        self.column_weights = {}
        for name in channels.outputs:
            pressure = np.array(channels.task.pressure_levels if channels.is_aloft(name) else [1])
            weights = (
                describe(name).loss_weight
                * pressure
                / pressure.sum()
                / channels.output_scale(name) ** 2
            )
            self.column_weights[name] = torch.tensor(weights, dtype=torch.float32, device=device)

    def of_frame(self, predicted: Frame, truth: Frame) -> Tensor:
        terms = [
            self.point_weights @ (predicted[name] - truth[name]).square() @ weights
            for name, weights in self.column_weights.items()
            if name in truth
        ]
        return torch.stack(terms).sum()

    def of_rollout(
        self, step: Callable[[State], State], state: State, truths: Sequence[Frame]
    ) -> Tensor:
        """Return the mean loss of a rollout, with gradients through the fed-back predictions."""
        losses = []
        for truth in truths:
            state = step(state)
            losses.append(self.of_frame(state.current, truth))
        return torch.stack(losses).mean()
