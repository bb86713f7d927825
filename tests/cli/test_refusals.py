"""What cannot go on ends at once, with one sentence, and leaves nothing behind."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest

from tests.commands import run
from tests.conftest import PARITY, TESTS, require

require("click", "tqdm", "netCDF4", "zarr", "distributed", "psutil")

import psutil

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and signals")
TINY = PARITY / "era5_task"
UNDER_A_CAP = """if True:
    import json, resource, sys
    import netCDF4, psutil, zarr
    from tests.commands import run

    cap = psutil.Process().memory_info().vms + 700_000_000
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7))
    print(json.dumps([run(*command, fails=True) for command in json.loads(sys.argv[1])]))
"""


def zeros_in(archive, name, megabytes):
    with archive.open(name, "w") as member:
        for _ in range(megabytes):
            member.write(bytes(10**6))


def test_sizes_past_the_limits_are_refused_under_a_cap_on_memory(tmp_path):
    train = "train", "--data", TINY / "input.nc", "--out", tmp_path / "model"
    expected = {
        (*train, "--latent", 100_000): "1 to 2,048 channels",
        (*train, "--layers", 10_000_000): "1 to 128 processor layers",
        (*train, "--mesh", 60): "0 to 6 mesh refinements",
        (*train, "--latent", 2048, "--layers", 128, "--mesh", 6): "An update needs about",
    }
    check = "check", "--data", TINY / "input.nc", "--stats", TINY / "stats", "--model"
    for number, (key, value, message) in enumerate(
        [
            ("latent_size", 100_000, "1 to 2,048 channels"),
            ("latent_size", 16.5, "1 to 2,048 channels"),
            ("gnn_msg_steps", 10_000_000, "1 to 128 processor layers"),
            ("hidden_layers", 10_000_000, "1 to 8 hidden layers"),
            ("radius_query_fraction_edge_length", 0.0, "radius of 0.1 to 2"),
            ("radius_query_fraction_edge_length", 1e3, "radius of 0.1 to 2"),
            ("radius_query_fraction_edge_length", np.nan, "radius of 0.1 to 2"),
            ("resolution", np.nan, "resolution of 0 to 180"),
            ("mesh2grid_edge_normalization_factor", -1.0, "positive scale"),
        ]
    ):
        entries = dict(np.load(TINY / "params.npz")) | {f"model_config:{key}": value}
        np.savez(file := tmp_path / f"{number}.npz", **entries)
        expected[*check, file] = message

    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        zeros_in(archive, "weather.nc", 60)
    with zipfile.ZipFile(tmp_path / "nested.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "bomb.zip", "inner.zip")
    shutil.copyfile(tmp_path / "bomb.zip", tmp_path / "bomb.npz")
    expected[*check, tmp_path / "bomb.npz"] = "more than 100 times its size"
    for name in "bomb.zip", "nested.zip":
        expected["check", "--model", TINY, "--data", tmp_path / name] = "more than 100 times"

    commands = json.dumps([list(map(str, command)) for command in expected])
    result = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, commands],
        cwd=TESTS.parent,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},  # CUDA reserves more addresses than that
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    for output, message in zip(json.loads(result.stdout), expected.values(), strict=True):
        assert message in output
    assert not (tmp_path / "model").exists()


DATES = "--init", "2020-02-29T00/2020-02-29T12"
FORECAST = "forecast", "--model", TINY, "--steps", 1460
TRAIN = "train", "--minutes", 1, "--latent", 4, "--layers", 1, "--steps", 1, "--out", "model"


def stopped(folder, stop, sign, *command):
    """Send the signal once a file `sign` exists, and return the status and last words."""
    (temporary := folder / "tmp").mkdir()
    with zipfile.ZipFile(folder / "weather.zip", "w") as archive:  # it is unpacked there
        archive.write(TINY / "input.nc", "input.nc")
    with subprocess.Popen(
        [sys.executable, "-m", "graphcast", *map(str, command), "--data", "weather.zip"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(temporary), "PYTHONPATH": str(TESTS.parent)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not any(folder.glob(sign)):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        assert any(temporary.iterdir())
        children = psutil.Process(process.pid).children(recursive=True)
        # A terminal interrupts the whole job.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        lines = process.stderr.read().splitlines()
    alive = psutil.wait_procs(children, timeout=3)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    # Random weights leave the physical range on day 2, which may come before the signal.
    earlier = re.compile(r"%\||^Note: The forecast from .* leaves the physical range")
    return process.returncode, [line for line in lines if line and not earlier.search(line)]


@pytest.mark.parametrize(
    ("stop", "command", "sign", "left", "words"),
    [
        (signal.SIGTERM, (*FORECAST, "--out", "f.nc"), ".partial-*/draft", [], "before the work"),
        (signal.SIGINT, (*FORECAST, "--out", "f.zarr"), ".p*/draft/t*/0.1.*", [], "before the"),
        (signal.SIGTERM, TRAIN, "model/resume.pt", ["model"], "go on from the checkpoint"),
        *(
            pytest.param(
                stop,
                (*FORECAST, *DATES, "--out", "f.zarr", "--workers", 2),
                "f.zarr/temperature/0.1.*",
                ["f.zarr"],
                "go on where it left off",
                marks=marks,
            )
            for stop, marks in ((signal.SIGINT, ()), (signal.SIGTERM, pytest.mark.slow))
        ),
    ],
)
@pytest.mark.slow
def test_a_signal_ends_it_with_one_sentence(tmp_path, stop, command, sign, left, words):
    status, (sentence,) = stopped(tmp_path, stop, sign, *command)
    assert status == 128 + stop
    assert words in sentence
    assert sorted(os.listdir(tmp_path)) == [*left, "tmp", "weather.zip"]
    assert not [*(tmp_path / "tmp").iterdir(), *tmp_path.glob("*/.partial-*")]


@pytest.mark.parametrize("name", ["f.nc", "f.zarr"])
def test_a_killed_forecast_leaves_only_a_draft_which_the_next_run_removes(tmp_path, name):
    status, _ = stopped(tmp_path, signal.SIGKILL, ".partial-*/draft", *FORECAST, "--out", name)
    assert status == -signal.SIGKILL
    assert not (tmp_path / name).exists()
    run(*FORECAST, "--steps", 1, "--data", TINY / "input.nc", "--out", tmp_path / name)
    assert sorted(os.listdir(tmp_path)) == [name, "tmp", "weather.zip"]


def test_control_characters_in_names_do_not_reach_the_terminal(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evil, weather = "a\x1b]0;title\x07\r\x9b2J\u202e", tiny.weather()
    weather.to_zarr(data := f"{evil}.zarr", zarr_format=2)
    inputs = "--model", TINY, "--data", data
    outputs = [
        re.search("Wrote.*", run("forecast", *inputs, "--steps", 1, "--out", f"{evil}.nc"))[0],
        run("check", "--model", evil, "--data", data, fails=True),
        run("sources", evil, fails=True),
        run("verify", f"{evil}.nc", "--truth", data, "--baseline", f"{evil}.nc"),
    ]
    for output in outputs:
        assert r"a\x1b]0;title\x07\r\x9b2J\u202e" in output
        assert not re.search("[\x1b\x07\r\x9b\u202e]", output)
