"""WeatherBench 2's regions, and the weight that each gives to each grid point."""

import numpy as np

from graphcast.graph import Grid

REGIONS = {  # south, north, west, east; bounds included
    "global": (-90, 90, 0, 360),
    "tropics": (-20, 20, 0, 360),
    "northern_hemisphere": (20, 90, 0, 360),
    "southern_hemisphere": (-90, -20, 0, 360),
    "europe": (35, 75, -12.5, 42.5),
    "north_america": (25, 60, -120, -75),
    "east_asia": (25, 60, 102.5, 150),
}


def region_areas(grid: Grid) -> np.ndarray:
    """(latitude, longitude, region): each cell's area, or 0 outside the region."""
    latitude, longitude = (degrees.reshape(*grid.shape, 1) for degrees in grid.points())
    south, north, west, east = np.array(list(REGIONS.values())).T
    inside = (south <= latitude) & (latitude <= north) & ((longitude - west) % 360 <= east - west)
    return inside * grid.row_areas()[:, None, None]
