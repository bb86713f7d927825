"""Resolve a model's name or path to a checkpoint."""

import os
from pathlib import Path

from graphcast import demo
from graphcast._util.errors import InputError, check_type
from graphcast.cloud.downloads import MODELS
from graphcast.model.checkpoint import WEIGHTS_FILE, Checkpoint


def read_model(
    model: str | os.PathLike[str], stats: str | os.PathLike[str] | None = None
) -> Checkpoint:
    """Read the checkpoint for a name or a path, downloading an official model if necessary."""
    check_type(str | os.PathLike, "a name or a path", model=model)
    check_type(str | os.PathLike | None, "a path", stats=stats)
    if is_official(model):
        path = MODELS[str(model)].fetch()
    else:
        path = demo.MODEL if model == "demo" else Path(model).expanduser()
    if not path.exists():
        names = ", ".join(f'"{name}"' for name in ("demo", *MODELS))
        is_gencast = "gencast" in path.name.lower()
        hint = "GenCast is a different model, which does not run here. " if is_gencast else ""
        raise InputError(
            f"There is no model at {path}. {hint}Give "
            f"{names}, a folder with {WEIGHTS_FILE} and stats/, or an .npz checkpoint."
        )
    return Checkpoint.read(path, Path(stats).expanduser() if stats else None)


def is_official(model: str | os.PathLike[str]) -> bool:
    """Return whether the name means an official model. A local model of that name comes first."""
    return isinstance(model, str) and model in MODELS and not Path(model, WEIGHTS_FILE).exists()


def model_name(model: str | os.PathLike[str]) -> str:
    if is_official(model):
        return MODELS[str(model)].title
    path = Path(model).expanduser().resolve()
    named = path.parent if path.name == WEIGHTS_FILE else path
    return "demo" if model == "demo" else named.name.removesuffix(".npz")
