"""Compute the gradient of one forecast value with respect to the input and to the messages.

The backward pass goes a step at a time, so that memory does not grow with the lead.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError, check_holds, check_type
from graphcast._util.progress import Progress, unreported
from graphcast.model.changes import Changes, with_changes
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.memory import check_room
from graphcast.model.module import Module
from graphcast.model.rollout import Frame, State, Stepper
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step
from graphcast.probe.gradients.attribution import Gates
from graphcast.probe.gradients.targets import Objective, Target
from graphcast.weather.layouts.names import name_in
from graphcast.weather.meaning import Form, Meaning
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.origin import credited
from graphcast.weather.selection import select
from graphcast.weather.times import STEP, Time
from graphcast.weather.variables import describe

Gradients = tuple[Frame, Frame]  # with respect to the previous frame and the current one


class Adjoint:
    """The backward pass through `steps` steps, with the model and changes of `first`."""

    def __init__(self, first: Step, steps: int) -> None:
        _check_room(first, steps)
        net = self.net = Module(first.model, first.graph).requires_grad_(False)
        self._steps, self._recomputes, self._forward = steps, net.recomputes(), first.stepper
        network = net.stepper(cache=not self._recomputes).network
        self._backward = replace(first.stepper, network=network)
        self._names = first.model.channels.task.weather_inputs

    def __call__(
        self,
        start: State,
        objective: Objective,
        watch: Watcher | None = None,
        on_progress: Progress = unreported,
    ) -> tuple[float, Gradients]:
        """Return the objective's sum and its gradient. `watch` sees only what is differentiated."""
        return deque(self.backwards(start, objective, watch, on_progress), maxlen=1).pop()

    def backwards(
        self, start: State, objective: Objective, watch: Watcher | None, on_progress: Progress
    ) -> Iterator[tuple[float, Gradients]]:
        """Yield the sum so far and its gradient before each step, from the last to the first."""
        passes, seen = self._steps * (3 if self._recomputes else 2) - 1, 0

        def report(signal: Signal) -> None:
            nonlocal seen
            seen += signal.site == "mesh_nodes"
            on_progress(seen / passes / (self.net.model.architecture.layers + 1))

        states = [start, *self._forward.watched_by(report).rollout(start, self._steps - 1)]
        stepper, total = self._backward.watched_by(watch, report), 0.0
        gradients: Gradients = {}, {}
        while states:
            value, gradients = self._step_back(stepper, states.pop(), objective, gradients)
            total += value
            yield total, gradients

    @torch.enable_grad()
    def _step_back(
        self, stepper: Stepper, state: State, objective: Objective, later: Gradients
    ) -> tuple[float, Gradients]:
        """Go back through one step, from the two frames after it to the two before it."""
        previous, current = (
            {name: frame[name].detach().requires_grad_() for name in self._names}
            for frame in (state.previous, state.current)
        )
        start = replace(state, previous=state.previous | previous, current=state.current | current)
        end = stepper.checkpointed_step(start) if self._recomputes else stepper.step(start)
        terms = [objective(end), None if start.step else objective(start)]
        own = [term for term in terms if term is not None]
        pairs = zip((end.previous, end.current), later, strict=True)
        passed = [(frame[name] * given[name]).sum() for frame, given in pairs for name in given]
        torch.stack([*own, *passed]).sum().backward()
        return sum(term.item() for term in own), (_gradients(previous), _gradients(current))


def _gradients(leaves: Frame) -> Frame:
    return {n: torch.zeros_like(v) if v.grad is None else v.grad for n, v in leaves.items()}


def _check_room(first: Step, steps: int) -> None:
    cost = first.model.step_cost(first.graph.grid)
    needed = cost.gradient_bytes + 2 * steps * cost.frame_bytes
    check_room("This gradient", needed, first.device, "Free some, or use a smaller model.")


def differentiate(
    model: Forecaster,
    weather: Sources,
    init: Time | None,
    steps: int,
    target: Target,
    changes: Changes = (),
    *,
    messages: bool = False,
    on_progress: Progress = unreported,
) -> list[xr.Dataset]:
    """Return the result of `Model.sensitivity`, and with `messages` that of `attribute` too."""
    model, weather = model.in_float32(), open_weather(weather)
    target, channels = target.for_model(model.channels), model.channels
    first = with_changes(Step.first_of(model, weather, init, steps), changes)
    adjoint, objective = Adjoint(first, steps), target.objective(first, weather, steps)
    gates = Gates(first, steps) if messages else None
    value, gradients = adjoint(first.state, objective, gates, on_progress)

    about = target.attributes(first, steps) | {"target_value": value}
    gradient, spreads = as_inputs(gradients, first), {}
    for name, field in gradient.items():
        units = " per ".join(
            describe(str(n)).quantity.units or "unit" for n in (target.variable, name)
        )
        field.attrs = Meaning(str(name), units, Form.GRADIENT, target.label).attributes
        stddev = channels.statistic("stddev", str(name))
        spreads[f"{name}_stddev"] = ("level", stddev) if "level" in field.dims else stddev[0]
    found = [levels_ascending(gradient.assign_coords(spreads))]
    found += [gates.contributions()] if gates else []
    return [first.credited(dataset.assign_attrs(about)) for dataset in found]


def as_inputs(frames: tuple[Frame, Frame], first: Step) -> xr.Dataset:
    """Return two frames in the layout of the weather that the forecast starts from."""
    assert first.weather is not None
    names = list(first.model.channels.task.weather_inputs)
    inputs, fields = first.weather[names].sel(time=[first.init - STEP, first.init]), {}
    for name in names:
        values = torch.stack([frame[name].T for frame in frames]).cpu().numpy()
        fields[name] = inputs[name].dims, values.reshape(inputs[name].shape)
    return xr.Dataset(fields, inputs.coords)


def levels_ascending(inputs: xr.Dataset) -> xr.Dataset:
    """Sort the levels only if need be, since that copies every field."""
    is_sorted = "level" not in inputs.dims or inputs.indexes["level"].is_monotonic_increasing
    return inputs if is_sorted else inputs.sortby("level")


def per_stddev(gradient: xr.Dataset, name: str) -> xr.DataArray:
    """Return the target's change, in its units, per standard deviation of an input at a point."""
    return (
        (gradient[name] * gradient[f"{name}_stddev"]).reset_coords(drop=True).drop_attrs(deep=False)
    )


def influence(gradient: xr.Dataset) -> xr.DataArray:
    """Rank the input variables by their influence on a sensitivity's target.

    Args:
        gradient: The result of `Model.sensitivity`.

    Returns:
        One value for each `variable`, the largest first, in the target's SI unit. It is the
        standard deviation that the target would have, to first order, if every value of that
        variable in both frames had independent noise of the variable's own standard deviation.
    """
    wanted = "the result of `Model.sensitivity`"
    check_type(xr.Dataset, wanted, gradient=gradient)
    check_holds([f"{name}_stddev" for name in gradient], wanted, gradient=gradient)
    spreads = [np.linalg.norm(per_stddev(gradient, str(name)).values) for name in gradient]
    ranked = xr.DataArray(spreads, {"variable": list(gradient)}, name="influence")
    return credited(ranked.sortby(-ranked), gradient)


def strongest_input(
    gradient: xr.Dataset, name: str | None, level: int | None
) -> tuple[str, int | None]:
    """Return an input and its level, taking for each that is None the one with most influence."""
    ranked = influence(gradient)["variable"].values.tolist()
    name = ranked[0] if name is None else name_in(gradient, name)
    if name not in ranked:
        raise InputError(f"The gradient has no {name}. It has {', '.join(ranked)}.")
    if "level" not in gradient[name].dims:
        return name, None
    if level is None:
        squares = per_stddev(gradient, name) ** 2
        return name, int(squares.sum(["time", "latitude", "longitude"]).idxmax("level"))
    return name, int(select(gradient, (), [level], "The gradient").level[0])
