"""Compute the training loss of the GraphCast paper."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast.graph import Grid
from graphcast.model.module import Module
from graphcast.model.rollout import Frame, State
from graphcast.weather.variables import describe

_ROUGHNESS_WEIGHT, _NEGATIVE_WEIGHT = 0.5, 10.0
_RESPONSE_WEIGHT = 4.0
# These respond mostly with fast gravity waves, which would drown all else that twins teach.
_RESPONSE_WEIGHTS = {"geopotential": 0.3, "mean_sea_level_pressure": 0.3}
_WATER = "specific_humidity", "total_precipitation_6hr"


def area_weights(grid: Grid) -> np.ndarray:
    """Return each point's share of the loss, which is its share of the area."""
    areas = grid.point_areas()
    return areas / areas.sum()


def level_weights(levels: Sequence[int]) -> np.ndarray:
    """Return each level's share of a variable's loss, which is in proportion to its pressure."""
    pressure = np.maximum(levels, 1)  # a surface variable has the one level 0
    return pressure / pressure.sum()


class Loss:
    """The paper's loss: the squared error, weighted by area, pressure and variable.

    An error is in units of the standard deviation of a 6-hour change.

    Args:
        net: The result of `Model.module`.
        penalties: Whether negative water, and grid-scale noise in the other fields, cost extra.
    """

    def __init__(self, net: Module, penalties: bool = False) -> None:
        channels, grid, device = net.model.channels, net.graph.grid, net.device
        self.shape, self.penalties = grid.shape, penalties
        self.point_weights = torch.tensor(area_weights(grid), dtype=torch.float32, device=device)
        self.column_weights = {}
        for name in channels.outputs:
            weights = describe(name).loss_weight * level_weights(channels.levels(name))
            weights /= channels.output_scale(name) ** 2
            self.column_weights[name] = torch.tensor(weights, dtype=torch.float32, device=device)

    def __call__(self, state: State, truth: Frame) -> Tensor:
        """Return the loss of a state's latest frame, against a true frame on any device."""
        if not (isinstance(state, State) and isinstance(truth, Mapping)):
            raise InputError("Expected a state and one true frame, such as `truths[0]`.")
        errors = self._errors(state.current, truth)
        loss = self._size(errors)
        return loss + self._penalty(state.current, errors) if self.penalties else loss

    def of_frame(self, predicted: Frame, truth: Frame) -> Tensor:
        return self._size(self._errors(predicted, truth))

    def of_rollout(
        self,
        step: Callable[[State], State],
        state: State,
        truths: Sequence[Frame],
        twin: tuple[State, Sequence[Frame]] | None = None,
    ) -> Tensor:
        """Return the mean loss of a rollout, with gradients through the fed-back predictions.

        A twin adds the error of the difference between the two runs, in which the error that they
        share cancels.
        """
        losses = []
        changed, changed_truths = twin or (None, truths)
        for truth, changed_truth in zip(truths, changed_truths, strict=True):
            state = step(state)
            loss = self(state, truth)
            if changed:
                changed, errors = step(changed), self._errors(state.current, truth)
                others = self._errors(changed.current, changed_truth)
                loss = loss + self._of_response({n: others[n] - errors[n] for n in errors})
            losses.append(loss)
        return torch.stack(losses).mean()

    def _errors(self, predicted: Frame, truth: Frame) -> Frame:
        names = (name for name in self.column_weights if name in truth)
        return {name: predicted[name] - truth[name].to(predicted[name].device) for name in names}

    def _size(self, errors: Frame) -> Tensor:
        terms = [
            self.point_weights.to(error) @ error.square() @ self.column_weights[name].to(error)
            for name, error in errors.items()
        ]
        return torch.stack(terms).sum()

    def _of_response(self, errors: Frame) -> Tensor:
        weights = {name: _RESPONSE_WEIGHTS.get(name, _RESPONSE_WEIGHT) for name in errors}
        return self._size({name: weights[name] ** 0.5 * error for name, error in errors.items()})

    def _penalty(self, predicted: Frame, errors: Frame) -> Tensor:
        return self._size(
            {
                name: _NEGATIVE_WEIGHT**0.5 * predicted[name].clamp(max=0)
                if name in _WATER
                else _ROUGHNESS_WEIGHT**0.5 * self._laplacian(error)
                for name, error in errors.items()
            }
        )

    def _laplacian(self, values: Tensor) -> Tensor:
        """Return the five-point Laplacian in grid steps, which is large only for short waves."""
        rows = values.unflatten(0, self.shape)
        padded = torch.cat([rows[:1], rows, rows[-1:]])
        around = rows.roll(1, 1) + rows.roll(-1, 1) + padded[:-2] + padded[2:]
        return (around - 4 * rows).flatten(0, 1)
