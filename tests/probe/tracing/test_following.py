"""One place's numbers equal the data and the forecast, and each follows from those before it."""

from dataclasses import replace

import numpy as np
import pytest

import graphcast
from graphcast import InputError, probe
from graphcast.graph import distance_km, to_degrees, to_xyz
from graphcast.model import Checkpoint
from graphcast.model.forcings import solar_energy
from graphcast.model.networks import weathernext2_names as names
from graphcast.weather import STEP

PLACES = [(47.0, -31.0), (90, 0), (-12.5, 179.9)]


def close(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=2e-5)


def at_the_point(fields, found, name, level):
    field = fields[name].sel(latitude=found.latitude.item(), longitude=found.longitude.item())
    return field.sel(level=level) if level else field


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("step", [1, 3])
def test_the_prediction_is_the_forecast(case, device, place, step):
    model, weather = case.model(device=device), case.weather()
    found, forecast = (
        model.follow(weather, step=step, place=place),
        model.forecast(weather, steps=3),
    )
    columns = zip(found.output_name.values, found.output_level.values, strict=True)
    expected = [at_the_point(forecast, found, *column)[0, step - 1] for column in columns]
    np.testing.assert_array_equal(found.prediction, expected)
    again = found.output_base + found.normalised_prediction * found.output_scale
    np.testing.assert_allclose(again, found.prediction, rtol=1e-5, atol=1e-9)


def test_the_inputs_are_the_data(case):
    model, weather = case.model(), case.weather()
    found = model.follow(weather, place=PLACES[0])
    assert found.sizes["input"] == len(set(found.input.values)) == model.channels.input_width
    for label in found.input.values[:-3]:
        one = found.inputs.sel(input=label)
        name, time = one.input_name.item(), found.time.values + one.input_hours.item() // 6 * STEP
        if one.input_group != "forcing":
            field = at_the_point(weather, found, name, one.input_level.item())
            assert one == (field.sel(time=time) if "time" in field.dims else field).astype("f4")
        elif "solar" in name:
            grid = model.graph(weather).grid
            close(one, solar_energy(time, grid)[grid.nearest_point(*PLACES[0])])
    north, east = np.radians([found.latitude, found.longitude])
    close(found.inputs[-3:], [np.sin(north), np.cos(east), np.sin(east)])
    close(found.normalised_inputs, (found.inputs - found.input_mean) / found.input_stddev)
    assert found.inputs.sel(input="temperature 850 -6h").input_units == "K"


def check_mlp(model, block, found, name, *parts):
    """Redo one MLP in NumPy, each operation from the shown result of the one before."""
    weights = model.checkpoint.weights
    x = np.concatenate(np.broadcast_arrays(*(part.values for part in parts)), axis=-1)
    for i in range(model.architecture.hidden_layers + 1):
        x = x @ weights[f"{block}_mlp/~/linear_{i}:w"] + weights[f"{block}_mlp/~/linear_{i}:b"]
        if i < model.architecture.hidden_layers:
            close(linear := found[f"{name}_linear"].isel(hidden=i).values, x)
            close(x := found[f"{name}_silu"].isel(hidden=i).values, linear / (1 + np.exp(-linear)))
    if name == "output":
        return close(found.normalised_prediction, x)
    close(shown := found[f"{name}_before_norm"].values, x)
    x = (shown - shown.mean(-1, keepdims=True)) / np.sqrt(shown.var(-1, keepdims=True) + 1e-5)
    scale, offset = (weights[f"{block}_layer_norm:{part}"] for part in ("scale", "offset"))
    return close(found[name], x * scale + offset)


@pytest.mark.parametrize("place", PLACES)
def test_each_step_follows_from_the_one_before(case, place):
    model, weather = case.model(), case.weather()
    found, blocks = model.follow(weather, place=place), model.summary().checkpoint_name
    check_mlp(
        model, blocks["encoder", "embed points"], found, "point_state", found.normalised_inputs
    )
    check_mlp(model, blocks["encoder", "update points"], found, "point_update", found.point_state)
    stages = [probe.stage_of(found, layer) for layer in range(model.architecture.layers + 2)]
    for label, own in zip(blocks.index.unique("stage"), stages, strict=True):
        parts = own.edge_state, own.sender, own.receiver
        check_mlp(model, blocks[label, "message"], own, "message", *parts)
        close(own.message_sum, own.message.sum("edge"))
        check_mlp(
            model, blocks[label, "update"], own, "receiver_update", own.receiver, own.message_sum
        )
        close(own.updated, own.receiver + own.receiver_update)
    encoder, *layers, decoder = stages
    close(encoder.sender[0], found.point_state)
    for before, after in zip([encoder, *layers], layers, strict=False):
        close(after.receiver, before.updated)
        if before is not encoder:
            close(after.edge_state, before.edge_state + before.message)
    close(decoder.sender[0], layers[-1].updated)
    close(decoder.receiver, found.point_state + found.point_update)
    check_mlp(model, blocks["decoder", "output"], found, "output", decoder.updated)


def test_the_senders_are_the_traced_nodes_and_the_features_their_places(tiny):
    model, weather = tiny.model(), tiny.weather()
    found, trace = model.follow(weather, place=PLACES[0]), model.trace(weather)
    nodes = to_xyz(trace.node_latitude, trace.node_longitude)
    senders = (to_xyz(found.sender_latitude, found.sender_longitude) @ nodes.T).argmax(1)
    node = (nodes @ to_xyz(found.node_latitude, found.node_longitude)).argmax()
    assert sorted(senders) == sorted(trace.sender.values[trace.receiver == node])
    close(found.sender, trace.mesh_nodes.values[:-1, senders])
    km = distance_km(nodes[senders], nodes[node])
    assert (np.diff(km) > -1).all()
    features = found.features.sel(layer=1)
    is_north = found.sender_latitude > found.node_latitude + 10
    assert is_north.any() and (features.sel(feature="north")[is_north] > 0).all()


def test_a_node_that_no_point_sends_to_has_a_sum_of_zero(tiny):
    checkpoint = tiny.model().checkpoint
    narrow = replace(checkpoint.architecture, radius_query_fraction_edge_length=0.1)
    model = graphcast.Model(Checkpoint(narrow, checkpoint.channels, checkpoint.weights))
    graph = model.graph(tiny.weather())
    place = to_degrees(graph.mesh.nodes[graph.feeder_counts.argmin()])
    found = model.follow(tiny.weather(), place=tuple(map(float, place)))
    assert found.sizes["link"] == 0
    assert not found.encoder_message_sum.any()


def test_in_bfloat16_the_prediction_is_still_the_forecast(tiny):
    model, weather = tiny.model(precision="bfloat16"), tiny.weather()
    found = model.follow(weather, place=PLACES[0])
    expected = at_the_point(model.forecast(weather, steps=1), found, "temperature", 850)
    assert found.prediction.sel(output="temperature 850") == expected.item()


def test_bad_input_is_refused(tiny):
    model, weather = tiny.model(), tiny.weather()
    with pytest.raises(InputError, match="latitude, longitude"):
        model.follow(weather, place=(91, 0))
    with pytest.raises(InputError, match="layer"):
        probe.stage_of(model.follow(weather, place=(0, 0)), 99)
    with pytest.raises(InputError, match=r"Model\.follow"):
        probe.stage_of(weather, 1)


@pytest.mark.parametrize("place", PLACES)
def test_weathernext2s_prediction_is_its_first_member(noisy_case, place):
    model, weather = noisy_case.model(), noisy_case.weather()
    found, forecast = model.follow(weather, step=2, place=place), model.forecast(weather, steps=2)
    columns = zip(found.output_name.values, found.output_level.values, strict=True)
    expected = [at_the_point(forecast, found, *column)[0, 1] for column in columns]
    np.testing.assert_allclose(found.prediction, expected, rtol=1e-6)
    plain = found.prediction.notnull() & ~found.output_name.isin([*model.channels.sigmoid_offsets])
    again = found.output_base + found.normalised_prediction * found.output_scale
    np.testing.assert_allclose(again[plain], found.prediction[plain], rtol=1e-5, atol=1e-5)
    assert np.isfinite(found.inputs).all()


def test_each_step_of_attention_follows_from_the_one_before(noisy_case):
    model, weather = noisy_case.model(), noisy_case.weather()
    found, weights = model.follow(weather, place=PLACES[0]), model.checkpoint.weights
    mixed = found.noise.values @ next(w for n, w in weights.items() if n.startswith(names.NOISE))

    def linear(name, x):
        return np.asarray(x) @ weights[f"{name}:w"] + weights.get(f"{name}:b", 0)

    def norm(name, x):
        scale, offset = np.split(linear(name, mixed), 2)
        x = np.asarray(x)
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * (1 + scale) + offset

    trace, before = model.trace(weather), probe.stage_of(found, 0)
    nodes = to_xyz(trace.node_latitude, trace.node_longitude)
    senders = (to_xyz(found.sender_latitude, found.sender_longitude) @ nodes.T).argmax(1)
    looks = model.attention(
        weather, place=(found.node_latitude.item(), found.node_longitude.item())
    )
    assert sorted(senders) == np.flatnonzero(looks.attended).tolist()
    close(found.weight, looks.weight[..., senders])
    close(before.message_sum * before.divisor, before.message.sum("edge"))
    for number in found.layer.values:
        own, layer = probe.stage_of(found, number), names.Layer(number)
        close(own.receiver, before.updated)
        close(own.normed, own.standardised * own.noise_scale + own.noise_offset)
        normed = norm(layer.attention_norm, trace.mesh_nodes.values[number - 1, senders])
        close(own.normed, normed[0])
        query, key, value = (linear(name, normed) for name in layer.projections)
        for shown, expected in (own["query"], query[0]), (own.key, key), (own.value, value):
            close(shown, expected)
        query, key, value = (x.reshape(len(x), own.sizes["head"], -1) for x in (query, key, value))
        close(own.score, (query[0] * key).sum(2).T / np.sqrt(key.shape[2]))
        close(own.weight, np.exp(own.score) / np.exp(own.score).sum("edge"))
        close(own.mean_value, np.einsum("he,ehc->hc", own.weight, value).ravel())
        close(own.attention, linear(layer.attention_output, own.mean_value))
        close(own.feed_forward_normed, norm(layer.feed_forward_norm, own.receiver + own.attention))
        close(x := own.feed_forward_linear, linear(layer.up, own.feed_forward_normed))
        gelu = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
        close(own.feed_forward_gelu, gelu)
        close(own.feed_forward, linear(layer.down, own.feed_forward_gelu))
        close(own.updated, own.receiver + own.attention + own.feed_forward)
        before = own
    close(found.decoder_sender[0], norm(names.FINAL_NORM, before.updated))
    last = names.output_columns("w", model.channels), names.output_columns("b", model.channels)
    matrix, bias = (np.concatenate([weights[name] for name in own], -1) for own in last)
    close(found.output_linear[0], linear(f"{names.OUTPUT}/mlp/linear_0", found.decoder_updated))
    close(found.normalised_prediction, found.output_silu.values[0] @ matrix + bias)
