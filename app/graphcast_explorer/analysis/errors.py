"""A forecast's error taken apart: by field, point, latitude, terrain, wavelength and value."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from graphcast import InputError, open_forecast, verify
from graphcast._util import ReadError
from graphcast.graph import Grid
from graphcast.plot import ERROR_COLOURS, ColourScale
from graphcast.weather import LEAD, PLANE, format_lead, is_global
from graphcast_explorer.analysis.picture import Picture
from graphcast_explorer.analysis.scoring import PERSISTENCE, Question, Subject, in_turn
from graphcast_explorer.tasks.jobs import Job

MEAN, RIVAL = "mean", "rival"
_MOST_BUDGETS = 4  # initial times


@dataclass(frozen=True, eq=False)
class AllScores:
    scores: xr.Dataset
    notes: list[str]


@dataclass(frozen=True, eq=False)
class ErrorMaps:
    question: Question
    lead: int
    values: xr.DataArray  # (metric, latitude, longitude)
    dates: int

    def picture(self, metric: str, widest: "ErrorMaps") -> Picture:
        """Return one metric's map, in the colours that span it in `widest`."""
        unit = verify.unit_of_score(metric, self.question.unit)
        values, span = (
            m.values.sel(metric=metric).values.ravel() / unit.scale for m in (self, widest)
        )
        span = span[np.isfinite(span)] if np.isfinite(span).any() else np.zeros(1)
        if metric == "rmse":
            scale = ColourScale.spanning(
                0, np.percentile(span, 99.5), ERROR_COLOURS, unit.name, 0.85
            )
        elif metric == "bias":
            scale = ColourScale.about_zero(span, unit.name)
        else:
            scale = ColourScale.of_skill(100)
        titles = {"rmse": "RMSE", "bias": "Mean error" if widest.dates > 1 else "Forecast − truth"}
        title = titles.get(metric, f"Skill against {self.question.baseline.name}")
        unscored = ": not scored" if np.isnan(values).all() else ""
        title = f"{title}, {format_lead(self.lead)}{unscored}"
        return Picture(values, Grid.of(self.values), scale, title)


@in_turn
def all_scores(job: Job, question: Question) -> AllScores:
    evaluation = question.evaluation(job, span="all")
    return AllScores(evaluation.scores(against=[question.baseline.contender]), evaluation.notes)


def count_dates(job: Job, question: Question) -> int:
    return question.evaluation(job).aligned.forecast.sizes["time"]


def by_point(job: Job, question: Question, lead: int) -> ErrorMaps:
    evaluation, other = question.evaluation(job, lead=lead), question.baseline.contender
    if not is_global(evaluation.aligned.forecast):
        raise InputError("A map of errors needs a forecast and a truth for the whole globe.")
    scores = question.own(evaluation.scores("point", against=[other]))[{LEAD: 0, "estimate": 0}]
    of = {"bias": "forecast", "rmse": "forecast", "rmse_skill": other}
    values = np.array([scores.sel(contender=c, metric=m) for m, c in of.items()], np.float32)
    axes = {"metric": list(of)} | {axis: scores[axis].values for axis in PLANE}
    dates = evaluation.aligned.forecast.sizes["time"]
    return ErrorMaps(question, lead, xr.DataArray(values, axes), dates)


@in_turn
def by_latitude(job: Job, question: Question) -> xr.DataArray:
    evaluation = question.evaluation(job, span="column")
    scores = evaluation.scores("latitude", against=[question.baseline.contender])[question.name]
    return scores if "level" in scores.dims else scores.expand_dims(level=[0])


@in_turn
def by_terrain(job: Job, question: Question) -> xr.DataArray:
    against = [question.baseline.contender]
    scores = question.evaluation(job).scores("terrain", question.region, against=against)
    return question.own(scores)


@in_turn
def spectra(job: Job, question: Question) -> xr.DataArray:
    """Return the power by signal, with the `MEAN` of any members and another model's `RIVAL`."""

    def power(subject: Subject) -> xr.DataArray:
        alone = replace(question, subject=subject, baseline=PERSISTENCE)
        return verify.shown_power(alone.own(alone.evaluation(job).spectra()), question.unit)

    subject, pairing = question.subject, question.baseline.pairing
    single, others = replace(subject, members=0), {MEAN: subject} if subject.members else {}
    if subject.run and pairing:
        others[RIVAL] = replace(single, run=subject.run.find(pairing(), subject.run.init, ()))
    found = power(single)
    lines = found.reindex(signal=[*found.signal.values, *others])
    for signal, other in others.items():
        own = power(other).sel(signal="forecast").reset_coords(drop=True)
        lines.loc[{"signal": signal}] = own.reindex_like(found).variable
    return lines


@in_turn
def density(job: Job, question: Question) -> xr.DataArray:
    return 100 * question.evaluation(job).density(question.region)


@in_turn
def budgets(job: Job, question: Question) -> xr.Dataset:
    """Return `verify.physics` of the first few initial times. The analyses are optional."""
    forecast = open_forecast(question.subject.forecast(job)).isel(time=slice(_MOST_BUDGETS))
    try:
        return verify.physics(forecast, question.subject.data.weather, on_progress=job.advance_to)
    except ReadError:
        raise
    except InputError:
        return verify.physics(forecast, on_progress=job.advance_to)
