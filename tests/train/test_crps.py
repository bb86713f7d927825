"""Training WeatherNext 2."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import graphcast
from graphcast import InputError, Model
from graphcast.graph import Grid
from graphcast.train import train
from graphcast.weather.variables import CYCLONE_EXISTS, CYCLONE_WIND, SST
from tests.commands import run

pytestmark = pytest.mark.filterwarnings("ignore:.*physical range")
SMALL = {"mesh": 1, "latent": 16, "layers": 1, "progress": False}


def test_it_learns_the_spread_of_what_cannot_be_known():
    """The whole globe's temperature takes random steps of 1 K, about a level that it returns to."""
    random, grid = np.random.default_rng(0), Grid.regular(30)
    series = [0.0]
    for shock in random.normal(size=399):
        series.append(0.6 * series[-1] + shock)
    axes = {"time": pd.date_range("2020", periods=400, freq="6h")}
    axes |= {axis: list(values) for axis, values in vars(grid).items()}
    by_place = 280 + 10 * np.cos(np.radians(2 * np.array(grid.latitude)))[:, None]
    values = np.add.outer(series, by_place + np.zeros(grid.shape))
    weather = xr.DataArray(values, axes, list(axes), "t2m")
    checkpoint = train(weather, network="weathernext2", updates=300, batch=2, steps=1, **SMALL)

    members = Model(checkpoint).ensemble(weather, weather.time.values[370:380], 1, members=20)
    spread = members["2m_temperature"].var("number", ddof=1).mean() ** 0.5
    assert 0.7 < spread < 1.3
    assert checkpoint.training["validation_6h"] < 0.9  # of persistence's CRPS; √½ is the best


def test_a_new_model_learns_the_sea_and_cyclones_and_is_saved_and_fine_tuned(noisy, tmp_path):
    data, out = noisy.folder / "input.nc", tmp_path / "model"
    sizes = "--network", "weathernext2", "--latent", 12, "--layers", 1, "--heads", 3, "--hops", 2
    said = run("train", "--data", data, "--out", out, "--updates", 2, "--steps", 2, *sizes)
    model = graphcast.load(out)
    assert "is finished" in said
    assert model.architecture.num_heads == 3
    assert model.channels.outputs == noisy.model().channels.outputs
    assert {*model.channels.task.weather_inputs} == {*noisy.model().channels.task.weather_inputs}
    sea = noisy.weather()[SST]
    assert model.channels.statistic("mean", SST) == pytest.approx(sea.mean().item(), abs=0.5)

    forecast = model.forecast(data, steps=1).squeeze()
    np.testing.assert_array_equal(forecast[SST].isnull(), sea[:2].isnull().any("time"))
    assert 0 < forecast[CYCLONE_EXISTS].min() < forecast[CYCLONE_EXISTS].max() < 1

    tuned = train(noisy.weather().drop_vars(CYCLONE_WIND), base=out, updates=2, steps=1)
    assert tuned.architecture == model.architecture
    assert tuned.digest != model.checkpoint.digest
    assert "network" in run("train", "--data", data, "--out", out, "--updates", 2, fails=True)


def test_training_repeats_exactly_and_other_seeds_give_other_noise(noisy):
    first, again, other = (
        train(noisy.weather().isel(time=slice(3)), base=noisy.folder, updates=2, steps=1, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first.digest == again.digest != other.digest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "gencast"}, "graphcast or weathernext2"),
        ({"heads": 2}, "GraphCast has no heads"),
        ({"network": "weathernext2", "latent": 10, "heads": 4}, "cannot share 10 channels"),
        ({"network": "weathernext2", "hops": 0}, "1 to 64 hops"),
        ({"network": "weathernext2", "base": "demo"}, "is a GraphCast, and stays one"),
    ],
)
def test_sizes_that_make_no_network_are_refused_before_any_data_is_read(options, message):
    with pytest.raises(InputError, match=message):
        train("absent.nc", **options)


def test_squared_error_teaches_no_spread_until_the_model_is_fine_tuned(noisy):
    def spread(checkpoint):
        members = Model(checkpoint).ensemble(noisy.weather(), steps=1, members=2)
        return abs(members.temperature.diff("number")).max()

    options = {"updates": 4, "steps": 1, "optimiser": "soap"}
    first = train(noisy.weather(), network="weathernext2", squared=True, **options, **SMALL)
    assert spread(first) == 0
    assert spread(train(noisy.weather(), base=Model(first), rate=0.01, **options)) > 0
