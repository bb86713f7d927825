"""The model as users hold it."""

import os
from pathlib import Path

import torch
import xarray as xr

from graphcast import demo
from graphcast.errors import InputError
from graphcast.model.checkpoint import WEIGHTS_FILE, Checkpoint
from graphcast.model.forecaster import Forecaster
from graphcast.model.network import OnLayer
from graphcast.probe.trace import trace
from graphcast.weather.sources import Sources
from graphcast.weather.times import Time


class Model(Forecaster):
    def trace(
        self,
        weather: Sources,
        init: Time | None = None,
        step: int = 1,
        *,
        on_layer: OnLayer | None = None,
    ) -> xr.Dataset:
        """The mesh's latent state in one step of a forecast; layer 0 is the encoder's output.

        `mesh_nodes` (layer, node, channel) is raw, and `reference_nodes` is the same step run on
        the zonal mean of its input. `response` and `update_response` (layer, node) are how far
        the state and each layer's update depart from that reference.
        """
        return trace(self, weather, init, step, on_layer)


def load(
    model: str | os.PathLike[str],
    *,
    stats: str | os.PathLike[str] | None = None,
    device: str | torch.device | None = None,
    precision: str | None = None,
) -> Model:
    """Load "demo", a folder with `params.npz` and `stats/`, or an `.npz` in DeepMind's format.

    The device is CUDA if there is one. The precision is "float32" or "bfloat16".
    """
    path = demo.MODEL if model == "demo" else Path(model).expanduser()
    if not path.exists():
        raise InputError(
            f'There is no model at {path}. Give "demo", a folder with {WEIGHTS_FILE} and stats/, '
            "or an .npz checkpoint."
        )
    checkpoint = Checkpoint.read(path, Path(stats).expanduser() if stats else None)
    named = path.resolve().parent if path.name == WEIGHTS_FILE else path.resolve()
    name = "demo" if model == "demo" else named.name.removesuffix(".npz")
    return Model(checkpoint, name, device=device, precision=precision)
