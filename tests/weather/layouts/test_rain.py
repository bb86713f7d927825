import numpy as np
import pytest
import xarray as xr

import graphcast
from benchmarks.official_sizes import random_checkpoint
from graphcast import InputError
from graphcast.weather.times import HOUR
from tests.buckets import NEW_YEAR, RAIN, by_hour, made_up, made_up_statistics
from tests.conftest import PARITY, Case


@pytest.fixture
def weather(tiny):
    weather = tiny.weather()
    return weather.assign({RAIN: abs(weather[RAIN])})


def hourly(weather):
    return by_hour(weather[RAIN]).rename("tp").to_dataset()


def by_start_and_step(rain):
    """As cfgrib gives ERA5's: forecasts from 06 and 18 UTC, padded with NaN."""
    starts = xr.DataArray(
        np.datetime64("2020-02-28T06", "ns") + 12 * HOUR * np.arange(4), dims="start"
    )
    valid = starts + xr.DataArray(HOUR * np.arange(1, 13), dims="step")
    laid_out = rain.reindex(time=valid.values.ravel()).sel(time=valid)
    return laid_out.rename(time="valid_time").rename(start="time").assign_coords(time=starts.values)


FORMS = {
    "in its own file": lambda w: [w.drop_vars(RAIN), hourly(w)],
    "in millimetres": lambda w: [
        w.drop_vars(RAIN),
        (hourly(w).tp * 1000).assign_attrs(units="mm").to_dataset(),
    ],
    "with all else hourly": lambda w: xr.merge(
        [w.drop_vars(RAIN).reindex(time=hourly(w).time, method="bfill"), hourly(w)], join="exact"
    ),
    "in two files": lambda w: [
        w.drop_vars(RAIN),
        *(hourly(w).isel(time=part) for part in (slice(9), slice(9, None))),
    ],
    "by start and step": lambda w: [w.drop_vars(RAIN), by_start_and_step(hourly(w))],
}


@pytest.mark.parametrize("form", FORMS)
def test_hourly_rain_is_summed_over_the_six_hours_up_to_the_frame(tiny, weather, form):
    opened = graphcast.open_weather(FORMS[form](weather))
    np.testing.assert_allclose(opened[RAIN].sel(time=weather.time), weather[RAIN], rtol=1e-6)
    ours, clean = (tiny.model().forecast(w, "2020-02-29", 1) for w in (opened, weather))
    xr.testing.assert_allclose(ours, clean, rtol=1e-4, atol=1e-5)


def test_a_missing_hour_costs_the_initial_times_that_need_it(tiny, weather):
    sources = [
        weather.drop_vars(RAIN),
        hourly(weather).drop_sel(time=np.datetime64("2020-02-28T15")),
    ]
    np.testing.assert_array_equal(tiny.model().check(sources).initial_times, weather.time[2:])
    with pytest.raises(InputError, match=r"18:00 \(hourly `tp` must cover"):
        tiny.model().forecast(sources, "2020-02-29")


UNUSABLE = {
    "a sixth": lambda w: hourly(w).sel(time=w.time),
    "since the start": lambda w: hourly(w).assign(tp=hourly(w).tp.cumsum("time")),
    "summed since the start": lambda w: hourly(w).assign(
        tp=hourly(w).tp.groupby("time.day").cumsum()
    ),
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_other_rain_is_neither_input_nor_truth(tiny, weather, message):
    sources = [weather.drop_vars(RAIN), UNUSABLE[message](weather)]
    with pytest.raises(InputError, match=message):
        tiny.model().forecast(sources, "2020-02-29")
    forecast = tiny.model().forecast(weather, steps=1)
    assert RAIN not in graphcast.score(forecast, sources)
    with pytest.raises(InputError, match=message):
        graphcast.score(forecast[[RAIN]], sources)


@pytest.mark.parametrize("factor", [0, 1 / 6, 6])
def test_one_hours_rain_or_a_sum_of_sums_cannot_pass_under_the_right_name(factor):
    statistics = made_up_statistics()
    checkpoint = random_checkpoint("small", statistics, resolution=15, mesh_size=1, latent_size=8)
    weather = made_up(statistics, NEW_YEAR, 15)
    weather[RAIN] *= statistics.mean[RAIN].item() / weather[RAIN].mean()
    like = weather[[RAIN]].isel(time=[1]).expand_dims(prediction_timedelta=[6 * HOUR])
    wrong = weather.assign({RAIN: factor * weather[RAIN]})
    with pytest.raises(InputError, match="sum of six hours"):
        graphcast.Model(checkpoint).forecast(wrong)
    with pytest.raises(InputError, match="averages, over six hours"):
        graphcast.score(like, wrong)


def test_a_running_total_is_known_in_a_small_region_too(weather):
    box = hourly(weather).isel(latitude=slice(4, 8), longitude=slice(4))
    assert RAIN in graphcast.open_weather(box)
    assert RAIN not in graphcast.open_weather(box.assign(tp=box.tp.groupby("time.day").cumsum()))


@pytest.mark.filterwarnings("ignore:.* is left out")
def test_a_model_without_rain_input_ignores_any():
    case = Case(PARITY / "operational_task")
    model, weather = case.model(), case.weather()
    clean = model.forecast(weather.drop_vars(RAIN), steps=1)
    rest, rain = weather.drop_vars(RAIN), weather[[RAIN]]
    for given in (
        [rest, rain * np.nan],
        [rest, rain.rename({RAIN: "tp"})],
        [rest, rain[RAIN].assign_attrs(units="mm/6h").to_dataset()],
        [rest, rain.isel(longitude=slice(None, None, 2))],
    ):
        xr.testing.assert_equal(model.forecast(given, steps=1), clean)
