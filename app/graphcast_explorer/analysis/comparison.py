"""One lead of a run's field beside the truth."""

from dataclasses import dataclass

import numpy as np

from graphcast import InputError
from graphcast.plot import ColourScale
from graphcast.weather import STEP
from graphcast_explorer.analysis.fields import Field
from graphcast_explorer.analysis.scoring import Verdict
from graphcast_explorer.session.run import Run
from graphcast_explorer.tasks.jobs import Job


@dataclass(frozen=True, eq=False)
class Comparison:
    """A forecast and its truth in SI units, and their difference, `error`, in display units."""

    field: Field
    lead: int
    predicted: np.ndarray | None
    truth: np.ndarray | None
    error: np.ndarray
    problem: str

    @property
    def no_truth(self) -> str:
        """The start of a title, which must not word a failure as a fact about the data."""
        return "Could not read the truth" if self.problem else "No truth"


def compare(job: Job, run: Run, name: str, level: int, lead: int) -> Comparison:
    field, truth = Field(run, name, level), None
    problem = field.problem
    try:
        truth = run.observed(field.name, field.level, lead)
    except InputError as error:
        problem = str(error)
    predicted = field.forecast(run, lead)
    difference = np.full(run.grid.size, np.nan)
    if predicted is not None and truth is not None:
        difference = (predicted - truth) / field.variable.quantity.shown.scale
    return Comparison(field, lead, predicted, truth, difference, problem)


def worst_lead(verdict: Verdict) -> int:
    """Return the lead with the largest RMSE. It fixes the colours, so errors are seen to grow."""
    rmse = verdict.scores.sel(estimate="value", contender="forecast", metric="rmse")
    return int(rmse.isel(region=0).fillna(0).idxmax().values // STEP)


def error_scale(shown: Comparison) -> ColourScale:
    return ColourScale.about_zero(np.nan_to_num(shown.error), shown.field.units)
