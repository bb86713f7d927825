"""What the Mesh tab's modes share."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import panel as pn
import param
import xarray as xr

from graphcast import probe
from graphcast.graph import Graph, Grid, to_xyz
from graphcast.probe import shapes
from graphcast_explorer.plots.globe import Shape, shape
from graphcast_explorer.plots.scenery import GRID
from graphcast_explorer.session.state import State
from graphcast_explorer.views.old_base import PASSING

MAX_GRID_DOTS = 70_000
SIDE = {"width": 330, "sizing_mode": "stretch_height", "margin": (8, 0, 0, 12)}


class Mode(param.Parameterized):
    playing = param.Boolean(precedence=PASSING)

    layout: pn.layout.ListPanel

    def __init__(self, state: State, refresh: Callable[..., None]) -> None:
        super().__init__()
        self.state, self.refresh = state, refresh
        self.param.watch(refresh, [name for name in self.param if name not in ("name", "playing")])

    def draw(self, graph: Graph, layers: int) -> str:
        """Returns the caption."""
        raise NotImplementedError


@lru_cache(4)
def census(graph: Graph) -> xr.Dataset:
    return probe.census(graph)


def dot_stride(grid: Grid) -> int:
    return int(np.ceil(np.sqrt(grid.size / MAX_GRID_DOTS)))


@lru_cache(2)
def grid_dots(grid: Grid) -> Shape:
    stride = dot_stride(grid)
    points = to_xyz(np.array(grid.latitude)[::stride, None], np.array(grid.longitude)[::stride])
    return shape(
        shapes.dots(points, 0.999), GRID, size=2.5 if grid.size < 20_000 else 1.5, name="Grid"
    )
