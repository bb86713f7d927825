"""Forecasts as GRIB 2, read back by the reader and by cdo."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from tests.commands import cdo, run
from tests.conftest import PARITY, require

require("cfgrib", "click", "netCDF4")

TINY, RAIN = PARITY / "era5_task", "total_precipitation_6hr"
pytestmark = pytest.mark.filterwarnings("ignore:The forecast from")


def forecast(out, *options, model=TINY, data=TINY / "input.nc", fails=False):
    inputs = "--model", model, "--data", data, "--precision", "float32", "--steps", 2
    return run("forecast", *inputs, "--out", out, *options, fails=fails)


@pytest.mark.parametrize(
    ("options", "sources"),
    [
        ((), {}),
        (("--members", 2, "--init", "2020-02-29/2020-02-29T06", "--every", "6h"), {}),
        (("--region", "europe", "--variables", "tp", "z"), {"model": "demo", "data": "demo"}),
    ],
    ids=["plain", "members and dates", "a Gaussian region"],
)
def test_it_reads_back_as_the_netcdf_file_does(tmp_path, options, sources):
    for name in "f.grib2", "f.nc":
        forecast(tmp_path / name, *options, **sources)
    found, expected = (graphcast.open_forecast(tmp_path / name) for name in ("f.grib2", "f.nc"))
    assert (set(found), found.model) == (set(expected), expected.model)
    assert found.attrs.get("simulated") == expected.attrs.get("simulated")
    for name, field in expected.items():
        xr.testing.assert_allclose(found[name], field, rtol=1e-6, atol=1e-6 * np.ptp(field.values))


def test_cdo_reads_every_member_and_the_rains_period(tmp_path):
    forecast(path := tmp_path / "f.grib2", "--members", 3, "--variables", "tp")
    rain = graphcast.open_forecast(path)[RAIN].isel(time=0).transpose("prediction_timedelta", ...)
    assert "accum" in cdo("sinfon", path)
    printed = np.array(cdo("outputf,%.6f", path), float).reshape(rain.shape)
    np.testing.assert_allclose(printed[..., ::-1, :], 1000 * rain, atol=1e-5)


def test_only_its_own_file_is_replaced(tmp_path):
    forecast(path := tmp_path / "f.grib2", "--variables", "t2m")
    assert "--overwrite" in forecast(path, fails=True)
    forecast(path, "--variables", "t2m", "--overwrite")
    cdo("-mulc,2", path, other := tmp_path / "theirs.grib2")
    before = other.read_bytes()
    assert "never replaced" in forecast(other, "--overwrite", fails=True)
    assert other.read_bytes() == before


def test_too_many_members_are_refused_before_any_work(tmp_path):
    assert "at most 254" in forecast(tmp_path / "f.grib2", "--members", 300, fails=True)
    assert not list(tmp_path.iterdir())


def test_a_place_is_read_from_it(tmp_path):
    for name in "f.grib2", "f.nc":
        forecast(tmp_path / name)
    ours, theirs = (graphcast.at(tmp_path / name, (50, 10)) for name in ("f.grib2", "f.nc"))
    assert len(ours["2 m temperature (°C)"].values.ravel()) > 1
    np.testing.assert_allclose(
        ours["2 m temperature (°C)"], theirs["2 m temperature (°C)"], atol=1e-3
    )
