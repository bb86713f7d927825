import numpy as np
import pytest
import xarray as xr

from graphcast.graph import to_xyz
from graphcast.model.step import Step
from graphcast.probe import messages_by_level
from graphcast.probe.tracing.recording import trace
from tests.conftest import require
from tests.probe.oracle import assert_same_step, plain_step, zonal_mean


def test_a_later_step_is_traced_on_the_forecast(tiny):
    model, weather = tiny.model(), tiny.weather()
    forecast = model.forecast(weather, steps=2).squeeze("time")
    valid = (forecast.time + forecast.prediction_timedelta).values
    fed_back = (
        forecast.drop_vars("time").rename(prediction_timedelta="time").assign_coords(time=valid)
    )
    statics = weather[list(model.channels.task.static_inputs)]

    third = model.trace(weather, step=3)
    assert third.mesh_nodes.dims == ("layer", "node", "channel")
    np.testing.assert_allclose(
        third.mesh_nodes, model.trace([fed_back, statics]).mesh_nodes, atol=1e-5
    )


def test_zonal_weather_draws_no_response(tiny):
    weather = tiny.weather()
    zonal = zonal_mean(weather)
    assert tiny.model().trace(zonal).response.max() < 1e-3
    assert tiny.model().trace(weather).response.median() > 0.05


def test_responses_are_departures_from_the_reference(tiny):
    trace = tiny.model().trace(tiny.weather())
    departure = (trace.mesh_nodes - trace.reference_nodes).values
    np.testing.assert_allclose(trace.response, np.linalg.norm(departure, axis=2), atol=1e-5)
    updates = np.linalg.norm(np.diff(departure, axis=0), axis=2)
    np.testing.assert_allclose(trace.update_response[1:], updates, atol=1e-5)


def plain_messages(model, weather):
    """For the encoder, each layer and the decoder: the messages, and the reference's."""
    ours, theirs = [], []
    plain_step(model, weather, record=ours)
    plain_step(model, zonal_mean(weather), record=theirs)
    return [(a.numpy(), b.numpy()) for a, b in zip(ours, theirs, strict=True)]


def test_message_sizes_are_the_plain_networks(case, monkeypatch):
    monkeypatch.setattr("graphcast.model.stepper_cache.spend", lambda *_: (50, 10_000))
    model, weather = case.model(device="cpu"), case.weather()
    trace, pairs = model.trace(weather), plain_messages(model, weather)
    encoder, *mesh, decoder = (np.linalg.norm(a - b, axis=1) for a, b in pairs)
    np.testing.assert_allclose(trace.encoder_response, encoder, atol=1e-3)
    np.testing.assert_allclose(trace.message_response[1:], mesh, atol=1e-3)
    np.testing.assert_allclose(trace.decoder_response.values.ravel(), decoder, atol=1e-3)
    longest = np.array(mesh)[:, trace.mesh_level == 0].mean(axis=1)
    np.testing.assert_allclose(messages_by_level(trace).sel(mesh_level=0), longest, atol=1e-3)
    level_0 = trace.isel(edge=trace.mesh_level == 0)
    assert len(level_0.sender) == 60
    assert max(level_0.sender.max(), level_0.receiver.max()) == 11

    into = model.messages(weather, place=(52.6, 0))
    assert model.messages(weather, place="Cambridge, United Kingdom").receiver == into.receiver
    own = trace.receiver == into.receiver
    np.testing.assert_array_equal(into.sender, trace.sender[own])
    np.testing.assert_allclose(into.messages, [a[own] for a, _ in pairs[1:-1]], atol=1e-3)
    np.testing.assert_allclose(into.reference_messages, [b[own] for _, b in pairs[1:-1]], atol=1e-3)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_tracing_and_decoding_leave_the_forecast_exactly_as_it_is(case, device, precision):
    model, weather = case.model(device=device, precision=precision), case.weather()
    plain = model.forecast(weather, steps=2)
    step = Step.of(model, weather, None, 2)
    traced = model.as_frame(trace(step)[1], step.graph.grid)
    decoded = model.decode_early(weather, step=2).isel(layer=-1, drop=True)
    for frame in traced, decoded:
        xr.testing.assert_equal(frame, plain.isel(prediction_timedelta=[1]))
    xr.testing.assert_equal(model.forecast(weather, steps=2), plain)


def test_decoding_early_is_a_network_with_fewer_layers(tiny):
    model, weather = tiny.model(device="cpu"), tiny.weather()
    decoded = model.decode_early(weather)
    for layer in 0, 2:
        assert_same_step(
            model, decoded.sel(layer=layer), plain_step(model, weather, layers=range(layer))
        )


def test_the_strongest_messages_point_from_sender_to_receiver(tiny):
    require("pyvista")
    from graphcast.probe import shapes

    trace = tiny.model().trace(tiny.weather())
    sizes = trace.message_response.sel(layer=2).where(trace.mesh_level == 1)
    drawn = shapes.strongest_messages(trace, 2, 5, mesh_level=1)
    np.testing.assert_array_equal(np.unique(drawn["size"]), np.sort(sizes.dropna("edge"))[-5:])
    arrow, edge = shapes.strongest_messages(trace, 2, 1, mesh_level=1), sizes.argmax("edge")
    nodes = to_xyz(trace.node_latitude, trace.node_longitude)
    tail, tip = (
        nodes[[trace.sender[edge], trace.receiver[edge]]] @ arrow.points[[0, -1]].T
    ).argmax(0)
    assert (tail, tip) == (0, 1)
    np.testing.assert_allclose(*arrow.points[-2:])  # the end that comes to a point
