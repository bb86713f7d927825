import numpy as np
import pytest
import torch

from graphcast import InputError, Model, probe
from graphcast.graph import distance_km, to_xyz
from graphcast.model import Checkpoint, PlainWeatherNext2, Step
from graphcast.model.networks.weathernext2_names import Layer

PLACE = 45, 7


def test_the_weights_give_what_the_forward_pass_adds_to_the_node(noisy_case):
    model, weather = noisy_case.model(), noisy_case.weather()
    found, step = model.attention(weather, place=PLACE), Step.of(model, weather)
    node, states = found.receiver.item(), model.trace(weather).mesh_nodes.values
    added = model.activations(weather, step.init, site="attention").attention[0, :, node]
    plain = PlainWeatherNext2(model.checkpoint, step.graph)
    plain(step.inputs(), step.noise())
    for number in found.layer.values:
        own, weight = Layer(number), torch.tensor(found.weight.sel(layer=number).values)
        normed = plain.norm(own.attention_norm, torch.tensor(states[number - 1]))
        values = plain.linear(own.projections[2], normed).unflatten(1, (len(weight), -1))
        mean = torch.einsum("hn,nhc->hc", weight, values).flatten()
        expected = plain.linear(own.attention_output, mean)
        np.testing.assert_allclose(added.sel(layer=number), expected, atol=1e-5)
    np.testing.assert_array_equal(found.attended, plain.attends[node])
    np.testing.assert_allclose(probe.attention(step, PLACE, states).weight, found.weight, atol=1e-7)


def test_distances_are_means_under_the_weights_and_upstream_is_against_the_wind(noisy):
    model, weather = noisy.model(), noisy.weather()
    fitted = model.fit(weather)
    westerly = fitted.assign(
        u_component_of_wind=0 * fitted.temperature + 20, v_component_of_wind=0 * fitted.temperature
    )
    step = Step(model, *model.start(westerly, fitted.time.values[1], check=False))
    found = probe.attention(step, PLACE)
    north, east = np.radians(found.node_latitude), np.radians(found.node_longitude)
    own = found.receiver.item()
    xyz = to_xyz(found.node_latitude.values, found.node_longitude.values)
    km, apart = distance_km(xyz, xyz[own]), east - east[own]
    bearing = np.arctan2(
        np.sin(apart) * np.cos(north),
        np.cos(north[own]) * np.sin(north) - np.sin(north[own]) * np.cos(north) * np.cos(apart),
    )
    np.testing.assert_allclose(found.distance_km, found.weight.values @ km, rtol=1e-5)
    westward = found.weight.values @ (-km * np.sin(bearing.values))
    np.testing.assert_allclose(found.upstream_km, westward, atol=0.01)
    assert found.wind_level == 500


def test_without_queries_attention_is_even(noisy):
    before = noisy.model().checkpoint
    weights = {name: w * ("proj_q" not in name) for name, w in before.weights.items()}
    model = Model(Checkpoint(before.architecture, before.channels, weights))
    found = model.attention(noisy.weather(), place="Paris")
    np.testing.assert_allclose(found.distance_km, found.even_km, rtol=1e-5)


def test_graphcast_has_none(tiny):
    with pytest.raises(InputError, match="GraphCast passes messages"):
        tiny.model().attention(tiny.weather(), place=PLACE)
