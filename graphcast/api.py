"""The model as users hold it."""

import os
from pathlib import Path

import torch
import xarray as xr

from graphcast import demo
from graphcast.cloud.downloads import MODELS
from graphcast.errors import InputError
from graphcast.model.checkpoint import WEIGHTS_FILE, Checkpoint
from graphcast.model.devices import pick_device, pick_precision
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
    """Load "demo", an official model, a folder with `params.npz` and `stats/`, or an `.npz`.

    The official "small", "operational" and "graphcast" are downloaded once, into GRAPHCAST_HOME.
    The device is CUDA if there is one. The precision is "float32" or "bfloat16".
    """
    pick_device(device), pick_precision(precision)  # a typo should not wait for a download
    if is_official(model):
        path = MODELS[str(model)].fetch()
    else:
        path = demo.MODEL if model == "demo" else Path(model).expanduser()
    if not path.exists():
        names = ", ".join(f'"{name}"' for name in ("demo", *MODELS))
        gencast = "GenCast is a different model, which does not run here. "
        raise InputError(
            f"There is no model at {path}. {gencast * ('gencast' in path.name.lower())}Give "
            f"{names}, a folder with {WEIGHTS_FILE} and stats/, or an .npz checkpoint."
        )
    checkpoint = Checkpoint.read(path, Path(stats).expanduser() if stats else None)
    return Model(checkpoint, model_name(model), device=device, precision=precision)


def is_official(model: str | os.PathLike[str]) -> bool:
    """A model of one's own, in a folder of that name, comes first."""
    return isinstance(model, str) and model in MODELS and not Path(model, WEIGHTS_FILE).exists()


def model_name(model: str | os.PathLike[str]) -> str:
    if is_official(model):
        return MODELS[str(model)].title
    path = Path(model).expanduser().resolve()
    named = path.parent if path.name == WEIGHTS_FILE else path
    return "demo" if model == "demo" else named.name.removesuffix(".npz")
