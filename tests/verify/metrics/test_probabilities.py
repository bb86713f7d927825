"""Scores of ensembles, against `scoringrules` and on members whose calibration is known."""

import csv
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import Evaluation, InputError, verify
from graphcast.graph import Grid
from graphcast.weather import LEAD, STEP
from tests import grib
from tests.conftest import require

NAME, GRID = "2m_temperature", Grid.regular(5)
AREAS = np.repeat(GRID.row_areas(), GRID.shape[1]).reshape(GRID.shape)


def synthetic(members=5, spread=1.0, dates=2, bias=0.0):
    """The truth and each member are a shared signal plus noise of their own."""
    random, times = np.random.default_rng(0), pd.date_range("2020", periods=dates, freq="D")
    plane = {"latitude": list(GRID.latitude), "longitude": list(GRID.longitude)}
    signal = 280 + random.normal(size=(dates, *GRID.shape))
    truth = xr.DataArray(signal + random.normal(size=signal.shape), {"time": times + STEP} | plane)
    values = signal + bias + spread * random.normal(size=(members, *signal.shape))
    axes = {"number": np.arange(members), "time": times, LEAD: [STEP]} | plane
    forecast = xr.DataArray(values[:, :, None], axes)
    return forecast.to_dataset(name=NAME), truth.to_dataset(name=NAME)


def overall(forecast, truth):
    return graphcast.score(forecast, truth)[NAME].sel(region="global").squeeze().to_series()


def area_mean(values):
    return np.average(values, weights=np.broadcast_to(AREAS, values.shape))


def test_crps_and_brier_equal_scoringrules():
    require("scoringrules")
    import scoringrules

    forecast, truth = synthetic(bias=0.4, spread=0.7)
    members, real = np.moveaxis(forecast[NAME].values[:, :, 0], 0, -1), truth[NAME].values
    scores = overall(forecast, truth)
    fair = scoringrules.crps_ensemble(real, members, estimator="fair", backend="numpy")
    assert scores["crps"] == pytest.approx(area_mean(fair), rel=1e-9)
    assert scores["spread"] == pytest.approx(area_mean(members.var(-1, ddof=1)) ** 0.5)
    of_the_mean = overall(forecast.mean("number"), truth)
    assert list(of_the_mean.index) == ["rmse", "bias"]
    assert list(scores[of_the_mean.index]) == pytest.approx(list(of_the_mean))
    for below, passes in (False, np.greater), (True, np.less):
        happened, chance = passes(real, 281).astype(float), passes(members, 281).mean(-1)
        expected = area_mean(scoringrules.brier_score(happened, chance, backend="numpy"))
        brier = Evaluation(forecast, truth).brier(281, below=below).brier
        assert brier.sel(estimate="value").item() == pytest.approx(expected, rel=1e-9)


def test_one_members_crps_is_its_mean_absolute_error():
    forecast, truth = synthetic()
    first = forecast.isel(number=[0])
    error = area_mean(abs(first[NAME].values[0, :, 0] - truth[NAME].values))
    scores = overall(first, truth)
    assert scores["crps"] == pytest.approx(error)
    assert np.isnan(scores["spread"])
    beside = Evaluation(forecast, truth, baseline=first.squeeze("number")).scores(region="global")
    own = beside[NAME].sel(estimate="value", contender="baseline", metric="crps")
    assert own.item() == pytest.approx(error)


@pytest.mark.parametrize("members", [2, 9])
def test_a_calibrated_ensemble_is_found_so_at_any_size(members):
    forecast, truth = synthetic(members, dates=20)
    evaluation = Evaluation(forecast, truth)
    scores = evaluation.scores(region="global")[NAME].sel(contender="forecast").squeeze()
    for metric, expected in {"crps": 1 / np.sqrt(np.pi), "spread": 1}.items():
        value, low, high = scores.sel(metric=metric).values
        assert low < value < high < low + 0.05
        assert value == pytest.approx(expected, abs=0.015)
    assert verify.spread_over_error(scores, members)[0] == pytest.approx(1, abs=0.02)
    ranks = evaluation.ranks()[NAME].sel(estimate="value").squeeze()
    assert ranks.values == pytest.approx(1 / (members + 1), abs=0.01)


def test_too_little_spread_and_a_bias_show_in_the_ranks_and_the_reliability():
    def found(**options):
        evaluation = Evaluation(*synthetic(20, dates=8, **options))
        ranks, brier = evaluation.ranks()[NAME], evaluation.brier(280)
        return ranks.sel(estimate="value").squeeze(), brier.sel(estimate="value").squeeze()

    (_, good), (narrow, sure), (warm, _) = found(), found(spread=0.3), found(bias=1)
    assert min(narrow[0], narrow[-1]) > 5 * narrow[10]
    assert warm[0] > 10 * warm[-1]
    assert abs(good.frequency - good.probability).max() < 0.1
    assert sure.frequency[0] > 0.1
    assert sure.reliability > 5 * good.reliability
    assert good.uncertainty == pytest.approx(0.25, abs=0.001)
    # The probability of passing is uniform, which gives 1/6, and 20 members add a twentieth.
    assert good.brier == pytest.approx(1.05 / 6, abs=0.005)


def test_ties_share_their_ranks_evenly():
    forecast, truth = synthetic(3)
    ranks = Evaluation(0 * forecast + 280, 0 * truth + 280).ranks()[NAME].sel(estimate="value")
    assert ranks.values.ravel() == pytest.approx([0.25] * 4)


def test_a_point_that_one_member_lacks_is_left_out_and_noted():
    forecast, truth = synthetic()
    holed = forecast.where((forecast.number != 2) | (forecast.latitude > 0))
    masked = overall(forecast, truth.where(truth.latitude > 0))
    assert list(overall(holed, truth)) == pytest.approx(list(masked))
    assert "Missing points are left out" in graphcast.score(holed, truth).notes


def test_levels_and_derived_fields_are_scored_member_by_member(tiny, monkeypatch):
    weather = tiny.weather()
    members = tiny.model().ensemble(weather, steps=2, members=3)
    whole = Evaluation(members, weather, variables=["t", "wind_speed"]).scores()
    monkeypatch.setattr(
        "graphcast.verify.align.reading._BLOCK_VALUES", 4 * 3 * weather["land_sea_mask"].size
    )
    parts = Evaluation(members, weather, variables=["t", "wind_speed"]).scores()
    xr.testing.assert_allclose(parts, whole)
    speeds = graphcast.derive(members, "wind_speed").sel(level=850)[:, 0, 1].astype(float)
    areas = xr.DataArray(Grid.of(weather).row_areas(), dims="latitude")
    expected = speeds.var("number", ddof=1).weighted(areas).mean().item() ** 0.5
    at = {"estimate": "value", "contender": "forecast", "region": "global", "level": 850}
    assert whole.wind_speed.sel(metric="spread", **at)[1] == pytest.approx(expected)


@pytest.mark.parametrize("axis", ["number", "ensemble", "realization", "member"])
def test_members_under_any_name_and_in_any_files_score_alike(axis, tmp_path):
    require("netCDF4")
    forecast, truth = synthetic(3)
    renamed, expected = forecast.rename(number=axis), list(overall(forecast, truth))
    layouts = {
        "last": [renamed.transpose(..., axis)],
        "unlabelled": [renamed.drop_vars(axis)],
        "a file each": [renamed.isel({axis: n}) for n in range(3)],
        "control apart": [renamed.isel({axis: [0]}), renamed.isel({axis: [1, 2]})],
    }
    for name, files in layouts.items():
        (tmp_path / name).mkdir()
        for number, file in enumerate(files):
            file.to_netcdf(tmp_path / name / f"{number}.nc")
        assert list(overall(tmp_path / name, truth)) == pytest.approx(expected), name


@pytest.mark.parametrize("files", [1, 3])
def test_members_in_grib_score_alike(files, tmp_path):
    forecast, truth = synthetic(3, dates=1)
    for number, field in enumerate(forecast[NAME].squeeze()):
        keys = {"productDefinitionTemplateNumber": 1, "number": number, "shortName": "2t"}
        grib.append(tmp_path / f"{number % files}.grib2", field, "2020", **keys, step=6)
    assert list(overall(tmp_path, truth)) == pytest.approx(list(overall(forecast, truth)), abs=1e-4)


def test_the_command_prints_and_writes_crps_and_spread(tmp_path):
    require("netCDF4", "click", "matplotlib", "filelock")
    from tests.commands import run

    forecast, truth = synthetic()
    forecast.to_netcdf(tmp_path / "f.nc"), truth.to_netcdf(tmp_path / "t.nc")
    outputs = "--csv", tmp_path / "s.csv", "--html", tmp_path / "r.html"
    said, scores = (
        run("verify", tmp_path / "f.nc", "--truth", tmp_path / "t.nc", *outputs),
        overall(forecast, truth),
    )
    assert ["CRPS", f"{scores['crps']:.3f}"] in [line.split() for line in said.splitlines()]
    rows = {
        r["metric"]: r
        for r in csv.DictReader((tmp_path / "s.csv").open())
        if r["region"] == "global"
    }
    assert {name: float(row["value"]) for name, row in rows.items()} == pytest.approx(dict(scores))
    assert rows["crps"]["units"] == rows["spread"]["units"] == "K"
    assert "Rank histogram" in (tmp_path / "r.html").read_text()


def test_ranks_and_probabilities_need_members():
    forecast, truth = synthetic()
    with pytest.raises(InputError, match="needs an ensemble"):
        Evaluation(forecast.mean("number"), truth).ranks()
    with pytest.warns(UserWarning, match="Is the threshold in SI units"):
        Evaluation(forecast, truth).brier(0)
    with pytest.raises(InputError, match="a number for the threshold"):
        Evaluation(forecast, truth).brier(np.nan)


def test_a_strike_is_a_pass_within_the_radius_also_between_positions():
    axes = {"number": range(4), "time": pd.date_range("2020", periods=2, freq="6h")}
    latitude = xr.DataArray([[0, 0], [0, 0], [10, np.nan], [np.nan, np.nan]], axes)
    tracks = xr.Dataset({"latitude": latitude, "longitude": 0 * latitude + [350, 10]})
    grid = Grid.regular(1)
    like = xr.Dataset(coords={"latitude": list(grid.latitude), "longitude": list(grid.longitude)})
    found = verify.strike_probability(tracks, like)
    assert found.radius_km == 120
    assert found.sel(longitude=0, latitude=[-2, -1, 0, 1, 2]).values.tolist() == [
        0,
        0.5,
        0.5,
        0.5,
        0,
    ]
    assert found.sel(latitude=10, longitude=[350, 0]).values.tolist() == [0.25, 0]


def test_many_members_take_under_three_times_their_size(monkeypatch):
    forecast, truth = (data.astype("float32") for data in synthetic(members=400, dates=1))
    whole = graphcast.score(forecast, truth)
    monkeypatch.setattr("graphcast.verify.metrics.probabilities._PIECE_VALUES", 2**14)
    tracemalloc.start()
    in_pieces, peak = graphcast.score(forecast, truth), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * forecast.nbytes
    xr.testing.assert_allclose(in_pieces, whole, rtol=1e-12)
