import numpy as np
import pytest
import xarray as xr

from tests.verify.conftest import foreseen, made_up

RAIN, T2 = "total_precipitation_6hr", "2m_temperature"


@pytest.fixture
def truth():
    """Made-up weather with plausible rain, and no attributes."""
    weather = made_up(8, spacing=30)
    amounts = np.random.default_rng(2).exponential(7e-4, weather[T2].shape)
    return weather.assign({RAIN: weather[T2].copy(data=amounts)})


@pytest.fixture
def forecast(truth):
    """From two initial times, for four steps, with errors of its own."""
    perfect = foreseen(truth, [1, 2], 4)
    noise = foreseen(made_up(8, spacing=30, seed=1), [1, 2], 4) - 280
    return (perfect + noise).assign({RAIN: 1.1 * perfect[RAIN]})


def assert_same_fields(opened, expected, rtol=1e-6):
    """Whatever the attributes are, and whichever other variables `opened` has."""
    for name, field in expected.items():
        xr.testing.assert_allclose(opened[name].compute(), field, rtol=rtol, atol=1e-8)
