"""Against the real buckets: `pytest -m online`. It fetches about 2 GB into GRAPHCAST_HOME."""

import numpy as np
import pytest

import graphcast
from graphcast.weather.times import HOUR, now

pytestmark = pytest.mark.online


@pytest.fixture
def no_network():
    """Overrides the fixture that keeps every other test off the network."""


def z500_errors(forecast, weather):
    """The global RMSE after a day, of the forecast and of persistence."""
    forecast = forecast[["geopotential"]].sel(level=[500], prediction_timedelta=[24 * HOUR])
    scores = graphcast.Evaluation(forecast, weather).scores(region="global").geopotential
    return scores.sel(estimate="value", metric="rmse").values.ravel()


def test_the_real_model_has_a_fifth_of_persistences_error_after_a_day():
    ours, persistence = z500_errors(graphcast.load("small").forecast("sample", steps=4), "sample")
    assert ours < persistence / 5


@pytest.mark.parametrize("feed", ["ifs", "gfs"])
def test_a_feed_is_current_and_its_forecasts_beat_persistence(feed):
    model = graphcast.load("small")
    (latest,) = model.plan(feed, "latest", 1)[1]
    assert now() - latest < 24 * HOUR
    init = latest - 24 * HOUR
    forecast = model.forecast(feed, init, 4)
    for candidate in forecast, graphcast.open_forecast(feed).sel(time=[init]):
        error, persistence = z500_errors(candidate, feed)
        assert error < persistence / 3
    rain = graphcast.open_weather(feed).total_precipitation_6hr.sel(time=init)
    mean = rain.weighted(np.cos(np.radians(rain.latitude))).mean()
    assert 2 < 4000 * mean < 4  # the Earth's mean is near 3 mm a day


@pytest.mark.parametrize(
    ("name", "kelvin"), [("wb2-era5", 0.01), ("arco-era5", 0.01), ("wb2-hres-analysis", 2)]
)
def test_a_store_agrees_with_deepminds_sample(name, kelvin):
    expected = graphcast.open_weather("sample")["2m_temperature"][1]
    at = {axis: expected[axis].values for axis in ("time", "latitude", "longitude")}
    assert abs(graphcast.open_weather(name)["2m_temperature"].sel(at) - expected).mean() < kelvin


def test_hurricane_ian_is_forecast_to_come_near_florida():
    case = graphcast.CASES["ian"]
    forecast = graphcast.load("small").forecast("wb2-era5", case.init, 16)
    latitude, longitude = case.place
    near = {"latitude": slice(latitude - 5, latitude + 5)}
    near["longitude"] = slice(longitude - 5, longitude + 5)
    assert forecast[case.variable].sel(near)[0, -1].min() < 100_200
