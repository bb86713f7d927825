"""Compute the gradient of one forecast value with respect to the input."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.graph import Graph
from graphcast.graph.sphere import Place, check_place
from graphcast.model.forecaster import Forecaster
from graphcast.model.memory import check_room
from graphcast.model.network import Network
from graphcast.model.rollout import Frame, State, Stepper
from graphcast.model.signals import Watcher
from graphcast.model.wiring import Wiring
from graphcast.probe.arguments import column_of
from graphcast.weather.sources import Sources
from graphcast.weather.times import STEP, Time, format_time
from graphcast.weather.variables import long_name

# In the backward pass, each chunk's gather costs a tensor as large as its source.
_LARGER_CHUNKS = 8


@dataclass(frozen=True)
class Target:
    variable: str
    level: int | None
    place: Place
    change: bool = False  # the value less the initial one, which the network only passes on


def sensitivity(
    model: Forecaster,
    weather: Sources,
    init: Time | None,
    steps: int,
    target: Target,
    watch: Watcher | None = None,
) -> xr.Dataset:
    """Return the target's gradient with respect to the input frames, as in `Model.sensitivity`.

    `watch` sees `steps - 1` forward passes, then each step twice more, from the last to the first.
    """
    model = model.in_float32()
    channels, names = model.channels, model.channels.task.weather_inputs
    if target.variable not in channels.outputs:
        target = replace(target, variable=long_name(str(target.variable)))
    if target.variable not in channels.outputs:
        known = ", ".join(channels.outputs)
        raise InputError(f"This model does not forecast {target.variable}, only {known}.")
    column = column_of(channels, target.variable, target.level)
    check_place(target.place)
    fitted, time = model.plan_one(weather, init, steps)
    stepper, state = model.start(fitted, time)
    graph = stepper.network.wiring.graph
    _check_room(model, graph, steps)

    states = [state, *stepper.rollout(state, steps - 1, watch)]
    row, east = graph.grid.nearest_point(*target.place)
    seed = torch.zeros(graph.grid.size, channels.width(target.variable), device=model.device)
    seed[row * graph.grid.shape[1] + east, column] = 1
    checkpointing = _for_gradients(model, stepper)
    gradients: tuple[Frame, Frame] = {}, {target.variable: seed}
    while states:  # a step at a time, so that memory does not grow with the lead
        gradients = _step_back(checkpointing, states.pop(), names, gradients, watch)

    if target.change and target.variable in names:
        gradients[1][target.variable] -= seed

    inputs = fitted[list(names)].sel(time=[time - STEP, time])
    fields, spreads = {}, {}
    for name, field in inputs.data_vars.items():
        values = torch.stack([frame[str(name)].T for frame in gradients]).cpu().numpy()
        fields[name] = field.dims, values.reshape(field.shape)
        stddev = channels.statistic("stddev", str(name))
        spreads[f"{name}_stddev"] = ("level", stddev) if "level" in field.dims else stddev[0]
    about = {
        "target": ("change of " if target.change else "")
        + target.variable
        + ("" if target.level is None else f" at {target.level} hPa"),
        "target_time": format_time(time + steps * STEP),
        "target_latitude": graph.grid.latitude[row],
        "target_longitude": graph.grid.longitude[east],
        "model": model.name,
    }
    gradient = xr.Dataset(fields, inputs.coords, about).assign_coords(spreads)
    return gradient.sortby("level") if "level" in gradient.dims else gradient


def per_stddev(gradient: xr.Dataset, name: str) -> xr.DataArray:
    """Return the target's change, in its units, per standard deviation of an input at a point."""
    return (gradient[name] * gradient[f"{name}_stddev"]).reset_coords(drop=True)


def influence(gradient: xr.Dataset) -> xr.DataArray:
    """Rank the input variables by their influence on a sensitivity's target.

    Args:
        gradient: The result of `Model.sensitivity`.

    Returns:
        One value for each `variable`, the largest first, in the target's SI unit. It is the
        standard deviation that the target would have, to first order, if every value of that
        variable in both frames had independent noise of the variable's own standard deviation.
    """
    spreads = [np.linalg.norm(per_stddev(gradient, str(name)).values) for name in gradient]
    ranked = xr.DataArray(spreads, {"variable": list(gradient)}, name="influence")
    return ranked.sortby(-ranked)


def _for_gradients(model: Forecaster, stepper: Stepper) -> Stepper:
    ordinary = stepper.network.wiring
    wiring = Wiring(ordinary.graph, model.device, _LARGER_CHUNKS * ordinary.rows)
    network = Network(model.weights(), model.architecture, wiring, cache_bytes=0)
    return replace(stepper, network=network)


@torch.enable_grad()
def _step_back(
    stepper: Stepper,
    state: State,
    names: tuple[str, ...],
    later: tuple[Frame, Frame],
    watch: Watcher | None,
) -> tuple[Frame, Frame]:
    """Backpropagate through one step, from the two frames after it to the two before it."""

    previous, current = (
        {name: frame[name].detach().requires_grad_() for name in names}
        for frame in (state.previous, state.current)
    )
    start = replace(state, previous=state.previous | previous, current=state.current | current)
    end = stepper.checkpointed_step(start, watch)
    pairs = zip((end.previous, end.current), later, strict=True)
    terms = [(frame[name] * weights[name]).sum() for frame, weights in pairs for name in weights]
    torch.stack(terms).sum().backward()
    return _gradients(previous), _gradients(current)


def _gradients(frame: Frame) -> Frame:
    return {name: leaf.grad for name, leaf in frame.items() if leaf.grad is not None}


def _check_room(model: Forecaster, graph: Graph, steps: int) -> None:
    size, footprint = model.architecture, model.footprint(graph.grid)
    rows = 5 * size.gnn_msg_steps**0.5 * footprint.edges + 16 * footprint.points
    needed = 4 * rows * size.latent_size + steps * footprint.frame_bytes
    check_room("This sensitivity", needed, model.device, "GraphCast_small's needs about 6 GB.")
