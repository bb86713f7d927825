"""Ensembles of the official WeatherNext 2 models, in miniature, and their stores."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.cloud import MODELS
from tests.buckets import ERA5, made_up, sea_of, with_the_sea, write_store
from tests.commands import run

pytestmark = pytest.mark.filterwarnings("ignore:.*physical range")


def test_the_names_fetch_deepminds_files_and_the_pinned_configuration(buckets):
    model = graphcast.load("weathernext2-mini")
    forecast = model.forecast("sample-milton", steps=1)
    assert forecast.time.values == np.datetime64("2024-10-07T00")
    assert forecast.training_period == "1979-01-01 00:00/2023-12-31 18:00"
    assert {path.lstrip("/") for path, _ in buckets.sent} == {
        "dm_graphcast/weathernext2/params/WeatherNextCyclones_Mini_<2024.npz",
        "dm_graphcast/weathernext2/dataset/source-hres_forecast_init-2024-10-07 00:00:00_res-1.0_"
        "levels-13_steps-04.nc",
        "google-deepmind/weathernext/9c034db1ff412d5db6cbe6bb0c5c9afc5a267719/weathernext/"
        "weathernext2/configs/WeatherNextCyclones_Mini.json",
    }
    with pytest.raises(InputError, match=r"(?s)lacks 100m_u.*arco-era5"):
        graphcast.load("weathernext2").forecast("sample-milton")


def test_a_configuration_that_is_not_the_pinned_one_is_refused(mirror):
    with pytest.raises(InputError, match="SHA-256 is not the official"):
        graphcast.load("weathernext2-mini")


def test_four_trainings_take_the_members_in_turn(buckets, tmp_path):
    members = graphcast.load("weathernext-cyclones").ensemble("sample-milton", steps=2, members=6)
    assert members.ensemble_trainings == 4
    with pytest.raises(InputError, match="Scale means something in one training only"):
        graphcast.load("weathernext-cyclones").ensemble("sample-milton", changes=probe.Scale(0, 1))
    for number in range(6):
        # Saved by a browser, and so without its configuration.
        own = MODELS["weathernext-cyclones"].files[number % 4].path
        model = graphcast.load(shutil.copy(own, tmp_path / own.name.replace("<", "_")))
        expected = model.forecast("sample-milton", steps=2, changes=probe.Noise(member=number))
        xr.testing.assert_equal(members.sel(number=number, drop=True), expected)


@pytest.mark.parametrize("more", [(), pytest.param(("--workers", 2), marks=pytest.mark.slow)])
def test_a_store_is_resumed_and_extended_to_the_same_members(buckets, tmp_path, more):
    model, out = graphcast.load("weathernext-cyclones"), tmp_path / "members.zarr"
    files = tmp_path / "model"
    model.checkpoint.write(files)
    # A worker would check the configuration against the real pin.
    name, model = (files, graphcast.load(files)) if more else ("weathernext-cyclones", model)
    request = "forecast", "--model", name, "--data", "sample-milton", "--steps", 3, "--out", out
    run(*request, "--seed", 4, "--members", 2)
    (out / "temperature/1.0.2.0.0.0").write_bytes(b"damaged")
    run(*request, "--seed", 4, "--members", 3, *more)
    expected = model.ensemble("sample-milton", steps=3, members=3, seed=4)
    stored = graphcast.open_forecast(out)
    for variable, field in expected.items():
        np.testing.assert_allclose(
            stored[variable], field, rtol=1e-5 * bool(more), atol=1e-4 * bool(more)
        )
    assert "differs" in run(*request, "--seed", 5, "--members", 3, fails=True)


def test_a_single_forecasts_store_knows_its_seed(noisy, tmp_path):
    request = "forecast", "--model", noisy.folder, "--data", noisy.folder / "input.nc"
    request += "--steps", 1, "--out", tmp_path / "one.zarr"
    assert "one member of an ensemble, with seed 2" in run(*request, "--seed", 2)
    expected = noisy.model().forecast(noisy.weather(), steps=1, seed=2)
    stored = graphcast.open_forecast(tmp_path / "one.zarr")
    np.testing.assert_array_equal(stored.temperature, expected.temperature)
    assert stored.seed == 2
    assert "seed" in run(*request, fails=True)
    said = run(*request[:-2], "--place", "0,200", "--variables", "cyclone_usa_wind_disc")
    assert "Cyclone's strongest wind" in said


def test_era5s_store_starts_it(feeds):
    times = pd.date_range("2022-01-01", periods=2, freq="6h")
    era5 = made_up(with_the_sea(), times).assign(sea_surface_temperature=sea_of(times))
    (feeds.folder / "weatherbench2").unlink()
    write_store(era5, feeds.folder / ERA5, times)
    model = graphcast.load("weathernext2-mini")
    xr.testing.assert_equal(model.forecast("wb2-era5", steps=1), model.forecast(era5, steps=1))
