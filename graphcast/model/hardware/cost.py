"""Estimate how long a step takes on this machine, without taking one."""

from graphcast.graph import Grid
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.products import product_rate

_OVERHEAD, _SECONDS_AT_LEAST = 1.25, 0.05  # of all that is no matrix product


def step_multiplications(model: Forecaster, grid: Grid) -> int:
    size, footprint = model.architecture, model.footprint(grid)
    rows = 16 * footprint.points + size.layers * (2 * footprint.edges + 5 * footprint.nodes)
    return rows * size.latent_size**2


def seconds_for(multiplications: float, model: Forecaster, steps: int = 0) -> float:
    """Estimate the time of a run from its multiplications in matrix products and its steps."""
    return (
        _OVERHEAD * multiplications / product_rate(model.device, model.dtype)
        + steps * _SECONDS_AT_LEAST
    )
