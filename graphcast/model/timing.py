"""Estimate how long a step takes on this machine, without taking one."""

import time

import torch

from graphcast.graph import Grid
from graphcast.model.forecaster import Forecaster
from graphcast.model.products import product

_ROWS, _WIDTH, _TRIES = 2048, 512, 8
_RATES: dict[tuple, list[float]] = {}
_OVERHEAD, _SECONDS_AT_LEAST = 1.4, 0.05  # of all that is no matrix product


def step_multiplications(model: Forecaster, grid: Grid) -> int:
    size, footprint = model.architecture, model.footprint(grid)
    rows = 16 * footprint.points + size.gnn_msg_steps * (2 * footprint.edges + 5 * footprint.nodes)
    return rows * size.latent_size**2


def seconds_for(multiplications: float, model: Forecaster, steps: int = 0) -> float:
    """Return a rough time for so many multiplications in matrix products, over so many steps."""
    return (
        _OVERHEAD * multiplications / _rate(model.device, model.dtype) + steps * _SECONDS_AT_LEAST
    )


def _rate(device: torch.device, dtype: torch.dtype) -> float:
    """Return multiplications a second: the best of a few calls, since the machine may be busy."""
    rates = _RATES.setdefault((device, dtype), [])
    if len(rates) < _TRIES:
        count = _ROWS * (1 if device.type == "cpu" else 32)
        rows, matrix = (torch.ones(n, _WIDTH, device=device, dtype=dtype) for n in (count, _WIDTH))
        durations = []
        for _ in range(3):
            began = time.perf_counter()
            product(rows, matrix)[0, 0].item()  # which waits for a GPU
            durations.append(time.perf_counter() - began)
        rates.append(count * _WIDTH**2 / min(durations))
    return max(rates)
