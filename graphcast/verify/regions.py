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


def region_weights(grid: Grid) -> np.ndarray:
    """(point, region): cell areas that sum to 1, or NaN for a region with no point."""
    latitude, longitude = (degrees[:, None] for degrees in grid.points())
    south, north, west, east = np.array(list(REGIONS.values())).T
    inside = (south <= latitude) & (latitude <= north) & ((longitude - west) % 360 <= east - west)
    areas = inside * np.repeat(grid.row_areas(), grid.shape[1])[:, None]
    with np.errstate(invalid="ignore"):
        return areas / areas.sum(axis=0)
