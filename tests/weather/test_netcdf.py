"""Uses of NetCDF files that would crash the library, each in a process of its own."""

import pickle
import subprocess
import sys

import pytest

from graphcast import demo
from graphcast._util.netcdf import open_netcdf
from tests.conftest import TESTS, require

require("netCDF4")

AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import xarray as xr

import graphcast
from graphcast import demo, verify
from graphcast._util.netcdf import open_netcdf
from graphcast.forecast.writer import FORECAST_FILE, write_netcdf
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
