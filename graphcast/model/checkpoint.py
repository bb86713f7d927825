"""Read and write DeepMind's checkpoint formats.

GraphCast's has its configuration in the `.npz`, and its statistics in three NetCDF files.
WeatherNext 2's has both in one JSON file.
"""

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import torch

from graphcast._util import zips
from graphcast._util.errors import InputError, check_format
from graphcast._util.identity import stored_repr
from graphcast._util.netcdf import open_netcdf
from graphcast._util.writing import OutputKind, all_entries, claimed, remove
from graphcast.cloud import downloads
from graphcast.model.channels import Channels, Statistics
from graphcast.model.config import Task
from graphcast.model.networks import weathernext2_config
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from graphcast.model.networks.interface import Architecture
from graphcast.model.networks.weathernext2_architecture import WeatherNext2Architecture

WEIGHTS_FILE, CONFIG_FILE = "params.npz", "config.json"
TRAINING_FILE = "training.json"
RESUME_FILE, CURVES_FILES = "resume.pt", ("curves.csv", "curves.png")
STATISTICS_FILES = {table.name: f"{table.name}_by_level.nc" for table in fields(Statistics)}
PREVIOUS_FOLDER = "before-overwrite"
TRAINING_FORMAT = 1
_STATISTICS_PATHS = [f"stats/{name}" for name in STATISTICS_FILES.values()]
_OWN_NAMES = {WEIGHTS_FILE, TRAINING_FILE, RESUME_FILE, PREVIOUS_FOLDER, "stats", ".draft"}
_OWN_NAMES |= {CONFIG_FILE, *CURVES_FILES, *STATISTICS_FILES.values()}
_MARKER = b"Written by GraphCast Explorer"  # the zip's comment, which NumPy ignores
_PERIOD_NOTE = "\nTraining period: "
_GENCAST_SECTIONS = ("denoiser_architecture_config", "sampler_config", "noise_config")


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A model's weights, configuration and statistics. The weights are a read-only copy."""

    architecture: Architecture
    channels: Channels
    weights: Mapping[str, np.ndarray] = field(repr=False)
    description: str = ""
    license: str = ""
    training: dict[str, Any] = field(default_factory=dict)  # empty unless trained here
    files: tuple[Path, ...] = ()  # where it was read from, and then any other trainings' weights

    def __post_init__(self) -> None:
        for name, shape in self.architecture.weight_shapes(self.channels).items():
            found = self.weights[name].shape if name in self.weights else "nothing"
            if found != shape:
                raise InputError(
                    f"The weights do not match their configuration and statistics: "
                    f"expected {name} of shape {shape}, got {found}."
                )
            if self.weights[name].dtype.kind != "f":
                raise InputError(f"Expected numbers in {name}, got {self.weights[name].dtype}.")
        views = {name: np.array(array).view() for name, array in self.weights.items()}
        for view in views.values():
            view.flags.writeable = False  # an edit would miss the digest and the cached terms
        object.__setattr__(self, "weights", MappingProxyType(views))

    def __reduce__(self) -> tuple:
        held = {field.name: getattr(self, field.name) for field in fields(self)}
        return type(self), tuple((held | {"weights": dict(self.weights)}).values())

    def tensors(self, device: torch.device, dtype: torch.dtype) -> dict[str, torch.Tensor]:
        """Return the weights as tensors. On a CPU they may share its memory, so change none."""
        return {n: torch.as_tensor(view.base).to(device, dtype) for n, view in self.weights.items()}

    @property
    def parameter_count(self) -> int:
        """The number of parameters, without the extra layer that some official files hold."""
        return self.architecture.parameter_count(self.channels)

    @property
    def training_period(self) -> str:
        """The period that the model was trained on as START/END, or "" if it is unknown.

        For DeepMind's files, it is read from the years in the file's name. A copy that
        `write` saves under another name has it in its description.
        """
        if self.training:
            ends = [self.training["first"], self.training["last"]]
            if before := self.training.get("before"):  # that of the model which was fine-tuned
                ends += before.split("/")
            return f"{min(ends)}/{max(ends)}"
        if noted := re.search(rf"{_PERIOD_NOTE}([\d :-]+/[\d :-]+)$", self.description):
            return noted[1]
        name = unquote(self.files[0].name) if self.files else ""
        if unseen := re.search(r"WeatherNext\w*[<_](\d{4})", name):
            return f"1979-01-01 00:00/{int(unseen[1]) - 1}-12-31 18:00"
        years = re.search(r"ERA5\S* (\d{4})-(\d{4})", name)
        return f"{years[1]}-01-01 00:00/{years[2]}-12-31 18:00" if years else ""

    @property
    def other_trainings(self) -> tuple[Path, ...]:
        """The weights of separate trainings of the same model, which share its ensembles."""
        return tuple(file for file in self.files[1:] if file.suffix == ".npz")

    def other_training(self, file: Path) -> Self:
        """Read one of the `other_trainings`."""
        return replace(self, weights=_section(_read_entries(file), "params:"), files=(file,))

    @cached_property
    def other_digests(self) -> list[str]:
        return [self.other_training(file).digest for file in self.other_trainings]

    @cached_property
    def digest(self) -> str:
        """A hash of all that a forecast depends on: configuration, weights and statistics.

        Stores and training folders record it, so it must never change for the same checkpoint.
        """
        channels = self.channels
        settings = f"({stored_repr(self.architecture)}, {stored_repr(channels.task)})"
        digest = hashlib.sha256(settings.encode())
        names = sorted(
            {*channels.task.input_variables, *channels.task.forcing_variables, *channels.outputs}
        )
        for values in (
            *(self.weights[name] for name in self.architecture.weight_shapes(channels)),
            *(channels.statistic(table, name) for table in ("mean", "stddev") for name in names),
            *map(channels.output_scale, channels.outputs),
            *(
                np.array(sorted(own.items()), "S")
                for own in (channels.fills, channels.sigmoid_offsets)
                if own
            ),
        ):
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    @classmethod
    def read(
        cls, path: Path, stats: Path | None = None, other_trainings: Sequence[Path] = ()
    ) -> Self:
        """Read a folder with `params.npz`, or an `.npz` near its statistics or configuration."""
        file = path / WEIGHTS_FILE if path.is_dir() else path
        entries = _read_entries(file)
        if any(key.startswith(_GENCAST_SECTIONS) for key in entries):
            raise InputError(f"{file} holds GenCast, a different model, which does not run here.")
        weights = _section(entries, "params:")
        architecture, channels, files = (
            _weathernext2(file, weights, stats)
            if weathernext2_config.is_weathernext2(weights)
            else _graphcast(file, entries, stats)
        )
        about = str(entries.get("description", "")), str(entries.get("license", ""))
        with _naming(file):
            return cls(
                architecture,
                channels,
                weights,
                *about,
                _training_record(file),
                (file, *files, *other_trainings),
            )

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Save the checkpoint in DeepMind's format, replacing one that this method saved there.

        Another training's record, curves and resume file are removed. Other files stay.
        """
        with claimed(Path(folder).expanduser(), MODEL) as output:
            is_other_training = MODEL.is_at(output.path) and not _is_from(
                output.path, self.training
            )
            order = [*_STATISTICS_PATHS, CONFIG_FILE, WEIGHTS_FILE, TRAINING_FILE]
            with output.updating(order) as draft:
                self.write_draft(draft)
            if is_other_training:  # they would pass for those of the new weights
                stale = [RESUME_FILE, *CURVES_FILES, *([] if self.training else [TRAINING_FILE])]
                remove(output.path, MODEL, only=stale)

    def write_draft(self, folder: Path) -> None:
        """Write the checkpoint's files into a new folder."""
        entries: dict[str, Any] = {f"params:{name}": array for name, array in self.weights.items()}
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(self.architecture, WeatherNext2Architecture):
            config = weathernext2_config.written(self.architecture, self.channels)
            (folder / CONFIG_FILE).write_text(config)
        else:
            entries |= _entries_of("model_config", self.architecture)
            entries |= _entries_of("task_config", self.channels.task)
            (folder / "stats").mkdir()
            for table, name in STATISTICS_FILES.items():
                values = getattr(self.channels.statistics, table)
                values.to_netcdf(folder / "stats" / name, engine="scipy")
        description = self.description
        if not self.training and _PERIOD_NOTE not in description and self.training_period:
            description += _PERIOD_NOTE + self.training_period
        np.savez(folder / WEIGHTS_FILE, description=description, license=self.license, **entries)
        with zipfile.ZipFile(folder / WEIGHTS_FILE, "a") as archive:
            archive.comment = _MARKER
        if self.training:
            (folder / TRAINING_FILE).write_text(json.dumps(self.training, indent=2) + "\n")


_Described = tuple[Architecture, Channels, list[Path]]


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {file}. {error}") from None


def _graphcast(file: Path, entries: dict[str, np.ndarray], stats: Path | None) -> _Described:
    try:
        with _naming(file):
            architecture = GraphCastArchitecture(**_config(entries, "model_config:"))
            task = Task(**_config(entries, "task_config:"))
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"{file} is not a GraphCast checkpoint: its config differs.") from None
    files = _in_folder(stats) if stats else _statistics_near(file)
    tables = _read_tables(files)
    with _naming(file):
        return architecture, Channels(task, tables), files


def _weathernext2(file: Path, weights: dict[str, np.ndarray], stats: Path | None) -> _Described:
    config = _config_near(file, stats)
    try:
        with _naming(config):
            return *weathernext2_config.parse(config.read_bytes(), weights), [config]
    except InputError:
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        lack = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{config} is no configuration of WeatherNext 2 ({lack}).") from None


def _config_near(file: Path, stats: Path | None) -> Path:
    """Return the configuration of WeatherNext 2 weights. An official file's is downloaded."""
    # A browser may put the bucket's folders in front of the name, or replace its "<".
    named = re.search(r"(WeatherNext\w+?)_[<_]\d{4}", unquote(file.name))
    official = downloads.CONFIGS.get(named[1]) if named else None
    folder = stats or file.parent
    own = [folder / Path(official.key).name] if official else []
    for path in folder, *own, folder / CONFIG_FILE:
        if path.is_file():
            return path
    if official and not stats:
        downloads.fetch([official], "the official configuration")
        return official.path
    raise InputError(
        f"{file} holds WeatherNext 2's weights, which need their configuration. Put it in "
        f"{folder} as {CONFIG_FILE}, or name it with --stats."
    )


def _in_folder(folder: Path) -> list[Path]:
    return [folder / name for name in STATISTICS_FILES.values()]


def _read_tables(files: list[Path]) -> Statistics:
    tables = []
    for file in files:
        try:
            with open_netcdf(file) as table:
                tables.append(table.load())
        except (OSError, ValueError) as error:
            raise InputError(f"The statistics file {file} is missing or broken.") from error
    return Statistics(*tables)


def _training_record(file: Path) -> dict[str, Any]:
    path = file.with_name(TRAINING_FILE)
    if file.name != WEIGHTS_FILE or not path.exists():
        return {}
    try:
        record = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is broken ({error}).") from None
    check_format(path, record.get("format", 1), TRAINING_FORMAT)
    return record


def _is_from(folder: Path, training: dict[str, Any]) -> bool:
    """Return whether the folder's training record is this one, or it has no record."""
    with suppress(InputError):  # a broken record is not this training's either
        return _training_record(folder / WEIGHTS_FILE) in ({}, training)
    return False


def _has_marker(folder: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(folder / WEIGHTS_FILE) as archive:
        if archive.comment == _MARKER:
            return True
    return {"first", "last", "updates"} <= _training_record(folder / WEIGHTS_FILE).keys()


def _strays(folder: Path) -> list[Path]:
    return [path for path in all_entries(folder) if path.name not in {*_OWN_NAMES, ".DS_Store"}]


MODEL = OutputKind("a model", _has_marker, _strays)


def _statistics_near(file: Path) -> list[Path]:
    # The last is the layout of DeepMind's bucket: params/ beside stats/.
    folders = [file.parent / "stats", file.parent, file.absolute().parent.parent / "stats"]
    for folder in folders:
        if all(path.exists() for path in _in_folder(folder)):
            return _in_folder(folder)
    # A browser may put the bucket's folders in front of the name, or leave it percent-encoded.
    names = tuple(Path(model.files[0].key).name for model in downloads.MODELS.values())
    if unquote(file.name).endswith(names):
        downloads.fetch(downloads.STATISTICS, "the official statistics")
        return [table.path for table in downloads.STATISTICS]
    raise InputError(
        f"No statistics were found for {file}. Put {', '.join(STATISTICS_FILES.values())} "
        f"in {folders[0]}, or name their folder with --stats."
    )


def _read_entries(file: Path) -> dict[str, np.ndarray]:
    if not file.is_file():
        raise InputError(f"There is no checkpoint at {file}.")
    try:
        with file.open("rb") as stream:
            archive = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            zips.unpacked_size(archive.zip, file, zips.allowance(file))  # type: ignore[arg-type]
            return dict(archive)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own exceptions
        raise InputError(f"Cannot read {file} as an .npz checkpoint ({error}).") from error


def _section(entries: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): entries[key] for key in entries if key.startswith(prefix)}


def _config(entries: dict[str, np.ndarray], prefix: str) -> dict[str, Any]:
    """Read a config section, in which `NAME` is a scalar and `NAME:INDEX` an item of a list."""
    section = _section(entries, prefix)
    config = {key: value.item() for key, value in section.items() if ":" not in key}
    for name in {key.partition(":")[0] for key in section if ":" in key}:
        items = _section(section, f"{name}:")
        config[name] = tuple(items[index].item() for index in sorted(items, key=int))
    return config


def _entries_of(section: str, config: Any) -> dict[str, Any]:
    """Return a config section as `_config` reads it."""
    entries: dict[str, Any] = {}
    for name, value in asdict(config).items():
        if isinstance(value, tuple):
            entries |= {f"{section}:{name}:{i}": item for i, item in enumerate(value)}
        elif value is not None:
            entries[f"{section}:{name}"] = value
    return entries
