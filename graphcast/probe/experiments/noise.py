"""Measure what each of a network's noise values does to one step."""

import torch
import xarray as xr

from graphcast._util.errors import check_type
from graphcast.graph import area_mean
from graphcast.model.changes import ShiftNoise, with_changes
from graphcast.model.signals import Watcher
from graphcast.model.step import Step
from graphcast.weather.coverage import near_storms
from graphcast.weather.times import LEAD


@torch.no_grad()
def noise_effects(step: Step, by: float = 1.0, watch: Watcher | None = None) -> xr.Dataset:
    """Shift each noise value in turn, and measure how far the step's forecast moves.

    It takes the step once for each value, and once unchanged.

    Args:
        step: From `graphcast.model.Step.of`, with a network that takes noise.
        by: The shift, in standard deviations.
        watch: A function that sees every signal.

    Returns:
        Each variable's global root-mean-square change in its SI unit, by `noise_value` and level.
    """
    check_type(Step, "a `graphcast.model.Step`", step=step)
    step.model.check_has_noise()
    values = range(step.model.architecture.noise_size)
    shifted = [with_changes(step, [ShiftNoise(index, by, None)]) for index in values]

    def forecast(own: Step) -> xr.Dataset:
        state = own.stepper.watched_by(watch).step(own.state)
        return near_storms(own.model.as_frame(state, own.graph.grid))

    control = forecast(step)
    sizes = [area_mean((forecast(own) - control).astype(float) ** 2) ** 0.5 for own in shifted]
    found = xr.concat(sizes, xr.DataArray(list(values), dims="noise_value", name="noise_value"))
    return step.credited(found.squeeze(["time", LEAD]))
