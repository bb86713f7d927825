"""Area means agree with integrals over the sphere."""

import numpy as np
import pytest
import xarray as xr

from graphcast.graph import Grid, area_mean

GRID = Grid.regular(1)
AXES = {"latitude": list(GRID.latitude), "longitude": list(GRID.longitude)}
HEIGHT = xr.DataArray(np.sin(np.radians(GRID.points()[0])).reshape(GRID.shape), AXES)


def test_the_mean_square_of_a_coordinate_is_a_third():
    squares = HEIGHT**2
    by_point = squares.values.ravel() @ GRID.point_areas() / (4 * np.pi)
    means = [area_mean(squares).item(), GRID.mean(squares.values), by_point]
    assert means == pytest.approx(3 * [1 / 3], rel=1e-4)


def test_a_cap_is_chosen_by_rows_or_by_missing_values():
    north = HEIGHT.latitude > 30
    expected = pytest.approx((1 + np.sin(np.radians(30.5))) / 2, rel=1e-4)
    assert GRID.mean(HEIGHT.values, north.values) == expected
    assert area_mean(HEIGHT.where(north)).item() == expected
    assert np.isnan(GRID.mean(HEIGHT.where(north).values))
