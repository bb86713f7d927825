import shutil
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import graphcast
from benchmarks.official_sizes import random_checkpoint
from tests.buckets import made_up_statistics
from tests.conftest import ERA5_MODEL


def test_writing_gives_back_the_official_file(case, tmp_path):
    case.model().checkpoint.write(tmp_path)
    theirs, ours = (np.load(folder / "params.npz") for folder in (case.folder, tmp_path))
    assert set(ours) == set(theirs)
    for key in theirs:
        np.testing.assert_array_equal(ours[key], theirs[key], strict=True)
    forecasts = (
        graphcast.load(f).forecast(case.weather(), steps=1) for f in (case.folder, tmp_path)
    )
    xr.testing.assert_equal(*forecasts)


@pytest.mark.parametrize("change", [{}, {"training": {}}, {"training": {"first": "2000-01-01"}}])
def test_writing_over_another_training_leaves_nothing_of_it(tmp_path, change):
    trained = graphcast.load(ERA5_MODEL).checkpoint
    trained.write(tmp_path)
    leftovers = [tmp_path / name for name in ("curves.csv", "curves.png", "resume.pt")]
    for file in *leftovers, tmp_path / "notes.txt":
        file.touch()
    (new := replace(trained, **change)).write(tmp_path)
    assert graphcast.load(tmp_path).checkpoint.training == new.training
    assert [file.exists() for file in leftovers] == 3 * [not change]
    assert (tmp_path / "notes.txt").exists()


def test_new_weights_have_the_official_names_and_shapes(tiny):
    checkpoint = tiny.model().checkpoint
    fresh = checkpoint.architecture.initial_weights(checkpoint.channels)
    assert {k: v.shape for k, v in fresh.items()} == {
        k: v.shape for k, v in checkpoint.weights.items()
    }


@pytest.mark.parametrize(
    ("size", "inputs", "outputs", "parameters"),
    [
        ("small", 186, 83, 35_979_347),
        ("operational", 184, 83, 35_977_299),
        ("graphcast", 474, 227, 36_348_131),
    ],
)
def test_the_official_tasks_have_the_official_sizes(size, inputs, outputs, parameters):
    checkpoint = random_checkpoint(size, made_up_statistics())
    channels = checkpoint.channels
    assert (channels.input_width, channels.output_width) == (inputs, outputs)
    assert checkpoint.parameter_count == parameters
    z500 = channels.statistic("mean", "geopotential")[channels.task.pressure_levels.index(500)]
    assert 53_000 < z500 < 56_000


@pytest.mark.parametrize("stats", ["params/stats", "params", "stats"])
def test_statistics_are_found_near_an_npz(tiny, tmp_path, stats):
    (tmp_path / "params").mkdir()
    file = shutil.copy(tiny.folder / "params.npz", tmp_path / "params/My model 1.0.npz")
    with pytest.raises(graphcast.InputError, match="--stats"):
        graphcast.load(file)
    assert graphcast.load(file, stats=tiny.folder / "stats").name == "My model 1.0"
    shutil.copytree(tiny.folder / "stats", tmp_path / stats, dirs_exist_ok=True)
    assert graphcast.load(file).architecture == tiny.model().architecture


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_config:latent_size": 32}, "do not match"),
        ({"model_config:mesh_size": 9}, "0 to 6"),
        ({"model_config:noise_levels": 20}, "not a GraphCast checkpoint"),
        ({"sampler_config:num_noise_levels": 20}, "GenCast"),
        ({"model_config:mesh_size": [1, 2]}, "not a GraphCast checkpoint"),
        ({"task_config:pressure_levels:0": 55}, "lacks some level"),
        ({"description": np.array([print], object)}, "Cannot read"),  # a pickle
    ],
)
def test_bad_checkpoints_are_refused(tiny, tmp_path, change, message):
    np.savez(tmp_path / "bad.npz", **(dict(np.load(tiny.folder / "params.npz")) | change))
    with pytest.raises(graphcast.InputError, match=message) as refusal:
        graphcast.load(tmp_path / "bad.npz", stats=tiny.folder / "stats")
    assert "bad.npz" in str(refusal.value)


def test_truncated_checkpoint_is_refused(tiny, tmp_path):
    (tmp_path / "params.npz").write_bytes((tiny.folder / "params.npz").read_bytes()[:50_000])
    with pytest.raises(graphcast.InputError, match="Cannot read"):
        graphcast.load(tmp_path)
