"""Write a model's folder during training, so that a kill at any moment leaves it usable.

Beside the model are the curves, `training.json` and, until training is finished, `resume.pt`. The
record has `format` (1), the `first` and `last` times learned from, the base model's period as
`before`, `minutes`, `updates`, `finished`, the last validation and the `settings`. The resume file
has the weights, the optimiser's state and the settings, with `format` 1.
"""

import csv
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import torch

from graphcast._util.errors import InputError, check_format
from graphcast._util.stopping import saying_if_stopped, uninterrupted
from graphcast._util.writing import Output, check_target, claimed, copy_entries, remove
from graphcast.model.checkpoint import (
    CURVES_FILES,
    MODEL,
    PREVIOUS_FOLDER,
    RESUME_FILE,
    TRAINING_FILE,
    TRAINING_FORMAT,
    WEIGHTS_FILE,
    Checkpoint,
)
from graphcast.train import parallel
from graphcast.train.validation import COLUMNS

Row = dict[str, float]
_SAVING_ORDER = RESUME_FILE, WEIGHTS_FILE, *CURVES_FILES, TRAINING_FILE
_STATE = {"format", "weights", "optimiser", "updates", "seconds", "curves"}


@dataclass
class Folder:
    """The output folder of a training.

    Training resumes from the resume file's weights and state. The other files are a copy of the
    model, for forecasting.
    """

    path: Path
    overwrite: bool
    output: Output | None  # under torchrun, only the first process has one, and writes
    is_ours: bool = False

    @classmethod
    @contextmanager
    def claimed(cls, path: Path, overwrite: bool, inputs: Sequence[str | Path]) -> Iterator[Self]:
        """Lock the folder within the block, so that no other training writes to it."""
        with ExitStack() as held:
            folder = cls(path, overwrite, None)

            def claim() -> None:
                folder.output = held.enter_context(claimed(path, MODEL, inputs))
                if not folder.holds_earlier_training:
                    check_target(path, MODEL, overwrite)

            parallel.decided_on_rank_zero(claim)
            with saying_if_stopped(folder._how_to_resume):
                yield folder

    @property
    def holds_earlier_training(self) -> bool:
        """Whether the folder has a training that is to be resumed if its settings match."""
        return not self.overwrite and (self.path / TRAINING_FILE).is_file()

    def resume(self, settings: dict[str, Any]) -> tuple[Checkpoint, dict[str, Any] | None]:
        """Return the saved model and the state to resume from, which is None if it is finished."""
        saved = Checkpoint.read(self.path)
        earlier = saved.training.get("settings", {})
        if differing := [
            _difference(key, earlier.get(key), settings.get(key))
            for key in settings | earlier
            if earlier.get(key) != settings.get(key)
        ]:
            how = f", and differs in its {', '.join(differing)}" if earlier else ""
            raise InputError(f"{self.path} exists{how}. Add --overwrite to replace it.")
        self.is_ours = True
        if saved.training.get("finished"):
            self._remove_resume_files()
            return saved, None
        return saved, self._read_state(settings)

    def save(self, model: Checkpoint, state: dict[str, Any] | None, curves: list[Row]) -> None:
        if self.output is None:
            return
        if self.is_ours:
            with self.output.updating(_SAVING_ORDER) as draft:
                _write(draft, model, state, curves)
            if state is None:
                self._remove_resume_files()
            return
        with uninterrupted():  # so that the exit message knows whose model is there
            with self.output.replacing(self.overwrite) as draft:
                _write(draft, model, state, curves)
                here = self.output.path  # since a link may lead elsewhere by now
                if state is not None and (here / WEIGHTS_FILE).exists():
                    older = here / PREVIOUS_FOLDER  # then the one here was never finished
                    copy_entries(older if older.exists() else here, draft / PREVIOUS_FOLDER)
            self.is_ours = True

    def _read_state(self, settings: dict[str, Any]) -> dict[str, Any]:
        file = self.path / RESUME_FILE
        try:
            with zipfile.ZipFile(file) as archive:  # torch writes checksums, but never reads them
                if archive.testzip():
                    raise zipfile.BadZipFile
            state = torch.load(file, "cpu", weights_only=True)
            check_format(file, state["format"], TRAINING_FORMAT)
            if not state.keys() >= _STATE or state.get("settings", settings) != settings:
                raise KeyError
        except InputError:
            raise
        except Exception as error:  # zipfile and pickle each have their own exceptions
            raise InputError(
                f"Cannot resume from {file}, which is missing, damaged or another training's. Go "
                f"on with --from {self.path} and another --out, or start again with --overwrite."
            ) from error
        return state

    def _remove_resume_files(self) -> None:
        if self.output:
            remove(self.output.path, MODEL, only=[RESUME_FILE, PREVIOUS_FOLDER, ".draft"])

    def _how_to_resume(self) -> str:
        if not self.is_ours:
            return f"Stopped before the first checkpoint, so {self.path} is as it was."
        if not (self.path / RESUME_FILE).exists():
            return f"Stopped, but {self.path} is finished."
        older = self.path / PREVIOUS_FOLDER
        kept = f" (the earlier model is in {older})" if older.exists() else ""
        return f"Stopped{kept}; run this again, without --overwrite, to go on from the checkpoint."


def _difference(key: str, before: object, now: object) -> str:
    hashes = {"data": "data or period", "from": "base model", "twins": "twins"}
    return hashes.get(key) or f"{key.replace('_', '-')} ({before}, and now {now})"


def _write(
    folder: Path, model: Checkpoint, state: dict[str, Any] | None, curves: list[Row]
) -> None:
    model.write_draft(folder)
    if state is not None:
        settings = model.training["settings"]
        with (folder / RESUME_FILE).open("wb") as file:
            torch.save(state | {"format": TRAINING_FORMAT, "settings": settings}, file)
            file.flush()
            os.fsync(file.fileno())  # a power cut must not leave its name without its content
    table, picture = (folder / name for name in CURVES_FILES)
    with table.open("w", newline="") as text:
        writer = csv.DictWriter(text, ["update", "seconds", "steps", "rate", "loss", *COLUMNS])
        writer.writeheader()
        writer.writerows({key: f"{value:.7g}" for key, value in row.items()} for row in curves)
    if state is None and find_spec("matplotlib"):
        _draw(curves, picture)


def _draw(curves: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    def line(axes: Any, column: str, label: str = "") -> None:
        rows = [row for row in curves if column in row]
        axes.plot([row["update"] for row in rows], [row[column] for row in rows], ".-", label=label)

    figure = Figure((10, 3.6), layout="constrained")
    loss, skill = figure.subplots(1, 2)
    line(loss, "loss")
    loss.set(title="Training loss, which rises as rollouts grow", xlabel="Update", ylim=(0, None))
    for column in COLUMNS:
        line(skill, column, column.removeprefix("validation_").replace("h", " h"))
    skill.axhline(1, color="grey", linewidth=1)
    skill.set(title="Error over persistence's, on later dates", xlabel="Update", ylim=(0, None))
    skill.legend(frameon=False)
    figure.savefig(path, dpi=120)
