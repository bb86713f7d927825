"""A model's folder while it is being trained. A kill at any moment leaves it whole."""

import csv
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from graphcast._util.errors import InputError
from graphcast._util.writing import check_apart, check_target, replacing
from graphcast.model.checkpoint import (
    CURVES_FILES,
    RESUME_FILE,
    STATISTICS_FILES,
    TRAINING_FILE,
    WEIGHTS_FILE,
    Checkpoint,
)
from graphcast.train.validation import COLUMNS

FORMAT = 1
DRAFT_FOLDER, PREVIOUS_FOLDER = ".draft", "before-overwrite"
_MODEL_FILES = {
    WEIGHTS_FILE,
    TRAINING_FILE,
    "stats",
    *STATISTICS_FILES.values(),
    RESUME_FILE,
    *CURVES_FILES,
    DRAFT_FOLDER,
    PREVIOUS_FOLDER,
}
Row = dict[str, float]


@dataclass
class Folder:
    """The resume file alone is what training goes on from. The rest is a copy, for use."""

    path: Path
    overwrite: bool
    inputs: Sequence[str | Path]
    is_ours: bool = False

    def check(self) -> bool:
        """Whether there is earlier training here, which could be resumed."""
        if not self.overwrite and (self.path / TRAINING_FILE).is_file():
            check_apart(self.path, self.inputs)
            return True
        check_target(self.path, self.overwrite, self.inputs, _MODEL_FILES)
        return False

    def resume(self, settings: dict[str, Any]) -> tuple[Checkpoint, dict[str, Any] | None]:
        """The model so far, and the state to go on from, which is None if it is finished."""
        saved = Checkpoint.read(self.path)
        earlier = saved.training.get("settings", {})
        if differing := [
            _difference(key, earlier.get(key), settings[key])
            for key in settings
            if earlier.get(key) != settings[key]
        ]:
            how = f", and differs in its {', '.join(differing)}" * bool(earlier)
            raise InputError(f"{self.path} exists{how}. Add --overwrite to replace it.")
        self.is_ours = True
        if saved.training.get("finished"):
            (self.path / RESUME_FILE).unlink(missing_ok=True)
            return saved, None
        try:
            return saved, torch.load(self.path / RESUME_FILE, "cpu", weights_only=True)
        except Exception as error:  # zipfile and pickle each have their own
            raise InputError(
                f"Cannot resume from {self.path / RESUME_FILE}, which is missing or broken. Go on "
                f"with --from {self.path} and another --out, or start again with --overwrite."
            ) from error

    def save(self, model: Checkpoint, state: dict[str, Any] | None, curves: list[Row]) -> None:
        if not self.is_ours:
            with replacing(
                self.path, overwrite=self.overwrite, inputs=self.inputs, model_files=_MODEL_FILES
            ) as draft:
                _write(draft, model, state, curves)
                if state is not None and (self.path / WEIGHTS_FILE).exists():
                    older = self.path / PREVIOUS_FOLDER  # then the one here was never finished
                    shutil.copytree(older if older.exists() else self.path, draft / PREVIOUS_FOLDER)
            self.is_ours = True
            return
        draft = self.path / DRAFT_FOLDER
        _write(draft, model, state, curves)
        for name in RESUME_FILE, WEIGHTS_FILE, *CURVES_FILES, TRAINING_FILE:
            if (draft / name).exists():
                os.replace(draft / name, self.path / name)
        shutil.rmtree(draft)
        if state is None:
            (self.path / RESUME_FILE).unlink(missing_ok=True)
            shutil.rmtree(self.path / PREVIOUS_FOLDER, ignore_errors=True)


def _difference(key: str, before: object, now: object) -> str:
    hashes = {"data": "data or period", "from": "base model"}
    return hashes.get(key) or f"{key.replace('_', '-')} ({before}, and now {now})"


def _write(
    folder: Path, model: Checkpoint, state: dict[str, Any] | None, curves: list[Row]
) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # what a kill left
    model.write(folder)
    if state is not None:
        with (folder / RESUME_FILE).open("wb") as file:
            torch.save({"format": FORMAT} | state, file)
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
