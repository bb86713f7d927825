"""A run's field beside the truth. All of it reads data, so it is for jobs."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

import graphcast
from graphcast.weather.times import STEP
from graphcast_explorer.components.colours import Scale
from graphcast_explorer.components.fields import Field
from graphcast_explorer.jobs import Job


@dataclass(frozen=True, eq=False)
class Verdict:
    """Global scores of one field on (metric, lead), for the forecast and each baseline."""

    field: Field
    scores: dict[str, xr.DataArray]
    error_scale: Scale
    why_no_acc: str


@dataclass(frozen=True, eq=False)
class Comparison:
    """One lead of one field: forecast, truth, and the error in display units, unclipped."""

    field: Field
    lead: int
    predicted: np.ndarray | None
    truth: np.ndarray | None
    error: np.ndarray
    problem: str


def compare(field: Field, lead: int) -> Comparison:
    run, truth, problem = field.run, None, ""
    try:
        truth = run.observed(field.name, field.level, lead)
    except graphcast.InputError as error:
        problem = str(error)
    predicted = field.forecast(run, lead)
    difference = np.full(run.grid.size, np.nan)
    if predicted is not None and truth is not None:
        difference = (predicted - truth) / field.variable.quantity.shown.scale
    return Comparison(field, lead, predicted, truth, difference, problem)


def judge(field: Field, steps: int, job: Job) -> Verdict:
    run, climatology = field.run, field.run.data.climatology
    weather = run.truth(field.name, field.level, steps, job)
    if not (weather.time > run.init).any():
        raise graphcast.InputError(
            "The data has no truth of this field after the initial time, so there is no score."
        )
    forecast = run.forecast(field.name, field.level, steps)
    forecasts = {"Forecast": forecast}
    if field.initial is not None:
        forecasts["Persistence"] = graphcast.persistence(weather, forecast)
    why_no_acc = ""
    if climatology is None:
        real = "wb2-climatology (ERA5's, from the cloud), or " * (
            "simulated" not in run.data.weather.attrs
        )
        why_no_acc = (
            "Anomaly correlation needs a climatology. Start the explorer with\n"
            f"--climatology {real}PATH; a mean over time of the same data will do."
        )
    else:
        try:
            normal = graphcast.climatology_forecast(climatology, forecast)
            if normal[field.name].isnull().all():
                raise graphcast.InputError("The climatology lacks this level or these days.")
            forecasts["Climatology"] = normal
        except graphcast.InputError as error:
            climatology, why_no_acc = None, f"There is no anomaly correlation. {error}"
    scores = {}
    for label, candidate in forecasts.items():
        everywhere = graphcast.score(candidate, weather, climatology)[field.name].sel(
            region="global"
        )
        scores[label] = everywhere.squeeze("level") if "level" in everywhere.dims else everywhere
    # The worst frame fixes the colours, so that errors are seen to grow.
    worst = scores["Forecast"].sel(metric="rmse").fillna(0).idxmax().values // STEP
    errors = compare(field, int(worst)).error
    return Verdict(field, scores, Scale.about_zero(np.nan_to_num(errors), field.units), why_no_acc)
