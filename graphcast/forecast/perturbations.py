"""The changes that turn a forecast into a member of an ensemble.

WeatherNext 2's members differ in their noise. In a network without noise, a member multiplies each
step's predicted change by 1 + size × r. The random field r is clipped at ±2, and is the same for
all variables and levels. Its correlation is exp(−d²/2L²) in space and exp(−t/τ) in time, with
L = 700 km and τ = 12 h. It depends only on the seed, the member's number and the initial time. A
variable that the model predicts but does not take in has no tendency, and is not perturbed.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast._util.identity import pin
from graphcast.graph.sphere import EARTH_RADIUS_KM
from graphcast.model.changes import Change
from graphcast.model.noise import date_seed
from graphcast.model.rollout import State, Stepper
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step
from graphcast.weather.times import STEP

LENGTH_KM, HOURS, LIMIT = 700, 12, 2  # of the random field's correlation; its largest value
_WAVES, _ROWS = 200, 16_384


@dataclass(frozen=True)
class PerturbedTendencies(Change):
    """A change that multiplies each step's predicted change by 1 + `size` × a random field."""

    seed: int
    number: int
    size: float

    def watcher(self, step: Step) -> Watcher:
        channels, init, device = step.model.channels, step.init, step.device
        points = torch.tensor(step.graph.grid_xyz, dtype=torch.float32, device=device)
        # A variable that is no input is predicted as a value, and so has no tendency.
        changes = [name in channels.task.input_variables for name in channels.outputs]
        columns = np.repeat(changes, [channels.width(name) for name in channels.outputs])
        sizes = torch.tensor(self.size * columns, dtype=torch.float32, device=device)

        def watch(signal: Signal) -> None:
            if signal.site == "output":
                field = self.field(points, init, signal.step).clamp(-LIMIT, LIMIT)
                signal.values = signal.values * torch.outer(field, sizes).add_(1)

        return watch

    def field(self, points: Tensor, init: np.datetime64, step: int) -> Tensor:
        """Return a Gaussian field of unit variance at the unit vectors `points`.

        It is a sum of plane waves, whose complex amplitudes follow a first-order autoregression.
        Drawing from the start each time makes a resumed member the same as an unbroken one.
        """
        random = np.random.default_rng([self.seed, self.number, date_seed(init)])
        wavevectors = random.normal(0, EARTH_RADIUS_KM / LENGTH_KM, (3, _WAVES))
        memory, shocks = np.exp(-6 / HOURS), random.normal(size=(step, _WAVES, 2)) @ [1, 1j]
        shocks[1:] *= np.sqrt(1 - memory**2)
        waves = (memory ** np.arange(step)[::-1, None] * shocks).sum(0) / np.sqrt(_WAVES)
        k, phases, amplitudes = (
            torch.tensor(values, dtype=torch.float32, device=points.device)
            for values in (wavevectors, np.angle(waves), abs(waves))
        )
        # Sums and not matrix products, whose rounding can depend on the number of threads.
        angles = (
            torch.addcmul(phases, x, k[0]).addcmul_(y, k[1]).addcmul_(z, k[2])
            for x, y, z in points.T[..., None].split(_ROWS, dim=1)
        )
        return torch.cat([angle.cos_().mul_(amplitudes).sum(1) for angle in angles])


pin(PerturbedTendencies, "PerturbedTendencies", "seed", "number", "size")


@dataclass(frozen=True)
class LaggedStart(Change):
    """A change that starts from an earlier forecast's state at the initial time."""

    start: np.datetime64

    @property
    def other_initial_times(self) -> tuple[np.datetime64, ...]:
        return (self.start,)

    def initial_state(self, step: Step) -> State:
        assert step.weather is not None
        steps = int((step.init - self.start) // STEP)
        first = Step.first_of(step.model, step.weather, self.start, steps + 1)
        earlier = replace(first, stepper=step.stepper).at(steps + 1)
        return replace(earlier.state, init=step.init)


pin(LaggedStart, "LaggedStart", "start")


@dataclass(frozen=True)
class OtherTraining(Change):
    """A change that takes the weights of another of the model's trainings, by their digest."""

    digest: str

    def stepper(self, step: Step) -> Stepper:
        checkpoint = step.model.checkpoint
        file = checkpoint.other_trainings[checkpoint.other_digests.index(self.digest)]
        if (other := checkpoint.other_training(file)).digest != self.digest:
            raise InputError(f"{file} changed while it was in use. Load the model again.")
        return replace(step.stepper, network=step.network_of(other))


pin(OtherTraining, "OtherTraining", "digest")
