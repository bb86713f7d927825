import shutil

import numpy as np
import pytest

import graphcast
from graphcast import InputError
from tests.conftest import require

require("netCDF4", "zarr", "dask")


def copied_over(engine):
    def write(weather, path):
        weather.to_netcdf(new := path.with_suffix(".new"), engine=engine)
        shutil.copyfile(new, path)

    return write


def renamed_over(weather, path):
    weather.to_netcdf(new := path.with_suffix(".new"))
    new.replace(path)


def as_zarr(version):
    return lambda weather, path: weather.to_zarr(path, mode="w", zarr_format=version)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(
    "write", [copied_over("netcdf4"), copied_over("scipy"), renamed_over, as_zarr(2), as_zarr(3)]
)
def test_a_rewritten_input_is_refused_and_then_opens_as_it_is_now(tiny, tmp_path, write):
    old, path = tiny.weather()[["2m_temperature"]], tmp_path / "weather"
    new = old.assign_coords(time=old.time + np.timedelta64(30, "D")) + 1
    write(old, path)
    opened = graphcast.open_weather(path)
    np.testing.assert_array_equal(opened["2m_temperature"][0], old["2m_temperature"][0])
    write(new, path)
    again = graphcast.open_weather(path)
    with pytest.raises(InputError, match="after it was opened"):
        opened.load()
    assert again.equals(new)


def test_a_removed_store_is_refused_and_not_read_as_missing_values(tiny, tmp_path):
    as_zarr(2)(tiny.weather(), path := tmp_path / "weather.zarr")
    opened = graphcast.open_weather(path)
    shutil.rmtree(path)
    with pytest.raises(InputError, match="after it was opened"):
        opened.load()
