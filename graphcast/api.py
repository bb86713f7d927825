"""The model as users hold it."""

import os

import torch
import xarray as xr

from graphcast.graph.sphere import Place
from graphcast.model.forecaster import Forecaster
from graphcast.model.step import Step
from graphcast.probe.changes import Changes
from graphcast.probe.decoding import decode_early
from graphcast.probe.experiments import experiment
from graphcast.probe.gradients import Target, sensitivity
from graphcast.probe.tracing import messages_into, trace
from graphcast.weather.sources import Sources
from graphcast.weather.times import Time


class Model(Forecaster):
    """Each way of looking inside takes the weather and initial time as `forecast` does."""

    def trace(self, weather: Sources, init: Time | None = None, step: int = 1) -> xr.Dataset:
        """The mesh's latent state and messages in one step; layer 0 is the encoder's output.

        `mesh_nodes` (layer, node, channel) is raw, and `reference_nodes` is the same step run on
        the zonal mean of its input. Each `…response` is a distance from that reference.
        """
        return trace(Step.of(self, weather, init, step))[0]

    def messages(
        self, weather: Sources, init: Time | None = None, step: int = 1, *, place: Place
    ) -> xr.Dataset:
        """In full, the messages that the node nearest to the place receives in each layer."""
        return messages_into(Step.of(self, weather, init, step), place)

    def decode_early(self, weather: Sources, init: Time | None = None, step: int = 1) -> xr.Dataset:
        """One step's forecast from each `layer`, as if the processor had ended there."""
        chosen = Step.of(self, weather, init, step)
        self.check_frames(2 * (self.architecture.gnn_msg_steps + 1), chosen.graph.grid)
        return xr.concat(list(decode_early(chosen)), "layer")

    def experiment(
        self,
        weather: Sources,
        init: Time | None = None,
        steps: int = 8,
        *,
        changes: Changes = (),
    ) -> xr.Dataset:
        """Two forecasts in float32, on the axis `run`: "control", and "experiment" with changes.

        A change is a `Silence`, `Skip`, `Scale` or `Bump`, or a function of (step, layer, nodes)
        that reads the (node, channel) tensor, and may return another in its place.
        """
        return experiment(self, weather, init, steps, changes)

    def sensitivity(
        self,
        weather: Sources,
        init: Time | None = None,
        steps: int = 1,
        *,
        variable: str,
        place: Place,
        level: int | None = None,
        change: bool = False,
    ) -> xr.Dataset:
        """The gradient of one forecast value with respect to the two input frames, in SI units.

        With `change`, it is of that value less its initial one.
        """
        return sensitivity(self, weather, init, steps, Target(variable, level, place, change))


def load(
    model: str | os.PathLike[str],
    *,
    stats: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = None,
    precision: str | None = None,
) -> Model:
    """Load "demo", an official model, a folder with `params.npz` and `stats/`, or an `.npz`.

    The official "small", "operational" and "graphcast" are downloaded once, into GRAPHCAST_HOME.
    The device is CUDA if that works. The precision is "float32", or "bfloat16", which is the
    default on a GPU that has it.
    """
    return Model.load(model, stats, device, precision)
