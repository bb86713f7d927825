"""A command that is killed at any rename loses no finished work, and can be run again."""

import shutil
from contextlib import suppress

import numpy as np
import pytest
import xarray as xr

from tests.conftest import PARITY, TESTS, require

require("zarr", "click", "filelock", "dask", "netCDF4")

import graphcast
from graphcast import InputError
from tests.commands import run
from tests.kills import drafts_in, run_until_killed, states_during

TINY, T2M = PARITY / "era5_task", "2m_temperature"
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The forecast from")]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def forecast(folder, members):
    inputs = "--model", TINY, "--data", TINY / "input.nc", "--precision", "float32", "--steps", 1
    fields = "--variables", "t2m", "t", "--levels", 500
    return "forecast", *inputs, *fields, "--members", members, "--out", folder / "f.zarr"


def subset(data, out, *options):
    period = "--since", "2020-02-28T18", "--until", "2020-02-29T06"
    fields = "--resolution", 30, "--variables", "t2m", "t", "--levels", 500, 850
    return "subset", "--data", data, *period, *fields, "--out", out, *options


def thinned(weather):
    weather = weather[[T2M, "temperature", "geopotential_at_surface", "land_sea_mask"]]
    every_other = dict.fromkeys(("latitude", "longitude"), slice(None, None, 2))
    return weather.sel(level=[500, 850]).isel(every_other).isel(time=slice(3))


def check_adding_a_member(state, expected):
    done = graphcast.open_forecast(state / "f.zarr", finished_only=True)
    assert done.sizes["number"] >= 2
    xr.testing.assert_equal(done, expected.sel(number=done.number))
    np.testing.assert_array_equal(xr.open_zarr(state / "f.zarr")[T2M][:2], expected[T2M][:2])
    run(*forecast(state, 3))
    xr.testing.assert_equal(graphcast.open_forecast(state / "f.zarr"), expected)
    np.testing.assert_array_equal(xr.open_zarr(state / "f.zarr")[T2M], expected[T2M])
    assert not drafts_in(state)


@pytest.fixture
def three_members(tiny):
    members = tiny.model().ensemble(tiny.weather(), steps=1, members=3)
    return graphcast.open_forecast(members[[T2M, "temperature"]].sel(level=[500]))


def test_adding_members_survives_a_kill_at_every_rename(folder, three_members):
    run(*forecast(folder, 2))
    states = states_during(lambda: run(*forecast(folder, 3)), folder)
    assert any((state / "f.zarr/time/checksums/staged").exists() for state in states)
    for state in states:
        check_adding_a_member(state, three_members)


def test_adding_members_survives_a_real_kill(folder, three_members):
    run(*forecast(folder, 2))
    run_until_killed("f.zarr/temperature/.zarray", *forecast(folder, 3))
    other = shutil.copytree(folder, folder.with_name("other"))
    check_adding_a_member(folder, three_members)
    run(*forecast(other, 1), "--overwrite")
    assert not drafts_in(other)


def test_a_subset_survives_a_kill_at_every_rename(tiny, folder):
    data, expected = TINY / "input.nc", thinned(tiny.weather())
    states = states_during(lambda: run(*subset(data, folder / "s.zarr")), folder)
    assert any(list(state.glob("s.zarr/*/*.partial")) for state in states)
    for state in states:
        with suppress(InputError):  # it is whole, or refused
            xr.testing.assert_equal(graphcast.open_weather(state / "s.zarr"), expected)
        run(*subset(data, state / "s.zarr"))
        xr.testing.assert_equal(graphcast.open_weather(state / "s.zarr"), expected)
        assert not drafts_in(state)


def test_replacing_a_subset_never_mixes_it_with_the_old_one(tiny, folder, tmp_path):
    old = thinned(tiny.weather())
    (new := old.assign({T2M: old[T2M] + 5})).drop_attrs().to_netcdf(data := tmp_path / "new.nc")
    run(*subset(TINY / "input.nc", folder / "s.zarr"))
    replacing = subset(data, folder / "s.zarr", "--overwrite")
    for state in states_during(lambda: run(*replacing), folder):
        with suppress(InputError):
            found = graphcast.open_weather(state / "s.zarr").load()
            assert found.equals(old) or found.equals(new)
        run(*subset(data, state / "s.zarr", "--overwrite"))
        xr.testing.assert_equal(graphcast.open_weather(state / "s.zarr"), new)
        assert not drafts_in(state)


def test_migrating_a_subset_survives_a_kill_at_every_rename(tiny, folder, tmp_path):
    shutil.unpack_archive(TESTS / "formats/subsets_1_of_0.9.0.zip", tmp_path)
    (tmp_path / "finished.zarr").rename(folder / "s.zarr")
    data, expected = TINY / "input.nc", thinned(tiny.weather())
    for state in states_during(lambda: run(*subset(data, folder / "s.zarr")), folder):
        xr.testing.assert_equal(graphcast.open_weather(state / "s.zarr"), expected)
        assert "complete already" in run(*subset(data, state / "s.zarr"))
        xr.testing.assert_equal(graphcast.open_weather(state / "s.zarr"), expected)
        assert not drafts_in(state)


def test_a_subset_that_was_really_killed_is_replaced_or_notices_a_corrected_source(
    tiny, folder, tmp_path
):
    weather = thinned(tiny.weather()).drop_attrs()
    weather.to_netcdf(data := tmp_path / "source.nc")
    run_until_killed(f"s.zarr/{T2M}/2.0.0", *subset(data, out := folder / "s.zarr"))
    assert drafts_in(out)
    data.unlink()
    (corrected := weather.assign({T2M: weather[T2M] + 5})).to_netcdf(data)
    assert "differs in its data at 2020-02-28 18:00" in run(*subset(data, out), fails=True)
    run(*subset(data, out, "--overwrite"))
    xr.testing.assert_equal(graphcast.open_weather(out), corrected)
    assert not drafts_in(folder)
