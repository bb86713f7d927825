"""Scores say what they stand for, and name what was left out."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import Evaluation, InputError, probe
from graphcast.weather.times import LEAD
from tests.commands import run
from tests.verify.conftest import foreseen, made_up

T2 = "2m_temperature"


@pytest.fixture
def forecast(weather):
    return foreseen(weather, [0, 1], 2) + foreseen(made_up(12, seed=1), [0, 1], 2) - 280


def areas(weather):
    bounds = np.radians(np.clip(np.append(weather.latitude - 7.5, 90), -90, 90))
    return xr.DataArray(np.diff(np.sin(bounds)), dims="latitude") + 0 * weather.longitude


def test_masked_truth_scores_the_points_that_it_has(forecast, weather):
    land = (weather.longitude < 90) & (weather.latitude > -40)
    normal, weights = weather[[T2]].mean("time"), areas(weather) * land
    scores = graphcast.score(forecast, weather[[T2]].where(land), normal).sel(region="global")
    ours, real = (f[T2] - normal[T2] for f in (forecast, foreseen(weather, [0, 1], 2)))

    def mean(values):
        return values.weighted(weights).mean(["latitude", "longitude"])

    acc = mean(ours * real) / np.sqrt(mean(ours**2) * mean(real**2))
    rmse = mean((ours - real) ** 2).mean("time") ** 0.5
    np.testing.assert_allclose(scores[T2], [rmse, mean(ours - real).mean("time"), acc.mean("time")])
    assert scores.coverage == pytest.approx(weights.sum().item() / areas(weather).sum().item())
    assert f"left out of {T2}: 20% of the area is scored" in scores.attrs["notes"]
    with pytest.raises(InputError, match="no missing values"):
        Evaluation(forecast, weather[[T2]].where(land)).spectra()


def test_forecast_and_baseline_are_scored_on_the_same_points(weather):
    perfect, north = foreseen(weather[[T2]], [0], 1), weather.latitude > 0
    evaluation = Evaluation(perfect + 1 + 9 * north, weather, baseline=(perfect + 2).where(~north))
    scores = evaluation.scores()[T2].sel(estimate="value", region="global").squeeze()
    np.testing.assert_allclose(scores.sel(metric="rmse")[:2], [1, 2])
    assert scores.sel(metric="rmse_skill", contender="baseline") == pytest.approx(-0.5)


NAMED = {
    "Not scored: 2m_temperature (not in the truth)": lambda f, w: (f, w.drop_vars(T2)),
    "for lack of truth: 500 hPa": lambda f, w: (f, w.sel(level=[850])),
    "for lack of truth: 12 h; 1 initial time (2020-01-01 06:00)": lambda f, w: (
        f,
        w.isel(time=[1]),
    ),
    "temperature (the truth has none of the forecast's levels)": lambda f, w: (
        f,
        w.assign_coords(level=[1, 2]),
    ),
    "in the truth its level is unknown": lambda f, w: (f, w.sel(level=500, drop=True)),
    "missing in the truth: all frames of temperature at 850 hPa": lambda f, w: (
        f,
        w.assign(temperature=w.temperature.where(w.level < 850)),
    ),
    "missing in the forecast: 2 of 4 frames of 2m_temperature": lambda f, w: (
        f.assign({T2: f[T2].where(f.time == f.time[0])}),
        w,
    ),
    "soil (in the dataset, `soil` has 2 values of `depth`": lambda f, w: (
        f.assign(soil=f[T2].expand_dims(depth=2)),
        w,
    ),
    "soil_wetness (the forecast's is in degC, the truth's in K)": lambda f, w: (
        f.assign(soil_wetness=f[T2].assign_attrs(units="degC")),
        w.assign(soil_wetness=w[T2].assign_attrs(units="K")),
    ),
    "The climatology lacks temperature": lambda f, w: (f, w, w[[T2]].mean("time")),
    "part of the forecast's 2m_temperature (in the dataset, expected": lambda f, w: (
        [f.isel(time=[0]), f[T2][1:].assign_attrs(units="Rankine")],
        w,
    ),
    "the first frames (they are from before the initial time)": lambda f, w: (
        f.assign_coords({LEAD: f[LEAD].values * [-1, 1]}),
        w,
    ),
    "sampled at a coarser grid's points": lambda f, w: (f, w.thin(longitude=2)),
    "The truth's 2m_temperature may be a forecast": lambda f, w: (
        f,
        w.assign({T2: w[T2].assign_attrs(GRIB_dataType="fc")}),
    ),
    "The points cover 25% of the globe": lambda f, w: (f.isel(longitude=slice(6)), w),
}


@pytest.mark.parametrize("sentence", NAMED)
def test_what_is_not_scored_is_named_with_the_reason(forecast, weather, sentence):
    assert sentence in " ".join(Evaluation(*NAMED[sentence](forecast, weather)).notes)


def test_levels_that_only_other_variables_have_are_not_missed(forecast, weather):
    fields = {"t500": forecast.temperature[:, :, 0], "u850": forecast[T2] - 280}
    truth = weather.assign(u=weather.temperature - 280)
    mixed = xr.Dataset({name: field.reset_coords(drop=True) for name, field in fields.items()})
    assert len(Evaluation(mixed, truth).notes) == 1
    with pytest.raises(InputError, match=r"no temperature at 850 hPa\. It has 500 hPa"):
        Evaluation(mixed, truth, variables=["t"], levels=[850])


def test_a_column_is_derived_from_the_levels_that_both_have():
    weather = made_up(3, levels=(500, 850, 925, 1000))
    height = 9.8 * 7500 * np.log(1013 / weather.level) + weather.temperature
    truth = weather.assign(z=height.transpose(*weather.temperature.dims))
    perfect = foreseen(truth, [0], 1)
    forecast = [perfect.z.sel(level=[500, 850, 925]), perfect.temperature]
    given = [truth.z.sel(level=[500, 850, 1000]), truth.temperature]
    evaluation = Evaluation(forecast, given, variables=["thickness"])
    assert evaluation.scores(against=()).thickness.sel(metric="rmse")[0, 0, 0] == 0
    assert "Thickness is of 850–500 hPa." in evaluation.notes


def test_each_row_of_the_csv_has_its_units_coverage_and_initial_times(forecast, weather, tmp_path):
    forecast.to_netcdf(tmp_path / "f.nc")
    truth = weather.isel(time=slice(3), longitude=slice(None, 12, 2))
    truth[T2] = truth[T2].where(truth.longitude < 30)
    truth.to_netcdf(tmp_path / "t.nc")
    files = tmp_path / "f.nc", "--truth", tmp_path / "t.nc", "--csv", tmp_path / "s.csv"
    said = run("verify", *files, "--baseline", "persistence")
    assert "Region: global, of which some or all fields cover 8%" in said
    table = pd.read_csv(tmp_path / "s.csv").query("region == 'global'")
    assert table.groupby("variable").coverage.unique().explode().tolist() == pytest.approx(
        [1 / 12, 1 / 2], rel=1e-5
    )
    assert table.groupby("lead_hours").initial_times.unique().explode().tolist() == [2, 1]
    units = dict(zip(table.metric, table.units, strict=True))
    assert (units["rmse"], units["baseline_bias"], units["rmse_skill"]) == ("K", "K", "1")


def test_score_keeps_an_experiments_runs_apart(tiny, tmp_path):
    model, weather = tiny.model(), tiny.weather()
    runs = model.experiment(weather, None, 2, changes=probe.Bump((0, 0), 5, variable=T2))
    runs.to_netcdf(tmp_path / "runs.nc")
    scores = graphcast.score(tmp_path / "runs.nc", weather)
    assert scores.run.values.tolist() == runs.run.values.tolist()
    for name in runs.run.values:
        own = graphcast.score(runs.sel(run=name), weather)
        xr.testing.assert_allclose(scores.sel(run=name, drop=True), own)
    assert scores[T2].isel({LEAD: 0}).diff("run").any()


def test_a_poor_model_is_scored_but_its_forecast_in_celsius_is_not(tiny):
    weather = tiny.weather()
    forecast = tiny.model().forecast(weather, steps=3)[[T2]]
    forecast[T2][0, 2] += 1000
    assert graphcast.score(forecast, weather)[T2].max() > 1000
    forecast[T2] -= 273.15
    with pytest.raises(InputError, match="forecast's 2m_temperature"):
        graphcast.score(forecast, weather)


@pytest.mark.parametrize(
    ("name", "level", "factor"),
    [("geopotential", 1000, 1 / 9.81), ("specific_humidity", 100, 1000)],
)
def test_other_units_show_on_a_level_where_they_are_in_range(tiny, name, level, factor):
    truth = tiny.weather()[[name]].sel(level=[level])
    with pytest.raises(InputError, match=r"check .* units"):
        graphcast.score(factor * foreseen(truth, [0], 1), truth)
