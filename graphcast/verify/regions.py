"""Group the grid points that a score averages over, and weight each point in each group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from graphcast._util.errors import InputError, is_number, shown
from graphcast.graph import Grid
from graphcast.weather.selection import Box, in_box
from graphcast.weather.variables import GRAVITY

Region = str | Box
By = Literal["region", "latitude", "terrain", "point", "time"]
REGIONS: dict[str, Box] = {  # WeatherBench 2's
    "global": (-90, 90, 0, 360),
    "tropics": (-20, 20, 0, 360),
    "northern_hemisphere": (20, 90, 0, 360),
    "southern_hemisphere": (-90, -20, 0, 360),
    "europe": (35, 75, -12.5, 42.5),
    "north_america": (25, 60, -120, -75),
    "east_asia": (25, 60, 102.5, 150),
}
TERRAIN_BOUNDS = 50, 250, 500, 1000, 1500, 2000, 3000, 4000  # m
_MOST_BANDS = 91


@dataclass(frozen=True, eq=False)
class Groups:
    """Groups of grid points, with their labels and their `weights` on (point, group).

    Each group's weights sum to 1, or to NaN if it is empty.
    """

    labels: xr.Coordinates
    weights: np.ndarray | csr_array

    def mean(self, values: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """Average (lead, point) values to (lead, group), over the usable points.

        A group with no usable point gives NaN.
        """
        if usable.all():
            return values @ self.weights
        with np.errstate(invalid="ignore"):
            return np.where(usable, values, 0) @ self.weights / self.share(usable)

    def share(self, usable: np.ndarray) -> np.ndarray:
        """Return the share of each group's weight that is usable, as (lead, group)."""
        if usable.all():
            return np.tile(self._totals, (len(usable), 1))
        return usable.astype(float) @ self.weights

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.weights.sum(0)


def nodes_in(region: Region, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Return which of the mesh's nodes, at these degrees, lie in a region."""
    # Rounded, since the mesh has nodes on the equator and on round meridians.
    return np.logical_and(*in_box(latitude.round(6), longitude.round(6), box_of(region)))


def box_of(region: Region) -> Box:
    if isinstance(region, str) and (name := "_".join(region.lower().split())) in REGIONS:
        return REGIONS[name]
    try:
        south, north, west, east = (
            map(float, region.split(",")) if isinstance(region, str) else region
        )
        is_on_earth = is_number(south, -90, 90) and is_number(north, south, 90)
        if is_on_earth and is_number(west, -360, 360) and is_number(east, -360, 360):
            return float(south), float(north), float(west), float(east)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"Expected a region of {', '.join(REGIONS)}, or south,north,west,east in degrees and in "
        f"that order, got {shown(region)}."
    )


def name_of(region: Region) -> str:
    return region if isinstance(region, str) else ",".join(f"{bound:g}" for bound in region)


def region_title(region: Region) -> str:
    """Return a region as a figure's title names it, such as "North America"."""
    if isinstance(region, str) and region in REGIONS:
        return region.replace("_", " ").title()
    south, north, west, east = box_of(region)
    return f"{south:g} to {north:g}°N, {west:g} to {east:g}°E".replace("-", "−")


def inside(grid: Grid, region: Region) -> np.ndarray:
    """Return which points lie in the region, as (point,). A box runs east from its west bound."""
    return np.outer(*_rows_and_columns(grid, region)).ravel()


def area(grid: Grid, row_areas: np.ndarray, region: Region) -> float:
    """Return the area of the cells in a region, given that of one cell in each row."""
    rows, columns = _rows_and_columns(grid, region)
    return float(row_areas[rows].sum() * columns.sum())


def _rows_and_columns(grid: Grid, region: Region) -> tuple[np.ndarray, np.ndarray]:
    return in_box(np.array(grid.latitude), np.array(grid.longitude), box_of(region))


def by_region(grid: Grid, areas: np.ndarray, regions: tuple[Region, ...]) -> Groups:
    members = np.stack([inside(grid, region) for region in regions], axis=1)
    return _dense({"region": list(map(name_of, regions))}, members * areas[:, None])


def by_terrain(areas: np.ndarray, geopotential: np.ndarray) -> Groups:
    """Group the points by terrain height, labelled by mean height in m. Empty bins are left out."""
    height = geopotential / GRAVITY
    bins = np.digitize(height, TERRAIN_BOUNDS)
    weights = (bins[:, None] == np.unique(bins[areas > 0])) * areas[:, None]
    return _dense({"height": height @ weights / weights.sum(axis=0)}, weights)


def by_latitude(grid: Grid, areas: np.ndarray) -> Groups:
    """Group the points by row, or on a fine grid by bands of rows."""
    rows, columns = grid.shape
    band = np.arange(rows) // -(-rows // _MOST_BANDS)
    each = np.repeat(band, columns)
    weights = csr_array((areas / np.bincount(each, areas)[each], (np.arange(grid.size), each)))
    middles = np.bincount(band, grid.latitude) / np.bincount(band)
    return Groups(xr.Coordinates({"latitude": middles}), weights)


def by_point(grid: Grid) -> Groups:
    axes = {"latitude": list(grid.latitude), "longitude": list(grid.longitude)}
    each = np.arange(grid.size)
    return Groups(xr.Coordinates(axes), csr_array((np.ones(grid.size), (each, each))))


def _dense(labels: dict, weights: np.ndarray) -> Groups:
    with np.errstate(invalid="ignore"):
        return Groups(xr.Coordinates(labels), weights / weights.sum(axis=0))
