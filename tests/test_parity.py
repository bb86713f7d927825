"""Against DeepMind's own code. These need only torch, NumPy, SciPy and xarray, and use any GPU."""

import json

import numpy as np
import pytest
import xarray as xr

from graphcast.graph import Grid, to_xyz
from graphcast.model.forcings import SUN, solar_energy
from graphcast.train import Loss, Windows
from tests.conftest import PARITY


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("grid2mesh", "grid_to_mesh"), ("mesh", "mesh_to_mesh"), ("mesh2grid", "mesh_to_grid")],
)
def test_graph(case, theirs, ours):
    graph = case.model().graph(case.weather())
    expected = np.load(case.folder / "expected_graph.npz")
    order = case.node_order(graph.mesh.nodes)
    senders, receivers = expected[f"{theirs}_senders"], expected[f"{theirs}_receivers"]
    senders = senders if theirs == "grid2mesh" else order[senders]
    receivers = receivers if theirs == "mesh2grid" else order[receivers]

    edges = getattr(graph, ours)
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
