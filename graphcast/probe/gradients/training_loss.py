"""Take the training loss apart, and measure its gradient on the way back through a rollout."""

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from graphcast._util.errors import InputError
from graphcast._util.progress import Progress, unreported
from graphcast.graph import Grid
from graphcast.model.forecaster import Forecaster
from graphcast.model.frames import to_frame
from graphcast.model.labels import output_coordinates
from graphcast.model.loss import Loss, area_weights, errors_of, level_weights, point_losses
from graphcast.model.rollout import Frame, State
from graphcast.model.step import Step
from graphcast.probe.arguments import on_device
from graphcast.probe.gradients.sensitivity import Adjoint
from graphcast.probe.gradients.targets import true_frames
from graphcast.weather.grids import FORECAST_AXES, MEMBER
from graphcast.weather.opening import Sources, open_weather
from graphcast.weather.origin import credited
from graphcast.weather.times import LEAD, STEP, Time


def loss_terms(model: Forecaster, forecast: xr.Dataset, weather: Sources) -> xr.Dataset:
    """Return the result of `Model.loss`."""
    channels, weather = model.channels, open_weather(weather)
    forecast = _as_predicted(model, forecast)
    grid, names = Grid.of(forecast), channels.outputs
    scale = np.concatenate([channels.output_scale(name) for name in names])
    is_crps, members = bool(model.architecture.noise_size), forecast.sizes.get(MEMBER, 1)
    measure = "crps" if is_crps else "squared_error"
    means = np.empty((forecast.sizes["time"], forecast.sizes[LEAD], len(scale), grid.shape[0]))
    for start, lead in np.ndindex(means.shape[:2]):
        frame = forecast.isel({"time": start, LEAD: lead})
        (truth,) = true_frames(model, grid, weather, frame.time.values + frame[LEAD].values[None])
        each = [frame.isel({MEMBER: n}, missing_dims="ignore") for n in range(members)]
        frames = [to_frame(own, model.device) for own in each]
        errors = errors_of(frames, truth, channels)
        losses = (
            point_losses(errors[name], is_crps) if name in errors else torch.nan * frames[0][name]
            for name in names
        )
        rows = torch.cat([own.unflatten(0, grid.shape).mean(1).T for own in losses])
        means[start, lead] = rows.cpu().numpy() / scale[:, None] ** (1 if is_crps else 2)

    columns = output_coordinates(channels)
    weights = {
        "area_weight": ("latitude", area_weights(grid).reshape(grid.shape).sum(1)),
        "level_weight": (
            "output",
            np.concatenate([level_weights(channels.levels(n)) for n in names]),
        ),
        "variable_weight": ("output", [channels.loss_weight(n) for n in columns["output_name"][1]]),
    }
    found = xr.Dataset(
        {measure: (("time", LEAD, "output", "latitude"), means), **weights},
        {**columns, **{axis: forecast[axis].values for axis in ("time", LEAD, "latitude")}},
        {"model": model.name},
    )
    terms = found[measure] * found.area_weight * found.level_weight * found.variable_weight
    return credited(found.assign(terms=terms, loss=terms.sum(["output", "latitude"])), weather)


def _as_predicted(model: Forecaster, forecast: xr.Dataset) -> xr.Dataset:
    """Return the forecast with the model's outputs and levels, in the model's order."""
    names, levels = model.channels.outputs, list(model.channels.task.pressure_levels)
    if lacking := [name for name in names if name not in forecast]:
        raise InputError(f"The loss needs all that the model predicts. This lacks {lacking[0]}.")
    forecast = forecast[names]
    axes = {*FORECAST_AXES, *([MEMBER] if model.architecture.noise_size else [])}
    if others := set(forecast.dims) - axes:
        raise InputError(
            f"Expected one forecast from each time. Select one `{min(map(str, others))}`."
        )
    if "level" in forecast.dims and not np.isin(levels, forecast.level).all():
        raise InputError("The loss needs all of the model's levels, and the forecast lacks some.")
    return forecast.sel(level=levels) if "level" in forecast.dims else forecast


def backpropagate(
    model: Forecaster,
    weather: Sources,
    init: Time | None,
    steps: int,
    on_progress: Progress = unreported,
) -> xr.Dataset:
    """Return the result of `Model.backpropagate`."""
    model, weather = model.in_float32(), open_weather(weather)
    first = Step.first_of(model, weather, init, steps)
    (truth,) = true_frames(model, first.graph.grid, weather, np.array([first.init + steps * STEP]))
    adjoint, sizes = Adjoint(first, steps), []
    loss, channels = Loss(adjoint.net), model.channels
    scales = {n: on_device(channels.output_scale(n), first) for n in channels.task.weather_inputs}

    def keep(gradient: Frame) -> None:
        squares = [
            (gradient[name] * scale).cpu().double().square().sum() for name, scale in scales.items()
        ]
        sizes.append(torch.stack(squares).sum().sqrt().item())

    def objective(state: State) -> Tensor | None:
        if state.step != steps:
            return None
        value, frame = loss(state, truth), {name: state.current[name] for name in scales}
        own = torch.autograd.grad(
            value, list(frame.values()), retain_graph=True, materialize_grads=True
        )
        keep(dict(zip(frame, own, strict=True)))
        return value

    for total, (_, current) in adjoint.backwards(first.state, objective, None, on_progress):  # noqa: B007
        keep(current)
    found = xr.Dataset(
        {"gradient_size": (LEAD, sizes[::-1]), "loss": total},
        {LEAD: np.arange(steps + 1) * STEP, "time": first.init},
        {"model": model.name},
    )
    return first.credited(found)
