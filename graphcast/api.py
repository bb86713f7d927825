"""Define the public `Model` class, and `load`, which creates one."""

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
    """A GraphCast checkpoint on a device, with methods to forecast and to look inside.

    `graphcast.load` creates one from a name or a path.

    Args:
        checkpoint: The weights, configuration and statistics, such as `train` returns.
        name: What the model is called in messages and in a forecast's attributes.
        device: Where it runs, such as "cpu" or "cuda:1". The default is CUDA if that works, and
            otherwise the CPU.
        precision: "float32" or "bfloat16". The default is bfloat16 on a GPU that has it.

    Attributes:
        name: The name that was given.
        device: The torch device that the network runs on.
        dtype: The torch type that the network computes in.
        checkpoint: The weights, configuration and statistics.
        architecture: The sizes of the grid, the mesh and the network.
        channels: The order and normalisation of the network's input and output columns.
    """

    def trace(self, weather: Sources, init: Time | None = None, step: int = 1) -> xr.Dataset:
        """Record the mesh's latent states and the sizes of all messages during one step.

        The step is also run on the zonal mean of its input, as a reference. Each `…response` is the
        Euclidean distance from the same quantity in that reference pass.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time in UTC. The default is the first possible one.
            step: Which 6-hour step of the forecast to record, counting from 1.

        Returns:
            A dataset in latent units, in which layer 0 is the encoder's output. It has the raw
            states `mesh_nodes` and `reference_nodes` on (layer, node, channel); `response` and
            `update_response` on (layer, node); `message_length` and `message_response` on (layer,
            edge), which are NaN at layer 0; `encoder_response` on (link); `decoder_response` on
            (latitude, longitude, corner); and `weather_share`, each layer's RMS update response
            divided by its RMS update.
        """
        return trace(Step.of(self, weather, init, step))[0]

    def messages(
        self, weather: Sources, init: Time | None = None, step: int = 1, *, place: Place
    ) -> xr.Dataset:
        """Return the full message vectors that one mesh node receives in each processor layer.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time in UTC. The default is the first possible one.
            step: Which 6-hour step of the forecast to record, counting from 1.
            place: (latitude, longitude) in degrees. The nearest mesh node is used.

        Returns:
            `messages` and `reference_messages` on (layer, edge, channel), in latent units, with
            layers from 1. The reference is the same step run on the zonal mean of its input. Each
            edge has the coordinates `sender` and `mesh_level`.
        """
        return messages_into(Step.of(self, weather, init, step), place)

    def decode_early(self, weather: Sources, init: Time | None = None, step: int = 1) -> xr.Dataset:
        """Decode one step's forecast after each layer, as if the processor had ended there.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time in UTC. The default is the first possible one.
            step: Which 6-hour step of the forecast to decode, counting from 1.

        Returns:
            A forecast of that one lead in SI units, with the extra axis `layer`. Layer 0 decodes
            the encoder's output, and the last layer is the ordinary forecast.
        """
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
        background: str = "forecast",
    ) -> xr.Dataset:
        """Run a control forecast and a forecast with changes, both in float32.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time in UTC. The default is the first possible one.
            steps: The number of 6-hour steps.
            changes: One change or several. Each is from `graphcast.probe`, or is a function of
                (step, layer, nodes). The function gets the (node, channel) state after each layer,
                and returns a replacement or None. Its steps count from 1, and its layers from 0
                for the encoder.
            background: With "forecast", the control is the ordinary forecast. With "steady", both
                runs start from the mean of the nearest 20 days at the initial time's hour, and
                the control stays there.

        Returns:
            The forecasts in SI units, with the extra axis `run`: "control" and "experiment".
        """
        return experiment(self, weather, init, steps, changes, background)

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
        """Compute the gradient of one forecast value with respect to the two input frames.

        Args:
            weather: Anything that `open_weather` takes.
            init: The initial time in UTC. The default is the first possible one.
            steps: The lead of the target value, in 6-hour steps.
            variable: The long or short name of the target's variable.
            place: (latitude, longitude) in degrees. The nearest grid point is the target.
            level: The target's pressure level in hPa, or None for a surface variable.
            change: Whether the target is the forecast value minus its initial value.

        Returns:
            The gradient for each input variable that the model also predicts, on (time, [level,]
            latitude, longitude), in the target's SI unit per SI unit of that input. The coordinate
            `NAME_stddev` holds each input's standard deviation.
        """
        return sensitivity(self, weather, init, steps, Target(variable, level, place, change))


def load(
    model: str | os.PathLike[str],
    *,
    stats: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = None,
    precision: str | None = None,
) -> Model:
    """Load a model by its name or its path.

    Args:
        model: "demo"; an official model, which is "small", "operational" or "graphcast"; a folder
            with `params.npz` and `stats/`; or an `.npz` checkpoint. An official model is downloaded
            once, into GRAPHCAST_HOME.
        stats: The folder of the normalisation statistics, if they are not near the checkpoint.
        device: Where it runs, such as "cpu" or "cuda:1". The default is CUDA if that works, and
            otherwise the CPU.
        precision: "float32" or "bfloat16". The default is bfloat16 on a GPU that has it.

    Returns:
        The model, ready to forecast.
    """
    return Model.load(model, stats, device, precision)
