import pytest

import graphcast


@pytest.fixture(scope="module")
def model():
    return graphcast.load("demo")


@pytest.fixture(scope="module")
def weather():
    return graphcast.open_weather("demo").load()
