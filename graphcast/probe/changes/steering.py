"""Scale one feature of a dictionary inside the network."""

from dataclasses import dataclass

from graphcast._util.errors import check_count, check_finite, check_type
from graphcast.graph.sphere import Place
from graphcast.model.changes import Change
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step
from graphcast.probe.arguments import RADIUS_KM, near, on_device
from graphcast.probe.features.autoencoder import normalised
from graphcast.probe.features.dictionary import Dictionary


@dataclass(frozen=True)
class Steer(Change):
    """A change that multiplies one feature wherever it fires, in every step.

    Only the change in that feature's contribution is added to the mesh's state, so what the
    dictionary fails to explain stays as it is.

    Args:
        features: A `Dictionary` of this model.
        feature: The feature's number, counting from 0.
        factor: The multiplier. 0 removes the feature, and 1 changes nothing.
        place: (latitude, longitude) in degrees, or None to change every node.
        radius_km: The distance from `place` within which nodes are changed.
    """

    features: Dictionary
    feature: int
    factor: float
    place: Place | None = None
    radius_km: float = RADIUS_KM

    is_of_one_training = True

    def watcher(self, step: Step) -> Watcher:
        check_type(Dictionary, "a `probe.Dictionary`", features=self.features)
        self.features.check_fits(step.model)
        check_count(0, len(self.features) - 1, feature=self.feature)
        check_finite(factor=self.factor)
        feature = int(self.feature)
        nodes = near(step.graph.mesh.nodes, self, "mesh node")
        gain = on_device((float(self.factor) - 1) * nodes, step)
        network = self.features.on(step.device)

        def watch(signal: Signal) -> None:
            if (signal.site, signal.layer) == ("mesh_nodes", self.features.layer):
                units, _, length = normalised(signal.values.float())
                strengths, numbers = network.encode(units)
                own = (strengths * (numbers == feature)).sum(1)
                scale = 1 if self.features.decodes_raw else length
                added = (gain * own)[:, None] * scale * network.decoder[feature]
                signal.values = signal.values + added.to(signal.values)

        return watch
