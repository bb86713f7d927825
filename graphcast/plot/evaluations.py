"""Take scores, an evaluation, or a forecast with its truth, for the figures that judge one."""

import xarray as xr

from graphcast._util.errors import InputError
from graphcast.plot import canvas
from graphcast.verify.evaluation import Evaluation
from graphcast.weather.derived import is_aloft
from graphcast.weather.layouts.names import name_in
from graphcast.weather.opening import Sources

Scored = Evaluation | Sources


def evaluated(given: Scored, truth: Sources | None) -> Evaluation | xr.Dataset:
    """Return an evaluation or scores as they are, and a forecast as an evaluation."""
    if isinstance(given, xr.DataArray):
        given = given.to_dataset(name=given.name or "unnamed")
    if isinstance(given, Evaluation) or (
        isinstance(given, xr.Dataset) and "metric" in given.coords
    ):
        if truth is not None:
            raise InputError("Scores and evaluations have their truth already. Leave out truth=.")
        return given
    if truth is None:
        raise InputError("Expected an Evaluation, or a forecast with truth= to score it against.")
    return Evaluation(given, truth)


def narrowed(evaluation: Evaluation, variable: str, level: int | None) -> Evaluation:
    """Return an evaluation of one field, so that no other is read."""
    forecast = evaluation.aligned.forecast
    name = name_in(forecast, variable)
    if level is None and is_aloft(forecast, name) and "level" in forecast.dims:
        if len(levels := forecast.level.values.tolist()) > 1:
            there = ", ".join(map(str, levels))
            raise InputError(f"Choose one level with level=. The data has {there}.")
        level = levels[0]
    return evaluation.only([name], [] if level is None else [level])


def notes_of(scored: Evaluation | xr.Dataset) -> list[str]:
    """Return the caveats and credits of an evaluation's data, or the notes that scores carry."""
    if isinstance(scored, Evaluation):
        aligned = scored.aligned
        return canvas.notes_of(aligned.forecast, aligned.truth, aligned.baseline)
    return [*scored.attrs.get("notes", "").splitlines(), *canvas.notes_of(scored)]
