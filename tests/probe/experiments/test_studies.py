"""Changes over many dates: in memory, in a store, and scored against their control."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.graph import to_degrees
from graphcast.weather import LEAD
from tests.commands import run
from tests.conftest import PARITY, require

require("click", "zarr", "netCDF4", "filelock")

TINY, T2M = PARITY / "era5_task", "2m_temperature"
INITS = ["2020-02-29T00", "2020-02-29T06"]
NAMED = {"no layer 2": probe.Skip(2), "both": [probe.Skip(2), probe.Silence(0)]}
pytestmark = pytest.mark.filterwarnings("ignore:The forecast from")


@pytest.fixture
def model(tiny):
    return tiny.model()


@pytest.fixture
def weather(tiny):
    return tiny.weather()


def test_named_changes_over_dates_are_the_single_experiments(model, weather):
    runs = model.experiment(weather, INITS, 2, changes=NAMED)
    assert list(runs.run.values) == ["control", *NAMED]
    xr.testing.assert_equal(runs, model.forecast(weather, INITS, 2, changes=NAMED))
    xr.testing.assert_equal(runs.sel(run="control", drop=True), model.forecast(weather, INITS, 2))
    effects = probe.effect(runs, weather)
    for name, changes in NAMED.items():
        alone = model.experiment(weather, INITS[1], 2, changes=changes).isel(run=1, drop=True)
        changed = model.forecast(weather, INITS, 2, changes=changes)
        xr.testing.assert_equal(changed, runs.sel(run=name, drop=True))
        xr.testing.assert_equal(changed.isel(time=[1]), alone)
        pair = model.experiment(weather, INITS, 2, changes=changes)
        xr.testing.assert_allclose(effects.sel(run=name, drop=True), probe.effect(pair, weather))
    assert changed.changes == "Skip(layers=2); Silence(levels=0)"


def test_members_keep_their_perturbations_under_a_change(model, weather):
    def nothing(step, layer, nodes):
        return nodes

    plain = model.ensemble(weather, steps=1, members=2)
    runs = model.ensemble(weather, steps=1, members=2, changes={"same": nothing, **NAMED})
    xr.testing.assert_equal(runs.sel(run="same", drop=True), plain)
    changed = model.ensemble(weather, steps=1, members=2, changes=NAMED["both"])
    xr.testing.assert_equal(runs.sel(run="both", drop=True), changed)
    assert (changed[T2M] != plain[T2M]).any(["latitude", "longitude"]).all()


@pytest.mark.parametrize("changes", [{}, {"control": probe.Skip(1)}, {3: probe.Skip(1)}])
def test_bad_names_are_refused(model, weather, changes):
    with pytest.raises(InputError, match="names"):
        model.experiment(weather, steps=1, changes=changes)


@pytest.mark.parametrize(
    "where", [{"region": (10, 80, -60, 40)}, {"place": (45, 0), "radius_km": 4000}]
)
def test_silence_and_skip_keep_to_their_layers_and_nodes(model, weather, where):
    mesh = model.architecture.mesh
    latitude, longitude = to_degrees(mesh.nodes)
    inside = (latitude >= 10) & (latitude <= 80) & ((longitude + 60) % 360 <= 100)
    if "place" in where:
        inside = graphcast.graph.distance_km(mesh.nodes, graphcast.graph.to_xyz(45, 0)) < 4000
    _, receivers, levels = mesh.all_edges
    plain = model.trace(weather)

    silenced = model.trace(weather, changes=probe.Silence(1, layers=2, **where)).message_length
    np.testing.assert_array_equal(silenced[2] == 0, inside[receivers] & (levels == 1))
    assert silenced[[1, 3]].all()

    nodes = model.trace(weather, changes=probe.Skip(2, **where)).mesh_nodes.values
    np.testing.assert_array_equal(nodes[2, inside], nodes[1, inside])
    np.testing.assert_array_equal(nodes[2, ~inside], plain.mesh_nodes[2, ~inside])
    assert 0 < inside.sum() < len(inside)


def test_a_traces_reference_can_be_another_checkpoint(model, weather):
    net = model.module(weather)
    with torch.no_grad():
        net.get_parameter(
            model.summary().checkpoint_name["layer 2", "update"] + "_layer_norm:offset"
        ).add_(0.5)
    other = graphcast.Model(net.to_checkpoint(), "tuned", precision="float32")
    trace = model.trace(weather, reference=other)
    assert not trace.response[:2].any()
    np.testing.assert_allclose(trace.response[2], 0.5 * trace.sizes["channel"] ** 0.5, rtol=1e-4)
    later = model.trace(weather, step=2, reference=other.checkpoint)
    np.testing.assert_allclose(
        later.reference_nodes, other.trace(weather, step=2).mesh_nodes, atol=1e-4
    )
    shallow = replace(model.checkpoint, architecture=replace(model.architecture, gnn_msg_steps=1))
    with pytest.raises(InputError, match="same sizes"):
        model.trace(weather, reference=shallow)


def forecast(out, *changes, fails=False, more=()):
    inputs = "--model", TINY, "--data", TINY / "input.nc", "--steps", 2, "--precision", "float32"
    dates, own = [f"--init={init}" for init in INITS], [f"--change={one}" for one in changes]
    return run("forecast", *inputs, *dates, *own, "--out", out, *more, fails=fails)


def test_a_store_knows_its_changes_and_is_scored_against_its_control(model, weather, tmp_path):
    changed, control = tmp_path / "changed.zarr", tmp_path / "control.zarr"
    words = "skip=2", "silence = 0, 1 layers=3 region=0,90,0,180"
    forecast(changed, *words), forecast(control)
    changes = probe.Skip(2), probe.Silence((0, 1), 3, (0, 90, 0, 180))
    runs = model.experiment(weather, INITS, 2, changes=changes)
    xr.testing.assert_equal(graphcast.open_forecast(changed), runs.isel(run=1, drop=True))
    assert "complete already" in forecast(changed, *words)
    assert "differs in its changes (it has Skip(layers=2)" in forecast(changed, fails=True)
    assert "(it has none)" in forecast(control, "skip=2", fails=True)
    with pytest.raises(InputError, match="one with no changes"):
        graphcast.open_forecast([changed, control])

    stored = graphcast.Evaluation(changed, weather, baseline=control, variables=[T2M])
    in_memory = graphcast.Evaluation(runs, weather, variables=[T2M])
    xr.testing.assert_allclose(stored.scores(), in_memory.scores())
    assert any("has the changes Skip" in note for note in stored.notes)


@pytest.mark.slow
def test_workers_make_the_same_changes(model, weather, tmp_path):
    require("distributed")
    forecast(out := tmp_path / "f.zarr", "bump=45,310 amount=2", more=("--workers", 2))
    expected = model.forecast(weather, INITS, 2, changes=probe.Bump((45, 310), 2))
    for name, field in graphcast.open_forecast(out).items():
        np.testing.assert_allclose(field, expected[name], atol=1e-3 * expected[name].std().item())


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("skip", "such as skip=3"),
        ("hook=1", "The changes are skip, "),
        ("skip=9", "from 1 to 3, got 9"),
        ("skip=x", "from 1 to 3"),
        ("skip=1 level=2", "takes region"),
        ("scale=1", "takes layer"),
        ("silence=0 region=atlantis", "Expected a region"),
    ],
)
def test_a_wrong_change_is_refused_before_a_store_is_made(tmp_path, change, said):
    assert said in forecast(tmp_path / "f.zarr", change, fails=True)
    assert not list(tmp_path.iterdir())


def test_a_radius_needs_a_place_and_a_default_one_is_not_recorded(model, weather):
    for change in (
        probe.Skip(1, radius_km=500),
        probe.Skip(1, region="tropics", radius_km=500),
        probe.Scale(0, 1, radius_km=500),
        probe.Patch(weather.time.values[1], radius_km=500),
    ):
        with pytest.raises(InputError, match="`place` to go with"):
            model.forecast(weather, steps=1, changes=change)
    sent = pickle.loads(pickle.dumps(probe.Skip(1)))  # as a worker gets it
    assert model.forecast(weather, steps=1, changes=sent).changes == "Skip(layers=1)"


def test_scores_by_time_are_drawn_against_the_date(model, weather):
    require("matplotlib")
    from graphcast import plot

    scores = graphcast.Evaluation(model.forecast(weather, INITS, 2), weather).scores(by="time")
    with pytest.raises(InputError, match="Choose one lead"):
        plot.skill(scores, T2M)
    (ax,) = plot.skill(scores, T2M, lead="6h").axes
    own = scores[T2M].sel(estimate="value", contender="forecast", metric="rmse", region="global")
    assert ax.get_title().startswith("2 m temperature at +6 h")
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), scores.time)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), own.isel({LEAD: 0}))


def test_scores_by_time_are_each_dates_own(model, weather, tmp_path):
    whole, folder = model.forecast(weather, INITS, 2)[[T2M]], tmp_path / "daily"
    folder.mkdir()
    for n in 0, 1:
        whole.isel(time=[n]).to_netcdf(folder / f"{n}.nc")
    running = graphcast.Evaluation(folder, weather).scores(by="time").sel(estimate="value")
    for n in 0, 1:
        own = graphcast.Evaluation(whole.isel(time=[n]), weather).scores().sel(estimate="value")
        xr.testing.assert_allclose(running.isel(time=n, drop=True), own)
    run(
        "verify",
        folder,
        "--truth",
        TINY / "input.nc",
        "--by-time",
        "--csv",
        out := tmp_path / "s.csv",
    )
    rows = pd.read_csv(out).query("region == 'global' and metric == 'rmse' and lead_hours == 12")
    assert list(rows.initial_time) == ["2020-02-29 00:00", "2020-02-29 06:00"]
    expected = running[T2M].sel(contender="forecast", region="global", metric="rmse")[1]
    np.testing.assert_allclose(rows.value, expected, rtol=1e-6)
