import numpy as np
import pytest
import xarray as xr

from graphcast import InputError, probe
from graphcast.graph import Grid, MultiMesh, to_xyz
from graphcast.probe.tracing.anatomy import node_coordinates

MESH = MultiMesh.refined(3)


def trace_of(departure):
    reference = np.random.default_rng(1).normal(size=departure.shape)
    dims = "layer", "node", "channel"
    return xr.Dataset(
        {
            "mesh_nodes": (dims, reference + departure),
            "reference_nodes": (dims, reference),
            "response": (dims[:2], np.linalg.norm(departure, axis=2)),
        },
        node_coordinates(MESH) | {"layer": range(len(departure))},
    )


def noise(layers=2, channels=6):
    return np.random.default_rng(0).normal(size=(layers, len(MESH.nodes), channels))


def on_grid(function):
    grid = Grid.regular(2)
    values = function(to_xyz(*grid.points())).reshape(grid.shape)
    return xr.DataArray(
        values, {"latitude": list(grid.latitude), "longitude": list(grid.longitude)}
    )


def test_components_are_those_of_all_layers_together():
    departure = noise() * np.array([[1, 9, 1, 1, 3, 1], [1, 1, 6, 1, 3, 1]])[:, None]
    found = probe.principal_components(trace_of(departure))
    stacked = departure.reshape(-1, 6) - departure.mean((0, 1))
    _, strengths, basis = np.linalg.svd(stacked, full_matrices=False)
    assert found.basis.argmax("channel").values.tolist() == [1, 2, 4]
    np.testing.assert_allclose(
        abs(found.scores), abs(stacked @ basis[:3].T).reshape(2, -1, 3), atol=1e-4
    )
    np.testing.assert_allclose(found.explained, strengths[:3] ** 2 / (strengths**2).sum())


def test_similarity_is_the_cosine_of_departures():
    departure, node = noise(), MESH.nearest_node(10, 20)
    departure[:, 0], departure[:, 1] = 3 * departure[:, node], -departure[:, node]
    cosines = probe.similarity(trace_of(departure), (10, 20))
    np.testing.assert_allclose(cosines[:, [node, 0, 1]], 2 * [[1, 1, -1]])


def test_a_probe_finds_the_layer_and_channel_that_hold_the_field():
    def wave(xyz):
        return xyz[:, 0] * xyz[:, 1] + 0.3 * xyz[:, 0]

    departure = noise()
    departure[1, :, 4] = -4 * wave(MESH.nodes)
    field = on_grid(lambda xyz: 300 + 50 * xyz[:, 2] ** 2 + wave(xyz))
    signed = field.assign_coords(longitude=(field.longitude + 180) % 360 - 180)[::-1].T
    for given in field, signed:
        found = probe.linear_probe(trace_of(departure), given)
        assert found.r2[0] < 0.02 < 0.99 < found.r2[1]
        assert found.correlation[1, 4] < -0.999


def test_a_probe_gains_nothing_from_remembering_places():
    def rough(xyz):
        return np.sin(9 * xyz[:, 0]) * np.cos(7 * xyz[:, 1] + 5 * xyz[:, 2])

    # Each channel is a small patch: enough to fit any field, and to foretell none elsewhere.
    patches = np.exp(150 * (MESH.nodes @ MESH.nodes.T - 1))[None]
    assert probe.linear_probe(trace_of(patches), on_grid(rough)).r2 < 0.2


def test_a_probe_needs_one_field_that_varies():
    for field, message in (
        (on_grid(lambda xyz: xyz[:, 2]), "nothing to read"),
        (on_grid(lambda xyz: xyz[:, 0]).expand_dims(level=[1, 2]), "Select"),
    ):
        with pytest.raises(InputError, match=message):
            probe.linear_probe(trace_of(noise()), field)
