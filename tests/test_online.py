"""Against the real bucket: `pytest -m online`. It downloads 280 MB into GRAPHCAST_HOME."""

import pytest

import graphcast
from graphcast.weather.times import HOUR

pytestmark = pytest.mark.online


@pytest.fixture
def no_network():
    """Overrides the fixture that keeps every other test off the network."""


def test_the_real_model_has_a_fifth_of_persistences_error_after_a_day():
    weather = graphcast.open_weather("sample")
    forecast = graphcast.load("small").forecast(weather, steps=4)[["geopotential"]]
    at = {"metric": "rmse", "region": "global", "level": 500, "prediction_timedelta": 24 * HOUR}
    ours, persistence = (
        graphcast.score(candidate, weather).geopotential.sel(at).item()
        for candidate in (forecast, graphcast.persistence(weather, forecast))
    )
    assert ours < persistence / 5, (ours, persistence)
