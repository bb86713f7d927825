from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast import InputError
from graphcast.graph import Edges, to_xyz
from graphcast.graph.sphere import distance_km
from graphcast.probe import Bump, Scale, Silence, Skip, effect, reachable_points
from tests.probe.oracle import assert_same_step, plain_step

LONDON = 51.5, 0


def changed(model, weather, changes, steps=1):
    return model.experiment(weather, steps=steps, changes=changes).sel(run="experiment", drop=True)


@pytest.mark.parametrize(
    "nothing",
    [(), Silence([]), Skip([]), Scale(3, 1, factor=1), Bump(LONDON, 0), lambda *_: None],
)
def test_an_empty_change_gives_the_control_exactly(case, device, nothing):
    model, weather = case.model(device=device), case.weather()
    runs, plain = (
        model.experiment(weather, steps=2, changes=nothing),
        model.forecast(weather, steps=2),
    )
    for run in "control", "experiment":
        xr.testing.assert_equal(runs.sel(run=run, drop=True), plain)


@pytest.mark.parametrize("levels", [[0], [1, 2], [0, 1, 2]])
def test_silencing_is_the_plain_network_without_those_edges(tiny, levels):
    model, weather = tiny.model(device="cpu"), tiny.weather()
    graph = model.graph(weather)
    links, silenced = graph.mesh_to_mesh, {tuple(e) for n in levels for e in graph.mesh.edges(n)}
    kept = np.array(
        [pair not in silenced for pair in zip(links.senders, links.receivers, strict=True)]
    )
    others = {
        name: getattr(graph, name) for name in ("grid_to_mesh", "mesh_to_grid", "mesh_features")
    }
    cut = Edges(links.senders[kept], links.receivers[kept], links.features[kept])
    expected = plain_step(model, weather, SimpleNamespace(mesh_to_mesh=cut, **others))
    assert_same_step(model, changed(model, weather, Silence(levels)), expected)
    with pytest.raises(AssertionError):
        assert_same_step(model, model.forecast(weather, steps=1), expected)


@pytest.mark.parametrize("skipped", [[1], [2], [1, 3]])
def test_skipping_is_the_plain_network_without_those_layers(tiny, skipped):
    model, weather = tiny.model(device="cpu"), tiny.weather()
    layers = [n for n in range(model.architecture.gnn_msg_steps) if n + 1 not in skipped]
    assert_same_step(
        model, changed(model, weather, Skip(skipped)), plain_step(model, weather, layers=layers)
    )


def test_scaling_touches_one_channel_of_the_nodes_near_the_place(tiny, device):
    model, weather, seen = tiny.model(device=device), tiny.weather(), {}

    def read(_step, layer, nodes):
        seen[layer] = nodes.cpu().numpy()

    changed(model, weather, [Scale(5, layer=2, factor=-3, place=LONDON, radius_km=2500), read])
    trace = model.trace(weather)
    near = distance_km(to_xyz(trace.node_latitude, trace.node_longitude), to_xyz(*LONDON)) < 2500
    expected = trace.mesh_nodes.values.copy()
    expected[2, near, 5] *= -3
    assert 1 < near.sum() < 20
    np.testing.assert_array_equal([seen[n] for n in range(3)], expected[:3])


def test_ones_own_function_reads_and_replaces_in_every_step(tiny):
    model, weather, calls = tiny.model(), tiny.weather(), []

    def in_place(step, layer, nodes):
        calls.append((step, layer))
        if layer == 1:
            nodes[:, 4] = 0

    def by_returning(_step, layer, nodes):
        return nodes.cpu().numpy() * (np.arange(nodes.shape[1]) != 4) if layer == 1 else None

    expected = changed(model, weather, Scale(4, layer=1), 2)
    for function in in_place, by_returning:
        xr.testing.assert_equal(changed(model, weather, function, 2), expected)
    assert calls == [(s, n) for s in (1, 2) for n in range(model.architecture.gnn_msg_steps + 1)]
    assert not expected.equals(model.forecast(weather, steps=2))


def test_a_bump_is_a_forecast_from_weather_with_that_bump(tiny):
    model, weather = tiny.model(), tiny.weather()
    km = distance_km(
        to_xyz(weather.latitude.values[:, None], weather.longitude.values), to_xyz(45, 7)
    )
    warmer = weather.copy(deep=True)
    warmer.temperature.loc[{"level": 850}] += 5 * np.cos(np.pi / 2 * np.minimum(km / 3000, 1)) ** 2
    ours = changed(model, weather, Bump((45, 7), 5, radius_km=3000, level=850))
    assert_same_step(model, ours, model.forecast(warmer, steps=1))


@pytest.mark.parametrize("place", [(45, 7), (-75, 187), (0, 352)])
def test_a_bump_fills_its_reach_and_never_outruns_it(tiny, device, place):
    checkpoint = tiny.model().checkpoint
    size = replace(
        checkpoint.architecture, mesh_size=3, gnn_msg_steps=2, radius_query_fraction_edge_length=0.8
    )
    weights = size.initial_weights(checkpoint.channels, output_gain=1)
    model = graphcast.Model(replace(checkpoint, architecture=size, weights=weights), device=device)
    weather = tiny.weather()
    runs = model.experiment(weather, steps=1, changes=Bump(place, 300, 300, "u"))
    moved = (
        (runs.diff("run") != 0)
        .to_dataarray()
        .any(["variable", "run", "time", "prediction_timedelta", "level"])
    )
    source = (weather.latitude == place[0]) & (weather.longitude == place[1])
    reach = reachable_points(model.graph(weather), source, layers=2)
    as_era5 = source.assign_coords(longitude=(source.longitude + 180) % 360 - 180).sortby(
        "longitude"
    )[::-1]
    xr.testing.assert_equal(reachable_points(model.graph(weather), as_era5, layers=2), reach)
    assert 3 < reach.sum() < reach.size / 2
    np.testing.assert_array_equal(moved, reach)


def test_experiments_run_in_float32(tiny):
    faint = Bump(LONDON, 0.01, radius_km=3000)
    ours, exact = (
        tiny.model(precision=p).experiment(tiny.weather(), steps=1, changes=faint)
        for p in ("bfloat16", "float32")
    )
    xr.testing.assert_identical(ours, exact)


def test_the_effect_is_a_difference_and_a_change_in_error(tiny):
    weather = tiny.weather()
    runs = tiny.model().experiment(weather, steps=5)[["2m_temperature", "temperature"]]
    runs["2m_temperature"][1] += 2
    measured = effect(runs, weather.drop_vars("temperature"))
    np.testing.assert_allclose(measured["2m_temperature"].sel(measure="difference"), 2, rtol=1e-4)
    scores = [graphcast.score(runs.isel(run=i), weather)["2m_temperature"][0, 0] for i in (0, 1)]
    expected = [*(scores[1] - scores[0]).values, np.nan]
    np.testing.assert_allclose(measured["2m_temperature"].sel(measure="error_change"), expected)
    assert measured.temperature.sel(measure="error_change").isnull().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Silence(7), "mesh levels from 0 to 2"),
        (Skip(0), "layers from 1 to"),
        (Scale(-1, 0), "channels from 0"),
        (Scale(0, 0, float("nan")), "finite factor"),
        (Bump((120, 0)), "latitude, longitude"),
        (Bump((50, 0), radius_km=10), "No grid point lies within 10 km"),
        (Bump(LONDON, variable="vorticity"), "takes no vorticity"),
        (Bump(LONDON, level=123), "a level among 50"),
        (lambda *_: torch.zeros(3), "nodes of shape"),
        (["skip"], "Expected a change"),
    ],
)
def test_impossible_changes_are_refused(tiny, change, message):
    with pytest.raises(InputError, match=message):
        changed(tiny.model(), tiny.weather(), change)
