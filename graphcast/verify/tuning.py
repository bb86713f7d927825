"""Find the size of perturbation at which an ensemble's spread matches its error.

They have to match to 3%, in the geometric mean over leads.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import xarray as xr

from graphcast._util.errors import (
    InputError,
    check_between,
    check_type,
)
from graphcast.forecast.ensemble import DEMO_SIZE, MAX_SIZE, Ensemble
from graphcast.forecast.request import Request
from graphcast.model.forecaster import Forecaster
from graphcast.verify.evaluation import score
from graphcast.verify.metrics.probabilities import spread_over_error
from graphcast.weather.layouts.names import name_in
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.times import STEP, Time, among, format_time, leads

_ROUNDS, _CLOSE = 5, 0.03


def tune(
    model: Forecaster,
    weather: Sources,
    inits: Time | Iterable[Time],
    steps: int,
    ensemble: Ensemble,
    field: tuple[str, int | None],
    progress: bool | None,
) -> float:
    if ensemble.members < 2:
        raise InputError("Expected at least 2 members, since one has no spread.")
    weather, size, (name, level) = open_weather(weather), DEMO_SIZE, field
    check_type(str, "a variable's name", variable=name)
    if level is not None:
        check_between(0, np.inf, level=level)
    inits = ensemble.on(model, weather).plan(model, weather, inits, steps)[1]
    _check_truth_lasts(weather, inits, steps)
    name = name_in(model.channels.outputs, name)
    is_aloft = name in model.channels.outputs and model.channels.is_aloft(name)
    levels = (level,) if is_aloft and level else ()
    request = Request(model, [weather], steps, variables=(name,), levels=levels)
    # A field without truth should be refused before a whole ensemble is run.
    one_step = replace(request, steps=1, ensemble=replace(ensemble, members=1))
    score(one_step.in_memory(inits, progress=False), weather)
    for _ in range(_ROUNDS):
        trial = replace(ensemble, size=size)
        scores = score(replace(request, ensemble=trial).in_memory(inits, progress), weather)
        ratios = spread_over_error(scores[name].sel(region="global"), ensemble.members)
        ratio = float(np.exp(np.log(ratios).mean()))
        if size == MAX_SIZE and ratio < 1 - _CLOSE:
            break
        size = min(size / ratio, MAX_SIZE)  # the spread grows about in proportion to it
        if abs(ratio - 1) < _CLOSE:
            return float(f"{size:.3g}")
    raise InputError(
        f"No size up to {MAX_SIZE} was found at which the spread matches the error. At "
        f"{trial.size:.3g} it is {ratio:.2f} of it."
    )


def _check_truth_lasts(weather: xr.Dataset, inits: np.ndarray, steps: int) -> None:
    """Refuse leads beyond the truth, which would be run and then left out of the average."""
    has_truth = among(inits[:, None] + leads(steps), weather.time.values)
    if not has_truth[:, -1].all():
        lacking = inits[~has_truth[:, -1]][0]
        (possible,) = np.nonzero(has_truth.all(axis=0))
        fewer = f"Take steps={possible[-1] + 1}, or" if len(possible) else "Take"
        raise InputError(
            f"Tuning from {format_time(lacking)} needs the true weather at "
            f"{format_time(lacking + steps * STEP)}, which the data lacks. {fewer} earlier initial "
            "times."
        )
