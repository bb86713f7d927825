"""Define the base class of changes to a forecast. `graphcast.probe` has the subclasses."""

from collections.abc import Sequence
from dataclasses import replace

from graphcast.model.rollout import State, Stepper
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step


class Change:
    """A change to a forecast's initial state, to each step's result, or inside the network.

    Its effect must depend only on its attributes, since they go into the forecast's digest.
    """

    def initial_state(self, step: Step) -> State:
        return step.state

    def stepper(self, step: Step) -> Stepper:
        """Return what takes each step. `step` has the changed initial state."""
        return step.stepper

    def watcher(self, step: Step) -> Watcher | None:
        return None


def with_changes(
    step: Step, changes: Sequence[Change], watch: Watcher | None = None
) -> tuple[Step, Watcher]:
    """Return the step with its state and stepper changed, and a watcher for the other changes."""
    for change in changes:
        step = replace(step, state=change.initial_state(step))
        step = replace(step, stepper=change.stepper(step))
    watchers = list(filter(None, [*(change.watcher(step) for change in changes), watch]))

    def watch_all(signal: Signal) -> None:
        for watcher in watchers:
            watcher(signal)

    return step, watch_all
