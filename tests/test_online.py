"""Against the real buckets: `pytest -m online`. It fetches about 3 GB into GRAPHCAST_HOME."""

import numpy as np
import pytest

import graphcast
from graphcast.cloud import MODELS, downloads, transfer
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


def test_weathernext2_beats_persistence_and_follows_hurricane_milton():
    members = graphcast.load("weathernext2-mini").ensemble("sample-milton", steps=4, members=2)
    ours, persistence = z500_errors(members, "sample-milton")
    assert ours < persistence / 4
    last = graphcast.verify.track("sample-milton", (22.5, 266.6), forecast=members).isel(time=-1)
    assert (abs(last.latitude - 22) < 3).all()
    assert (last.longitude > 267).all()  # it went east
    assert (last.wind > 17).all()


@pytest.mark.parametrize("source", ["ifs", "gfs", "arco-era5"])
def test_a_source_has_all_that_weathernext2_needs(source):
    init = "2024-10-07" if source == "arco-era5" else "latest"
    model = graphcast.load("weathernext2-mini")
    assert not model.check(source, init).problems
    frame = graphcast.open_weather(source).sel(time=model.plan(source, init, 1)[1][0])
    assert 0.3 < frame.sea_surface_temperature.isnull().mean() < 0.37  # the land's share of points
    assert frame["100m_u_component_of_wind"].std() > frame["10m_u_component_of_wind"].std()


@pytest.mark.parametrize("name", ["weathernext2", "weathernext-cyclones"])
def test_the_large_models_files_are_there(name):
    *trainings, config = MODELS[name].files
    downloads.fetch([config], name)  # which checks its SHA-256
    for file in trainings:
        with transfer.Transfer(file.url, slice(0, 4), {}) as answer:
            assert answer.status == 206
