"""What 0.9.0 wrote opens whole. Each store was killed while it wrote its last forecast."""

import shutil

import numpy as np
import pytest
import xarray as xr

from tests.conftest import PARITY, TESTS, require

require("zarr", "click", "filelock", "dask", "netCDF4")

import graphcast
from graphcast import probe
from graphcast.forecast import digest_of
from graphcast.model.rollout import Stepper
from graphcast.weather.terrain import terrain_of
from tests.commands import run
from tests.kills import drafts_in

TINY, T2M = PARITY / "era5_task", "2m_temperature"
INPUTS = "--model", TINY, "--data", TINY / "input.nc", "--precision", "float32", "--device", "cpu"
FORECAST = "forecast", *INPUTS, "--steps", 2, "--variables", "t2m", "--region", "0,45,0,90"
DATES = "--init", "2020-02-29T00/2020-02-29T06", "--every", "6h"
TIMES = ["2020-02-29T00", "2020-02-29T06"]
BOX = {"latitude": slice(0, 45), "longitude": slice(0, 90)}
pytestmark = pytest.mark.filterwarnings("ignore:The forecast from")


@pytest.fixture
def unpacked(tmp_path):
    def unpack(name):
        shutil.unpack_archive(TESTS / f"formats/{name}_of_0.9.0.zip", tmp_path)
        return tmp_path

    return unpack


def assert_close(found, expected):
    xr.testing.assert_allclose(found[T2M], expected[T2M].sel(BOX), atol=1e-3)


def test_a_store_of_forecasts_opens_and_is_resumed(tiny, unpacked):
    out = unpacked("forecast_2") / "forecast.zarr"
    expected = tiny.model().forecast(tiny.weather(), TIMES, 2)
    assert_close(graphcast.open_forecast(out, finished_only=True), expected.isel(time=[0]))
    assert "1 of 2 initial times are done" in run(*FORECAST, *DATES, "--out", out)
    assert_close(found := graphcast.open_forecast(out), expected)
    terrain = tiny.weather().geopotential_at_surface.sel(BOX)
    np.testing.assert_array_equal(terrain_of(found), terrain)
    assert not drafts_in(out)


@pytest.mark.parametrize("name", ["forecast.nc", "valid_times.nc"])
def test_a_forecasts_file_opens_and_is_known_as_ours(tiny, unpacked, name):
    out = unpacked("forecast_2") / name
    assert_close(graphcast.open_forecast(out), tiny.model().forecast(tiny.weather(), steps=2))
    assert "Wrote" in run(*FORECAST, "--out", out, "--overwrite")


def test_an_ensemble_opens_and_is_resumed_with_more_members(tiny, unpacked, monkeypatch):
    out = unpacked("ensemble_2") / "ensemble.zarr"
    expected = tiny.model().ensemble(tiny.weather(), TIMES, 2, members=3)
    assert_close(
        graphcast.open_forecast(out, finished_only=True), expected.isel(number=0, drop=True)
    )
    taken, step = [], Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda *given: taken.append(None) or step(*given))
    assert "3 of 6 members are done" in run(*FORECAST, *DATES, "--members", 3, "--out", out)
    assert len(taken) == 3 * 2
    assert_close(graphcast.open_forecast(out), expected)
    assert not drafts_in(out)


def test_a_store_of_activations_is_resumed(tiny, unpacked):
    out = unpacked("activations_2") / "activations.zarr"
    assert "1 of 2" in run("activations", *INPUTS, *DATES, "--layers", 1, "--out", out)
    expected = tiny.model().activations(tiny.weather(), TIMES, layers=1)
    xr.testing.assert_allclose(probe.open_activations(out), expected, atol=1e-4)
    assert not drafts_in(out)


def test_a_dictionary_keeps_its_identity_and_its_fit(tiny):
    stored = probe.Dictionary.load(TESTS / "formats/dictionary_1_of_0.9.0.nc")
    assert digest_of(stored) == "d02d8b1be70a4e7ed64ce974a1dd2bd32b6337b49dec3adc038871458c111de9"
    states = tiny.model().activations(tiny.weather(), tiny.weather().time.values[1:4], layers=1)
    assert stored.explained(states).item() == pytest.approx(0.85675, abs=1e-4)
