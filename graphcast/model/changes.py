"""Define `Change`, with its kinds `Hook`, `Noise` and `ShiftNoise`. `probe` has the others."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from graphcast._util.errors import InputError, check_count, is_number, one_or_several, shown
from graphcast._util.identity import pin
from graphcast.model.forecaster import Forecaster
from graphcast.model.networks.interface import Architecture
from graphcast.model.noise import Draw, check_seed
from graphcast.model.rollout import State, Stepper
from graphcast.model.signals import Signal, Site, Watcher
from graphcast.model.step import Step
from graphcast.weather.grids import CONTROL
from graphcast.weather.opening import Sources
from graphcast.weather.times import Time

Numbers = int | Iterable[int]


class Change:
    """A change to a forecast's initial state, to each step's result, or inside the network.

    Its effect must depend only on its attributes, since they go into the forecast's digest.
    Each kind in this package has a `pin`, which keeps that digest through renames.
    """

    is_of_one_training: ClassVar[bool] = False  # true if it names one training's latent channels

    @property
    def other_initial_times(self) -> tuple[np.datetime64, ...]:
        """The other initial times whose frames the change reads, and which enter its digest."""
        return ()

    def initial_state(self, step: Step) -> State:
        return step.state

    def stepper(self, step: Step) -> Stepper:
        """Return the stepper for the changed run. `step` has the changed initial state."""
        return step.stepper

    def watcher(self, step: Step) -> Watcher | None:
        return None


@dataclass(frozen=True)
class Hook(Change):
    """A change that calls a function at one site of the network, in every step.

    Args:
        site: "grid_nodes", "encoder_messages", "mesh_nodes", "decoder_messages" or "output";
            or in GraphCast "processor_messages", and in WeatherNext 2 "attention".
        function: It gets a `Signal`, which has the `step`, `layer`, `rows` and `values`. It may
            change the values in place, or return others of their shape. Gradients pass through it.
        layers: One layer or several. The default is all in which the site occurs.
    """

    site: Site
    function: Callable[[Signal], Any]
    layers: Numbers | None = None

    def watcher(self, step: Step) -> Watcher:
        layers = layers_of(self.site, self.layers, step.model.architecture)
        if not _takes(self.function, 1):
            raise InputError(f"Expected a function of a signal, got {self.function!r}.")

        def watch(signal: Signal) -> None:
            if signal.site != self.site or signal.layer not in layers:
                return
            # A copy, since after a skipped layer it is the tensor that the function saw before.
            given = signal.values = signal.values.clone()
            result = self.function(signal)
            result = signal.values if result is None else result
            if tuple(np.shape(result)) != tuple(given.shape):
                raise InputError(
                    f"Expected the function to return None, or {self.site} of shape "
                    f"{tuple(given.shape)}; got shape {tuple(np.shape(result))}."
                )
            result = torch.as_tensor(result).to(given)
            signal.values = result if torch.is_grad_enabled() else result.detach()

        return watch


pin(Hook, "Hook", "site", "function", "layers")


@dataclass(frozen=True, eq=False)
class Noise(Change):
    """A change that sets the random values of a network such as WeatherNext 2.

    Args:
        values: The noise on (step, value), with a row for each step from the first. One row without
            that axis serves all steps. Gradients pass to a tensor.
        seed: Without `values`, the seed of the ensemble whose noise is taken.
        member: The number of that ensemble's member.
    """

    values: ArrayLike | Tensor | None = None
    seed: int = 0
    member: int = 0

    def stepper(self, step: Step) -> Stepper:
        step.model.check_has_noise()
        check_seed(self.seed)
        check_count(0, 10**9, member=self.member)
        if self.values is None:
            return replace(step.stepper, noise=Draw(int(self.seed), int(self.member)))
        if self.seed or self.member:
            raise InputError("Expected the noise's `values`, or a `seed` and `member`; got both.")
        values = self._checked(step.model.architecture.noise_size)

        def of_step(_init: np.datetime64, number: int, _size: int) -> Tensor:
            if values.ndim == 2 and number > len(values):
                raise InputError(f"The noise ends at step {len(values)}, before step {number}.")
            return values if values.ndim == 1 else values[number - 1]

        return replace(step.stepper, noise=of_step)

    def _checked(self, size: int) -> Tensor:
        wanted = f"Expected finite noise on (step, value), with {size} values in each step"
        try:
            given = self.values
            values = given if isinstance(given, Tensor) else torch.tensor(np.array(given, "f4"))
        except (TypeError, ValueError):
            raise InputError(f"{wanted}, got {shown(self.values)}.") from None
        if values.shape[values.ndim > 1 :] != (size,):
            raise InputError(f"{wanted}, got the shape {tuple(values.shape)}.")
        if not values.isfinite().all():
            raise InputError(f"{wanted}, got NaN or infinity.")
        return values


pin(Noise, "Noise", "values", "seed", "member")


@dataclass(frozen=True)
class ShiftNoise(Change):
    """A change that moves one of the random values of a network such as WeatherNext 2.

    Args:
        index: Which value, counting from 0.
        by: What is added to it, in standard deviations.
        steps: In how many steps from the first, or None for all.
    """

    index: int
    by: float = 1.0
    steps: int | None = 1

    def stepper(self, step: Step) -> Stepper:
        step.model.check_has_noise()
        check_count(0, step.model.architecture.noise_size - 1, index=self.index)
        check_count(1, 10**9, steps=1 if self.steps is None else self.steps)
        if not is_number(self.by, -100, 100):
            raise InputError(f"Expected a shift of −100 to 100, got {shown(self.by)}.")
        drawn = step.stepper.noise

        def shifted(init: np.datetime64, number: int, size: int) -> Tensor:
            values = drawn(init, number, size).clone()
            values[self.index] += self.by * (self.steps is None or number <= self.steps)
            return values

        return replace(step.stepper, noise=shifted)


pin(ShiftNoise, "ShiftNoise", "index", "by", "steps")


NodeFunction = Callable[[int, int, Tensor], Tensor | None]
"""A function of the step from 1, the layer from 0, and the (node, channel) state after it."""
Changes = Change | NodeFunction | Iterable[Change | NodeFunction]


def as_changes(changes: Changes) -> list[Change]:
    def on_the_mesh(function: NodeFunction) -> Hook:
        if not _takes(function, 3):
            raise InputError(
                "Expected a function of (step, layer, nodes). One of a signal needs a `probe.Hook`."
            )
        return Hook("mesh_nodes", lambda signal: function(signal.step, signal.layer, signal.values))

    if isinstance(changes, Mapping):
        raise InputError("Only `experiment`, `forecast` and `ensemble` take changes by name.")
    listed = one_or_several(changes, "a change from `graphcast.probe` or a function")
    if odd := [
        c for c in listed if isinstance(c, type) or not (isinstance(c, Change) or callable(c))
    ]:
        raise InputError(f"Expected a change from `graphcast.probe` or a function, got {odd[0]!r}.")
    return [change if isinstance(change, Change) else on_the_mesh(change) for change in listed]


def runs_of(changes: Changes | Mapping[str, Changes]) -> dict[str, list[Change]]:
    """Return the changes of each run of an experiment, beginning with its control."""
    named = changes if isinstance(changes, Mapping) else {"experiment": changes}
    if not named:
        raise InputError("Expected changes by their names, got an empty dictionary.")
    if not all(isinstance(name, str) and name != CONTROL for name in named):
        raise InputError(
            f'Expected runs whose names are text, and not "{CONTROL}", which is added.'
        )
    return {CONTROL: []} | {name: as_changes(own) for name, own in named.items()}


def describe_changes(changes: Iterable[Change]) -> str:
    """Return the changes as they would be typed, but for arguments such as datasets."""

    def written(value: object) -> str:
        return str(value) if isinstance(value, tuple | list) else shown(value)

    def in_words(change: Change) -> str:
        own = (
            f"{name}={written(value)}"
            for name, value in vars(change).items()
            if written(value) != written(getattr(type(change), name, ...))
        )
        return f"{type(change).__name__}({', '.join(own)})"

    return "; ".join(map(in_words, changes))


def with_changes(step: Step, changes: Changes) -> Step:
    """Return the step with the changes. Only the first step has an initial state to change."""
    listed = as_changes(changes)
    for change in listed:
        if step.number == 1:
            step = replace(step, state=change.initial_state(step))
        step = replace(step, stepper=change.stepper(step))
    watchers = filter(None, [change.watcher(step) for change in listed])
    return replace(step, stepper=step.stepper.watched_by(*watchers))


def changed_step(
    model: Forecaster, weather: Sources, init: Time | None, number: int, changes: Changes
) -> Step:
    """Return step `number` of a forecast that has the changes from its start."""
    return with_changes(Step.first_of(model, weather, init, number), changes).at(number)


def seeded(model: Forecaster, seed: int) -> tuple[Change, ...]:
    """Return the changes that give a single forecast this seed. Without any, it has seed 0."""
    model.check_seed(seed)
    return (Noise(seed=int(seed)),) if seed else ()


def _takes(function: Callable, arguments: int) -> bool:
    try:
        signature(function).bind(*range(arguments))
    except TypeError:
        return False
    except ValueError:  # some built-in functions have no signature
        pass
    return True


def layers_of(site: Site, layers: Numbers | None, architecture: Architecture) -> list[int]:
    """Return the chosen layers in order, or with None all those in which the site occurs."""
    known = architecture.sites
    if not (isinstance(site, str) and site in known):
        raise InputError(f"Expected a site of {', '.join(known)}; got {site!r}.")
    own = known[site]
    offer = f"from {own[0]} to {own[-1]}" if len(own) > 2 else " or ".join(map(str, own))
    wanted = f"layers {offer} for {site}"
    listed = one_or_several(own if layers is None else layers, wanted)
    if not (listed and all(is_number(layer) and layer in own for layer in listed)):
        raise InputError(f"Expected {wanted}, got {shown(layers)}.")
    return sorted(set(map(int, listed)))
