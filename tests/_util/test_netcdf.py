"""Uses of NetCDF files that would crash the library."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

from graphcast import demo
from graphcast._util.netcdf import netcdf_header, open_netcdf
from tests.conftest import TESTS, require

require("netCDF4")

import netCDF4

AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import xarray as xr

import graphcast
from graphcast import demo, verify
from graphcast._util.netcdf import open_netcdf
from graphcast.forecast.store.writer import FORECAST_FILE, write_netcdf
from graphcast.weather.times import leads

step = graphcast.load("demo").forecast("demo", steps=1)
users_own, expected = xr.open_dataset(demo.THRESHOLDS, cache=False), verify.thresholds("demo")

def work(number):
    path = Path(sys.argv[1], f"{number}.nc")
    write_netcdf([step], path, step.time.values, leads(1))
    assert FORECAST_FILE.is_at(path)
    assert open_netcdf(path).temperature.equals(step.temperature)
    assert verify.thresholds("demo").equals(expected)
    assert users_own.heat.equals(expected.heat)

with ThreadPoolExecutor(6) as threads:
    print(len(list(threads.map(work, range(36)))))
"""
AGAIN_AND_AGAIN = """
import gc
import sys
from pathlib import Path

import xarray as xr

from graphcast._util.netcdf import open_netcdf

path, data = Path(sys.argv[1], "era5.nc"), xr.Dataset({"t2m": ("x", [280.0])}, {"expver": "0001"})
data.to_netcdf(path)
first = open_netcdf(path)
for count in range(1, 37):
    assert open_netcdf(path).equals(data)
    gc.collect()
assert first.equals(data)
print(count)
"""


@pytest.mark.parametrize("script", [AT_ONCE, AGAIN_AND_AGAIN], ids=["threads", "text"])
def test_files_can_be_opened_at_once_and_many_times(script, tmp_path):
    command = [sys.executable, "-c", script, tmp_path]
    done = subprocess.run(command, cwd=TESTS.parent, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stdout) == (0, "36\n"), done.stderr


def test_an_open_file_can_be_sent_to_a_worker():
    opened = open_netcdf(demo.THRESHOLDS)
    assert pickle.loads(pickle.dumps(opened)).equals(opened)


BESIDE_XARRAY = """
import gc
import itertools
import sys
from pathlib import Path

import xarray as xr

import graphcast
from graphcast import probe
from graphcast._util.netcdf import netcdf_header, open_netcdf
from graphcast.forecast.store.writer import FORECAST_FILE
from tests.conftest import PARITY, Case

def look(path):
    with netcdf_header(path) as file:
        assert "t2m" in file.variables

def orders(path, group):
    theirs = lambda: xr.open_dataset(path, group=group).load()
    ours = lambda: open_netcdf(path, group).load()
    # Two of xarray's own that are open at once would crash without us.
    for openers in set(itertools.permutations([theirs, ours, ours])):
        for closed in range(3):
            held = [opener() for opener in openers]
            held[closed].close()
            look(path)
            assert ours().equals(held[closed])
            xr.open_dataset(path, group=group).close()
            for dataset in held:
                dataset.close()

folder, data = Path(sys.argv[1]), xr.Dataset({"t2m": ("x", [280.0, 281.0])})
for number, (text, group) in enumerate(
    [
        (data.assign_coords(expver="0001"), None),
        (data.assign_coords(x=["Oslo", "Rome"]), None),
        (data.assign(note=("x", ["a", "bc"])), "inner"),
    ]
):
    data.to_netcdf(path := folder / f"{number}.nc")
    text.to_netcdf(path, "a" if group else "w", group=group)
    orders(path, group)

tiny = Case(PARITY / "era5_task")
model, features = tiny.model(), probe.Dictionary.load("demo")
for dataset, use in (
    (tiny.weather(), lambda path: model.forecast(path, steps=1)),
    (model.forecast(tiny.weather(), steps=1), graphcast.open_forecast),
    (features.to_dataset(), probe.Dictionary.load),
    (features.to_dataset(), features.save),
):
    dataset.assign_coords(expver="0001").to_netcdf(path := folder / "mine.nc")
    with xr.open_dataset(path):
        for _ in range(3):
            use(path)
            gc.collect()
    path.unlink()

# A second opening of the user's own has read the text and gone, so any ordinary one would crash.
data.assign_coords(expver="0001").to_netcdf(path := folder / "twice.nc")
with xr.open_dataset(path):
    xr.load_dataset(path)
    assert not FORECAST_FILE.is_at(path)
    assert open_netcdf(path).t2m.equals(data.t2m.assign_coords(expver="0001"))
print("alive")
"""


@pytest.mark.slow
def test_the_user_may_open_and_close_the_same_file_in_any_order(tmp_path):
    command = [sys.executable, "-c", BESIDE_XARRAY, tmp_path]
    done = subprocess.run(command, cwd=TESTS.parent, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stdout) == (0, "alive\n"), done.stderr


@pytest.fixture
def with_text(tmp_path):
    values = np.random.default_rng(0).random((40, 500, 500), np.float32)  # 40 MB
    data = xr.Dataset({"t2m": (("time", "y", "x"), values)}, {"expver": "0001"})
    data.to_netcdf(path := tmp_path / "era5.nc")
    return path


def test_a_worker_opens_a_file_with_text_for_itself(with_text):
    with open_netcdf(with_text) as opened:
        sent, last = pickle.dumps(opened), opened.t2m[-1].values
    np.testing.assert_array_equal(pickle.loads(sent).t2m[-1], last)


def test_a_file_with_text_is_not_emptied_by_saving_it_over_itself(with_text):
    with open_netcdf(with_text) as opened:
        last = opened.t2m[-1].values
        with pytest.raises(PermissionError):
            opened.to_netcdf(with_text)
        np.testing.assert_array_equal(opened.t2m[-1], last)
    xr.Dataset().to_netcdf(with_text)  # closing has released it


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's account of memory maps")
def test_a_file_with_text_does_not_stay_in_memory_as_it_is_read(with_text):
    psutil = pytest.importorskip("psutil")
    with open_netcdf(with_text) as opened:
        assert all(frame.values.any() for frame in opened.t2m)
        (pages,) = (m for m in psutil.Process().memory_maps() if m.path == str(with_text))
        assert pages.rss < 10**6


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot shorten an open file")
def test_a_file_with_text_that_shrinks_is_an_error_and_no_crash(with_text):
    with open_netcdf(with_text) as opened:
        os.truncate(with_text, 0)
        with pytest.raises(OSError, match="cut short"):
            opened.t2m[-1].load()


def test_a_file_with_text_caches_as_many_chunks_as_any_other(tmp_path):
    data = xr.Dataset({"t2m": ("x", [280.0])}, {"expver": "0001"})
    data.to_netcdf(path := tmp_path / "era5.nc", encoding={"t2m": {"zlib": True}})
    with netcdf_header(path) as file:
        assert file["t2m"].get_var_chunk_cache() == netCDF4.get_chunk_cache()
