"""Compute the training loss: GraphCast's squared error, or the CRPS of a network with noise."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast.graph import Grid
from graphcast.model.channels import Channels
from graphcast.model.module import Module
from graphcast.model.rollout import UNMASKED, Frame, State, filled
from graphcast.weather.variables import describe

_ROUGHNESS_WEIGHT, _NEGATIVE_WEIGHT = 0.5, 10.0
_RESPONSE_WEIGHT = 4.0
# These respond mostly with fast gravity waves, which would dominate the loss of twins.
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


def errors_of(members: Sequence[Frame], truth: Frame, channels: Channels) -> Frame:
    """Return the errors on (member, point, level), of the outputs that have a truth.

    The sea's temperature is filled as the input is. A cyclone's measure has no error where the
    truth has no value.
    """
    truth, errors = filled(truth, channels), {}
    members = [filled(member, channels) for member in members]
    for name in (name for name in channels.outputs if name in truth):
        predicted = torch.stack([own.get(UNMASKED.format(name), own[name]) for own in members])
        true = truth[name].to(predicted.device)
        errors[name] = predicted - true
        if describe(name).only:
            errors[name] = errors[name].masked_fill(true.isnan(), 0)
    return errors


def point_losses(errors: Tensor, is_crps: bool) -> Tensor:
    """Return the mean squared error or the fair CRPS, over the first axis."""
    if not is_crps:
        return errors.square().mean(0)
    pairs = [(a - b).abs() for a, b in combinations(errors, 2)]
    return errors.abs().mean(0) - sum(pairs) / (2 * len(pairs) or 1)


class Loss:
    """The loss that a network is trained on, weighted by area, pressure and variable.

    For GraphCast it is the squared error. For WeatherNext 2 it is the fair CRPS of members with
    their own noise, (|a − y| + |b − y| − |a − b|) / 2 for two. An error is in units of the standard
    deviation of a 6-hour change.

    Args:
        net: The result of `Model.module`.
        penalties: Whether negative water, and grid-scale noise in the other fields, cost extra.
            With the CRPS, so does each member's error in a global mean.
        squared: Whether a network with noise is scored by its squared error in place of the CRPS.

    Attributes:
        members: The number of rollouts from each start that training needs.
    """

    def __init__(self, net: Module, penalties: bool = False, squared: bool = False) -> None:
        channels, grid, device = net.model.channels, net.graph.grid, net.device
        self.channels, self.shape, self.penalties = channels, grid.shape, penalties
        self.is_crps = bool(net.model.architecture.noise_size) and not squared
        self.members, self.power = (2, 1) if self.is_crps else (1, 2)
        self.point_weights = torch.tensor(area_weights(grid), dtype=torch.float32, device=device)
        self.column_weights = {}
        for name in channels.outputs:
            weights = channels.loss_weight(name) * level_weights(channels.levels(name))
            weights /= channels.output_scale(name) ** self.power
            self.column_weights[name] = torch.tensor(weights, dtype=torch.float32, device=device)

    def __call__(self, state: State | Sequence[State], truth: Frame) -> Tensor:
        """Return the loss of a state's latest frame, against a true frame on any device.

        The CRPS takes a list of the members' states. That of a single one is its absolute error,
        and training on that would teach the network to ignore its noise.
        """
        states: list = list(state) if isinstance(state, list | tuple) else [state]
        if not (
            states and all(isinstance(s, State) for s in states) and isinstance(truth, Mapping)
        ):
            raise InputError("Expected a state and one true frame, such as `truths[0]`.")
        frames = [own.current for own in states]
        loss = self._size(errors := errors_of(frames, truth, self.channels))
        if self.penalties and self.is_crps:
            loss = loss + self._of_global_means(errors)
        return loss + self._penalty(frames, errors) if self.penalties else loss

    def of_frames(self, members: Sequence[Frame], truth: Frame) -> Tensor:
        return self._size(errors_of(members, truth, self.channels))

    def of_rollout(
        self,
        steps: Sequence[Callable[[State], State]],
        state: State,
        truths: Sequence[Frame],
        twin: tuple[State, Sequence[Frame]] | None = None,
    ) -> Tensor:
        """Return the mean loss of a rollout, with gradients through the fed-back predictions.

        Each member has one of the `steps`. A twin adds the error of the difference between the two
        runs, in which the error that they share cancels.
        """

        def advanced(states: list[State]) -> list[State]:
            return [step(own) for step, own in zip(steps, states, strict=True)]

        def errors(states: list[State], truth: Frame) -> Frame:
            return errors_of([own.current for own in states], truth, self.channels)

        losses, states = [], [state] * len(steps)
        changed, changed_truths = ([twin[0]] * len(steps), twin[1]) if twin else ([], truths)
        for truth, changed_truth in zip(truths, changed_truths, strict=True):
            loss = self(states := advanced(states), truth)
            if changed:
                ours, others = (
                    errors(states, truth),
                    errors(changed := advanced(changed), changed_truth),
                )
                loss = loss + self._of_response({n: others[n] - ours[n] for n in ours})
            losses.append(loss)
        return torch.stack(losses).mean()

    def _size(self, errors: Frame) -> Tensor:
        terms = [
            self.point_weights.to(e)
            @ point_losses(e, self.is_crps)
            @ self.column_weights[name].to(e)
            for name, e in errors.items()
        ]
        return torch.stack(terms).sum()

    def _of_response(self, errors: Frame) -> Tensor:
        weights = {name: _RESPONSE_WEIGHTS.get(name, _RESPONSE_WEIGHT) for name in errors}
        return self._size({name: weights[name] ** 0.5 * error for name, error in errors.items()})

    def _penalty(self, members: Sequence[Frame], errors: Frame) -> Tensor:
        return self._size(
            {
                name: _NEGATIVE_WEIGHT**0.5
                * torch.stack([own[name] for own in members]).clamp(max=0)
                if name in _WATER
                else _ROUGHNESS_WEIGHT**0.5 * self._laplacian(error)
                for name, error in errors.items()
            }
        )

    def _of_global_means(self, errors: Frame) -> Tensor:
        """Return the members' mean absolute error in the global means.

        The CRPS of single points would otherwise be met by shifting each member's whole globe.
        """
        terms = [
            (self.point_weights.to(e) @ e).abs().mean(0) @ self.column_weights[name].to(e)
            for name, e in errors.items()
        ]
        return torch.stack(terms).sum()

    def _laplacian(self, values: Tensor) -> Tensor:
        """Return the five-point Laplacian in grid steps, which is large only for short waves."""
        rows = values.unflatten(1, self.shape)
        padded = torch.cat([rows[:, :1], rows, rows[:, -1:]], 1)
        around = rows.roll(1, 2) + rows.roll(-1, 2) + padded[:, :-2] + padded[:, 2:]
        return (around - 4 * rows).flatten(1, 2)
