import json

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast.train import sizing, train
from graphcast.train.examples import Examples
from graphcast.train.periods import learnable, suited
from graphcast.train.schedule import PAPER, Schedule
from graphcast.train.screening import TrainingCheck
from graphcast.train.statistics import channels_for
from graphcast.train.trainer import Setting, Trainer
from graphcast.weather.sources import formats
from graphcast.weather.times import STEP
from tests.conftest import require

CPU = torch.device("cpu")


def examples_of(weather, stream=None):
    return Examples(weather, TrainingCheck(weather), stream=stream)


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
    checkpoint = train(
        weather,
        until=weather.time.values[39],
        updates=200,
        steps=2,
        latent=16,
        layers=2,
        device=device,
    )
    assert checkpoint.training["validation_24h"] < 0.3
    model = graphcast.Model(checkpoint)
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


@pytest.mark.parametrize("stream", [False, True])
def test_no_window_spans_a_gap_or_a_missing_value(stream):
    weather = drifting_waves(14)
    weather.dye[9, 0, 0] = np.nan
    examples, random = (
        examples_of(weather.drop_isel(time=4), stream=stream),
        np.random.default_rng(0),
    )
    starts = {examples.draw(random, 2, CPU)[0] for _ in range(40)}
    assert starts == set(weather.time.values[[1, 6, 11]])
    assert len(examples.draw(random, 12, CPU)[1]) == 4


def test_data_larger_than_memory_is_streamed_to_the_same_model(tmp_path, monkeypatch):
    require("netCDF4")
    drifting_waves(100).to_netcdf(tmp_path / "waves.nc")
    options = {"updates": 6, "latent": 8, "layers": 1, "device": "cpu"}
    in_memory = train(tmp_path / "waves.nc", **options)
    monkeypatch.setattr("graphcast.train.examples.free_memory", lambda _: 100_000)
    sizes, read = [], formats._read
    monkeypatch.setattr(formats, "_read", lambda *a: sizes.append((v := read(*a)).size) or v)
    assert train(tmp_path / "waves.nc", **options).digest == in_memory.digest
    assert set(sizes) == {12 * 24}
    assert in_memory.training["last"] == "2020-01-23 06:00"  # the last tenth is held out


def test_statistics_are_numpys(tiny):
    weather = tiny.weather()[["geopotential", "land_sea_mask"]].astype(float)
    channels, over = channels_for(examples_of(weather)), ("time", "latitude", "longitude")
    starts, changes = weather.geopotential[1:-1], weather.geopotential.diff("time")[1:]
    for table, expected in (
        ("mean", starts.mean(over)),
        ("stddev", starts.std(over)),
        ("diffs_stddev", changes.std(over)),
    ):
        np.testing.assert_allclose(channels.statistic(table, "geopotential"), expected, rtol=1e-6)


@pytest.mark.parametrize("steps_that_fit", [3, 1, 0])
def test_recomputing_activations_gives_deepminds_gradients(case, device, steps_that_fit):
    expected = json.loads((case.folder / "expected_training.json").read_text())["3_steps"]
    checkpoint, weather = case.model().checkpoint, case.weather()
    examples = examples_of(suited(weather, checkpoint))
    setting = Setting(checkpoint.channels, examples.grid, torch.device(device), torch.float32)
    trainer = Trainer(checkpoint.architecture, checkpoint.weights, setting)
    trainer.room = steps_that_fit * trainer.activation_bytes
    window = examples.window(weather.time.values[1], 3, setting.device)
    loss = trainer.accumulate(window, 2) + trainer.accumulate(window, 2)
    assert loss.item() == pytest.approx(expected["loss"], rel=1e-3)
    norms = {n: 0 if w.grad is None else w.grad.norm().item() for n, w in trainer.weights.items()}
    assert norms == pytest.approx(expected["gradient_l2_norms"], rel=1e-3)


def test_fine_tuning_keeps_the_statistics_and_the_official_layout(case, tmp_path):
    base = case.model().checkpoint
    tuned = train(case.weather(), base=case.folder, out=tmp_path / "m", updates=3, steps=2)
    before, after = (np.load(folder / "params.npz") for folder in (case.folder, tmp_path / "m"))
    assert {k: (after[k].shape, after[k].dtype.kind) for k in after} == {
        k: (before[k].shape, before[k].dtype.kind) for k in before
    }
    assert all(after[key] == before[key] for key in before if "_config:" in key)
    changes = [abs(tuned.weights[name] - array).max() for name, array in base.weights.items()]
    assert 0 < max(changes) < 1e-3
    for table, values in vars(graphcast.load(tmp_path / "m").channels.statistics).items():
        xr.testing.assert_equal(values, getattr(base.channels.statistics, table))
    with pytest.raises(graphcast.InputError, match="check its units"):
        train(case.weather().assign(geopotential=lambda w: w.geopotential / 100), base=case.folder)


def test_a_new_model_has_the_official_names_and_shapes(tiny, tmp_path):
    train(tiny.weather(), updates=1, mesh=2, latent=16, layers=3, precision="bfloat16").write(
        tmp_path
    )
    official, ours = (np.load(folder / "params.npz") for folder in (tiny.folder, tmp_path))
    shapes = [
        {k: (f[k].shape, f[k].dtype) for k in f if k.startswith("params:")}
        for f in (official, ours)
    ]
    assert shapes[0].keys() == shapes[1].keys()
    # With under a year of data, there are six inputs fewer: the year clock's, at three times.
    assert {(*shapes[0][k], *shapes[1][k]) for k in shapes[0] if shapes[0][k] != shapes[1][k]} == {
        ((186, 16), np.dtype("f4"), (180, 16), np.dtype("f4"))
    }


def test_variable_with_permanent_gaps_is_left_out():
    weather = drifting_waves()
    with pytest.warns(UserWarning, match="sst is left out"):
        assert list(
            learnable(weather.assign(sst=weather.dye.where(weather.latitude > 0)), (), ())
        ) == ["dye"]


@pytest.mark.parametrize(("frames", "has_year_clock"), [(360, False), (1464, True)])
def test_year_clock_needs_a_year_of_data(frames, has_year_clock):
    channels = channels_for(examples_of(drifting_waves(frames)))
    assert ("year_progress_sin" in channels.task.input_variables) == has_year_clock
    assert channels.statistic("stddev", "day_progress_sin") == pytest.approx(0.707, abs=1e-3)


def test_default_size_grows_with_time_and_data(monkeypatch):
    monkeypatch.setattr(sizing, "_seconds_per_rollout", lambda size, *_: size.latent_size / 1000)
    channels = channels_for(examples_of(drifting_waves()))

    def latent(frames, seconds):
        examples = examples_of(drifting_waves(frames))
        setting, schedule = (
            Setting(channels, examples.grid, CPU, torch.float32),
            Schedule(seconds / 60),
        )
        return sizing.default_architecture(setting, examples, schedule, sizing.Size()).latent_size

    assert latent(20_000, 1) < latent(20_000, 100) < latent(20_000, 1000)
    assert latent(100, 1000) < latent(20_000, 1000)


def test_rollouts_grow_from_one_step_to_the_longest():
    lengths = map(Schedule().rollout_length, (0, 0.59, 0.65, 0.8, 0.999))
    assert list(lengths) == [1, 1, 2, 3, 4]


def test_the_papers_schedule():
    paper = Schedule(**PAPER)
    rates = [
        paper.learning_rate(paper.done(n, 0), 1) for n in (500, 1000, 150_500, 299_999, 300_001)
    ]
    assert rates == pytest.approx([5e-4, 1e-3, 5e-4, 0, 3e-7], rel=3e-3, abs=1e-9)
    lengths = [paper.rollout_length(paper.done(n, 0)) for n in range(299_500, 311_000, 1000)]
    assert lengths == list(range(1, 13))


@pytest.mark.parametrize(
    ("selection", "options", "message"),
    [
        ({"time": [0, 1]}, {}, "three complete frames"),
        ({"latitude": slice(6)}, {}, "global grid"),
        ({}, {"until": "1999-01-01"}, "starts at 2020"),
        ({}, {"minutes": 0}, "positive"),
        ({}, {"minutes": 1, "updates": 5}, "not both"),
        ({}, {"base": "demo", "latent": 8}, "keeps its size"),
        ({}, {"mesh": 12}, "0 to 6"),
    ],
)
def test_what_cannot_be_trained_is_refused(selection, options, message):
    with pytest.raises(graphcast.InputError, match=message):
        train(drifting_waves().isel(selection), **options)
