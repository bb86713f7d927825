"""The lab's settings, and its training."""

from collections import deque
from functools import partial
from typing import Any

import panel as pn
import param

from graphcast import lorenz96
from graphcast_explorer.plots.controls import (
    LiveHTML,
    Part,
    button,
    dropdown,
    progress_html,
    styled,
    toolbar,
)
from graphcast_explorer.session.run import Run
from graphcast_explorer.session.state import State
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.queues import LAB
from graphcast_explorer.views.lorenz96.results import Closures, Lab, Skill, SpaceTime
from graphcast_explorer.views.lorenz96.ring import Ring
from graphcast_explorer.views.old_figure import StagedView

FIGURES = {"Learning": Ring, "Closure": Closures, "Forecast": SpaceTime, "Skill": Skill}
SETTINGS = {"forcing": 130, "coupling": 145, "window": 165, "dt": 130, "neighbours": 170}  # widths


class LorenzView(StagedView):
    mode: Any = param.Selector(objects=list(FIGURES))
    forcing: Any = param.Selector(
        default=20, objects={f"Forcing {f}": f for f in (4, 8, 10, 15, 20, 30, 60)}
    )
    coupling: Any = param.Selector(
        default=1, objects={f"Coupling {h}": h for h in (0, 0.25, 0.5, 1, 2, 4)}
    )
    window: Any = param.Selector(
        default=5, objects={f"Window of {m}": m for m in (1, 2, 5, 10, 20)}
    )
    dt: Any = param.Selector(
        objects={f"Step {dt}": dt for dt in (0.005, 0.01, 0.025, 0.05, 0.1, 0.25)}
    )
    neighbours: Any = param.Selector(objects={"Five neighbours": 5, "Its own X alone": 1})

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.lab = Lab(self._settings)
        self._trained: deque[Lab] = deque(maxlen=4)  # so that settings can be compared
        self._job: Job[Lab] | None = None

    @property
    def needs_a_run(self) -> bool:
        return False

    @property
    def state_problem(self) -> str:
        return ""

    @property
    def subject(self) -> str:
        return "Lorenz 96: " + ", ".join(f"{name} {n}" for name, n in self._settings.items())

    def build(self) -> list[Part]:
        self._train = button("Train", self.train, 80, color="primary", margin=5)
        self._cancel = button("Cancel", self.cancel, 80, css_classes=["cancel-training"], margin=5)
        self._progress = LiveHTML(width=160, align="center")
        modes = styled(pn.widgets.RadioButtonGroup, self.param.mode, margin=5)
        settings = (dropdown(self.param[name], width, margin=5) for name, width in SETTINGS.items())
        return [
            toolbar(modes, pn.HSpacer(), self._progress, self._train, self._cancel),
            toolbar(*settings),
            self.stage,
            self.caption,
        ]

    def draw(self, run: Run | None) -> None:
        if self.lab.settings != self._settings:  # what was learned no longer applies
            self.cancel()
            kept = (lab for lab in list(self._trained) if lab.settings == self._settings)
            self.lab, self._job = next(kept, Lab(self._settings)), None
        job = self._job
        training = bool(job and not job.done)
        self._train.disabled, self._cancel.disabled = training, not training
        self._progress.object = progress_html(
            round(job.progress, 1) if job and training else self.lab.result is not None
        )
        self.problem.text = job.problem if job else ""
        self.caption.text = self.stage.present(
            self.mode, FIGURES[self.mode], lambda f: f.draw(self.lab, training)
        )
        if job and job.ahead:
            self.caption.text = f"Waiting to train: {job.status}."
        elif job and job.cancelled and self.lab.result is None:
            self.caption.text = "The training was cancelled. Train starts it again."

    def train(self) -> None:
        if self._job and not self._job.done:
            return
        settings, self.lab = self._settings, Lab(self._settings)
        key, work = tuple(settings.values()), partial(_train, settings)
        job = self._job = Job(lambda job: LAB.share(job, key, work))

        def report() -> None:
            if self._job is job:
                self.lab = job.result or job.so_far or self.lab
                self._trained.extend([job.result] if job.done and job.result else [])
            self.refresh()

        job.start(report)

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    @property
    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS}


def _train(settings: dict[str, Any], job: Job) -> Lab:
    lab = job.so_far = Lab(settings)

    def watch(done: float, losses: list[float]) -> None:
        lab.losses = losses
        job.advance_to(done)

    options = {name: settings[name] for name in ("window", "dt", "neighbours")}
    lab.result = lorenz96.experiment(lab.system, watch=watch, **options)
    return lab
