"""A hot spot on Florida must be drawn on Florida, and a click on it must say so."""

import re

import numpy as np
import pytest

import graphcast
from graphcast.graph import to_xyz
from tests.app.driving import (
    PLOTS,
    choose,
    coloured,
    eventually,
    pixels,
    press,
    wait_for_plot,
)
from tests.conftest import require

require("panel", "playwright")

import cartopy.crs as ccrs

from graphcast.plot import palette

pytestmark = pytest.mark.slow

FLORIDA = 28, -81.5
CAPE_VERT = 14.7, -17.5  # the western tip of Africa
OPEN_ATLANTIC = 25, -45
HOTTEST = palette("RdYlBu_r", 2, reach=0.88)[-1]


@pytest.fixture(scope="module")
def address(launch, tmp_path_factory):
    weather = graphcast.open_weather("demo").isel(time=[0, 1]).load()
    places = to_xyz(weather.latitude.values[:, None], weather.longitude.values)
    weather["2m_temperature"][:] = 270 + 40 * np.exp(
        -((np.linalg.norm(places - to_xyz(*FLORIDA), axis=2) / 0.12) ** 2)
    )
    path = tmp_path_factory.mktemp("landmark") / "florida.nc"
    weather.to_netcdf(path)
    return launch("--port", "{port}", "--data", path)


@pytest.fixture
def florida(page, address):
    page.goto(f"{address}/?tab=Forecast")
    wait_for_plot(page, "initial state")
    press(page, "Contours")
    press(page, "Meteogram")
    choose(page, "variable", "2 m temperature")
    wait_for_plot(page, "2 m temperature")
    return page


def check_landmarks(page, picture, pixel_of):
    def hot_spot_is_on_florida():
        image = pixels(picture)
        hot = coloured(image[:, :-120], HOTTEST)  # short of the colour bar
        return len(hot) > 20 and np.hypot(*(hot.mean(axis=0) - pixel_of(*FLORIDA))) < 6

    def has_coast(place):
        x, y = np.round(pixel_of(*place)).astype(int)
        around = pixels(picture)[y - 3 : y + 4, x - 3 : x + 4].sum(axis=2)
        return around.min() < 0.75 * np.median(around)

    eventually(hot_spot_is_on_florida)
    assert has_coast(CAPE_VERT)
    assert not has_coast(OPEN_ATLANTIC)

    picture.click(position=dict(zip("xy", pixel_of(*FLORIDA), strict=True)))
    reading = re.compile(r"At ([\d.]+)°N ([\d.]+)°W: ([\d.]+) °C")
    north, west, celsius = map(
        float, reading.match(page.get_by_text(reading).inner_text()).groups()
    )
    assert (north, -west) == pytest.approx(FLORIDA, abs=1)
    assert celsius > 30


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("Robinson", ccrs.Robinson()),
        ("Plate carrée", ccrs.PlateCarree()),
        ("Orthographic", ccrs.Orthographic(0, 90)),
    ],
)
def test_map(florida, name, crs):
    robinson = florida.locator(".map .bk-Canvas").element_handle()
    choose(florida, "projection", name)
    if name != "Robinson":
        robinson.wait_for_element_state("hidden")
    script = f"""([x, y]) => {{
        const view = {PLOTS}.map(plot => Bokeh.index.find_one(plot)).find(Boolean)
        const [xs, ys] = [view.frame.x_scale, view.frame.y_scale]
        const stretch = (xs.compute(1) - xs.compute(0)) / (ys.compute(0) - ys.compute(1))
        return [xs.compute(x), ys.compute(y), stretch]
    }}"""

    def pixel_of(latitude, longitude):
        return florida.evaluate(
            script, crs.transform_point(longitude, latitude, ccrs.PlateCarree())
        )[:2]

    check_landmarks(florida, florida.locator(".map .bk-Canvas"), pixel_of)
    assert florida.evaluate(script, [0, 0])[2] == pytest.approx(1, abs=0.01)  # not stretched


def test_globe(florida):
    choose(florida, "projection", "Globe")
    stage = florida.locator(".titled .stage")

    def pixel_of(latitude, longitude):
        box = stage.bounding_box()
        as_seen = ccrs.Orthographic(-20, 30)
        x, y = np.divide(
            as_seen.transform_point(longitude, latitude, ccrs.PlateCarree()), as_seen.x_limits[1]
        )
        radius = 0.48 * min(box["width"], box["height"])
        return box["width"] / 2 + radius * x, box["height"] / 2 - radius * y

    check_landmarks(florida, stage, pixel_of)
