import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from unittest.mock import patch

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast import InputError
from tests.commands import run
from tests.conftest import PARITY, TESTS, require
from tests.verify.conftest import foreseen, made_up

require("click", "tqdm", "netCDF4", "zarr", "distributed", "matplotlib")

from pathlib import Path

from graphcast.forecast.request import Request
from graphcast.forecast.workers import connected
from graphcast.model.rollout import Stepper
from tests.files import flip_a_bit, snapshot

TINY = PARITY / "era5_task"
DATA = TINY / "input.nc"


def arguments(out, data=DATA, steps=3):
    dates = "--init", "2020-02-29T00/2020-02-29T18", "--every", "6h"
    return "forecast", "--model", TINY, "--data", data, *dates, "--steps", steps, "--out", out


def finished(store):
    return int((xr.open_dataset(store, engine="zarr").input_digest != 0).sum())


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def own_environment():
    """Dask leaves its workers' settings in it, such as one thread."""
    with patch.dict(os.environ):
        yield


@pytest.fixture
def steps_taken(monkeypatch):
    """The time that each step of any forecast starts from."""
    times, step = [], Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda s, at: times.append(at.time) or step(s, at))
    return times


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    out = tmp_path_factory.mktemp("serial") / "runs.zarr"
    assert "To write: 4 × 3 steps, 1 MB" in run(*arguments(out))
    return out


def test_variables_and_levels_limit_what_is_written(serial, tmp_path):
    output = run(
        *arguments(tmp_path / "a.zarr"), "--variables", "z", "2m_temperature", "--levels=850,500"
    )
    assert "45 kB" in output
    expected = xr.load_dataset(serial)[["2m_temperature", "geopotential"]].sel(level=[500, 850])
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "a.zarr"), expected)
    assert "no level 123" in run(*arguments(tmp_path / "b.nc"), "--levels", 123, fails=True)
    assert "has no snow" in run(*arguments(tmp_path / "b.nc"), "--variables", "snow", fails=True)


def test_a_bad_date_leaves_an_unfinished_store_and_a_rerun_does_only_that(
    serial, tmp_path, steps_taken
):
    weather, out = graphcast.open_weather(DATA).load(), tmp_path / "runs.zarr"
    weather.temperature[4] = np.nan
    weather.to_netcdf(tmp_path / "gap.nc")
    assert "1 of 4 initial times failed" in run(*arguments(out, tmp_path / "gap.nc"), fails=True)
    assert "it has 3 of 4" in run("verify", out, "--truth", DATA, fails=True)
    for unfinished in out, xr.open_zarr(out):
        with pytest.raises(InputError, match="unfinished"):
            graphcast.score(unfinished, DATA)
    assert "lacks 1 initial time" in run("verify", out, "--truth", DATA, "--finished-only")

    steps_taken.clear()
    assert "3 of 4 initial times are done" in run(*arguments(out))
    assert "complete already" in run(*arguments(out))
    assert (steps_taken[0], len(steps_taken)) == (weather.time.values[4], 3)
    xr.testing.assert_identical(xr.load_dataset(out), xr.load_dataset(serial))


def test_a_store_that_was_made_otherwise_is_not_resumed(serial, tmp_path):
    weather = graphcast.open_weather(DATA).load()
    weather.temperature[3, 0, 5, 5] += 0.5
    weather.to_netcdf(tmp_path / "other.nc")
    graphcast.open_weather(DATA).assign_coords(longitude=weather.longitude + 1).to_netcdf(
        tmp_path / "turned.nc"
    )
    before = xr.load_dataset(serial)
    assert "differs in its grid" in run(*arguments(serial, tmp_path / "turned.nc"), fails=True)
    assert "data at 2020-02-29 12:00" in run(*arguments(serial, tmp_path / "other.nc"), fails=True)
    for more, difference in {
        ("--precision", "bfloat16"): "precision",
        ("--levels", 500): "levels",
        ("--init", "2020-03-01"): "initial times",
    }.items():
        assert f"differs in its {difference}" in run(*arguments(serial), *more, fails=True)
    xr.testing.assert_identical(xr.load_dataset(serial), before)


@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink])
def test_a_damaged_store_is_not_scored_and_is_mended(serial, tmp_path, steps_taken, damage):
    out = shutil.copytree(serial, tmp_path / "copy.zarr")
    damage(out / "temperature/1.1.0.0.0")
    assert "is damaged: temperature/1.1" in run("verify", out, "--truth", DATA, fails=True)
    assert "3 of 4" in run(*arguments(out))
    assert len(steps_taken) == 2
    assert snapshot(out) == snapshot(serial)


@pytest.mark.parametrize(
    "lost", ["geopotential", "level", "time/checksums/layout:", "input_digest/1:", "*/1.* */*/1"]
)
def test_no_damage_is_read_as_a_smaller_forecast(serial, tmp_path, lost):
    """A name that ends in a colon is emptied, and any other removed."""
    out = shutil.copytree(serial, tmp_path / "copy.zarr")
    for path in [path for name in lost.split() for path in out.glob(name.rstrip(":"))]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        if lost.endswith(":"):
            path.touch()
    with pytest.raises(InputError, match="is damaged"):
        graphcast.open_forecast(out).load()


def test_migration_does_not_make_a_users_variable_the_products(tmp_path):
    shutil.unpack_archive(TESTS / "formats/runs_1.zip", out := tmp_path / "runs.zarr")
    shutil.copytree(out / "mean_sea_level_pressure", out / "mine")
    command = *arguments(out), "--variables", "msl", "--precision", "float32"
    run(*command)
    assert "holds mine" in run(*command, "--overwrite", fails=True)


def test_a_damaged_mark_or_summary_costs_no_step(serial, tmp_path, steps_taken):
    out = shutil.copytree(serial, tmp_path / "copy.zarr")
    for name in "input_digest/2", ".zmetadata":
        (out / name).write_bytes(b"x")
    run(*arguments(out))
    assert (snapshot(out), steps_taken) == (snapshot(serial), [])


def test_a_store_of_some_fields_is_mended_from_the_start(tmp_path):
    command = *arguments(out := tmp_path / "runs.zarr"), "--variables", "t", "--levels", 500
    run(*command)
    before = snapshot(out)
    flip_a_bit(out / "temperature/1.2.0.0.0")
    run(*command)
    assert snapshot(out) == before


def test_damaged_axes_are_refused_until_the_store_is_replaced(serial, tmp_path):
    out = shutil.copytree(serial, tmp_path / "copy.zarr")
    flip_a_bit(out / "longitude/0")
    assert "is damaged: longitude" in run("verify", out, "--truth", DATA, fails=True)
    assert "--overwrite" in run(*arguments(out), fails=True)
    run(*arguments(out), "--overwrite")
    assert snapshot(out) == snapshot(serial)


def test_a_users_copy_and_notes_are_neither_damage_nor_replaced(serial, tmp_path):
    edited = (xr.load_dataset(serial) * 1.01).assign_attrs(xr.open_dataset(serial).attrs)
    edited.to_zarr(copy := tmp_path / "edited.zarr", zarr_format=2)
    run("verify", copy, "--truth", DATA)
    assert "--overwrite" in run(*arguments(copy), fails=True)
    xr.testing.assert_equal(xr.load_dataset(copy), edited)

    import zarr

    zarr.open_group(noted := shutil.copytree(serial, tmp_path / "noted.zarr")).attrs["note"] = "hi"
    run("verify", noted, "--truth", DATA)
    assert "complete already" in run(*arguments(noted))


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_every_format_is_scored_and_resumed(serial, tmp_path, steps_taken, version):
    shutil.unpack_archive(TESTS / f"formats/runs_{version}.zip", out := tmp_path / "runs.zarr")
    assert "lacks 1 initial time" in run("verify", out, "--truth", DATA, "--finished-only")
    command = *arguments(out), "--variables", "msl", "--precision", "float32"
    assert "3 of 4" in run(*command)
    assert "complete already" in run(*command)
    assert len(steps_taken) == 3
    expected = xr.load_dataset(serial)[["mean_sea_level_pressure"]]
    xr.testing.assert_allclose(xr.load_dataset(out), expected)
    xr.testing.assert_equal(
        graphcast.open_forecast(out), graphcast.open_forecast(xr.open_zarr(out))
    )


def test_a_store_of_format_1_that_lost_a_chunk_is_not_scored_and_is_mended(tmp_path):
    shutil.unpack_archive(TESTS / "formats/runs_1.zip", out := tmp_path / "runs.zarr")
    (out / "mean_sea_level_pressure/1.0.0.0").unlink()
    assert "lost frames" in run("verify", out, "--truth", DATA, "--finished-only", fails=True)
    assert "2 of 4" in run(*arguments(out), "--variables", "msl", "--precision", "float32")
    assert xr.load_dataset(out).mean_sea_level_pressure.notnull().all()


def test_other_numerics_and_later_formats_are_not_mixed_in(tmp_path, monkeypatch):
    shutil.unpack_archive(TESTS / "formats/runs_1.zip", out := tmp_path / "runs.zarr")
    command = *arguments(out), "--variables", "msl", "--precision", "float32"
    before = snapshot(out)
    monkeypatch.setattr("graphcast.forecast.store.resumable.numerics_version", lambda *_: 2)
    assert "differs in its numerics" in run(*command, fails=True)
    assert snapshot(out) == before
    attributes = out / ".zattrs"
    attributes.write_text(attributes.read_text().replace('format\\": 1', 'format\\": 7'))
    assert "is in format 7" in run(*command, fails=True)
    assert "is in format 7" in run("verify", out, "--truth", DATA, "--finished-only", fails=True)


@pytest.mark.slow
def test_local_workers_write_the_serial_store(serial, tmp_path):
    run(*arguments(tmp_path / "runs.zarr"), "--workers", 2)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "runs.zarr"), xr.load_dataset(serial))
    assert "end in .zarr" in run(*arguments(tmp_path / "runs.nc"), "--workers", 2, fails=True)


def test_a_workers_refusal_is_one_sentence(tmp_path, capfd):
    command = *arguments(tmp_path / "runs.zarr", data="absent.nc"), "--workers", 1
    assert run(*command, fails=True) == "Error: There is no file or folder absent.nc.\n"
    assert capfd.readouterr().err == ""


def model_and_process(request, _item):
    return os.getpid(), id(request.loaded)


@pytest.mark.slow
def test_a_cluster_loses_nothing_with_a_worker_and_scores_as_one_process_does(
    tmp_path, monkeypatch
):
    from distributed import LocalCluster

    monkeypatch.setenv("PYTHONPATH", str(TESTS.parent))
    out, alone = tmp_path / "runs.zarr", tmp_path / "alone.zarr"
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, cluster.get_client() as client:
        address = "--scheduler", cluster.scheduler_address
        with connected(scheduler=address[1]) as workers:
            request = Request(str(TINY), (str(DATA),), 1)
            loads = set(workers.map(model_and_process, request, range(30)))
        assert 1 <= len(loads) == len(dict(loads))

        command = [sys.executable, "-m", "graphcast", *map(str, arguments(out, steps=25)), *address]
        with subprocess.Popen(command) as process:
            while not (out / "temperature/2.0.0.0.0").exists():
                assert process.poll() is None
                time.sleep(0.02)
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            os.kill(client.run(os.getpid, workers=[busy])[busy], signal.SIGKILL)
            assert finished(out) < 4
        assert process.returncode == 0
        run("verify", out, "--truth", DATA, "--csv", tmp_path / "cluster.csv", *address)
    run(*arguments(alone, steps=25))
    xr.testing.assert_identical(xr.load_dataset(out), xr.load_dataset(alone))
    run("verify", alone, "--truth", DATA, "--csv", tmp_path / "alone.csv")
    assert rows(tmp_path / "cluster.csv") == rows(tmp_path / "alone.csv") != []


def test_verify_writes_weatherbenchs_scores(shared_data, tmp_path):
    path = shared_data / "era5_winter/msl.zarr"
    truth, expected = graphcast.open_weather(path).load(), rows(PARITY / "expected_scores.csv")
    leads = np.unique([int(row["lead_hours"]) for row in expected]).astype("timedelta64[h]")
    starts = truth.sel(time=slice("2026-02-12T00", "2026-02-21T00", 2))
    like = starts.expand_dims(prediction_timedelta=leads.astype("timedelta64[ns]"))
    graphcast.persistence(truth, like).to_netcdf(tmp_path / "f.nc")
    truth.astype(float).mean("time").to_netcdf(tmp_path / "c.nc")
    files = tmp_path / "f.nc", "--truth", path, "--climatology", tmp_path / "c.nc"
    assert "19 initial times" in run("verify", *files, "--csv", tmp_path / "s.csv")
    written = rows(tmp_path / "s.csv")
    assert list(written[0]) == [
        "variable",
        "level",
        "lead_hours",
        "region",
        "metric",
        "value",
        "units",
        "coverage",
        "initial_times",
    ]
    values = {(r["lead_hours"], r["region"], r["metric"]): float(r["value"]) for r in written}
    assert {metric for *_, metric in values} == {"rmse", "bias", "acc"}
    for row in expected:
        ours = values[row["lead_hours"], row["region"], row["metric"]]
        assert ours == pytest.approx(float(row["value"]), rel=1e-5)


def test_report_and_csv_keep_users_text_as_text(tmp_path):
    name = "=<img src=x>$^$"
    weather = made_up(6).rename({"2m_temperature": name})
    weather.to_zarr(truth := tmp_path / "truth.zarr", zarr_format=2)
    for file, error in ("<b>.zarr", 1), ("base.zarr", 2):
        (foreseen(weather, [0, 1], 3) + error).to_zarr(tmp_path / file, zarr_format=2)
    command = (
        "verify",
        tmp_path / "<b>.zarr",
        "--truth",
        truth,
        "--baseline",
        tmp_path / "base.zarr",
    )
    output = run(*command, "--csv", tmp_path / "s.csv", "--html", tmp_path / "r.html")
    assert "1.00 (-50%)" in output
    assert "Better than base.zarr in 100.0% of 9 cells" in output
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "<b>" not in page
    assert re.findall(r'<img[^>]* src="?(\w+)', page) == ["data"] * 5
    table = rows(tmp_path / "s.csv")
    assert {row["variable"] for row in table} == {"temperature", "'" + name}
    assert {row["value"] for row in table if row["metric"] == "rmse_skill"} == {"-0.5"}
