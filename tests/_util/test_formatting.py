"""Axes and titles share one way to write a latitude and a longitude."""

from graphcast._util.formatting import write_latitude, write_longitude, write_place


def test_a_tick_has_the_decimals_that_it_needs():
    assert list(map(write_latitude, [-30, 1e-15, 47.25])) == ["30°S", "0°", "47.25°N"]
    assert list(map(write_longitude, [360, 12.5, 180, 300])) == ["0°", "12.5°E", "180°", "60°W"]


def test_a_place_is_rounded():
    assert write_place(51.48, 0) == "51.5°N 0.0°E"
    assert write_place(-16.8, 180, decimals=2) == "16.80°S 180.00°W"
    assert write_place(47.6, 237.7, decimals=0) == "48°N 122°W"
