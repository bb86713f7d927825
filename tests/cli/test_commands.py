import shutil

import pytest
import xarray as xr

import graphcast
from tests.commands import run
from tests.conftest import ERA5_MODEL, require

require("click", "tqdm", "netCDF4", "zarr", "dask")


def forecast(case, out, *more, **expectation):
    inputs = "--model", case.folder, "--data", case.folder / "input.nc"
    return run("forecast", *inputs, "--steps", 3, "--out", out, *more, **expectation)


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_file_holds_the_librarys_forecast(tiny, tmp_path, name):
    output = forecast(
        tiny,
        tmp_path / name,
        "--init",
        "2020-03-01",
        "--init",
        "2020-02-29T00/2020-02-29T12",
        "--every",
        "12h",
    )
    times = ["2020-02-29T00", "2020-02-29T12", "2020-03-01T00"]
    expected = tiny.model().forecast(tiny.weather(), times, steps=3)
    written = xr.load_dataset(tmp_path / name).drop_vars("input_digest", errors="ignore")
    assert bool(written.attrs.pop("made_from", None)) == (name == "out.zarr")
    xr.testing.assert_identical(written, expected)
    assert output.index("Forecasting on ") < output.index("9/9")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_forecast_saved_among_the_data_is_not_read_as_weather(tiny, tmp_path):
    shutil.copy(tiny.folder / "input.nc", tmp_path)
    arguments = "forecast", "--model", tiny.folder, "--data", tmp_path, "--steps", 1, "--out"
    run(*arguments, tmp_path / "a.nc")
    run(*arguments, tmp_path / "b.nc")
    xr.testing.assert_identical(*(xr.load_dataset(tmp_path / name) for name in ("a.nc", "b.nc")))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--model", "absent"], "no model at absent"),
        (["--data", "absent.nc"], "no file or folder absent.nc"),
        (["--init", "1999-01-01"], "initial times run from"),
        (["--init", "1/2/2020"], "such as 2022-01-01T06"),
        (["--device", "tpu"], "no device"),
        (["--out", "out.csv"], ".nc, .zarr or .grib2"),
    ],
)
def test_bad_input_is_a_message(tiny, tmp_path, more, message):
    assert message in forecast(tiny, tmp_path / "out.nc", *more, fails=True)
    assert not list(tmp_path.iterdir())


def test_a_saved_trace_is_the_librarys(tiny, tmp_path):
    inputs = "--model", tiny.folder, "--data", tiny.folder / "input.nc", "--init", "2020-02-29T06"
    run("trace", *inputs, "--step", 2, "--out", tmp_path / "t.nc")
    expected = tiny.model().trace(tiny.weather(), "2020-02-29T06", 2)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "t.nc"), expected)
    assert "--overwrite" in run("trace", *inputs, "--out", tmp_path / "t.nc", fails=True)


def test_check_says_what_there_is_and_all_that_is_missing(tiny, tmp_path):
    output = run("check", "--model", tiny.folder, "--data", tiny.folder / "input.nc")
    assert "13 × 24 points, global, 15°" in output
    assert "Usable initial times (5):\n- 2020-02-29 00:00 to 2020-03-01 00:00, every 6 h" in output
    tiny.weather().drop_vars("temperature").drop_sel(level=50).to_netcdf(tmp_path / "part.nc")
    output = run("check", "--model", tiny.folder, "--data", tmp_path, fails=True)
    assert "No initial time is usable" in output
    assert "- it lacks temperature\n- it lacks the levels 50 hPa" in output


def test_train_then_forecast_real_era5(shared_data, tmp_path):
    data = "--data", shared_data / "era5_winter", "--data", shared_data / "era5_static"
    run("train", *data, "--until", "2025-12-20T18", "--minutes", 0.05, "--out", tmp_path / "m")
    run("forecast", "--model", tmp_path / "m", *data, "--steps", 1, "--out", tmp_path / "f.nc")
    forecast = xr.load_dataset(tmp_path / "f.nc")
    assert set(forecast) == {"mean_sea_level_pressure", "vorticity"}
    error = graphcast.score(forecast, data[1]).mean_sea_level_pressure
    assert 50 < error.sel(metric="rmse", region="global") < 400  # Pa; persistence's is 261
    task = graphcast.load(tmp_path / "m").channels.task
    assert set(task.static_inputs) == {"geopotential_at_surface", "land_sea_mask"}


def test_trained_model_beats_persistence_on_later_era5(shared_data, tmp_path):
    paths = [shared_data / "era5_winter", shared_data / "era5_static"]
    dates = "--init", "2026-02-11T06/2026-02-27", "--every", "18h", "--steps", 4
    run(
        "forecast",
        "--model",
        ERA5_MODEL,
        "--data",
        paths[0],
        "--data",
        paths[1],
        *dates,
        "--out",
        tmp_path / "f.nc",
    )
    ours, truth = xr.load_dataset(tmp_path / "f.nc"), graphcast.open_weather(paths).load()
    scores = graphcast.score(ours, truth) / graphcast.score(
        graphcast.persistence(truth, ours), truth
    )
    ratio = scores.mean_sea_level_pressure.sel(metric="rmse", region="global")
    assert graphcast.load(ERA5_MODEL).checkpoint.training["last"] == "2026-02-10 18:00"
    assert ratio[0] < 0.6
    assert ratio[3] < 0.8
