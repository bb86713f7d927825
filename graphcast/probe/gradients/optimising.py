"""Find the input that would have given the best forecast (Vonich and Hakim, 2024).

Adam moves both input frames in units of a 6-hour change, and water is kept from turning negative.
"""

from dataclasses import replace

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast._util.errors import InputError, check_count, check_positive
from graphcast._util.progress import progress_bar
from graphcast.model.forecaster import Forecaster
from graphcast.model.loss import Loss
from graphcast.model.rollout import Frame, State
from graphcast.model.step import Step
from graphcast.probe.arguments import on_device
from graphcast.probe.gradients.sensitivity import Adjoint, as_inputs, levels_ascending
from graphcast.probe.gradients.targets import true_frames
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.times import STEP, Time, format_time, leads
from graphcast.weather.variables import describe


def optimise_initial(
    model: Forecaster,
    weather: Sources,
    init: Time | None,
    steps: int,
    iterations: int,
    rate: float,
    progress: bool | None,
) -> xr.Dataset:
    check_count(1, 10_000, iterations=iterations)
    check_positive(rate=rate)
    model, weather = model.in_float32(), open_weather(weather)
    fitted, time = model.plan_one(weather, init, steps)
    first = Step(model, *model.start(fitted, time), fitted)
    adjoint = Adjoint(first, steps)
    truths = true_frames(model, first.graph.grid, weather, time + leads(steps))
    loss, names = Loss(adjoint.net), model.channels.task.weather_inputs
    scales = {name: on_device(model.channels.output_scale(name), first) for name in names}
    given = first.state.previous, first.state.current
    # In units of a 6-hour change, so that one rate suits all variables.
    moves = [{name: torch.zeros_like(frame[name]) for name in names} for frame in given]
    optimiser = torch.optim.Adam([m for frame in moves for m in frame.values()], rate, fused=True)

    def term(state: State) -> Tensor | None:
        return loss(state, truths[state.step - 1]) / steps if state.step else None

    def moved(frame: Frame, by: Frame) -> Frame:
        after = {name: frame[name].addcmul(by[name], scales[name]) for name in names}
        return frame | {name: _not_drained(name, frame[name], after[name]) for name in names}

    losses: list[float] = []
    state = best = first.state
    with progress_bar("Optimising", iterations, unit="iteration", show=progress) as on_progress:
        for iteration in range(iterations + 1):
            if iteration < iterations:
                value, gradients = adjoint(state, term)
            else:
                value = sum(float(term(s) or 0) for s in first.stepper.rollout(state, steps))
            if not np.isfinite(value):
                raise InputError(f"The loss turned to NaN in iteration {iteration}. Lower `rate`.")
            best = state if value < min(losses, default=np.inf) else best
            losses.append(value)
            if iteration < iterations:
                for frame, gradient in zip(moves, gradients, strict=True):
                    for name in names:
                        frame[name].grad = gradient.pop(name) * scales[name]
                optimiser.step()
                previous, current = map(moved, given, moves)
                state = replace(state, previous=previous, current=current)
                on_progress((iteration + 1) / iterations, f"loss {value:.4g}")

    inputs = fitted.sel(time=[time - STEP, time])
    optimised = as_inputs((best.previous, best.current), first)
    about = {"loss": np.array(losses), "optimised_until": format_time(time + steps * STEP)}
    fields = {name: optimised[name].assign_attrs(inputs[name].attrs) for name in names}
    return levels_ascending(inputs.assign(fields).assign_attrs(about).compute().drop_encoding())


def _not_drained(name: str, before: Tensor, after: Tensor) -> Tensor:
    """Keep water from turning negative, or from sinking further where the data already is."""
    return after.maximum(before.clamp(max=0)) if describe(name).quantity.never_negative else after
