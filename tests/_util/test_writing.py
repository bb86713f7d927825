"""Commands replace only what the product wrote, and each output has one writer."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast._util import writing
from graphcast.model.checkpoint import MODEL
from graphcast.model.rollout import Stepper
from graphcast.train import train
from graphcast.train.trainer import Trainer
from tests.commands import run
from tests.conftest import PARITY, TESTS, require
from tests.files import snapshot

require("click", "tqdm", "netCDF4", "zarr", "dask", "matplotlib")

TINY = PARITY / "era5_task"
DATA = TINY / "input.nc"
FORECAST = "forecast", "--model", TINY, "--data", DATA
TRAIN = "train", "--data", DATA, "--variables", "2t", "--mesh", 1, "--layers", 1, "--steps", 1


def forecast(out, *more, steps=2, **expectation):
    return run(*FORECAST, "--steps", steps, "--out", out, *more, **expectation)


def training(out, *more, latent=4, **expectation):
    return run(*TRAIN, "--updates", 2, "--latent", latent, "--out", out, *more, **expectation)


def leads_in(out):
    return xr.load_dataset(out).sizes["prediction_timedelta"]


def latent_of(out):
    return graphcast.load(out).architecture.latent_size


@contextmanager
def mounted(folder, size="50m"):
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_an_earlier_forecast_is_replaced_only_when_asked(tmp_path, name):
    forecast(out := tmp_path / name)
    assert "--overwrite" in forecast(out, steps=1, fails=True)
    assert leads_in(out) == 2
    out.chmod(0o700)
    forecast(out, "--overwrite", steps=1)
    assert (leads_in(out), out.stat().st_mode & 0o777) == (1, 0o700)
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_failure_midway_keeps_the_old_output(tiny, tmp_path, name):
    weather = tiny.weather()
    weather.temperature[4] = np.nan
    weather.to_netcdf(tmp_path / "gap.nc")
    forecast(tmp_path / name)
    before, inputs = snapshot(tmp_path), ("--model", TINY, "--data", tmp_path / "gap.nc")
    options = "--init", "2020-03-01", "--out", tmp_path / name, "--overwrite"
    assert "missing values" in run("forecast", *inputs, *options, fails=True)
    assert snapshot(tmp_path) == before


def test_nothing_of_anyone_elses_is_replaced_even_when_asked(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.weather().to_zarr("era5.zarr", zarr_format=2)
    shutil.copy(DATA, "era5.nc")
    shutil.copytree(TINY, "deepminds", ignore=shutil.ignore_patterns("expected*", "input.nc"))
    Path("thesis.zarr").mkdir()
    for name in "thesis.zarr/notes.txt", "notes.nc", "notes.csv", "notes.html":
        Path(name).write_text("mine")
    forecast("ours.nc"), forecast("annotated.zarr")
    forecast("deeper.zarr")
    xr.load_dataset("deeper.zarr").to_zarr("my-copy.zarr", zarr_format=2)
    xr.load_dataset("ours.nc").to_netcdf("my-copy.nc")
    for name in "annotated.zarr/README", "deeper.zarr/temperature/notes.txt":
        Path(name).write_text("mine")
    before, verify = snapshot(tmp_path), ("verify", "ours.nc", "--truth", DATA)
    commands = [
        *((*FORECAST, "--out", name) for name in before if name.endswith(".zarr")),
        *((*FORECAST, "--out", name) for name in ("era5.nc", "notes.nc", "my-copy.nc")),
        *((*TRAIN, "--out", name) for name in ("deepminds", "thesis.zarr", "era5.nc")),
        ("trace", *FORECAST[1:], "--out", "era5.nc"),
        (*verify, "--csv", "notes.csv"),
        (*verify, "--csv", os.devnull),
        (*verify, "--html", "notes.html"),
        ("lorenz96", "--csv", "notes.csv"),
    ]
    for command in commands:
        assert "never replaced" in run(*command, "--overwrite", fails=True), command
    with pytest.raises(InputError, match="never replaced"):
        graphcast.load("demo").checkpoint.write("deepminds")
    assert snapshot(tmp_path) == before


def test_an_input_is_never_replaced(tmp_path):
    data = shutil.copy(DATA, tmp_path)
    command = "forecast", "--model", TINY, "--data", tmp_path, "--out", data, "--overwrite"
    assert "would change the input" in run(*command, fails=True)
    assert Path(data).read_bytes() == DATA.read_bytes()


@pytest.mark.parametrize(("option", "name"), [("--csv", "s.csv"), ("--html", "r.html")])
def test_another_forecasts_results_are_not_replaced_unasked(tmp_path, option, name):
    forecast(out := tmp_path / "f.nc", "--variables", "2t")
    command = "verify", out, "--truth", DATA, option, (result := tmp_path / name)
    run(*command)
    first = result.read_bytes()
    run(*command)  # the same again
    forecast(out, "--variables", "2t", "--init", "2020-02-29T06", "--overwrite")
    output = run(*command, fails=True)
    assert "Add --overwrite" in output
    assert "RMSE (skill score)" in output  # so that the work is not all lost
    assert result.read_bytes() == first
    run(*command, "--overwrite")
    assert result.read_bytes() != first


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_a_link(tmp_path, exists):
    (tmp_path / "disk").mkdir()
    for name in "model", "f.zarr", "f.nc":
        (tmp_path / name).symlink_to(tmp_path / "disk" / name)
    if exists:
        training(tmp_path / "disk/model", latent=2)
        forecast(tmp_path / "disk/f.zarr"), forecast(tmp_path / "disk/f.nc")
    training(tmp_path / "model", "--overwrite")
    assert latent_of(tmp_path / "disk/model") == 4
    for name in "f.zarr", "f.nc":
        forecast(tmp_path / name, "--overwrite", steps=1)
        assert leads_in(tmp_path / "disk" / name) == 1
    assert [path.name for path in tmp_path.iterdir() if not path.is_symlink()] == ["disk"]


def test_results_are_written_together_or_not_at_all(tmp_path):
    forecast(out := tmp_path / "f.nc", "--variables", "2t")
    (table := tmp_path / "s.csv").write_text("variable,level,lead_hours,region,metric,value\n")
    run("verify", out, "--truth", DATA, "--csv", table, "--html", tmp_path / "r.html", fails=True)
    assert sorted(os.listdir(tmp_path)) == ["f.nc", "s.csv"]


@pytest.mark.parametrize("swap", ["link", "folder"])
def test_a_store_that_takes_the_outputs_place_is_not_written(tmp_path, monkeypatch, swap):
    monkeypatch.chdir(tmp_path)
    forecast("other.zarr", "--init", "2020-02-29T06/2020-02-29T18")
    Path("latest.zarr").symlink_to("run.zarr")
    before, step = snapshot(Path("other.zarr")), Stepper.step

    def meanwhile(*arguments):
        monkeypatch.setattr(Stepper, "step", step)
        if swap == "link":
            Path("latest.zarr").unlink(), Path("latest.zarr").symlink_to("other.zarr")
        else:
            os.rename("run.zarr", "aside.zarr"), os.rename("other.zarr", "run.zarr")
        return step(*arguments)

    monkeypatch.setattr(Stepper, "step", meanwhile)
    forecast("latest.zarr", "--init", "2020-02-29T00/2020-02-29T12", fails=swap == "folder")
    assert snapshot(Path("latest.zarr")) == before


@pytest.mark.parametrize("name", ["e::x/f.zarr", "~/f.zarr", f"{'n' * 250}.nc"], ids=range(3))
def test_odd_names_go_where_they_say(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    forecast(name)
    out = Path(name).expanduser().absolute()
    assert graphcast.open_forecast(out).sizes["prediction_timedelta"] == 2
    assert os.listdir(tmp_path) == [out.relative_to(tmp_path).parts[0]]


def test_a_disk_that_is_full_before_the_first_frame_is_named(tmp_path, monkeypatch):
    step = Stepper.step

    def meanwhile(*arguments):
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free))
        return step(*arguments)

    monkeypatch.setattr(Stepper, "step", meanwhile)
    with mounted(tmp_path / "disk", "1m") as disk:
        assert "the disk is full" in forecast(disk / "f.nc", steps=1, fails=True)


def test_a_training_ends_in_its_own_folder_when_its_link_is_repointed(tmp_path, monkeypatch):
    shutil.unpack_archive(TESTS / "formats/training_1.zip", other := tmp_path / "other")
    (link := tmp_path / "latest").symlink_to(tmp_path / "run")
    before, update = snapshot(other), Trainer.update

    def meanwhile(*arguments):
        link.unlink(), link.symlink_to(other)
        return update(*arguments)

    monkeypatch.setattr(Trainer, "update", meanwhile)
    training(link, "--overwrite")
    assert snapshot(other) == before
    assert not {"resume.pt", "before-overwrite"} & set(os.listdir(tmp_path / "run"))
    assert latent_of(tmp_path / "run") == 4


def test_training_into_the_working_directory_keeps_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    training(".")
    training(".", "--overwrite", latent=6)
    assert (Path.cwd(), latent_of(".")) == (tmp_path, 6)


def test_a_mount_point_is_filled_and_replaced(tmp_path):
    with mounted(tmp_path / "model") as model, mounted(tmp_path / "f.zarr") as store:
        (model / "lost+found").mkdir()
        training(model), training(model, "--overwrite", latent=6)
        forecast(store), forecast(store, "--overwrite", steps=1)
        assert (latent_of(model), leads_in(store)) == (6, 1)
        assert (model / "lost+found").is_dir()


@pytest.mark.parametrize(
    ("name", "size", "command"),
    [
        ("f.nc", "200k", (*FORECAST, "--steps", 9)),
        ("f.zarr", "600k", (*FORECAST, "--steps", 9)),
        ("t.nc", "40k", ("trace", *FORECAST[1:])),
        ("model", "12k", (*TRAIN, "--updates", 2, "--latent", 16)),
        ("model", "100k", (*TRAIN, "--updates", 2, "--latent", 16)),
    ],
)
def test_a_disk_that_fills_up_is_named(tmp_path, monkeypatch, name, size, command):
    monkeypatch.setattr("graphcast.forecast.batch.check_disk", lambda *_: None)
    with mounted(tmp_path / "disk", size) as disk:
        output = run(*command, "--out", disk / name, fails=True)
        assert output.endswith(f"Error: Writing {disk / name} failed: the disk is full.\n")
        assert not os.listdir(disk)


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
@pytest.mark.parametrize("dates", ["2020-02-29T00", "2020-02-29T00/2020-02-29T12"])
def test_a_second_forecast_into_one_output_is_refused(tmp_path, monkeypatch, name, dates):
    out, step, refusals = tmp_path / name, Stepper.step, []
    (link := tmp_path / f"link-{name}").symlink_to(out)

    def meanwhile(*arguments):
        monkeypatch.undo()
        refusals.append(forecast(link, "--overwrite", steps=1, fails=True))
        return step(*arguments)

    monkeypatch.setattr(Stepper, "step", meanwhile)
    forecast(out, "--init", dates)
    assert "Another run is writing" in refusals[0]
    assert leads_in(out) == 2


@pytest.mark.parametrize("after", [0, 1])
def test_a_second_training_into_one_folder_is_refused(tmp_path, monkeypatch, after):
    out, update, calls = tmp_path / "model", Trainer.update, []

    def meanwhile(*arguments):
        calls.append(1)
        if len(calls) == after + 1:
            with pytest.raises(InputError, match="Another run is writing"):
                train(DATA, out=out, overwrite=True, updates=1)
        return update(*arguments)

    monkeypatch.setattr(Trainer, "update", meanwhile)
    training(out)
    assert (len(calls), latent_of(out)) == (2, 4)


@pytest.mark.parametrize("renames", [1, 3, 6, 8])
def test_the_next_writer_finishes_an_exchange_that_broke_off(tmp_path, monkeypatch, renames):
    training(out := tmp_path / "model")
    rename, calls = Path.rename, []

    def failing(*paths):
        calls.append(1)
        return 1 / 0 if len(calls) > renames else rename(*paths)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "rename", failing)
        training(out, "--overwrite", latent=6)
    (out / "notes.txt").write_text("mine")
    with writing.claimed(out, MODEL):
        assert (latent_of(out), latent_of(out / "before-overwrite")) == (6, 4)
    assert (out / "notes.txt").exists()


def test_only_one_module_removes_or_renames_files():
    calls = (
        "rmtree(",
        ".unlink(",
        "os.remove(",
        ".rmdir(",
        "os.replace(",
        "shutil.move(",
        "mkdtemp",
        "TemporaryDirectory",
    )
    sources = [file for top in ("graphcast", "app") for file in TESTS.parent.glob(f"{top}/**/*.py")]
    found = [file.name for file in sources if any(c in file.read_text("utf-8") for c in calls)]
    assert found == ["writing.py"]
