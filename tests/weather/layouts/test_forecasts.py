"""However another tool wrote a forecast, it opens as the same one, by path or as a dataset."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.weather.times import HOUR, LEAD
from tests import grib
from tests.commands import run
from tests.weather.conftest import RAIN, T2, assert_same_fields

HOURS = np.array([6, 12, 18, 24])
SHORT = {"latitude": "lat", "longitude": "lon"}


def first(forecast):
    return forecast.isel(time=[0])


def leads_as(values, name=LEAD, **attributes):
    return lambda f: f.assign_coords({LEAD: (LEAD, values, attributes)}).rename({LEAD: name})


def notebook(forecast):
    """DeepMind's, where `time` is the lead, and each initial time is a batch."""
    dates = forecast.time.values[:, None] + forecast[LEAD].values
    batches = forecast.drop_vars("time").rename(time="batch").rename({LEAD: "time"} | SHORT)
    return batches.assign_coords(datetime=(("batch", "time"), dates))


def undated(forecast):
    return notebook(first(forecast)).drop_vars("datetime")


def earth2studio(forecast):
    aloft = {f"t{p}": forecast.temperature.sel(level=p, drop=True) for p in (500, 850)}
    fields = xr.Dataset(aloft | {"t2m": forecast[T2], "tp06": forecast[RAIN]})
    return fields.rename({LEAD: "lead_time"} | SHORT).expand_dims(ensemble=[0])


def by_valid_time(forecast):
    """Padded with NaN, and so with initial times that have nothing."""
    each = [
        forecast.sel({LEAD: [lead]}).assign_coords(time=forecast.time + lead)
        for lead in forecast[LEAD].values
    ]
    joined = xr.concat(each, LEAD, join="outer")
    return joined.assign_coords(init_time=joined.time - joined[LEAD])


def cfgrib(forecast):
    return forecast.rename({LEAD: "step"}).assign_coords(valid_time=lambda f: f.time + f.step)


def along_valid_time(forecast):
    return cfgrib(forecast.isel(time=0)).swap_dims(step="valid_time")


def wgrib2(forecast):
    start = forecast.time.values[0].astype("M8[s]").astype(float)
    dated = along_valid_time(forecast).reset_coords(drop=True).rename(valid_time="time")
    dated.time.attrs = {"reference_time": start, "reference_time_type": 3}
    return dated


EVERY_START = {
    "ours": lambda f: f,
    "celsius": lambda f: f.assign({T2: (f[T2] - 273.15).assign_attrs(units="degC")}),
    "turned": lambda f: f.isel({"latitude": slice(None, None, -1), LEAD: [3, 0, 2, 1]}).transpose(),
    "notebook": notebook,
    "earth2studio": earth2studio,
    "one array": lambda f: earth2studio(f).to_dataarray(name="fields").to_dataset(),
    "WeatherBench-X": lambda f: leads_as(HOURS, "lead_time", units="hours")(f).rename(
        time="init_time"
    ),
    "by valid time": by_valid_time,
    "valid time by lead": lambda f: (
        by_valid_time(f).drop_vars("init_time").rename(time="valid_time")
    ),
    "valid time by its description": lambda f: (
        by_valid_time(f)
        .drop_vars("init_time")
        .pipe(lambda d: d.assign_coords(time=d.time.assign_attrs(long_name="Valid time")))
    ),
    "cftime": lambda f: f.convert_calendar("standard", use_cftime=True),
    "cfgrib": cfgrib,
    "no lead but valid times": lambda f: cfgrib(f).drop_vars("step"),
    "dates among the fields": lambda f: notebook(f).reset_coords("datetime"),
    "a list of frames": lambda f: f.stack(frame=["time", LEAD]).reset_index("frame"),
    "standard names": lambda f: leads_as(HOURS, "tau", units="h")(f).rename(time="t0"),
    "days": leads_as(np.float32(HOURS / 24), units="day"),
    "minutes": leads_as(60 * HOURS, "step", units="min"),
    "hours by name": leads_as(HOURS, "forecast_hour"),
    "sixes": leads_as(1.0 * HOURS),
}
ONE_START = {
    "scalar start": lambda f: cfgrib(f.isel(time=0)),
    "along valid time": along_valid_time,
    "start and valid time": lambda f: along_valid_time(f).drop_vars("step"),
    "CF": lambda f: (
        along_valid_time(f)
        .rename(time="forecast_reference_time", step="forecast_period")
        .rename(valid_time="time")
    ),
    "notebook": lambda f: notebook(first(f)),
    "the start in datetime": lambda f: undated(f).assign_coords(datetime=f.time.values[0]),
    "wgrib2": wgrib2,
}


def both_roads(data, tmp_path):
    data.to_netcdf(path := tmp_path / "forecast.nc")
    return data, path, xr.load_dataset(path, decode_cf=False)


@pytest.mark.parametrize("layout", EVERY_START)
def test_layouts_of_several_initial_times(forecast, tmp_path, layout):
    for source in both_roads(EVERY_START[layout](forecast), tmp_path):
        assert_same_fields(graphcast.open_forecast(source).dropna("time", how="all"), forecast)


@pytest.mark.parametrize("layout", ONE_START)
def test_layouts_of_one_initial_time(forecast, tmp_path, layout):
    for source in both_roads(ONE_START[layout](forecast), tmp_path):
        assert_same_fields(graphcast.open_forecast(source), first(forecast))


@pytest.mark.parametrize("layout", ["celsius", "earth2studio", "by valid time"])
def test_a_dataset_scores_as_its_file_does(forecast, truth, tmp_path, layout):
    clean = graphcast.score(forecast, truth)
    for source in both_roads(EVERY_START[layout](forecast), tmp_path)[:2]:
        xr.testing.assert_allclose(graphcast.score(source, truth), clean)


def test_a_file_for_each_frame_in_a_folder_for_each_start(forecast, truth, tmp_path):
    for i, j in np.ndindex(2, 4):
        (folder := tmp_path / str(i)).mkdir(exist_ok=True)
        cfgrib(forecast.isel({"time": i, LEAD: j})).to_netcdf(folder / f"{j}.nc")
    truth.to_netcdf(tmp_path / "truth.nc")
    assert_same_fields(graphcast.open_forecast(tmp_path), forecast)
    xr.testing.assert_allclose(
        graphcast.score(tmp_path, tmp_path), graphcast.score(forecast, truth)
    )


@pytest.mark.parametrize("name", ["run.grib", "{hours}.grib"])
def test_grib_with_steps_and_rain_since_the_start(forecast, tmp_path, name):
    for start in forecast.time.values:
        own = forecast.sel(time=start)
        for j, hours in enumerate(HOURS.tolist()):
            path, frame = tmp_path / name.format(hours=hours), own.isel({LEAD: j})
            grib.append(path, frame[T2], start, shortName="2t", step=hours)
            for plane in frame.temperature:
                grib.append(path, plane, start, shortName="t", step=hours)
            grib.append_rain(path, own[RAIN][: j + 1].sum(LEAD), start, 0, hours)
    grib.append(tmp_path / "analysis.grib", frame[T2], start + 48 * HOUR, shortName="2t")
    assert_same_fields(
        graphcast.open_forecast(tmp_path).sel({LEAD: forecast[LEAD]}), forecast, 1e-4
    )


@pytest.mark.parametrize(
    "layout",
    [undated, lambda f: along_valid_time(f).reset_coords(drop=True)],
    ids=["leads", "dates"],
)
def test_a_file_without_its_initial_time_takes_one(forecast, truth, tmp_path, layout):
    layout(forecast).to_netcdf(path := tmp_path / "predictions.nc")
    truth.to_netcdf(tmp_path / "truth.nc")
    assert_same_fields(graphcast.open_forecast(path, "2020-01-01T06"), first(forecast))
    command = "verify", path, "--truth", tmp_path / "truth.nc"
    assert "init= or --init" in run(*command, fails=True)
    assert "1 initial time (2020-01-01 06:00), 4 leads" in run(*command, "--init", "2020-01-01T06")


REFUSED = {
    "in no unit of time": leads_as([1, 2, 3, 4]),
    "`step` is in no unit": leads_as(HOURS, "step", units="months"),
    r"the lead \+6 h is there more than once": leads_as([6, 6, 12, 18], units="hours"),
    "there more than once": lambda f: f.assign_coords(time=f.time.values[[0, 0]]),
    "`valid_time` is not `time` plus `step`": lambda f: cfgrib(f).assign_coords(time=f.time + HOUR),
    "has missing dates": lambda f: f.assign_coords(time=f.time.where([True, False])),
    "extremes over time of 2m_temperature": lambda f: f.assign(
        {T2: f[T2].assign_attrs(cell_methods="time: maximum")}
    ),
    "forecast's 2m_temperature reaches": lambda f: f.assign({T2: f[T2] - 273.15}),
    "forecast's temperature reaches -9999": lambda f: f.assign(
        temperature=f.temperature.where((f[LEAD] < 24 * HOUR) | (f.latitude < 90), -9999)
    ),
    "forecast's total_precipitation_6hr": lambda f: f.assign({RAIN: 1000 * f[RAIN]}),
    "never eases": lambda f: (0.7 * f[RAIN][:, :3]).cumsum(LEAD).rename("tp06"),
    "reaches inf": lambda f: f[T2].where(f.latitude < 90, np.inf),
    "unable to decode time units": leads_as(HOURS, units="hours since forecast start"),
    "units of 'Rankine'": lambda f: f[T2].assign_attrs(units="Rankine"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_forecast_that_cannot_be_scored_is_refused_with_the_cause(forecast, truth, message):
    with pytest.raises(InputError, match=message):
        graphcast.score(REFUSED[message](forecast), truth)


def test_a_stated_date_is_not_overridden(forecast):
    with pytest.raises(InputError, match="starts at 2020-01-01 06:00, not at 2021"):
        graphcast.open_forecast(forecast, init="2021-01-01")


@pytest.mark.parametrize(
    ("names", "winds_aloft"),
    [
        (["u10", "u100"], []),  # ERA5's, at 10 m and 100 m
        (["u10", "u500"], [500]),
        (["u10m", "u10", "u100m", "u100", "u200", "u500"], [10, 100, 200, 500]),
        (["UGRD_200mb"], [200]),
    ],
)
def test_a_number_in_a_name_is_a_level_only_where_it_is_no_height(forecast, names, winds_aloft):
    wind = forecast[T2] - 280
    opened = graphcast.open_forecast(xr.Dataset({name: wind + n for n, name in enumerate(names)}))
    assert list(opened.indexes.get("level", [])) == winds_aloft
    if names[0].startswith("u10"):
        np.testing.assert_array_equal(opened["10m_u_component_of_wind"], wind)
