"""What the Lorenz 96 tab's figures share: one training."""

from graphcast_explorer.analysis.closures import train
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.tasks.results import Call
from graphcast_explorer.views.figure import Figure
from graphcast_explorer.views.settings import Given

SETTINGS = "forcing", "coupling", "window", "dt", "neighbours"


class LabFigure(Figure):
    reads = (*SETTINGS, "setup")
    action = "Train"

    def demand(self, given: Given) -> Call:
        return Call(train, (given.setup,))


def status(job: Job | None) -> str:
    """Return a sentence on a training that has no result."""
    if job and job.cancelled:
        return "The training was stopped. Train starts it again."
    if job is None or job.done:
        return "Press Train to learn a closure."
    if job.ahead:
        return f"Waiting to train: {job.status}."
    return f"Training… {job.status}" if job.so_far else "Simulating the truth…"
