"""Resolve a model's name or path to a checkpoint."""

import os
from pathlib import Path

from graphcast import demo
from graphcast._util.errors import InputError, check_type
from graphcast.cloud.downloads import MODELS, Download
from graphcast.model.checkpoint import CONFIG_FILE, WEIGHTS_FILE, Checkpoint


def read_model(
    model: str | os.PathLike[str], stats: str | os.PathLike[str] | None = None
) -> Checkpoint:
    """Read the checkpoint for a name or a path, downloading an official model if necessary."""
    check_type(str | os.PathLike, "a name or a path", model=model)
    check_type(str | os.PathLike | None, "a path", stats=stats)
    stats = Path(stats).expanduser() if stats else None
    if is_official(model):
        return read_official(MODELS[str(model)], stats)
    path = demo.MODELS[str(model)] if is_bundled(model) else Path(model).expanduser()
    if not path.exists():
        names = ", ".join(f'"{name}"' for name in (*demo.MODELS, *MODELS))
        is_gencast = "gencast" in path.name.lower()
        hint = "GenCast is a different model, which does not run here. " if is_gencast else ""
        raise InputError(
            f"There is no model at {path}. {hint}Give {names}, a folder with {WEIGHTS_FILE} and "
            f"stats/ or {CONFIG_FILE}, or an .npz checkpoint."
        )
    return Checkpoint.read(path, stats)


def read_official(download: Download, stats: Path | None = None) -> Checkpoint:
    """Read an official model, downloading it if necessary. Of several trainings it is the first."""
    path = download.fetch()
    others = [file.path for file in download.files[1:] if file.path.suffix == ".npz"]
    return Checkpoint.read(path, stats, others)


def is_bundled(model: str | os.PathLike[str]) -> bool:
    return isinstance(model, str) and model in demo.MODELS


def is_official(model: str | os.PathLike[str]) -> bool:
    """Return whether the name means an official model. A local model of that name comes first."""
    return isinstance(model, str) and model in MODELS and not Path(model, WEIGHTS_FILE).exists()


def model_name(model: str | os.PathLike[str]) -> str:
    if is_official(model):
        return MODELS[str(model)].title
    path = Path(model).expanduser().resolve()
    named = path.parent if path.name == WEIGHTS_FILE else path
    return str(model) if is_bundled(model) else named.name.removesuffix(".npz")
