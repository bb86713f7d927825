"""Budgets, balances and their derived fields, on an atmosphere with known answers."""

import warnings

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, derive, verify
from graphcast.model.rollout import Normalisation
from graphcast.weather.times import LEAD, leads
from tests.commands import run
from tests.conftest import require
from tests.verify.conftest import made_up

RADIUS, ROTATION, R, G = 6_371_000, 7.2921e-5, 287.05, 9.80665
U, V = "u_component_of_wind", "v_component_of_wind"


@pytest.fixture
def air():
    """Isothermal at 260 K and dry, under a geostrophic solid turn of 20 m/s."""
    blank = 0 * made_up(3, 2.5, (300, 500, 700, 850, 1000)).temperature.drop_attrs()
    north, flat = np.radians(blank.latitude), blank.isel(level=0, drop=True)
    slope = RADIUS * ROTATION * 20 * np.sin(north) ** 2
    return xr.Dataset(
        {
            "geopotential": blank + R * 260 * np.log(1013 / blank.level) - slope,
            "temperature": blank + 260,
            U: blank + 20 * np.cos(north),
            V: blank,
            "specific_humidity": blank,
            "mean_sea_level_pressure": flat + 100_000 + 3000 * np.sin(north) ** 2,
            "total_precipitation_6hr": flat + 1e-3 * (0.5 - np.sin(north - 0.01)),
        }
    ).astype(float)


def as_forecast(weather):
    steps = weather.rename(time=LEAD).assign_coords({LEAD: 3 * leads(weather.sizes["time"])})
    return steps.expand_dims(time=weather.time.values[:1])


def test_derived_fields_are_the_analytic_ones(air):
    north, east = np.radians(air.latitude), np.radians(air.longitude)
    balanced = derive(air, "u_component_of_geostrophic_wind")[0, 0, :, 0]
    known = (abs(air.latitude) >= 10) & (abs(air.latitude) < 90)
    np.testing.assert_array_equal(balanced.notnull(), known)
    np.testing.assert_allclose(balanced[known], 20 * np.cos(north[known]), rtol=2e-3)
    wavy = air.assign(geopotential=air.geopotential + 1000 * np.sin(east))
    expected = 1000 * np.cos(east) / (RADIUS * ROTATION)  # at 45°, 2 sin cos is 1
    for kind, sign in ("geostrophic", 1), ("ageostrophic", -1):
        found = derive(wavy, f"v_component_of_{kind}_wind").sel(latitude=45)[0, 0]
        np.testing.assert_allclose(found, sign * expected, atol=2e-3)

    spreading = air.assign({U: 0 * air[U] + np.cos(north) ** 2 * np.sin(east), V: air[U] / 4})
    expected = (np.cos(north) * np.cos(east) - 10 * np.sin(north)) / RADIUS
    np.testing.assert_allclose(derive(spreading, "divergence")[0, 0], expected, atol=5e-9)

    # Tables give 14.7 g of vapour for each kg of dry air that is saturated at 20 °C and 1013 hPa.
    moist = air.assign(
        temperature=air.temperature + 33.15, specific_humidity=air[V] + 0.0147 / 1.0147
    )
    saturation = derive(moist, "relative_humidity").sel(level=[500, 1000])[0, :, 0, 0]
    np.testing.assert_allclose(saturation, [100 * 500 / 1013, 100 * 1000 / 1013], rtol=5e-3)
    np.testing.assert_allclose(derive(moist, "column_water"), 0.0147 / 1.0147 * 70_000 / G, 1e-5)


def test_budgets_and_balances_are_the_analytic_ones(air):
    found = verify.physics(as_forecast(air)).isel({"time": 0, LEAD: 0})
    assert found.mean_pressure == pytest.approx(101_000, abs=1)
    assert (found.column_water, found.negative_humidity, found.in_range) == (0, 0, True)
    assert found.negative_rain == pytest.approx(0.25, abs=0.015)
    assert found.column_energy == pytest.approx((1004.7 * 260 + 400 / 3) * 70_000 / G, rel=1e-6)
    assert found.hydrostatic_residual < 1e-3
    assert found.ageostrophic_ratio < 2e-3
    assert found.notes == ""

    wrong = air.assign({"temperature": air.temperature + 3, U: 1.25 * air[U]})
    found = verify.physics(as_forecast(wrong), analyses=air)
    np.testing.assert_allclose(found.hydrostatic_residual, 3, atol=1e-3)
    np.testing.assert_allclose(found.ageostrophic_ratio, 0.25, atol=2e-3)
    assert max(found.hydrostatic_residual.analyses) < 1e-3


def test_what_a_model_lacks_is_skipped_and_named(air):
    found = verify.physics(as_forecast(air[["mean_sea_level_pressure", "temperature"]]), air)
    assert set(found) == {"in_range", "mean_pressure"}
    assert "no negative_rain: the forecast lacks total_precipitation_6hr" in found.notes
    with pytest.raises(InputError, match="whole globe"):
        verify.physics(as_forecast(air.sel(latitude=slice(0, 60))))


def test_a_run_out_of_range_says_from_which_day(air):
    air[U][1:, 0, 5, 5] = 181
    runs = xr.concat([as_forecast(air), as_forecast(air)], "run")
    runs = runs.assign_coords(run=["control", "experiment"])
    runs[U][0] = 0
    found = verify.physics(runs)
    assert found.in_range.squeeze("time").values.tolist() == [[1, 1, 1], [1, 0, 0]]
    assert found.notes.startswith("The experiment from ")
    assert found.notes.endswith("on day 2: u_component_of_wind reaches 181 m s-1 at 300 hPa.")


def test_real_and_simulated_truth_is_never_flagged(shared_data):
    require("netCDF4")
    for truth in "demo", shared_data / "era5_winter/msl.zarr":
        assert verify.physics(truth).in_range.all()


def test_a_forecast_and_the_command_warn_once(monkeypatch, tmp_path):
    require("netCDF4")
    model, unpack = graphcast.load("demo"), Normalisation.unpack
    with warnings.catch_warnings(action="error"):
        model.forecast("demo", steps=1)

    def accelerating(self, outputs, current):
        return unpack(self, 0 * outputs, current) | {V: 0 * current[V] + current[V].max() + 50}

    monkeypatch.setattr(Normalisation, "unpack", accelerating)
    said = "from 2010-01-10 12:00 leaves the physical range on day 1: v_component_of_wind reaches"
    with pytest.warns(UserWarning, match=said) as caught:
        model.forecast("demo", steps=4)
    assert len(caught) == 1
    with pytest.warns(UserWarning, match=said):  # which the command prints as a note
        run("forecast", "--model=demo", "--data=demo", "--steps=3", "--out", tmp_path / "f.zarr")
