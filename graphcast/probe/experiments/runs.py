"""Run a forecast with changes beside a control, and compare the two."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_holds
from graphcast.graph import Grid, area_mean
from graphcast.model.changes import Changes, as_changes, with_changes
from graphcast.model.forecaster import Forecaster
from graphcast.model.frames import collect
from graphcast.model.step import Step
from graphcast.probe.changes.steady import Steady
from graphcast.verify.evaluation import score
from graphcast.weather.grids import PLANE
from graphcast.weather.opening import Sources
from graphcast.weather.origin import credited
from graphcast.weather.terrain import started_from
from graphcast.weather.times import Time

RUNS = ["control", "experiment"]
BACKGROUNDS = "forecast", "steady"


def experiment(
    model: Forecaster,
    weather: Sources,
    init: Time | None,
    steps: int,
    changes: Changes,
    background: str = "forecast",
) -> xr.Dataset:
    if background not in BACKGROUNDS:
        raise InputError(f'Expected the background "forecast" or "steady", got {background!r}.')
    fitted, time = model.plan_one(weather, init, steps)
    model.check_frames(len(RUNS) * steps, Grid.of(fitted))
    model = model.in_float32()
    first, own = Step(model, *model.start(fitted, time), fitted), as_changes(changes)
    shared = [Steady.of(fitted, time)] if background == "steady" else []
    starts = [with_changes(first, these) for these in (shared, [*shared, *own])]  # checked first

    def frames_of(_time: np.datetime64, run: int) -> Iterator[xr.Dataset]:
        return first.model.rollout_from(starts[run].stepper, starts[run].state, steps)

    layout = side_by_side(*[first.model.layout(first.graph.grid)] * len(RUNS))
    runs = collect(frames_of, layout, np.array([time]), steps, "Experiment", progress=False)
    return started_from(runs, fitted)


def side_by_side(control: xr.Dataset, changed: xr.Dataset) -> xr.Dataset:
    return xr.concat([control, changed], xr.DataArray(RUNS, dims="run", name="run"))


def effect(runs: xr.Dataset, truth: Sources | None = None) -> xr.Dataset:
    """Measure how far an experiment moved the forecast, and how it changed the error.

    Args:
        runs: The result of `Model.experiment`.
        truth: Anything that `open_weather` takes, or None to skip the errors.

    Returns:
        Each variable in its SI unit, by `measure`, lead and level. The measure "difference" is the
        global root-mean-square of experiment minus control. Given the truth, "error_change" is the
        experiment's global RMSE minus the control's, and NaN where there is no truth.
    """
    check_holds(["run", *PLANE], "the result of `Model.experiment`", runs=runs)
    control, changed = (runs.sel(run=name, drop=True) for name in RUNS)
    squares = (changed - control).astype(float) ** 2
    measures = {"difference": area_mean(squares).mean("time") ** 0.5}
    if truth is not None:
        before, after = (
            score(forecast, truth).sel(metric="rmse", region="global").reset_coords(drop=True)
            for forecast in (control, changed)
        )
        # `concat` gives NaN to the variables that the truth lacks.
        measures["error_change"] = (after - before).reindex_like(measures["difference"])
    labels = xr.DataArray(list(measures), dims="measure", name="measure")
    return credited(xr.concat(list(measures.values()), labels), runs)
