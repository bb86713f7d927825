"""What all changes to a forecast have in common. `graphcast.probe` has the kinds of change."""

from collections.abc import Sequence
from dataclasses import replace

from graphcast.model.rollout import State
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step


class Change:
    """Its attributes are all that its effect depends on, since they identify its forecast."""

    def initial_state(self, step: Step) -> State:
        return step.state

    def watcher(self, step: Step) -> Watcher | None:
        return None


def with_changes(
    step: Step, changes: Sequence[Change], watch: Watcher | None = None
) -> tuple[Step, Watcher]:
    """Return the first step as the changes leave it, and the watcher that makes the rest."""
    for change in changes:
        step = replace(step, state=change.initial_state(step))
    watchers = list(filter(None, [*(change.watcher(step) for change in changes), watch]))

    def watch_all(signal: Signal) -> None:
        for watcher in watchers:
            watcher(signal)

    return step, watch_all
