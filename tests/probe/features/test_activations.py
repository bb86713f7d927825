import shutil

import numpy as np
import pytest
import xarray as xr

from graphcast import InputError, probe
from graphcast.graph import Grid, to_xyz
from graphcast.model.networks.graphcast import GraphCastNetwork
from tests.conftest import TESTS, require


@pytest.fixture
def run():
    require("zarr", "click", "filelock", "dask")
    from tests.commands import run

    return run


def test_activations_are_the_traces_and_nothing_after_them_is_computed(tiny, device, monkeypatch):
    model, weather = tiny.model(device=device), tiny.weather()
    traced = model.trace(weather, weather.time.values[2]).mesh_nodes
    monkeypatch.setattr(GraphCastNetwork, "decode", None)
    found = model.activations(weather, layers=[2, 0])
    assert list(found) == ["mesh_nodes"]
    assert found.mesh_nodes.dims == ("time", "layer", "node", "channel")
    np.testing.assert_array_equal(found.time, weather.time[1:])
    np.testing.assert_array_equal(found.mesh_nodes[1], traced.sel(layer=[0, 2]))


@pytest.mark.parametrize("site", ["mesh_nodes", "decoder_messages"])
def test_a_store_resumes_and_mends_only_what_it_lacks(tiny, tmp_path, run, monkeypatch, site):
    model, weather, out = tiny.model(), tiny.weather(), tmp_path / "a.zarr"
    expected, passes, signals = model.activations(weather, site=site), [], GraphCastNetwork.signals

    def counted(*arguments):
        passes.append(None)
        if len(passes) == 3:
            raise KeyboardInterrupt
        return signals(*arguments)

    monkeypatch.setattr(GraphCastNetwork, "signals", counted)
    with pytest.raises(KeyboardInterrupt):
        model.activations(weather, site=site, out=out)
    with pytest.raises(InputError, match="unfinished: it has 2 of 5 dates"):
        probe.open_activations(out)
    xr.testing.assert_identical(model.activations(weather, site=site, out=out).load(), expected)
    assert len(passes) == 3 + 3
    (out / site / "1.0.0.0").write_bytes(b"")
    with pytest.raises(InputError, match="is damaged"):
        probe.open_activations(out).load()
    xr.testing.assert_identical(model.activations(weather, site=site, out=out).load(), expected)
    assert len(passes) == 3 + 3 + 1


def test_a_store_is_neither_mixed_nor_replaced_unasked(tiny, tmp_path, run):
    model, weather, out = tiny.model(), tiny.weather(), tmp_path / "a.zarr"
    model.activations(weather, layers=1, out=out)
    with pytest.raises(InputError, match="differs in its layers"):
        model.activations(weather, layers=2, out=out)
    with pytest.raises(InputError, match="differs in its data"):
        model.activations(weather.assign(temperature=weather.temperature + 1), layers=1, out=out)
    inputs = "--model", tiny.folder, "--data", tiny.folder / "input.nc"
    assert "is not a forecast" in run("forecast", *inputs, "--out", out, "--overwrite", fails=True)
    run("forecast", *inputs, "--steps", 1, "--out", tmp_path / "f.zarr")
    with pytest.raises(InputError, match="is not a store of activations"):
        model.activations(weather, out=tmp_path / "f.zarr", overwrite=True)
    assert model.activations(weather, layers=2, out=out, overwrite=True).layer == 2
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds notes"):
        model.activations(weather, layers=1, out=out, overwrite=True)


@pytest.mark.parametrize("workers", [(), pytest.param(("--workers", 2), marks=pytest.mark.slow)])
def test_the_command_writes_what_the_method_returns(tiny, tmp_path, run, workers):
    inputs = "--model", tiny.folder, "--data", tiny.folder / "input.nc", "--precision", "float32"
    command = "activations", *inputs, "--layers", 1, 3, "--out", tmp_path / "a.zarr"
    assert "layers [1, 3] on 5 dates" in run(*command, *workers)
    assert "complete already" in run(*command)
    expected = tiny.model().activations(tiny.weather(), layers=[1, 3])
    xr.testing.assert_allclose(probe.open_activations(tmp_path / "a.zarr"), expected, atol=1e-5)
    np.testing.assert_allclose(
        xr.open_zarr(tmp_path / "a.zarr").mesh_nodes, expected.mesh_nodes, atol=1e-5
    )


def test_a_store_of_format_2_opens(tiny, tmp_path, run):
    shutil.unpack_archive(TESTS / "formats/activations_2.zip", tmp_path)
    expected = tiny.model().activations(tiny.weather(), tiny.weather().time.values[1:3], layers=1)
    xr.testing.assert_allclose(probe.open_activations(tmp_path / "a.zarr"), expected, atol=1e-4)


def test_a_field_on_the_nodes_is_its_value_there_in_any_layout():
    grid = Grid.regular(1)
    axes = {"latitude": list(grid.latitude), "longitude": list(grid.longitude)}
    field = xr.DataArray(to_xyz(*grid.points()).reshape(*grid.shape, 3), axes, (*axes, "axis"))
    found = probe.on_nodes(field)
    assert found.sizes == {"axis": 3, "node": 10_242}
    np.testing.assert_allclose(
        found.T, to_xyz(found.node_latitude, found.node_longitude), atol=1e-4
    )
    east = field.isel(axis=1)
    turned = east.assign_coords(longitude=(east.longitude + 180) % 360 - 180).sortby("longitude")
    for other in turned, turned[::-1].rename(latitude="lat", longitude="lon").T:
        np.testing.assert_allclose(probe.on_nodes(other), found[1], atol=1e-9)
    with pytest.raises(InputError, match="covers the globe"):
        probe.on_nodes(east[:40])


def test_a_probe_across_dates_is_scored_only_on_the_held_out_ones(tiny):
    found = tiny.model().activations(tiny.weather(), layers=[0, 3])
    planted = (3 * found.mesh_nodes[:, 1, :, 5] + 7).drop_vars("layer")
    read = probe.linear_probe(found, planted)
    np.testing.assert_array_equal(read.time, found.time[3:])
    assert read.r2[1] > 0.99 > read.r2[0]
    assert read.correlation[1, 5] == pytest.approx(1)
    betrayed = planted.where(planted.time != found.time[0], -planted)
    assert probe.linear_probe(found, betrayed, held_out=found.time.values[0], raw=True).r2[1] < -1
    field = tiny.weather().temperature.sel(level=500)
    xr.testing.assert_allclose(
        probe.linear_probe(found, field), probe.linear_probe(found, probe.on_nodes(field, found))
    )
    with pytest.raises(InputError, match="Select a level"):
        probe.linear_probe(found, tiny.weather().temperature)
    with pytest.raises(InputError, match="another to hold out"):
        probe.linear_probe(found, field, held_out=found.time.values)
