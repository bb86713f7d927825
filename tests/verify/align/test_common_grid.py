"""Scores against a truth of box averages."""

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import Evaluation, InputError
from graphcast.verify.align.common_grid import box_means
from tests.commands import run
from tests.verify.conftest import foreseen, made_up

T2 = "2m_temperature"
GLOBAL_RMSE = {"metric": "rmse", "region": "global"}


def in_boxes(fine, latitude, longitude):
    """By brute force: every cell is cut into tiles of ½°, which go to the nearest coarse point."""
    tiles = {"latitude": np.arange(-89.75, 90, 0.5), "longitude": np.arange(0.25, 360, 0.5)}

    def nearest(tile, centres):
        return abs((tile[:, None] - np.array(centres) + 180) % 360 - 180).argmin(axis=1)

    values = fine.isel({axis: nearest(tiles[axis], fine[axis].values) for axis in tiles}).values
    rows = np.eye(len(latitude))[nearest(tiles["latitude"], latitude)].T
    rows *= np.cos(np.radians(tiles["latitude"]))
    columns = np.eye(len(longitude))[nearest(tiles["longitude"], longitude)]
    means = (rows / rows.sum(1, keepdims=True)) @ values @ (columns / columns.sum(0))
    axes = {"time": fine.time, "latitude": latitude, "longitude": longitude}
    return xr.DataArray(means, axes, name=fine.name)


@pytest.fixture
def fine():
    return made_up(3, spacing=5)[[T2]]


WITH_POLES = np.arange(-90.0, 91, 30), np.arange(0.0, 360, 30)
WITHOUT = np.arange(-81.0, 90, 18), np.arange(7.0, 360, 18)


@pytest.mark.parametrize("grid", [WITH_POLES, WITHOUT])
def test_box_means_equal_those_of_brute_force(fine, grid):
    expected = in_boxes(fine[T2], *grid)
    xr.testing.assert_allclose(box_means(fine, expected.to_dataset())[T2].compute(), expected, 1e-9)


def test_a_perfect_forecast_scores_zero_against_weatherbenchs_box_means(fine, tmp_path):
    perfect, truth = foreseen(fine, [0], 2), in_boxes(fine[T2], *WITH_POLES)
    truth.to_netcdf(path := tmp_path / "6h-12x7_equiangular_with_poles_conservative.nc")
    marked = truth.assign_attrs(cell_methods="area: mean")
    for known in path, xr.open_dataset(path), graphcast.open_weather(path).load(), marked:
        scores = graphcast.score(perfect, known)
        np.testing.assert_allclose(scores[T2].sel(GLOBAL_RMSE), 0, atol=1e-9)
        assert "forecast is averaged over the truth's grid cells" in scores.attrs["notes"]
    assert (graphcast.score(perfect, path, regrid="none")[T2].sel(GLOBAL_RMSE) > 0.8).all()


def test_weatherbenchs_layout_gives_its_box_means_away():
    fine = made_up(2, spacing=3)[[T2]]
    grid = {"latitude": np.arange(-87.1875, 90, 5.625), "longitude": np.arange(0, 360, 5.625)}
    truth = box_means(fine, xr.Dataset(coords=grid)).load().transpose(..., "longitude", "latitude")
    for part in truth, truth.sel(latitude=slice(30, 70)).rename(latitude="lat", longitude="lon"):
        assert graphcast.score(foreseen(fine, [0], 1), part)[T2].sel(GLOBAL_RMSE) < 1e-9


def test_samples_are_not_averaged_unless_that_is_asked_for(fine, tmp_path):
    perfect, thinned = foreseen(fine, [0], 2), fine.thin(latitude=3, longitude=3)
    assert not graphcast.score(perfect, thinned)[T2].sel(GLOBAL_RMSE).any()
    perfect.to_netcdf(tmp_path / "f.nc")
    in_boxes(fine[T2], *WITHOUT).to_netcdf(tmp_path / "t.nc")
    command = "verify", tmp_path / "f.nc", "--truth", tmp_path / "t.nc"
    assert "--regrid conservative" in run(*command, fails=True)
    assert "(-100%)" in run(*command, "--regrid", "conservative")
    with pytest.raises(InputError, match="auto, conservative or none"):
        graphcast.score(perfect, thinned, regrid="bilinear")


def test_all_is_averaged_to_a_coarse_baseline(fine):
    coarse = in_boxes(fine[T2], *WITHOUT).to_dataset()
    baseline = (foreseen(coarse, [0], 2)[T2] + 2).assign_attrs(cell_methods="area: mean")
    evaluation = Evaluation(foreseen(fine, [0], 2) + 1, fine, fine.mean("time"), baseline=baseline)
    scores = evaluation.scores()[T2].sel(GLOBAL_RMSE | {"estimate": "value"})
    np.testing.assert_allclose(scores.sel(contender=["forecast", "baseline"]), [[1, 1], [2, 2]])


def test_a_regional_forecast_is_scored_in_the_cells_that_it_fills(fine):
    truth = in_boxes(fine[T2], *WITH_POLES)
    near = (fine.longitude <= 50) | (fine.longitude >= 310)
    region = foreseen(fine, [0], 1).sel(latitude=slice(-20, 50), longitude=near)
    scores = graphcast.score(region, truth, regrid="conservative")
    assert scores[T2].sel(GLOBAL_RMSE) < 1e-9
    share = (np.sin(np.radians(45)) + np.sin(np.radians(15))) / 2 * 3 / 12
    assert scores.coverage.sel(region="global") == pytest.approx(share)
