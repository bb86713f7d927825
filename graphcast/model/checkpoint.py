"""Reading and writing DeepMind's checkpoint format."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from graphcast.errors import InputError
from graphcast.model.channels import Channels, Statistics
from graphcast.model.config import Architecture, Task
from graphcast.model.weights import weight_shapes

WEIGHTS_FILE = "params.npz"
TRAINING_FILE = "training.json"
STATISTICS_FILES = {table.name: f"{table.name}_by_level.nc" for table in fields(Statistics)}


@dataclass(frozen=True, eq=False)
class Checkpoint:
    architecture: Architecture
    channels: Channels
    weights: dict[str, np.ndarray] = field(repr=False)
    description: str = ""
    license: str = ""
    training: dict[str, Any] = field(default_factory=dict)  # empty unless trained here
    files: tuple[Path, ...] = ()  # where it was read from

    def __post_init__(self) -> None:
        for name, shape in weight_shapes(self.architecture, self.channels).items():
            found = self.weights[name].shape if name in self.weights else "nothing"
            if found != shape:
                raise InputError(
                    f"The weights do not match their configuration and statistics: "
                    f"expected {name} of shape {shape}, got {found}."
                )

    @property
    def parameter_count(self) -> int:
        """Without the stray layer that some official files hold."""
        shapes = weight_shapes(self.architecture, self.channels)
        return sum(self.weights[name].size for name in shapes)

    @classmethod
    def read(cls, path: Path, stats: Path | None = None) -> Self:
        """From a folder with `params.npz` and `stats/`, or an `.npz` with statistics near it."""
        file = path / WEIGHTS_FILE if path.is_dir() else path
        entries = _read_entries(file)
        try:
            architecture = Architecture(**_config(entries, "model_config:"))
            task = Task(**_config(entries, "task_config:"))
        except TypeError:
            raise InputError(f"{file} is not a GraphCast checkpoint: its config differs.") from None
        stats = stats or _statistics_near(file)
        record = file.with_name(TRAINING_FILE)
        return cls(
            architecture,
            Channels(task, read_statistics(stats)),
            _section(entries, "params:"),
            str(entries.get("description", "")),
            str(entries.get("license", "")),
            json.loads(record.read_bytes())
            if file.name == WEIGHTS_FILE and record.exists()
            else {},
            (file, *(stats / name for name in STATISTICS_FILES.values())),
        )

    def write(self, folder: Path) -> None:
        entries: dict[str, Any] = {f"params:{name}": array for name, array in self.weights.items()}
        for section, config in (
            ("model_config", self.architecture),
            ("task_config", self.channels.task),
        ):
            for name, value in asdict(config).items():
                if isinstance(value, tuple):
                    entries |= {f"{section}:{name}:{i}": item for i, item in enumerate(value)}
                elif value is not None:
                    entries[f"{section}:{name}"] = value
        (folder / "stats").mkdir(parents=True, exist_ok=True)
        np.savez(
            folder / WEIGHTS_FILE, description=self.description, license=self.license, **entries
        )
        for table, name in STATISTICS_FILES.items():
            getattr(self.channels.statistics, table).to_netcdf(
                folder / "stats" / name, engine="scipy"
            )
        if self.training:
            (folder / TRAINING_FILE).write_text(json.dumps(self.training, indent=2) + "\n")


def read_statistics(folder: Path) -> Statistics:
    tables = {}
    for table, name in STATISTICS_FILES.items():
        try:
            tables[table] = xr.load_dataset(folder / name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The statistics file {folder / name} is missing or broken."
            ) from error
    return Statistics(**tables)


def _statistics_near(file: Path) -> Path:
    # The last is the layout of DeepMind's bucket: params/ beside stats/.
    folders = [file.parent / "stats", file.parent, file.absolute().parent.parent / "stats"]
    for folder in folders:
        if (folder / STATISTICS_FILES["mean"]).exists():
            return folder
    raise InputError(
        f"No statistics were found for {file}. Put {', '.join(STATISTICS_FILES.values())} "
        f"in {folders[0]}, or name their folder with --stats."
    )


def _read_entries(file: Path) -> dict[str, np.ndarray]:
    if not file.is_file():
        raise InputError(f"There is no checkpoint at {file}.")
    try:
        with file.open("rb") as stream:
            return dict(np.lib.npyio.NpzFile(stream, allow_pickle=False))
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"Cannot read {file} as an .npz checkpoint ({error}).") from error


def _section(entries: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): entries[key] for key in entries if key.startswith(prefix)}


def _config(entries: dict[str, np.ndarray], prefix: str) -> dict[str, Any]:
    """`NAME` is a scalar, and `NAME:INDEX` an item of a list."""
    section = _section(entries, prefix)
    config = {key: value.item() for key, value in section.items() if ":" not in key}
    for name in {key.partition(":")[0] for key in section if ":" in key}:
        items = _section(section, f"{name}:")
        config[name] = tuple(items[index].item() for index in sorted(items, key=int))
    return config
