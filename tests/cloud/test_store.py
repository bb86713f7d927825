import shutil
from collections import Counter

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.cloud import RefusedError
from graphcast.weather.sources.cases import CASES
from graphcast.weather.times import parse_time
from tests.buckets import (
    ALOFT,
    ANALYSIS,
    ARCO,
    DEEPMIND,
    ERA5,
    LEVELS_37,
    NEW_YEAR,
    PAPER,
    RAIN,
    STATICS,
    SURFACE,
    made_up,
    made_up_statistics,
)
from tests.commands import run
from tests.conftest import require
from tests.loopback import Loopback

INIT = "2022-01-01T06"


@pytest.fixture
def clean():
    return made_up(made_up_statistics(), NEW_YEAR, levels=LEVELS_37)


def chunks_read(buckets):
    names = Counter(path.split("/")[-2] for path in buckets.paths(".zarr") if "/.z" not in path)
    return {name: names[name] for name in names.keys() - {"time", "level", "latitude", "longitude"}}


def test_a_forecast_reads_two_frames_and_the_statics(buckets, clean, tmp_path):
    options = "--model", "small", "--data", "wb2-era5", "--init", "2022010106", "--steps", 3
    run("forecast", *options, "--out", tmp_path / "a.nc")
    expected = graphcast.load("small").forecast(clean, INIT, 3)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "a.nc"), expected)
    assert chunks_read(buckets) == dict.fromkeys((*SURFACE, *ALOFT), 2) | dict.fromkeys(STATICS, 1)
    frames = clean.isel(time=[0, 1], level=slice(13))
    assert buckets.bytes_sent(ERA5) - buckets.bytes_sent("/time/") < frames.nbytes

    buckets.sent.clear()
    run("forecast", *options, "--out", tmp_path / "b.nc")
    assert buckets.bytes_sent() == 0
    buckets.unplug()
    run("forecast", *options, "--out", tmp_path / "c.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "c.nc"), expected)
    output = run(
        "forecast", *options, "--init", "2022-01-02", "--out", tmp_path / "d.nc", fails=True
    )
    assert "cannot be reached, and it is not in the cache" in output


@pytest.mark.parametrize("absence", [404, 403])
def test_a_403_for_everything_is_a_refusal_and_the_cache_still_serves(buckets, absence):
    model, buckets.absence = graphcast.load("small"), absence
    forecast = model.forecast("wb2-era5", INIT, 1)
    buckets.faults = {"/": "refused"}
    for _ in range(2):  # a refusal must not spoil the cache
        xr.testing.assert_equal(model.forecast("wb2-era5", INIT, 1), forecast)
    for store, init in ("arco-era5", INIT), ("wb2-era5", "2022-01-02"):
        with pytest.raises(RefusedError, match=r"refuses access \(403"):
            model.forecast(store, init, 1)
    with pytest.raises(RefusedError, match="fetch by hand"):
        graphcast.load("operational")
    buckets.faults = {}
    assert "temperature" in graphcast.open_weather("arco-era5")


def test_latest_in_an_hourly_store_is_a_synoptic_time(buckets):
    model = graphcast.load("small")
    for init in None, "latest":
        assert model.plan("arco-era5", init, 1)[1] == parse_time("2025-12-20T18")
    assert model.plan("arco-era5", "2025-12-20T23", 1)[1] == parse_time("2025-12-20T23")


@pytest.mark.parametrize(("hours", "first", "last"), [(22, 12, 18), (9, 7, 9)])
def test_an_hourly_file_starts_at_a_synoptic_time_if_it_can(tiny, hours, first, last):
    day, hour = parse_time("2020-01-01"), np.timedelta64(1, "h")
    weather = tiny.weather().isel(time=[0] * hours)
    weather = weather.assign_coords(time=day + hour * np.arange(1, hours + 1))
    starts = [tiny.model().plan(weather, init, 1)[1][0] for init in (None, "latest")]
    assert starts == [day + first * hour, day + last * hour]


def test_truth_is_read_for_the_fields_that_are_scored(buckets, clean):
    forecast = graphcast.load("small").forecast(clean, INIT, 3)[["geopotential"]].sel(level=500)
    scores = graphcast.score(forecast, "wb2-era5", "wb2-climatology")
    assert len(buckets.paths(f"{ERA5}/geopotential/")) == 3
    assert set(chunks_read(buckets)) == {"geopotential", "hour", "dayofyear"}
    xr.testing.assert_allclose(scores, graphcast.score(forecast, clean, clean.mean("time")))


def test_arco_gives_six_hours_of_rain_for_each_frame(buckets, clean):
    model = graphcast.load(buckets.folder / DEEPMIND / PAPER)
    weather = graphcast.open_weather("arco-era5")
    assert not chunks_read(buckets)
    assert list(weather.time[[0, -1]]) == [parse_time("1940-01-01"), parse_time("2025-12-20T23")]
    ours, expected = (model.forecast(w, INIT, 1) for w in (weather, clean))
    xr.testing.assert_allclose(ours, expected, atol=1e-4)
    instant = dict.fromkeys({*SURFACE, *ALOFT} - {RAIN}, 2)
    assert chunks_read(buckets) == instant | {"total_precipitation": 12} | dict.fromkeys(STATICS, 1)
    with pytest.raises(InputError, match="initial times run from 1940-01-01"):
        model.forecast(f"gs://{ARCO}", "1930-01-01")


@pytest.mark.parametrize("name", ["wb2-hres-analysis", f"gs://{ANALYSIS}/"])
def test_hres_analysis_borrows_statics_and_its_rain_is_never_truth(buckets, clean, name):
    model = graphcast.load("operational")
    forecast = model.forecast(name, INIT, 1)
    xr.testing.assert_equal(forecast, model.forecast(clean, INIT, 1))
    assert RAIN in forecast
    assert RAIN not in graphcast.score(forecast, name)


def test_hres_forecasts_can_be_scored(buckets):
    with pytest.raises(InputError, match="is a forecast"):
        graphcast.open_weather("wb2-hres-forecast")
    hres = graphcast.open_forecast("wb2-hres-forecast").sel(time="2022-01-01T00")
    scores = graphcast.score(hres, "wb2-era5").geopotential.sel(metric="bias", region="global")
    assert scores.sizes["prediction_timedelta"] == 5
    np.testing.assert_allclose(scores, 50, rtol=1e-3)


def test_a_store_with_longitude_first_is_read_a_frame_at_a_time(buckets, clean):
    at = {"time": INIT, "level": 500}
    ours = graphcast.open_weather("wb2-era5-5.6").temperature.sel(at)
    np.testing.assert_array_equal(ours, clean.temperature.sel(at))
    assert chunks_read(buckets) == {"temperature": 1}


def test_an_empty_frame_is_refused(buckets):
    with pytest.raises(InputError, match="missing values"):
        graphcast.load("small").forecast("wb2-era5", "1999-01-01")


def test_every_famous_case_is_within_era5(buckets):
    model, weather = graphcast.load("small"), graphcast.open_weather("wb2-era5")
    for case in CASES.values():
        model.plan(weather, case.init, 4 * case.days)
        assert case.variable in model.channels.outputs
    assert all(name in run("sources") for name in (*CASES, "arco-era5", "sample:40"))


@pytest.mark.parametrize(
    ("fault", "checksums"),
    [("cut off", True), ("corrupt", True), ("short", False), ("busy", True), ("login page", True)],
)
def test_a_bad_chunk_is_an_error_and_does_not_stay_in_the_cache(buckets, clean, fault, checksums):
    buckets.faults, buckets.checksums = {"/2m_temperature/": fault}, checksums
    field = graphcast.open_weather("wb2-era5")["2m_temperature"].sel(time=INIT)
    with pytest.raises(InputError, match="Cannot read 2m_temperature"):
        field.compute()
    buckets.faults = {}
    np.testing.assert_array_equal(field, clean["2m_temperature"].sel(time=INIT))


def test_a_login_page_does_not_displace_what_is_cached(buckets):
    expected = graphcast.open_weather("wb2-era5").temperature.sel(time=INIT).values
    buckets.faults = {"": "login page"}
    np.testing.assert_array_equal(
        graphcast.open_weather("wb2-era5").temperature.sel(time=INIT), expected
    )


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("form", ["Zarr 2", "Zarr 3", "sharded", "NetCDF"])
def test_any_url_is_read_and_read_again_when_it_changes(tiny, home, tmp_path, form):
    require("requests", "filelock", "netCDF4", "zarr", "dask")
    name = "w.nc" if form == "NetCDF" else "w.zarr"
    shards = {"temperature": {"chunks": (1, 13, 13, 24), "shards": (6, 13, 13, 24)}}

    def publish(weather):
        shutil.rmtree(tmp_path / name, ignore_errors=True)
        if form == "NetCDF":
            return weather.to_netcdf(tmp_path / name)
        version, encoding = 2 if form == "Zarr 2" else 3, shards if form == "sharded" else {}
        return weather.to_zarr(tmp_path / name, zarr_format=version, encoding=encoding)

    with Loopback(tmp_path) as server:
        url = f"{server.url}/{name}?signature=secret"
        for weather in tiny.weather(), tiny.weather() + 1:
            publish(weather)
            np.testing.assert_array_equal(
                graphcast.open_weather(url).temperature[2], weather.temperature[2]
            )
        with pytest.raises(InputError, match="absent") as refusal:
            graphcast.open_weather(url.replace("/w.", "/absent."))
    np.testing.assert_array_equal(
        graphcast.open_weather(url).temperature[2], weather.temperature[2]
    )
    assert "secret" not in f"{refusal.value} {list(home.rglob('*'))}"
