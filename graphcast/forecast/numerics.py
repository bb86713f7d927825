"""Number the versions of the arithmetic, so that their stored forecasts never mix."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphcast.graph import Grid

if TYPE_CHECKING:  # it needs torch
    from graphcast.model.forecaster import Forecaster


def numerics_version(model: Forecaster, grid: Grid) -> int:
    """Return the version of the arithmetic. Raise it with any code that changes a forecast.

    Version 2 took DeepMind's borderline choices, which only the official graphs have.
    """
    return 2 if model.architecture.graph(grid).borderline.triangles else 1
