"""A forecast never passes for the truth."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.weather.times import LEAD, STEP
from tests import grib
from tests.weather.conftest import RAIN, T2, assert_same_fields
from tests.weather.layouts.test_forecasts import EVERY_START, ONE_START, undated

LAYOUTS = EVERY_START | {f"{name}, once": f for name, f in ONE_START.items()} | {"no date": undated}
SOME = [
    "notebook",
    "earth2studio",
    "by valid time",
    "cfgrib",
    "CF, once",
    "wgrib2, once",
    "no date",
]


def as_grib(forecast, path, steps=(1, 2, 3, 4)):
    """Of the first initial time. The path may have a place for the step."""
    own, start = forecast.isel(time=0), forecast.time.values[0]
    for step in steps:
        file, frame = path.with_name(path.name.format(step)), own.isel({LEAD: step - 1})
        grib.append(file, frame[T2], start, shortName="2t", step=6 * step)
        grib.append_rain(file, frame[RAIN], start, 6 * step - 6, 6 * step)
    return path


def gdas(truth, folder):
    for time in truth.time.values:
        frame, name = truth.sel(time=time), str(time)[:13]
        grib.append(folder / f"{name}.f000", frame[T2], time, shortName="2t")
        grib.append(folder / f"{name}.f006", frame[T2] + 0.5, time - STEP, shortName="2t", step=6)
        grib.append_rain(folder / f"{name}.f006", frame[RAIN], time - STEP, 0, 6)
    return folder


@pytest.mark.parametrize("layout", SOME)
def test_a_forecast_beside_the_weather_is_left_out(forecast, truth, tmp_path, layout):
    LAYOUTS[layout](forecast).to_netcdf(tmp_path / "run.nc")
    with pytest.raises(InputError, match="forecast"):
        graphcast.score(forecast, tmp_path)
    truth.isel(time=[0, 1]).to_netcdf(tmp_path / "analyses.nc")
    with pytest.raises(InputError, match=r"no time .*run\.nc is left out, since it is a forecast"):
        graphcast.score(forecast, tmp_path)


@pytest.mark.parametrize("name", ["run.grib", "run.f{}"])
def test_a_grib_forecast_gives_the_truth_neither_state_nor_rain(forecast, truth, tmp_path, name):
    as_grib(forecast, tmp_path / name)
    with pytest.raises(InputError, match=r"itself a forecast, with leads of up to \+24 h"):
        graphcast.score(forecast, tmp_path)
    truth.drop_vars(RAIN).to_netcdf(tmp_path / "analyses.nc")
    scores = graphcast.score(forecast, tmp_path)
    xr.testing.assert_allclose(scores, graphcast.score(forecast, truth.drop_vars(RAIN)))
    assert f"Not scored: {RAIN} (in the truth, it is a forecast's" in scores.attrs["notes"]


def test_a_forecast_alone_opens_at_its_valid_times_but_stays_no_truth(forecast, tmp_path):
    start = forecast.time.values[0]
    grib.append(tmp_path / "run.grib", forecast[T2][0, 0], start, shortName="2t")
    weather = graphcast.open_weather(as_grib(forecast, tmp_path / "run.grib"))
    np.testing.assert_array_equal(weather.time, start + STEP * np.arange(5))
    weather.to_netcdf(tmp_path / "saved.nc")
    with pytest.raises(InputError, match="itself a forecast"):
        graphcast.score(forecast, tmp_path / "saved.nc")


def test_the_state_is_the_analysiss_and_the_rain_the_short_forecasts(forecast, truth, tmp_path):
    folder = gdas(truth, tmp_path / "gdas")
    assert_same_fields(graphcast.open_weather(folder), truth[[T2, RAIN]], 1e-4)
    scores = graphcast.score(forecast, folder)
    xr.testing.assert_allclose(scores, graphcast.score(forecast, truth[[T2, RAIN]]), rtol=1e-3)
    assert "rain comes from the short forecasts" in scores.attrs["notes"]

    own = graphcast.score(folder, folder)
    np.testing.assert_allclose(own[T2].sel({"metric": "rmse", LEAD: STEP})[0], 0.5, rtol=1e-3)
    assert RAIN not in own
    assert ".f006, which is being scored" in own.attrs["notes"]


def test_the_first_step_of_a_long_forecast_is_no_short_forecast(forecast, truth, tmp_path):
    gdas(truth, tmp_path)
    as_grib(forecast, tmp_path / "run.f{}", steps=(2, 3, 4))
    rain = graphcast.open_weather(tmp_path)[RAIN]
    assert rain.isnull().all(["latitude", "longitude"]).values.nonzero()[0].tolist() == [2]


def test_deepminds_samples_are_weather_wherever_they_are_cut(tiny):
    sample = xr.load_dataset(tiny.folder / "input.nc", decode_timedelta=True)
    assert graphcast.open_weather(sample.isel(time=slice(2, None))).sizes["time"] == 4
    assert graphcast.open_weather(sample[[T2]]).sizes["time"] == 6


def test_era5_lands_steps_are_a_reanalysis(forecast, truth, tmp_path):
    mars = {"setLocalDefinition": 1, "class": "l5", "shortName": "2t"}
    for step in range(1, 7):
        grib.append(tmp_path / "land.grib", truth[T2][step], "2020-01-01", **mars, step=6 * step)
    ours, clean = (graphcast.score(forecast, source)[T2] for source in (tmp_path, truth))
    xr.testing.assert_allclose(ours, clean, atol=1e-4)


def test_no_file_is_scored_against_itself(forecast, truth, tmp_path):
    start = forecast.time.values[0]
    truth.drop_vars(RAIN).to_netcdf(tmp_path / "analyses.nc")
    for j in range(2):
        grib.append_rain(tmp_path / "tp.grib", forecast[RAIN][0, j], start, 6 * j, 6 * j + 6)
    with pytest.raises(InputError, match=r"tp\.grib, which is being scored"):
        graphcast.score(tmp_path / "tp.grib", tmp_path)
    with pytest.raises(InputError, match=r"analyses\.nc, which is being scored"):
        graphcast.score(tmp_path / "analyses.nc", graphcast.open_weather(tmp_path), init=start)


def test_noaas_files_give_the_same_through_cfgrib(truth, tmp_path):
    files = sorted(gdas(truth.isel(time=[0]), tmp_path).iterdir())
    import cfgrib

    opened = [part for file in files for part in cfgrib.open_datasets(file, indexpath="")]
    assert_same_fields(graphcast.open_weather(opened), truth[[T2, RAIN]].isel(time=[0]), 1e-4)
