"""A meteogram's bars, limits and arrows come from the series that it draws."""

import numpy as np
import pytest
import xarray as xr

from graphcast.place import Series
from graphcast.weather.meaning import Meaning
from graphcast.weather.variables import presented


def series(name, values, directions=None):
    days = np.arange(1, len(values) + 1) / 4
    field = xr.DataArray(values, name=name)
    return Series(Meaning.of(field), presented(name), "", days, np.array([values]), directions)


@pytest.mark.parametrize(
    ("name", "values", "limits"),
    [
        ("2m_temperature", [10, np.nan, 20], (9, 22)),
        ("2m_temperature", [np.nan], (0, 1.2)),
        ("10m_wind_speed", [5, 10], (0, 12)),
        ("total_precipitation_6hr", [0, 0.01], (0, 1.2)),
    ],
)
def test_the_axis_holds_every_value_and_at_least_one_unit(name, values, limits):
    assert series(name, values).limits == pytest.approx(limits)


def test_rain_is_a_bar_within_the_last_hours_of_its_period():
    assert series("2m_temperature", [1, 2]).bars is None
    for name in "total_precipitation_6hr", "total_precipitation_24hr":
        np.testing.assert_allclose(series(name, [1, 2]).bars, [[0.015, 0.265], [0.235, 0.485]])


def test_arrows_are_thinned_evenly():
    days, directions = series("10m_wind_speed", [1] * 5, np.arange(5) * 10).arrows(3)
    assert (days.tolist(), directions.tolist()) == ([0.25, 0.75, 1.25], [0, 20, 40])
