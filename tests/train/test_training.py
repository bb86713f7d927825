import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.config import Architecture
from graphcast.train import sizing, train
from graphcast.train.examples import Examples
from graphcast.train.loop import learning_rate, rollout_length
from graphcast.train.trainer import Setting, Trainer
from graphcast.weather.times import STEP

CPU = torch.device("cpu")


def drifting_waves(frames=60):
    """A variable of no known name that moves east, a little every step."""
    latitude, longitude = np.arange(-82.5, 90, 15), np.arange(0, 360, 15.0)
    phase = np.radians(2 * longitude) - 0.5 * np.arange(frames)[:, None, None]
    values = 10 + np.cos(np.radians(latitude))[:, None] * np.sin(phase)
    times = np.datetime64("2020-01-01", "ns") + STEP * np.arange(frames)
    coordinates = {"time": times, "latitude": latitude, "longitude": longitude}
    return xr.Dataset({"dye": (list(coordinates), values)}, coordinates)


def test_updates_learn_to_beat_persistence(device):
    weather = drifting_waves()
    examples = Examples(weather.isel(time=slice(40)))
    architecture = Architecture(15, 1, 16, 2)
    trainer = Trainer(architecture, Setting(examples, torch.device(device), torch.float32, 0))
    for update, start in enumerate(np.random.default_rng(0).choice(examples.starts(2), 200)):
        trainer.update(start, 2, learning_rate(update / 200, 16))

    model = graphcast.Model(Checkpoint(architecture, examples.channels, trainer.arrays()))
    forecast = model.forecast(weather, weather.time[45], steps=2)
    ours, persistence = (
        graphcast.score(candidate, weather).dye.sel(metric="rmse", region="global")
        for candidate in (forecast, graphcast.persistence(weather, forecast))
    )
    assert (ours < 0.3 * persistence).all()


def test_nothing_after_until_is_used():
    weather = drifting_waves()
    spoiled = weather.where(weather.time <= np.datetime64("2020-01-08T18"), 1e6)
    checkpoint = train(spoiled, until="2020-01-08T18", minutes=0.005, latent=8, layers=1)
    assert checkpoint.channels.statistic("mean", "dye") == pytest.approx(10)
    assert checkpoint.channels.statistic("diffs_stddev", "dye") < 1
    assert checkpoint.training["last"] == "2020-01-08 18:00"


def test_no_window_spans_a_gap_or_a_missing_value():
    weather = drifting_waves(14)
    weather.dye[9, 0, 0] = np.nan
    examples = Examples(weather.drop_isel(time=4))
    assert ((examples.times[examples.starts(2)] - examples.times[0]) // STEP).tolist() == [1, 6, 11]


def test_variable_with_permanent_gaps_is_left_out():
    weather = drifting_waves()
    with pytest.warns(UserWarning, match="sst is left out"):
        examples = Examples(weather.assign(sst=weather.dye.where(weather.latitude > 0)))
    assert examples.channels.outputs == ["dye"]


@pytest.mark.parametrize(("frames", "has_year_clock"), [(360, False), (1464, True)])
def test_year_clock_needs_a_year_of_data(frames, has_year_clock):
    channels = Examples(drifting_waves(frames)).channels
    assert ("year_progress_sin" in channels.task.input_variables) == has_year_clock
    assert channels.statistic("stddev", "day_progress_sin") == pytest.approx(0.707, abs=1e-3)


def test_default_size_grows_with_time_and_data(monkeypatch):
    monkeypatch.setattr(sizing, "_seconds_per_update", lambda size, _: size.latent_size / 1000)

    def latent(frames, seconds):
        setting = Setting(Examples(drifting_waves(frames)), CPU, torch.float32, 0)
        return sizing.default_architecture(setting, seconds, None, None, None).latent_size

    assert latent(20_000, 1) < latent(20_000, 100) < latent(20_000, 1000)
    assert latent(100, 1000) < latent(20_000, 1000)


def test_rollouts_grow_from_one_step_to_the_longest():
    assert [rollout_length(done, 4) for done in (0, 0.6, 0.65, 0.8, 0.999)] == [1, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("selection", "options", "message"),
    [
        ({"time": [0, 1]}, {}, "three complete frames"),
        ({"latitude": slice(6)}, {}, "global grid"),
        ({}, {"until": "1999-01-01"}, "starts at 2020"),
        ({}, {"minutes": 0}, "positive"),
        ({}, {"mesh": 12}, "0 to 6"),
    ],
)
def test_what_cannot_be_trained_is_refused(selection, options, message):
    with pytest.raises(graphcast.InputError, match=message):
        train(drifting_waves().isel(selection), **options)
