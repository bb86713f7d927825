"""Read a dictionary in the layout that MacMillan and Ouellette (2025) published for GraphCast.

The `.pt` file has a `model_state` with `enc.weight`, `dec.weight` and `b_pre`, and a `config.json`
beside it has `k`. Only tensors are read. It encodes as ours do, but decodes to the raw state, so
`Steer` adds the change in the decoded state as it is.
"""

import json
import os
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from graphcast._util.errors import InputError
from graphcast.cloud.downloads import DICTIONARIES, MODELS
from graphcast.probe.features.autoencoder import Autoencoder, normalised

_SHAPE, _ACTIVE = (4096, 512), 32  # of the published one
THEIR_LAYER, LAYER = 8, 9  # they count the processor's layers from 0, and we from 1
_LONGEST_UNIT = 2  # what `fit` learns decodes to a length near 1; a raw state is some 20 long


def located(source: str | os.PathLike[str]) -> Path:
    """Return the path, or download the published dictionary if that is its name."""
    if (path := Path(source).expanduser()).exists():
        return path
    if source in DICTIONARIES:
        return DICTIONARIES[str(source)].fetch()
    raise InputError(
        f'There is no dictionary at {path}. Give a file, a folder, "demo" or '
        f"{' or '.join(DICTIONARIES)}."
    )


def read(path: Path) -> dict[str, Any]:
    """Return the arguments of `Dictionary`, from a `.pt` file or a folder with one."""
    files = sorted(path.glob("*.pt")) if path.is_dir() else [path]
    if len(files) != 1:
        raise InputError(f"Expected one .pt file in it, got {len(files)}.")
    try:
        state = torch.load(files[0], map_location="cpu", weights_only=True)["model_state"]
        encoder, decoder, centre = (
            state[name].detach().float() for name in ("enc.weight", "dec.weight", "b_pre")
        )
        decoder = functional.normalize(decoder.T)
    except Exception as error:  # torch and pickle each have their own exceptions
        raise InputError(
            "Expected plain tensors under `model_state`: enc.weight, dec.weight and b_pre."
        ) from error
    config = files[0].with_name("config.json")
    sizes = dict(json.loads(config.read_bytes())) if config.exists() else {}
    is_the_published = encoder.shape == _SHAPE
    if (sizes.get("latent", len(encoder)), sizes.get("d_in", centre.numel())) != encoder.shape:
        raise InputError(f"Its config.json does not describe an encoder of {tuple(encoder.shape)}.")
    if "k" not in sizes and not is_the_published:
        raise InputError("Expected a config.json beside it, whose `k` is the number active.")
    return {
        "encoder": encoder.numpy(),
        "decoder": decoder.contiguous().numpy(),
        "centre": centre.flatten().numpy(),
        "active": sizes.get("k", _ACTIVE),
        "layer": LAYER,
        "decodes_raw": True,
        "model": MODELS["graphcast"].title if is_the_published else "",
    }


def is_theirs(network: Autoencoder, model: str) -> bool:
    """Return whether weights that were saved without their origin came from `read`.

    The published one is known by its shape and model. Others in its layout are known by the length
    of what they decode.
    """
    if model:
        return (model, network.encoder.shape) == (MODELS["graphcast"].title, _SHAPE)
    units = normalised(network.centre + network.decoder[:256])[0]
    return bool(network.decode(*network.encode(units)).norm(dim=1).median() > _LONGEST_UNIT)
