import csv
import json
import shutil
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import graphcast
from graphcast import InputError
from graphcast.train import train
from graphcast.train.trainer import Trainer
from tests.commands import run
from tests.conftest import TESTS, require
from tests.files import snapshot
from tests.train.test_loop import drifting_waves

require("click", "netCDF4", "matplotlib")

OPTIONS = {"updates": 40, "batch": 2, "steps": 3, "latent": 8, "layers": 2, "device": "cpu"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    drifting_waves().to_netcdf(path := tmp_path_factory.mktemp("data") / "waves.nc")
    return path


@pytest.fixture(scope="module")
def unbroken(data):
    return train(data, out=data.with_name("unbroken"), **OPTIONS)


def arguments(data, out):
    return ["train", f"--data={data}", f"--out={out}", *(f"--{k}={v}" for k, v in OPTIONS.items())]


def weights_in(folder):
    return dict(graphcast.load(folder).checkpoint.weights)


def breaking(monkeypatch, after, fault):
    accumulate, calls = Trainer.accumulate, []

    def faulty(trainer, window, batch, seed):
        calls.append(1)
        return accumulate(
            trainer, fault(window) if len(calls) > after else window, batch, seed=seed
        )

    monkeypatch.setattr(Trainer, "accumulate", faulty)


def test_a_killed_run_resumes_to_the_same_weights(data, unbroken, tmp_path):
    command = [sys.executable, "-m", "graphcast", *arguments(data, out := tmp_path / "model")]
    with subprocess.Popen(command, cwd=TESTS.parent) as process:
        while not (
            (out / "resume.pt").exists() and any(tmp_path.glob(".partial-*/draft"))
        ):  # in the middle of a later checkpoint
            assert process.poll() is None
            time.sleep(0.001)
        process.kill()
    assert 0 < graphcast.load(out).checkpoint.training["updates"] < 40
    assert "On later dates: error over persistence's" in run(*arguments(data, out))
    np.testing.assert_equal(weights_in(out), dict(unbroken.weights))
    files = {"params.npz", "stats", "training.json", "curves.csv", "curves.png"}
    assert {path.name for path in out.iterdir()} == files
    assert list(tmp_path.iterdir()) == [out]
    with (out / "curves.csv").open() as file:
        curves = list(csv.DictReader(file))
    assert [int(row["update"]) for row in curves] == list(range(2, 41, 2))
    assert float(curves[-1]["validation_6h"]) < float(curves[0]["validation_6h"])


def test_only_the_same_training_is_resumed(data, unbroken):
    out = data.with_name("unbroken")
    assert train(data, out=out, **OPTIONS).training == unbroken.training
    with pytest.raises(InputError, match=r"updates \(40, and now 41\), seed"):
        train(data, out=out, **OPTIONS | {"seed": 1, "updates": 41})
    with pytest.raises(InputError, match="differs in its data"):
        train(drifting_waves() + 1, out=out, **OPTIONS)


def test_a_nan_loss_leaves_the_last_good_checkpoint(data, unbroken, tmp_path, monkeypatch):
    def spoiled(window):
        return window[0], [{"dye": frame["dye"] * torch.nan} for frame in window[1]]

    with monkeypatch.context() as patch:
        breaking(patch, 2 * 11, spoiled)
        with pytest.raises(InputError, match=r"NaN at update 12.*checkpoint of update 10"):
            train(data, out=tmp_path / "model", **OPTIONS)
    assert json.loads((tmp_path / "model/training.json").read_text())["updates"] == 10
    assert all(np.isfinite(array).all() for array in weights_in(tmp_path / "model").values())
    np.testing.assert_equal(
        dict(train(data, out=tmp_path / "model", **OPTIONS).weights), dict(unbroken.weights)
    )


def test_an_overwritten_model_is_kept_until_the_new_one_is_finished(
    data, unbroken, tmp_path, monkeypatch
):
    unbroken.write(str(out := tmp_path / "model"))
    for _ in range(2):
        with monkeypatch.context() as patch:
            breaking(patch, 5, lambda _: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                train(data, out=out, overwrite=True, **OPTIONS)
    np.testing.assert_equal(weights_in(out / "before-overwrite"), dict(unbroken.weights))
    (out / "train.log").write_text("mine")  # which does not keep it from resuming
    assert train(data, out=out, **OPTIONS).training["finished"]
    assert (out / "train.log").exists()
    assert not (out / "before-overwrite").exists()
    with pytest.raises(InputError, match=r"holds train\.log"):
        train(data, out=out, overwrite=True, **OPTIONS)


def test_fine_tuning_is_not_validated_on_what_the_base_model_learned(data, unbroken):
    seen = drifting_waves(50)
    tuned = train(seen, base=graphcast.Model(unbroken), until="2020-01-05", updates=1)
    assert "validation_6h" not in tuned.training
    assert tuned.training_period == unbroken.training_period


def test_a_folder_of_format_1_is_resumed(data, unbroken, tmp_path):
    shutil.unpack_archive(TESTS / "formats/training_1.zip", tmp_path / "model")
    assert graphcast.load(tmp_path / "model").checkpoint.training["updates"] == 30
    for name, array in train(data, out=tmp_path / "model", **OPTIONS).weights.items():
        np.testing.assert_allclose(array, unbroken.weights[name], atol=1e-4)


def rewritten(**changes):
    return lambda file: torch.save(torch.load(file) | changes, file)


def flip_a_weight(file):
    values = next(iter(torch.load(file)["weights"].values())).numpy().tobytes()
    file.write_bytes(file.read_bytes().replace(values, bytes([values[0] ^ 1]) + values[1:]))


def as_format_2(file):
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 2}))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("resume.pt", flip_a_weight, "damaged"),
        ("resume.pt", lambda file: file.write_bytes(file.read_bytes()[:-99]), "damaged"),
        ("resume.pt", rewritten(settings={"seed": 1}), "another training's"),
        ("resume.pt", rewritten(format=2), "is in format 2"),
        ("training.json", as_format_2, "is in format 2"),
    ],
)
def test_damage_and_unknown_formats_are_refused(data, tmp_path, name, damage, message):
    shutil.unpack_archive(TESTS / "formats/training_1.zip", out := tmp_path / "model")
    damage(out / name)
    before = snapshot(out)
    with pytest.raises(InputError, match=message):
        train(data, out=out, **OPTIONS)
    assert snapshot(out) == before


def test_a_folder_of_format_1_is_recognised_as_the_products(data, tmp_path):
    shutil.unpack_archive(TESTS / "formats/training_1.zip", out := tmp_path / "model")
    train(data, out=out, overwrite=True, **OPTIONS | {"updates": 1})
    assert graphcast.load(out).checkpoint.training["updates"] == 1


def in_two_processes(*command):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    return subprocess.run(
        [sys.executable, *torchrun, f"--master-port={port}", *command],
        cwd=TESTS.parent,
        capture_output=True,
        text=True,
        timeout=240,
    )


@pytest.mark.slow
def test_the_process_group_ends_with_the_training(data):
    script = f"""if True:
        import weakref, torch
        from graphcast.train import parallel, train
        with parallel.joined(torch.device("cpu")):
            group = weakref.ref(torch.distributed.group.WORLD)
            train({str(data)!r}, **{OPTIONS | {"updates": 2}})
        assert group() is None
    """
    result = in_two_processes("--no-python", sys.executable, "-c", script)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_two_processes_match_one_with_the_same_batch(data, unbroken, tmp_path):
    result = in_two_processes("-m", "graphcast", *arguments(data, tmp_path / "m"))
    assert result.stdout.count("is finished") == 1, result.stderr
    for name, array in weights_in(tmp_path / "m").items():
        np.testing.assert_allclose(array, unbroken.weights[name], atol=1e-5)
