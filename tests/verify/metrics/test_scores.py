import csv

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast.weather.times import HOUR
from tests.conftest import PARITY


def test_persistence_scores_equal_weatherbench(shared_data):
    truth = graphcast.open_weather(shared_data / "era5_winter/msl.zarr").load()
    with (PARITY / "expected_scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    leads = np.unique([int(row["lead_hours"]) for row in rows]) * HOUR
    starts = truth.sel(time=slice("2026-02-12T00", "2026-02-21T00", 2))
    persistence = graphcast.persistence(truth, like=starts.expand_dims(prediction_timedelta=leads))
    scores = graphcast.score(persistence, truth, truth.astype(float).mean("time"))
    for row in rows:
        lead = int(row["lead_hours"]) * HOUR
        ours = scores[row["variable"]].sel(
            metric=row["metric"], region=row["region"], prediction_timedelta=lead
        )
        assert ours.item() == pytest.approx(float(row["value"]), rel=1e-5), row


def perfect(weather, init, steps):
    later = weather[["temperature", "2m_temperature"]].isel(time=slice(init + 1, init + 1 + steps))
    leads = later.time.values - weather.time.values[init]
    later = later.rename(time="prediction_timedelta").assign_coords(prediction_timedelta=leads)
    return later.expand_dims(time=weather.time.values[[init]]).astype(float)


def test_root_comes_after_the_mean_over_initial_times(tiny):
    weather = tiny.weather()
    forecast = xr.concat([perfect(weather, 0, 2) + 3, perfect(weather, 1, 2) - 4], "time")
    scores = graphcast.score(forecast, weather).sel(region="global")
    assert list(scores.metric) == ["rmse", "bias"]
    np.testing.assert_allclose(scores.temperature.sel(metric="rmse"), np.sqrt(12.5))
    np.testing.assert_allclose(scores["2m_temperature"].sel(metric="bias"), -0.5)


def test_climatology_is_read_at_the_valid_day_and_hour(tiny):
    weather = tiny.weather()
    forecast = perfect(weather, 1, 4)
    days, hours = [59, 60, 61], [0, 6, 12, 18]
    stamps = xr.DataArray(100 * np.array(days)[:, None] + hours, {"dayofyear": days, "hour": hours})
    climatology = 0 * weather[["2m_temperature"]].isel(time=0, drop=True) + stamps
    normal = graphcast.climatology_forecast(climatology, forecast)["2m_temperature"]
    assert normal[0, :, 0, 0].values.tolist() == [6006, 6012, 6018, 6100]

    acc = graphcast.score(forecast, weather, climatology).sel(metric="acc", region="global")
    np.testing.assert_allclose(acc["2m_temperature"], 1)
    assert acc.temperature.isnull().all()


def test_leads_without_truth_are_left_out(tiny):
    weather = tiny.weather()
    forecast = tiny.model().forecast(weather, weather.time[1:3], steps=6)
    assert graphcast.score(forecast, weather).initial_times.values.tolist() == [2, 2, 2, 1]
    with pytest.raises(graphcast.InputError, match="The truth has no time"):
        graphcast.score(forecast, weather.isel(time=[0, 1]))


def test_a_selection_of_the_forecast_scores_the_same(tiny):
    weather = tiny.weather()
    forecast = tiny.model().forecast(weather, steps=2)
    part = graphcast.score(forecast.isel(time=0).sel(level=500), weather)
    xr.testing.assert_allclose(part, graphcast.score(forecast, weather).sel(level=[500]))


def test_regional_truth_scores_the_part_that_it_has(tiny):
    weather = tiny.weather()
    forecast = perfect(weather, 1, 2)
    forecast += forecast.latitude  # so that the error depends on the weights
    west_of_greenwich = weather.assign_coords(longitude=(weather.longitude + 180) % 360 - 180)
    europe = west_of_greenwich.sortby("longitude").sel(
        latitude=slice(30, 75), longitude=slice(-25, 45)
    )
    scores = graphcast.score(forecast, europe).sel(metric="bias")
    whole = graphcast.score(forecast, weather).sel(metric="bias")
    np.testing.assert_allclose(*(s.temperature.sel(region="europe") for s in (scores, whole)))
    rows = np.array([30, 45, 60, 75])
    expected = np.average(rows, weights=np.cos(np.radians(rows)))
    np.testing.assert_allclose(scores.temperature.sel(region="global"), expected)
    assert scores.temperature.sel(region="tropics").isnull().all()
    assert scores.coverage.sel(region=["europe", "tropics"]).values.tolist() == pytest.approx(
        [1, 0]
    )

    cut = forecast.sel(latitude=slice(30, 75))
    np.testing.assert_allclose(graphcast.score(cut, weather).temperature[1, 0], expected)
    with pytest.raises(graphcast.InputError, match="Regrid"):
        graphcast.score(forecast, weather.assign_coords(longitude=weather.longitude + 1))
    with pytest.raises(graphcast.InputError, match="2 ensemble members"):
        graphcast.score(forecast, weather.expand_dims(number=[0, 1]))


@pytest.mark.filterwarnings("ignore:.* is left out")
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("2m_temperature", lambda field: field - 273.15),
        ("mean_sea_level_pressure", lambda field: field / 100),
        ("geopotential", lambda field: field / 9.81),
        ("specific_humidity", lambda field: field * 1000),
        ("temperature", lambda field: field.where(field.latitude != 0, -9999)),
        ("temperature", lambda field: field.assign_attrs(units="Rankine")),
    ],
)
def test_truth_in_wrong_units_is_refused(tiny, name, spoil):
    weather = tiny.weather()
    forecast = tiny.model().forecast(weather, steps=1)
    with pytest.raises(graphcast.InputError, match=name):
        graphcast.score(forecast, weather.assign({name: spoil(weather[name])}))
