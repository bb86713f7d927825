"""Against DeepMind's own code. These need only torch, NumPy, SciPy and xarray, and use any GPU."""

import json

import numpy as np
import pytest
import torch
import xarray as xr

from graphcast import probe
from graphcast.graph import Grid, to_xyz
from graphcast.model import PlainWeatherNext2, Step
from graphcast.model.forcings import SUN, solar_energy
from graphcast.model.networks.weathernext2_names import FINAL_NORM
from graphcast.train import Loss, Windows
from tests.conftest import PARITY

LINKS = {"grid2mesh": "grid_to_mesh", "mesh": "mesh_to_mesh", "mesh2grid": "mesh_to_grid"}


@pytest.mark.parametrize("theirs", LINKS)
def test_graph(case, theirs):
    check_edges(case, theirs)


def check_edges(case, theirs):
    graph = case.model().graph(case.weather())
    expected = np.load(case.folder / "expected_graph.npz")
    order = case.node_order(graph.mesh.nodes)
    senders, receivers = expected[f"{theirs}_senders"], expected[f"{theirs}_receivers"]
    senders = senders if theirs == "grid2mesh" else order[senders]
    receivers = receivers if theirs == "mesh2grid" else order[receivers]

    edges = getattr(graph, LINKS[theirs])
    mine, reference = np.lexsort([edges.senders, edges.receivers]), np.lexsort([senders, receivers])
    np.testing.assert_array_equal(edges.senders[mine], senders[reference])
    np.testing.assert_array_equal(edges.receivers[mine], receivers[reference])
    features = expected[f"{theirs}_features"][reference]
    np.testing.assert_allclose(edges.features[mine], features, rtol=0, atol=1e-4)


def test_activations(case, device):
    trace = case.model(device=device).trace(case.weather())
    order = case.node_order(to_xyz(trace.node_latitude.values, trace.node_longitude.values))
    expected = np.load(case.folder / "expected_activations.npz")["mesh_nodes"]
    np.testing.assert_allclose(trace.mesh_nodes[:, order], expected, rtol=0, atol=1e-3)


def test_forecast(case, device):
    expected = xr.load_dataset(case.folder / "expected_forecast.nc", decode_timedelta=True)
    expected = expected.rename(lat="latitude", lon="longitude")
    model = case.model(device=device)
    forecast = model.forecast(case.weather(), steps=expected.sizes["prediction_timedelta"])

    assert set(forecast) == set(expected)
    assert forecast.time.values == expected.time.values
    forecast, expected = xr.align(forecast.squeeze("time"), expected, join="exact")
    error = abs(forecast - expected) / model.channels.statistics.diffs_stddev
    assert error.sizes == expected.sizes
    for name in expected:
        assert (error[name] < 1e-3).all(), name


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(("rows", "recompute"), [(None, False), (200, False), (200, True)])
def test_loss_and_gradients(case, device, steps, rows, recompute, monkeypatch):
    expected = json.loads((case.folder / "expected_training.json").read_text())[f"{steps}_steps"]
    model, weather = case.model(device=device), case.weather()
    if rows:
        values = rows * model.architecture.latent_size
        monkeypatch.setattr("graphcast.model.module._CHUNK_VALUES", {"cpu": values, "gpu": values})
    net = model.module(weather, recompute=recompute)
    weights, loss_of, loss = dict(net.named_parameters()), Loss(net), 0
    state, truths = Windows(net, weather, steps)[0]
    for truth in truths:
        state = net(state)
        loss = loss + loss_of(state, truth) / steps
    loss.backward()

    assert loss.item() == pytest.approx(expected["loss"], rel=1e-3)
    norms = {name: 0 if w.grad is None else w.grad.norm().item() for name, w in weights.items()}
    assert norms == pytest.approx(expected["gradient_l2_norms"], rel=1e-3)


def test_sun():
    expected = xr.load_dataset(PARITY / "expected_solar.nc")[SUN]
    grid = Grid.of(expected.rename(lat="latitude", lon="longitude"))
    ours = [solar_energy(time, grid) for time in expected.time.values]
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-3 * expected.max().item())


def noise_of(case, kind="forecast"):
    return np.load(case.folder / "noise.npz")[kind]


def test_weathernext2s_graph(noisy_case):
    for theirs in "grid2mesh", "mesh2grid":
        check_edges(noisy_case, theirs)
    graph = noisy_case.model().graph(noisy_case.weather())
    attended = np.zeros(len(graph.mesh.nodes), int)
    for patch in graph.patches():
        attended[patch.nodes] += patch.attends.sum(1)
    expected = np.load(noisy_case.folder / "expected_graph.npz")["attended"]
    np.testing.assert_array_equal(attended[noisy_case.node_order(graph.mesh.nodes)], expected)


def test_weathernext2s_activations(noisy_case, device):
    model, weather = noisy_case.model(device=device), noisy_case.weather()
    trace = model.trace(weather, changes=probe.Noise(noise := noise_of(noisy_case)))
    order = noisy_case.node_order(to_xyz(trace.node_latitude.values, trace.node_longitude.values))
    expected = np.load(noisy_case.folder / "expected_activations.npz")
    np.testing.assert_allclose(
        trace.mesh_nodes[:, order], expected["mesh_nodes"], rtol=0, atol=1e-4
    )

    step = Step.of(model, weather)
    plain = PlainWeatherNext2(model.checkpoint, step.graph)
    plain(step.inputs(), torch.tensor(noise[0]))
    normed = plain.norm(FINAL_NORM, torch.tensor(trace.mesh_nodes.values[-1, order]))
    np.testing.assert_allclose(normed, expected["after_final_norm"], rtol=0, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*physical range")
def test_weathernext2s_forecast(noisy_case, device):
    expected = xr.load_dataset(noisy_case.folder / "expected_forecast.nc", decode_timedelta=True)
    expected = expected.rename(lat="latitude", lon="longitude")
    model, noise = noisy_case.model(device=device), probe.Noise(noise_of(noisy_case))
    forecast = model.forecast(noisy_case.weather(), steps=3, changes=noise)

    assert set(forecast) == set(expected)
    forecast, expected = xr.align(forecast.squeeze("time"), expected, join="exact")
    for name, field in expected.items():
        scale = model.channels.output_scale(name)[:, None, None]
        ours, theirs = (own.values.astype(float) / scale for own in (forecast[name], field))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-4, err_msg=name)  # and NaN alike


@pytest.mark.parametrize(
    ("steps", "rows", "recompute"), [(1, None, False), (3, 200, False), (3, 200, True)]
)
def test_weathernext2s_loss_and_gradients(noisy_case, device, steps, rows, recompute, monkeypatch):
    file = noisy_case.folder / "expected_training.json"
    expected = json.loads(file.read_text())[f"{steps}_steps"]
    model, weather = noisy_case.model(device=device), noisy_case.weather()
    if rows:
        values = rows * model.architecture.latent_size
        monkeypatch.setattr("graphcast.model.module._CHUNK_VALUES", {"cpu": values, "gpu": values})
    net = model.module(weather, recompute=recompute)
    noises = [probe.Noise(own) for own in noise_of(noisy_case, "training").swapaxes(0, 1)]
    state, truths = Windows(net, weather, steps)[0]
    states, loss_of, loss = [state, state], Loss(net), 0
    terms = dict.fromkeys(model.channels.outputs, 0)
    for truth in truths:
        states = list(map(net, states, noises))
        loss = loss + loss_of(states, truth) / steps
        for name in terms:
            weighted = loss_of(states, {name: truth[name]}).item()
            terms[name] += weighted / model.channels.loss_weight(name) / steps
    loss.backward()

    assert loss.item() == pytest.approx(expected["loss"], rel=1e-4)
    assert terms == pytest.approx(expected["unweighted_loss_by_variable"], rel=1e-4)
    norms = {n: 0 if w.grad is None else w.grad.norm().item() for n, w in net.named_parameters()}
    assert norms == pytest.approx(expected["gradient_l2_norms"], rel=1e-4)
