"""Compute the gradient of one forecast value with respect to the input and to the messages."""

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import check_holds, check_type
from graphcast._util.progress import Progress
from graphcast.model.changes import Changes
from graphcast.model.forecaster import Forecaster
from graphcast.model.rollout import Frame
from graphcast.model.step import Step
from graphcast.probe.adjoint import Adjoint
from graphcast.probe.attribution import Gates
from graphcast.probe.targets import Target
from graphcast.weather.meaning import Form, Meaning
from graphcast.weather.origin import credited
from graphcast.weather.sources import Sources, open_weather
from graphcast.weather.times import STEP, Time
from graphcast.weather.variables import describe


def differentiate(
    model: Forecaster,
    weather: Sources,
    init: Time | None,
    steps: int,
    target: Target,
    changes: Changes = (),
    *,
    messages: bool = False,
    progress: Progress | None = None,
) -> list[xr.Dataset]:
    """Return the result of `Model.sensitivity`, and with `messages` that of `attribute` too."""
    model, weather = model.in_float32(), open_weather(weather)
    target, channels = target.for_model(model.channels), model.channels
    fitted, time = model.plan_one(weather, init, steps)
    first = Step(model, *model.start(fitted, time), fitted).changed(changes)
    adjoint, objective = Adjoint(first, steps), target.objective(first, weather, steps)
    gates = Gates(first, steps) if messages else None
    value, gradients = adjoint(first.state, objective, gates, progress)

    about = target.attributes(first, steps) | {"target_value": value}
    gradient, spreads = as_inputs(gradients, first), {}
    for name, field in gradient.items():
        units = " per ".join(
            describe(str(n)).quantity.units or "unit" for n in (target.variable, name)
        )
        field.attrs = Meaning(str(name), units, Form.GRADIENT, target.label).attributes
        stddev = channels.statistic("stddev", str(name))
        spreads[f"{name}_stddev"] = ("level", stddev) if "level" in field.dims else stddev[0]
    gradient = gradient.assign_coords(spreads)
    found = [gradient.sortby("level") if "level" in gradient.dims else gradient]
    found += [gates.contributions()] if gates else []
    return [credited(dataset.assign_attrs(about), fitted) for dataset in found]


def as_inputs(frames: tuple[Frame, Frame], first: Step) -> xr.Dataset:
    """Return two frames in the layout of the weather that the forecast starts from."""
    assert first.weather is not None
    names = list(first.model.channels.task.weather_inputs)
    inputs, fields = first.weather[names].sel(time=[first.init - STEP, first.init]), {}
    for name in names:
        values = torch.stack([frame[name].T for frame in frames]).cpu().numpy()
        fields[name] = inputs[name].dims, values.reshape(inputs[name].shape)
    return xr.Dataset(fields, inputs.coords)


def per_stddev(gradient: xr.Dataset, name: str) -> xr.DataArray:
    """Return the target's change, in its units, per standard deviation of an input at a point."""
    return (
        (gradient[name] * gradient[f"{name}_stddev"]).reset_coords(drop=True).drop_attrs(deep=False)
    )


def influence(gradient: xr.Dataset) -> xr.DataArray:
    """Rank the input variables by their influence on a sensitivity's target.

    Args:
        gradient: The result of `Model.sensitivity`.

    Returns:
        One value for each `variable`, the largest first, in the target's SI unit. It is the
        standard deviation that the target would have, to first order, if every value of that
        variable in both frames had independent noise of the variable's own standard deviation.
    """
    wanted = "the result of `Model.sensitivity`"
    check_type(xr.Dataset, wanted, gradient=gradient)
    check_holds([f"{name}_stddev" for name in gradient], wanted, gradient=gradient)
    spreads = [np.linalg.norm(per_stddev(gradient, str(name)).values) for name in gradient]
    ranked = xr.DataArray(spreads, {"variable": list(gradient)}, name="influence")
    return credited(ranked.sortby(-ranked), gradient)
