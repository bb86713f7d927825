"""What the Mesh tab's figures share."""

from functools import lru_cache
from typing import Any

import numpy as np

from graphcast.graph import Grid, to_xyz
from graphcast.probe import shapes
from graphcast_explorer.plots.globe import Shape, shape
from graphcast_explorer.plots.scenery import GRID

READS = "mesh", "grid", "graph"
SIDE: dict[str, Any] = {"width": 330, "sizing_mode": "stretch_height", "margin": (8, 0, 0, 12)}
FINEST_FROM_AFAR = 4  # finer levels are a blur that hides the others, until one zooms in
_MOST_DOTS = 70_000


def zoom_for(level: int) -> int:
    return 2 ** max(0, level - FINEST_FROM_AFAR)


def thinning(grid: Grid) -> str:
    """Return the words that say how few of a large grid's points are drawn, if not all."""
    return f", 1 in {_stride(grid) ** 2} drawn" if _stride(grid) > 1 else ""


@lru_cache(4)
def grid_dots(grid: Grid, radius: float) -> Shape:
    stride = _stride(grid)
    points = to_xyz(np.array(grid.latitude)[::stride, None], np.array(grid.longitude)[::stride])
    size = 2.5 if grid.size < 20_000 else 1.5
    return shape(shapes.dots(points, radius), GRID, size=size, name="Grid")


def _stride(grid: Grid) -> int:
    return int(np.ceil(np.sqrt(grid.size / _MOST_DOTS)))
