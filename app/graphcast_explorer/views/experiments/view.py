"""Choosing an experiment, and running it."""

import time
from functools import partial
from typing import Any

import panel as pn
import param

from graphcast.graph.sphere import Place
from graphcast_explorer.plots.controls import Part, button, styled, toolbar
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import State
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import MODEL
from graphcast_explorer.views.experiments.outcome import Outcome, Trial
from graphcast_explorer.views.experiments.sensitivity import Dependence, Sensitivity, dependence
from graphcast_explorer.views.experiments.setups import SETUPS
from graphcast_explorer.views.old_base import View, field_pickers

FIRST_PLACE = 45.0, 310.0  # in the Atlantic's storm track
READING = (
    "Red is where the change raised the forecast, blue where it lowered it. Faint differences "
    "are coloured strongly."
)


class ExperimentsView(View):
    kind: Any = param.Selector(objects=[setup.title for setup in (*SETUPS, Sensitivity)])

    follows = ("lead", "variable", "level", "place", "running")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.trial: Trial | None = None
        self.dependence: Dependence | None = None
        self._job: Job | None = None
        self._origin: object = None
        self._kind_tried, self._ready = "", 0
        self._until: int | None = None  # the lead up to which the timeline follows it
        self._tried: tuple | None = None
        self._awaiting_control: tuple | None = None
        # Whether or not this tab is in view.
        state.param.watch(self._follow_the_run, ["run", "running"])

    def build(self) -> list[Part]:
        self.setups = {setup.title: setup() for setup in SETUPS}
        self.sensitivity, self._outcome = Sensitivity(self.state), Outcome(self.state, self.refresh)
        self.sensitivity.param.watch(
            self.refresh, ["steps", "source", "source_level", "frame", "region"]
        )
        self._controls = {title: pn.Row(*setup.controls()) for title, setup in self.setups.items()}
        self._controls[Sensitivity.title] = pn.Row(*self.sensitivity.controls)
        self._button = button("", self._start_or_stop, 140, color="primary", margin=5)
        kinds = styled(pn.widgets.RadioButtonGroup, self.param.kind, align="center")
        self._stage = pn.Column(sizing_mode="stretch_both")
        return [
            toolbar(kinds, pn.HSpacer(), *field_pickers(self.state, tight=True)),
            toolbar(pn.Spacer(width=5), *self._controls.values(), self._button),
            self._stage,
            self.caption,
        ]

    @property
    def busy(self) -> bool:
        return bool(self._awaiting_control or (self._job and not self._job.done))

    @property
    def detail(self) -> param.Parameterized:
        return self.setups.get(self.kind, self.sensitivity)

    @property
    def has_a_result(self) -> bool:
        """Of what is chosen now, so that running that again would give the same."""
        return self._tried == self._choice() and not (self._job and self._job.cancelled)

    def _choice(self) -> tuple:
        if self.state.run is None:
            return ()
        run, place = self.state.run, self.state.place or FIRST_PLACE
        if self.kind == Sensitivity.title:
            return run.origin, self._target()
        return run.origin, self.setups[self.kind].change(run.model, place)[0]

    def draw(self, run: Run) -> None:
        if run.origin != self._origin:
            self._forget()
        for setup in self.setups.values():
            setup.suit(run.model)
        for title, controls in self._controls.items():
            controls.visible = title == self.kind
        self._button.label = "Stop" if self.busy else "Run experiment"
        problem = self._job.problem if self._job else ""
        trial = self.trial if self._kind_tried == self.kind else None
        if self.kind == Sensitivity.title:
            # A result for another field, lead or place gives way to the invitation to run again.
            found = (
                self.dependence
                if self.dependence and self.dependence.asked == self._target()
                else None
            )
            layout, caption = self.sensitivity.layout, self.sensitivity.draw(run, found)
        else:
            layout = self._outcome.layout
            caption = self._reading(trial) if trial else self.setups[self.kind].hint
            problem = self._outcome.draw(run, trial, self._ready, not self.busy) or problem
        if layout not in self._stage.objects:
            self._stage[:] = [layout]
        self.problem.text = self.state.problem or problem
        self.caption.text = self._progress() if self.busy else caption

    def start(self, until: int | None = None) -> None:
        state, run = self.state, self.state.run
        if self.busy or run is None:
            return
        self._until = until
        is_local = self.kind in (Sensitivity.title, "Add a bump") or getattr(
            self.setups[self.kind], "extent", False
        )
        place = state.place or FIRST_PLACE
        if self.kind == Sensitivity.title:
            target = self._target()
            key, work = (run.origin, target), partial(dependence, run, *target)
            self._launch(Job(lambda job: MODEL.share(job, key, work)))
        else:
            self._awaiting_control = self.setups[self.kind].change(run.model, place)
            self._origin, self.trial, self._job = run.origin, None, None
            self._kind_tried, self._ready = self.kind, 0
            if state.running or state.computed < state.steps:
                state.start()
            else:
                self._follow_the_run()
        if is_local:
            state.place = place
        self._tried = self._choice()
        self.refresh()

    def show_result(self) -> None:
        """The timeline stays at the lead that it is at, or on its way to."""
        state = self.state
        if not self.has_a_result:
            self.cancel()
            self._job = None
            self.start(until=state.follow_until if state.running else state.lead)

    def cancel(self) -> None:
        if self._awaiting_control:
            self._awaiting_control = self._tried = None
            self.state.cancel()
        if self._job:
            self._job.cancel()

    def _start_or_stop(self) -> None:
        if self.busy:
            self.cancel()
        else:
            self.start()

    def _follow_the_run(self, *_: object) -> None:
        state, run = self.state, self.state.run
        if run is None or run.origin != self._origin:
            self._forget()
        elif self._awaiting_control and not state.running:
            setup, self._awaiting_control = self._awaiting_control, None
            if state.computed == state.requested:  # else it was cancelled, or failed
                trial = self.trial = Trial.beside(run, *setup)
                steps, state.lead = min(state.steps, state.computed), 0
                self._launch(Job(lambda job: trial.compute(steps, job)), trial)
        else:
            return
        self.refresh()

    def _forget(self) -> None:
        if self._job:
            self._job.cancel()
        self._origin = self.state.run and self.state.run.origin
        self.trial = self.dependence = self._job = self._awaiting_control = self._tried = None

    def _launch(self, job: Job, trial: Trial | None = None) -> None:
        self._job, self._origin, next_look = job, self.state.run.origin, time.monotonic() + 2

        def report() -> None:
            nonlocal next_look
            if self._job is not job or not (job.done or time.monotonic() > next_look):
                return
            next_look = time.monotonic() + 2  # three maps a frame would starve the work
            self.dependence = job.result or self.dependence
            following = self.state.lead == self._ready
            if trial and len(trial.changed.frames) > self._ready:
                self._ready = len(trial.changed.frames)
                if following:
                    self.state.lead = min(
                        self._ready, self.state.computed, self._until or self._ready
                    )
            self.refresh()

        job.start(report)

    def _target(self) -> tuple[str, int, Place, int]:
        state = self.state
        return state.variable, state.level, state.place or FIRST_PLACE, self.sensitivity.steps

    def _reading(self, trial: Trial) -> str:
        steps, stopped = len(trial.changed.frames), self._job and self._job.cancelled
        if stopped or self.state.lead > steps:
            return (
                f"The experiment {'was stopped' if stopped else 'ends'} at +{6 * steps} h. Run "
                "experiment takes it further."
            )
        return READING

    def _progress(self) -> str:
        if self._awaiting_control or not self._job:
            return "First the control: the forecast with nothing changed…"
        return f"Running the experiment… {self._job.status}"
