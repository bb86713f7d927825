"""What the Lorenz 96 tab's figures share: one training, and its buttons."""

from functools import cached_property
from typing import Any, cast

import panel as pn

from graphcast_explorer.analysis.closures import Training, train
from graphcast_explorer.plots.controls import LiveHTML, Part, button, progress_html
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.base import View
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.settings import Given

SETTINGS = "forcing", "coupling", "window", "dt", "neighbours"


class LabFigure(Figure):
    reads = (*SETTINGS, "setup")
    _job: Job[Training] | None = None

    def training(self, given: Given) -> Job[Training] | None:
        """Return the training with these settings, if any of the tab's figures started it."""
        self._job = self.on_demand(train, given.setup)
        return self._job

    @property
    def is_started(self) -> bool:
        """Only the chosen figure answers, since the others last saw earlier settings."""
        return cast(View, self.host).figure is self and super().is_started

    def extra_controls(self) -> list[Part]:
        job, (start, cancel, progress) = self._job, cast(list[Any], self._controls.objects)
        start.disabled = bool(job and not job.done)
        cancel.disabled = not start.disabled
        share = round(job.progress, 1) if job and not job.done else bool(job and job.result)
        progress.object = progress_html(share)
        return [self._controls]

    @cached_property
    def _controls(self) -> pn.Row:
        return pn.Row(
            button("Train", self.start, 80, color="primary", margin=5),
            button("Cancel", self.stop, 80, css_classes=["cancel-training"], margin=5),
            LiveHTML(width=160, align="center"),
        )


def status(job: Job | None) -> str:
    """Return a sentence on a training that has no result."""
    if job and job.cancelled:
        return "The training was cancelled. Train starts it again."
    if job is None or job.done:
        return "Press Train to learn a closure. It takes about half a minute."
    if job.ahead:
        return f"Waiting to train: {job.status}."
    return "Training…" if job.so_far else "Simulating the truth…"
