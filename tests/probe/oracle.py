"""One step of a model through the plain network."""

from graphcast.model import PlainGraphCast, Step


class Recording(PlainGraphCast):
    def messages(self, *args, **kwargs):
        self.record.append(super().messages(*args, **kwargs))
        return self.record[-1]


def plain_step(model, weather, graph=None, layers=None, record=None):
    step = Step.of(model, weather)
    network = Recording(model.checkpoint, graph or step.graph)
    network.record = [] if record is None else record
    network.layers = network.layers if layers is None else layers
    return step.prediction(network(step.inputs()))


def assert_same_step(model, ours, expected):
    """To 1e-3 of a typical output, as in the parity tests."""
    for name in expected:
        scale = model.channels.output_scale(name)
        scale = scale[:, None, None] if len(scale) > 1 else scale
        assert abs((ours[name] - expected[name]).values / scale).max() < 1e-3, name


def zonal_mean(weather):
    return weather.map(lambda v: 0 * v + v.mean("longitude") if "time" in v.dims else v)
