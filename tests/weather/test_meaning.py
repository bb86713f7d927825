"""A statistic, a difference or a gradient is never taken for the field that it is named after."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.weather.meaning import MEAN, SPREAD, Form, Meaning, marked
from graphcast.weather.times import HOUR, LEAD
from tests import grib
from tests.commands import cdo
from tests.conftest import require
from tests.weather.conftest import RAIN, T2, assert_same_fields

PLACE, U, V = (30, 60), "10m_u_component_of_wind", "10m_v_component_of_wind"
RECORDS = [
    Meaning(T2, "K"),
    Meaning(T2, "K", over_time=MEAN, is_box_mean=True),
    Meaning(T2, "K", over_time="maximum", over_members=SPREAD),
    Meaning(T2, "K2", over_members="variance"),
    Meaning(T2, "K", Form.DIFFERENCE),
    Meaning(T2, "Pa per K", Form.GRADIENT, "mean_sea_level_pressure"),
    Meaning(T2, "K", forecast_up_to="+24 h", may_be_forecast=True),
]


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.label())
def test_the_record_survives_saving_and_opening(truth, tmp_path, record):
    require("netCDF4")
    truth[[T2]].assign({T2: truth[T2].assign_attrs(record.attributes)}).to_netcdf(tmp_path / "a.nc")
    opened = graphcast.open_weather(tmp_path / "a.nc")
    assert Meaning.of(opened[T2]) == record
    assert_same_fields(opened, truth[[T2]])


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"cell_methods": "time: point"}, ""),
        ({"cell_methods": "area: mean time: point"}, ""),
        ({"cell_methods": "area: time: mean (interval: 1 hr)"}, "mean over time"),
        ({"cell_methods": "lat: lon: mean valid_time: maximum"}, "maximum over time"),
        ({"cell_methods": "time: sum"}, "sum over time"),
        ({"cell_methods": "realization: standard_deviation"}, "ensemble spread"),
        ({"cell_methods": "time: mean number: mean"}, "ensemble mean of the mean over time"),
        ({"standard_name": "air_temperature_anomaly"}, "difference"),
        ({"standard_name": "air_temperature standard_error"}, "ensemble spread"),
        ({"GRIB_dataType": "es"}, "ensemble spread"),
        ({"GRIB_dataType": "fcmax"}, "maximum over time"),
        ({"GRIB_stepType": "avgua"}, "mean over time"),
    ],
)
def test_what_other_writers_state_is_read(truth, attributes, expected):
    opened = graphcast.open_weather(truth[T2].assign_attrs(attributes))
    assert Meaning.of(opened[T2]).qualifier == expected


def written(path, field, **keys):
    for k, lead in enumerate(field[LEAD].values):
        start, step = field.time.values[0], int(lead / HOUR)
        grib.append(path, field[0, k], start, **{"shortName": "2t"} | keys, step=step)
    return path


def derived(code):
    return {"productDefinitionTemplateNumber": 2, "derivedForecast": code}


def in_grib_1(stream, kind, definition=1):
    local = {"edition": 1, "setLocalDefinition": 1, "localDefinitionNumber": definition}
    return local | {"stream": stream, "type": kind, "indicatorOfTypeOfLevel": 1, "level": 0}


def grib_1(path, field, *local):
    for k, lead in enumerate(field[LEAD].values):
        keys = in_grib_1(*local) | {"paramId": 167, "step": int(lead / HOUR)}
        grib.append(path, field[0, k], field.time.values[0], **keys)
    return path


@pytest.mark.parametrize("names", [("p", "mean", "spread"), ("all", "all", "all")])
def test_gribs_mean_and_spread_are_no_members(forecast, truth, tmp_path, names):
    noise = xr.DataArray([-2, 0.5, 3], {"number": [1, 2, 3]})
    members = noise + forecast[T2].isel(time=[0])
    for n in 1, 2, 3:
        own = {"productDefinitionTemplateNumber": 1, "number": n}
        written(tmp_path / f"{names[0]}.grib2", members.sel(number=n), **own)
    written(tmp_path / f"{names[1]}.grib2", members.mean("number"), **derived(0))
    written(tmp_path / f"{names[2]}.grib2", members.std("number") + noise[1], **derived(4))
    opened = graphcast.open_forecast(tmp_path)
    assert_same_fields(opened, members.to_dataset(name=T2))
    notes = graphcast.score(opened, truth).attrs["notes"]
    assert (
        f"the ensemble mean of {T2}, the ensemble spread of {T2} (the data has its plain" in notes
    )


@pytest.mark.parametrize(
    "write",
    [lambda *given: written(*given, **derived(0)), lambda *given: grib_1(*given, "enfo", "em")],
)
def test_an_ensembles_mean_alone_is_scored_and_named(forecast, truth, tmp_path, write):
    one = forecast[[T2]].isel(time=[0])
    path = write(tmp_path / "mean.grib", one[T2])
    scores = graphcast.score(path, truth)
    np.testing.assert_allclose(scores[T2], graphcast.score(one, truth)[T2], atol=1e-4)
    assert f"{T2} (ensemble mean)" in scores.attrs["notes"]
    assert list(graphcast.at(path, PLACE)) == ["2 m temperature, ensemble mean (°C)"]


@pytest.mark.parametrize(
    "write",
    [lambda *given: written(*given, **derived(2)), lambda *given: grib_1(*given, "enfo", "es")],
)
def test_a_spread_is_shown_as_one_and_never_scored(forecast, truth, tmp_path, write):
    spread = abs(forecast[T2].isel(time=[0]) - 280)
    path = write(tmp_path / "spread.grib", spread)
    shown = graphcast.at(path, PLACE)["2 m temperature, ensemble spread (°C)"]
    np.testing.assert_allclose(shown, spread[0].sel(latitude=30, longitude=60), atol=1e-4)
    with pytest.raises(InputError, match="the forecast has only its ensemble spread"):
        graphcast.score(path, truth)
    scores = graphcast.score([path, forecast[["temperature"]]], truth)
    assert list(scores) == ["temperature"] and "ensemble spread" in scores.attrs["notes"]


def test_a_spread_is_no_truth_and_no_start(tiny):
    weather, model = tiny.weather(), tiny.model()
    stated = {"cell_methods": "realization: standard_deviation"}
    spread = weather.assign({U: weather[U].assign_attrs(stated)})
    for use in model.forecast, lambda data: graphcast.score(model.forecast(weather, steps=1), data):
        with pytest.raises(InputError, match=f"its {U} is no weather, but the ensemble spread"):
            use(spread)
    with pytest.raises(InputError, match=f"has only the ensemble spread of {U}"):
        graphcast.derive(spread, "10m_wind_speed")


def test_a_spread_in_celsius_keeps_its_size(forecast):
    stated = {"units": "degC", "cell_methods": "realization: standard_deviation"}
    spread = xr.full_like(forecast[T2], 2).assign_attrs(stated)
    assert (graphcast.open_forecast(spread)[T2] == 2).all()


def test_a_seasonal_forecasts_monthly_mean_is_no_instant(forecast, truth, tmp_path):
    path = grib_1(tmp_path / "season.grib", forecast[T2][:1, :1], "msmm", "fcmean", 16)
    with pytest.raises(InputError, match="monthly or other means"):
        graphcast.score(path, truth)


def test_means_beside_instants_are_left_out(truth):
    later = truth[T2].assign_coords(time=truth.time + 240 * HOUR)
    opened = graphcast.open_weather([later.assign_attrs(cell_methods="time: mean"), truth])
    assert_same_fields(opened, truth[[T2]])


def test_a_table_names_means_and_what_is_derived_from_them(forecast):
    fields = forecast[[T2]].assign({U: forecast[T2] - 277, V: forecast[T2] - 276})
    means = marked(fields, over_time=MEAN)
    assert list(graphcast.at(means.isel(time=[0]), PLACE))[:2] == [
        "2 m temperature, mean over time (°C)",
        "10 m wind speed, from the mean over time (m/s)",
    ]


def test_a_difference_in_a_table_is_refused_until_it_says_that_it_is_one(forecast):
    opened = graphcast.open_forecast(forecast).isel(time=[0])
    difference = opened - opened.roll(longitude=1)
    with pytest.raises(InputError, match='set its attribute `form` to "difference"'):
        graphcast.at(difference, PLACE)
    difference[T2].attrs["form"] = "difference"
    table, point = graphcast.at(difference, PLACE), difference.sel(latitude=30, longitude=60)
    np.testing.assert_allclose(table["2 m temperature, difference (°C)"], point[T2][0])


def test_a_field_plus_a_difference_is_a_field(truth):
    weather = graphcast.open_weather(truth[[T2]])
    change = weather[T2].assign_attrs(replace(Meaning(T2), form=Form.DIFFERENCE).attributes)
    for total in weather[T2] + change, change + weather[T2]:
        assert Meaning.of(graphcast.open_weather(total)[T2]).is_state


def test_a_gradient_has_no_table(tiny):
    gradient = tiny.model().sensitivity(tiny.weather(), variable="msl", place=PLACE)
    assert gradient[T2].units == "Pa per K"
    for given in gradient, graphcast.open_forecast(gradient, gradient.time.values[0]):
        with pytest.raises(InputError, match="gradient"):
            graphcast.at(given, PLACE)


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        ("timselmean,2", "mean over time"),
        ("runmax,2", "maximum over time"),
        ("daymean", "mean over time"),
        ("ensstd mean.nc", "ensemble spread"),
        ("ensmean mean.nc", "ensemble mean"),
        ("copy", ""),
    ],
)
def test_cdos_statistics_are_recognised(truth, tmp_path, monkeypatch, operators, expected):
    monkeypatch.chdir(tmp_path)
    graphcast.open_weather(truth[[T2, RAIN]]).to_netcdf("mean.nc")
    cdo(*operators.split(), "mean.nc", "ensstd.nc")
    assert Meaning.of(graphcast.open_weather("ensstd.nc")[T2]).qualifier == expected


def test_a_gradient_has_no_lows_and_no_budgets(tiny):
    gradient = tiny.model().sensitivity(tiny.weather(), variable="msl", place=PLACE)
    for use in graphcast.verify.find_lows, graphcast.verify.physics:
        with pytest.raises(InputError, match="itself, and this is its gradient"):
            use(gradient)


def test_a_climatology_of_stated_means_gives_a_forecast_that_can_be_scored(forecast, truth):
    normal = marked(truth[[T2]].mean("time"), over_time=MEAN)
    assert T2 in graphcast.score(graphcast.climatology_forecast(normal, forecast), truth)
