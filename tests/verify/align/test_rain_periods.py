"""Rain over any period is scored against the truth's over the same period, and named for it."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.weather.times import HOUR, LEAD, STEP
from tests.verify.conftest import foreseen, made_up

RAIN, T2 = "total_precipitation_6hr", "2m_temperature"


@pytest.fixture
def truth():
    weather = made_up(12)[[T2]]
    amounts = np.random.default_rng(0).exponential(7e-4, weather[T2].shape)
    return weather.assign({RAIN: weather[T2].copy(data=amounts)})


def summed(truth, hours):
    """A forecast that is 1 mm too wet, from lead 0, where its sums begin before its start."""
    sums = truth[RAIN].rolling(time=hours // 6).sum() + 1e-3
    forecast = foreseen(truth[[T2]].assign({f"tp{hours}": sums}), [3], 8)
    return forecast.assign_coords({LEAD: forecast[LEAD] - STEP, "time": forecast.time + STEP})


def bias(scores, name):
    return scores[name].sel(metric="bias", region="global").values


@pytest.mark.parametrize("hours", [12, 24])
@pytest.mark.parametrize("hourly", [False, True])
def test_longer_sums_are_scored_against_the_truths(truth, hours, hourly):
    forecast, name = summed(truth, hours), f"total_precipitation_{hours}hr"
    if hourly:
        parts = [truth[RAIN].assign_coords(time=truth.time - h * HOUR) / 6 for h in range(6)]
        truth = [truth[[T2]], xr.concat(parts, "time").rename("tp")]
    scores = graphcast.score(forecast, truth)
    assert np.isnan(bias(scores, name)[: hours // 6]).all()
    np.testing.assert_allclose(bias(scores, name)[hours // 6 :], 1e-3, rtol=1e-5)
    assert "Not scored" not in scores.attrs["notes"]
    assert list(graphcast.Evaluation(forecast, truth, variables=["tp"]).scores()) == [name]


def test_a_sum_with_a_frame_missing_in_the_truth_is_not_scored(truth):
    scores = graphcast.score(summed(truth, 12), truth.drop_isel(time=7))
    scored = np.isfinite(bias(scores, "total_precipitation_12hr"))
    assert list(scores[LEAD].values[scored] / HOUR) == [12, 30, 36, 42]


def test_six_hours_are_summed_to_a_period_that_is_asked_for(truth):
    daily = truth[RAIN].rolling(time=4).sum().rename("total_precipitation_24hr")[3:]
    forecast = foreseen(truth, [3], 8)
    scores = graphcast.Evaluation(forecast, daily, variables=["tp24"]).scores()
    errors = scores[daily.name].sel(estimate="value", contender="forecast")
    np.testing.assert_allclose(bias(errors.to_dataset(), daily.name)[3:], 0, atol=1e-9)
    with pytest.raises(InputError, match="name the variable total_precipitation_24hr"):
        graphcast.score(forecast[[RAIN]], daily)


def test_a_period_that_the_truth_cannot_give_is_named(truth):
    forecast = foreseen(truth, [3], 4).rename({RAIN: "tp09"})
    assert (
        "no rain adds up to periods of 9 hours" in graphcast.score(forecast, truth).attrs["notes"]
    )


@pytest.mark.parametrize("variables", [(), ["tp"], ["tp12"]])
def test_a_place_has_the_rain_under_its_own_period(truth, variables):
    forecast = summed(truth, 12)
    table = graphcast.at(forecast, (30, 60), variables=variables)
    expected = 1000 * forecast.tp12.sel(latitude=30, longitude=60)[0, 2:]
    np.testing.assert_allclose(table["12-hour precipitation (mm)"][2:], expected, rtol=1e-6)


def test_a_place_says_why_it_has_no_rain(truth):
    forecast = foreseen(truth, [3], 4).rename({RAIN: "tp"})
    assert "The rain is left out, since its `tp`" in graphcast.at(forecast, (30, 60)).attrs["notes"]


def test_a_total_at_steps_of_twelve_hours_gives_those_sums(truth):
    total = foreseen(truth, [3], 8)[RAIN].cumsum(LEAD)[:, 1::2].rename("tp")
    np.testing.assert_allclose(
        bias(graphcast.score(total, truth), "total_precipitation_12hr"), 0, atol=1e-8
    )


def test_a_total_that_is_named_for_six_hours_has_no_table_until_it_is_renamed(truth):
    forecast = foreseen(truth, [3], 8)[[RAIN]]
    total = forecast.assign({RAIN: forecast[RAIN].cumsum(LEAD)})
    with pytest.raises(InputError, match="rename it to total_precipitation_since_start"):
        graphcast.at(total, (30, 60))
    renamed = total.rename({RAIN: "total_precipitation_since_start"})
    np.testing.assert_allclose(*(graphcast.at(f, (30, 60)) for f in (renamed, forecast)), rtol=1e-4)


def test_sums_that_all_begin_before_the_start_are_refused(truth):
    with pytest.raises(InputError, match="none of its sums is of 24 hours after the start"):
        graphcast.open_forecast(foreseen(truth, [3], 3)[RAIN].rename("tp24"))
