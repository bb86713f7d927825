"""Run a forecast with changes beside a control, and compare the two."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import numpy as np
import xarray as xr

from graphcast._util.errors import InputError, check_holds
from graphcast.graph import Grid, area_mean
from graphcast.model.changes import Changes, runs_of, seeded, with_changes
from graphcast.model.forecaster import Forecaster
from graphcast.model.frames import collect
from graphcast.model.step import Step
from graphcast.probe.changes.steady import Steady
from graphcast.verify.evaluation import score
from graphcast.weather.coverage import near_storms
from graphcast.weather.grids import CONTROL, PLANE, RUN
from graphcast.weather.layouts.canonical import grouped
from graphcast.weather.opening import Sources
from graphcast.weather.origin import credited
from graphcast.weather.provenance import left_out_of
from graphcast.weather.sources.transfer_size import fetching, inputs_of
from graphcast.weather.terrain import started_from
from graphcast.weather.times import Time

BACKGROUNDS = "forecast", "steady"


def experiment(
    model: Forecaster,
    weather: Sources,
    init: Time | Iterable[Time] | None,
    steps: int,
    changes: Changes | Mapping[str, Changes],
    background: str = "forecast",
    progress: bool | None = False,
    seed: int = 0,
) -> xr.Dataset:
    if background not in BACKGROUNDS:
        raise InputError(f'Expected the background "forecast" or "steady", got {background!r}.')
    runs, (fitted, times) = runs_of(changes), model.plan(weather, init, steps)
    model.check_frames(len(runs) * len(times) * steps, Grid.of(fitted))
    model, noise = model.in_float32(), seeded(model, seed)

    @lru_cache(1)
    def starts(time: np.datetime64) -> list[Step]:
        """Return each run's first step. All are checked before any is taken."""
        first = Step(model, *model.start(fitted, time), fitted)
        shared = [Steady.of(fitted, time)] if background == "steady" else []
        return [with_changes(first, [*noise, *shared, *own]) for own in runs.values()]

    def frames_of(time: np.datetime64, run: int) -> Iterator[xr.Dataset]:
        return model.rollout_from(starts(time)[run].stepper, starts(time)[run].state, steps)

    layout = as_runs(dict.fromkeys(runs, model.layout(Grid.of(fitted))))
    with fetching(inputs_of(fitted, times)):
        found = collect(frames_of, layout, times, steps, "Experiment", progress)
    return started_from(model.as_a_member(found, seed), fitted)


def as_runs(forecasts: Mapping[str, xr.Dataset]) -> xr.Dataset:
    return xr.concat(list(forecasts.values()), xr.DataArray(list(forecasts), dims=RUN, name=RUN))


def side_by_side(control: xr.Dataset, changed: xr.Dataset) -> xr.Dataset:
    return as_runs({CONTROL: control, "experiment": changed})


def effect(runs: xr.Dataset, truth: Sources | None = None) -> xr.Dataset:
    """Measure how far an experiment moved the forecast, and how it changed the error.

    Args:
        runs: The result of `Model.experiment`.
        truth: Anything that `open_weather` takes, or None to skip the errors.

    Returns:
        Each variable in its SI unit, by `measure`, lead and level. The measure "difference" is the
        global root-mean-square of experiment minus control. Given the truth, "error_change" is the
        experiment's global RMSE minus the control's, and NaN where there is no truth. Both
        are pooled over the initial times. Changes that had names keep the axis `run`.
    """
    check_holds(["run", *PLANE], "the result of `Model.experiment`", runs=runs)
    if CONTROL not in runs[RUN].values or runs.sizes[RUN] < 2:
        raise InputError(f'Expected the run "{CONTROL}" and another.')
    if not (runs := near_storms(runs)):
        raise InputError(f"Nothing can be compared: {'; '.join(grouped(left_out_of(runs)))}.")
    control, changed = runs.sel(run=CONTROL, drop=True), runs.drop_sel(run=CONTROL)
    changed = (
        changed.squeeze(RUN, drop=True) if [*changed[RUN].values] == ["experiment"] else changed
    )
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
