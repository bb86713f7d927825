"""One step of a model through the textbook network."""

from graphcast.model.step import Step
from graphcast.weather.times import STEP
from tests import textbook


def textbook_step(model, weather, graph=None, layers=None, record=None):
    step = Step.of(model, weather, None, 1)
    stepper, state = step.stepper, step.state
    finish = stepper.begin(state)[1]
    frames = state.previous, state.current, stepper._forcings(state.time + STEP)
    inputs = stepper.normalisation.pack(frames, stepper.network.wiring.grid_features)[:]
    layers = model.architecture.gnn_msg_steps if layers is None else layers
    outputs = textbook.forward(model._weights(), graph or step.graph, layers, inputs, record)
    return model.as_frame(finish(outputs), step.graph.grid)


def assert_same_step(model, ours, expected):
    """To 1e-3 of a typical output, as in the parity tests."""
    for name in expected:
        scale = model.channels.output_scale(name)
        scale = scale[:, None, None] if len(scale) > 1 else scale
        assert abs((ours[name] - expected[name]).values / scale).max() < 1e-3, name


def zonal_mean(weather):
    return weather.map(lambda v: 0 * v + v.mean("longitude") if "time" in v.dims else v)
