"""Backpropagate through a forecast a step at a time, so that memory does not grow with the lead."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from graphcast._util.progress import Progress
from graphcast.model.memory import check_room
from graphcast.model.module import Module
from graphcast.model.rollout import Frame, State, Stepper
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step

Objective = Callable[[State], Tensor | None]
"""A state's term in the sum that is differentiated, if it has one. The initial state may too."""
Gradients = tuple[Frame, Frame]  # with respect to the previous frame and the current one


class Adjoint:
    """The gradients of forecasts of so many `steps`, by the model and changes of `first`."""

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
        progress: Progress | None = None,
    ) -> tuple[float, Gradients]:
        """Return the objective's sum and its gradient. `watch` sees only what is differentiated."""
        passes, seen = self._steps * (3 if self._recomputes else 2) - 1, 0

        def report(signal: Signal) -> None:
            nonlocal seen
            seen += signal.site == "mesh_nodes"
            if progress:
                progress(seen / passes / (len(self._backward.network.layers) + 1))

        states = [start, *self._forward.watched_by(report).rollout(start, self._steps - 1)]
        stepper, total = self._backward.watched_by(watch, report), 0.0
        gradients: Gradients = {}, {}
        while states:
            value, gradients = self._step_back(stepper, states.pop(), objective, gradients)
            total += value
        return total, gradients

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
    size, footprint = first.model.architecture, first.model.footprint(first.graph.grid)
    rows = 5 * size.gnn_msg_steps**0.5 * footprint.edges + 16 * footprint.points
    needed = 4 * rows * size.latent_size + 2 * steps * footprint.frame_bytes
    check_room("This gradient", needed, first.device, "GraphCast_small's needs about 6 GB.")
