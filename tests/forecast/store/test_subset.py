"""`graphcast subset` on local files, and the subsets that 0.9.0 wrote."""

import shutil

import numpy as np
import pytest
import xarray as xr

from tests.conftest import PARITY, TESTS, require

require("zarr", "click", "filelock", "dask", "netCDF4")

import graphcast
from graphcast import InputError
from graphcast.forecast.store.subset import SubsetStore
from graphcast.weather.provenance import lasting
from tests.commands import run
from tests.files import flip_a_bit, snapshot
from tests.forecast.store.test_resumable import T2M, subset, thinned
from tests.kills import drafts_in

INPUT = PARITY / "era5_task/input.nc"


@pytest.fixture
def weather(tiny):
    return thinned(tiny.weather()).drop_attrs()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "s.zarr"


@pytest.fixture
def saved(tmp_path):
    def save(weather):
        (file := tmp_path / "source.nc").unlink(missing_ok=True)
        weather.to_netcdf(file)
        return file

    return save


@pytest.fixture
def of_0_9_0(tmp_path):
    shutil.unpack_archive(TESTS / "formats/subsets_1_of_0.9.0.zip", tmp_path)
    return tmp_path


@pytest.fixture
def copied(monkeypatch):
    """The positions of the frames that are written."""
    written, extend = [], SubsetStore.extend
    monkeypatch.setattr(SubsetStore, "extend", lambda *a: written.append(*a[1]) or extend(*a))
    return written


def assert_same(copy, source):
    xr.testing.assert_equal(graphcast.open_weather(copy), graphcast.open_weather(source))


def with_members(weather, numbers, names=(T2M, "temperature")):
    offsets = xr.DataArray(np.float32(numbers), {"number": numbers})
    return weather.assign({name: weather[name] + offsets for name in names})


@pytest.mark.parametrize(
    ("numbers", "names"),
    [([0, 1, 2], [T2M, "temperature"]), ([1, 2, 5, 9], [T2M]), ([3, 4], ["temperature"])],
)
def test_members_are_copied_as_they_are(weather, saved, out, numbers, names):
    run(*subset(data := saved(with_members(weather, numbers, names)), out))
    assert_same(out, data)
    assert graphcast.open_weather(out).number.values.tolist() == numbers
    assert "complete already" in run(*subset(data, out))
    more = saved(with_members(weather, [*numbers, 10], names))
    assert "differs in its members." in run(*subset(more, out), fails=True)


@pytest.mark.parametrize(
    ("name", "frame", "reason"),
    [(T2M, 1, "data at 2020-02-29 00:00"), ("geopotential_at_surface", 1, "statics")],
)
def test_a_corrected_source_is_never_mixed_with_the_old(weather, saved, out, name, frame, reason):
    run(*subset(saved(weather), out))
    before = snapshot(out)
    weather[name].values[frame].flat[3] += 0.5
    data = saved(weather)
    assert f"differs in its {reason}. Add --overwrite" in run(*subset(data, out), fails=True)
    assert snapshot(out) == before
    run(*subset(data, out, "--overwrite"))
    assert_same(out, data)


def test_a_source_that_moved_is_the_same_source(weather, saved, out, tmp_path):
    run(*subset(data := saved(weather), out))
    before = snapshot(out)
    assert "complete already" in run(*subset(data.rename(tmp_path / "moved.nc"), out))
    assert snapshot(out) == before


def test_attributes_and_credit_are_kept_and_follow_the_source(weather, saved, out, tmp_path):
    def described(source):
        opened = graphcast.open_weather(source)
        return opened.credit, {name: lasting(field.attrs) for name, field in opened.items()}

    run(*subset(data := saved(weather.assign_attrs(credit="A centre.")), out))
    assert described(out) == described(data)
    weather[T2M].attrs["cell_methods"] = "area: mean"
    run(*subset(data := saved(weather.assign_attrs(credit="Another.")), out))
    run(*subset(out, again := tmp_path / "again.zarr"))
    assert described(out) == described(again) == described(data)
    assert xr.open_zarr(out)[T2M].cell_methods == "area: mean"


def test_a_variable_outside_the_table_keeps_its_attributes(weather, saved, out):
    limits = np.float32([0, 400])
    data = saved(weather[T2M].rename("mystery").assign_attrs(limits=limits, number=np.int16(3)))
    run("subset", "--data", data, "--since", "2020-02-28", "--until", "2020-03-01", "--out", out)
    found = graphcast.open_weather(out).mystery.attrs
    assert (found["limits"], found["number"]) == ([0, 400], 3)


@pytest.mark.parametrize("damage", [flip_a_bit, lambda file: file.unlink()])
def test_a_damaged_frame_is_refused_and_copied_again(out, copied, weather, damage):
    run(*subset(INPUT, out))
    damage(out / T2M / "1.0.0")
    with pytest.raises(InputError, match="is damaged"):
        graphcast.open_weather(out).load()
    run(*subset(INPUT, out))
    assert copied == [0, 1, 2, 1]
    assert_same(out, weather)


def test_a_gap_is_never_called_complete_and_is_filled_later(weather, saved, out, copied):
    partial = weather.copy(deep=True)
    partial[T2M][1] = partial.temperature[1, 1] = partial.temperature[2, 0] = np.nan
    with pytest.warns(UserWarning, match=f"lacks {T2M} at 2020-02-29 00:00") as warned:
        run(*subset(data := saved(partial), out))
    assert len(warned) == 1
    assert_same(out, data)
    said = run(*subset(data, out))
    assert "gaps in 2 of 3 frames" in said
    assert "complete" not in said
    assert "gaps" not in run(*subset(saved(weather), out))
    assert copied == [0, 1, 2, 1, 2]
    assert_same(out, weather)


def test_a_subset_and_a_forecast_never_replace_each_other(out, tmp_path):
    forecast = "forecast", "--model", INPUT.parent, "--data", INPUT, "--steps", 1, "--overwrite"
    run(*subset(INPUT, out))
    run(*forecast, "--variables", "t2m", "--out", other := tmp_path / "f.zarr")
    assert "is not a forecast" in run(*forecast, "--out", out, fails=True)
    assert "is not a subset" in run(*subset(INPUT, other, "--overwrite"), fails=True)


def test_a_resolution_that_is_no_number_is_refused(out):
    assert "`resolution`" in run(*subset(INPUT, out, "--resolution", "nan"), fails=True)


def test_a_users_file_in_a_subset_is_not_taken_for_a_draft(out):
    run(*subset(INPUT, out))
    (note := out / "notes.partial").write_text("mine")
    assert "complete already" in run(*subset(INPUT, out))
    assert "did not write" in run(*subset(INPUT, out, "--overwrite"), fails=True)
    assert note.read_text() == "mine"


def test_a_finished_subset_of_0_9_0_opens_and_is_not_copied_again(of_0_9_0, weather, copied):
    assert_same(out := of_0_9_0 / "finished.zarr", weather)
    before = snapshot(out)
    other = "--variables", "msl"
    assert "differs in its variables" in run(*subset(INPUT, out, *other), fails=True)
    assert snapshot(out) == before
    assert "complete already" in run(*subset(INPUT, out))
    assert not copied
    assert_same(out, weather)


@pytest.mark.parametrize(("options", "frames"), [((), [2]), (("--overwrite",), [0, 1, 2])])
def test_a_killed_subset_of_0_9_0_is_finished(of_0_9_0, weather, copied, options, frames):
    out = of_0_9_0 / "stopped.zarr"
    (out / f".zattrs.{'0' * 32}.partial").write_text("{")
    with pytest.raises(InputError, match="lacks 1 frame; run the same"):
        graphcast.open_weather(out)
    run(*subset(INPUT, out, *options))
    assert copied == frames
    assert_same(out, weather)
    assert not drafts_in(out)


@pytest.mark.parametrize("name", ["finished", "stopped"])
def test_a_subset_of_0_9_0_notices_a_corrected_source(of_0_9_0, weather, saved, name):
    data = saved(weather.assign({T2M: weather[T2M] + 5}))
    out = of_0_9_0 / f"{name}.zarr"
    assert "differs in its data" in run(*subset(data, out), fails=True)
    np.testing.assert_array_equal(xr.open_zarr(out)[T2M][:2], weather[T2M][:2])


def test_a_gap_that_0_9_0_called_complete_is_filled(of_0_9_0, weather, copied):
    out = of_0_9_0 / "gap.zarr"
    assert graphcast.open_weather(out)[T2M][1].isnull().all()
    run(*subset(INPUT, out))
    assert copied == [1]
    assert_same(out, weather)


def test_a_subset_of_0_9_0_with_members_is_refused_and_kept(of_0_9_0, weather, saved):
    out, data = of_0_9_0 / "members.zarr", saved(with_members(weather, [0, 1, 2]))
    before, reason = snapshot(out), "swapped members with times"
    for read in graphcast.open_weather, graphcast.open_forecast:
        for source in out, xr.open_zarr(out):
            with pytest.raises(InputError, match=reason):
                read(source)
    assert reason in run(*subset(data, out), fails=True)
    assert snapshot(out) == before
    run(*subset(data, out, "--overwrite"))
    assert_same(out, data)


def test_levels_that_a_field_never_has_are_no_gap(weather, tmp_path, out):
    weather.to_netcdf(tmp_path / "t.nc")
    weather[["temperature"]].isel(level=[0]).rename(temperature="u").to_netcdf(tmp_path / "u.nc")
    assert "gaps" not in run(*subset(tmp_path / "[tu].nc", out), "--variables", "u")
