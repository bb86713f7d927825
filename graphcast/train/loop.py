"""Run the training loop, with periodic validation and checkpoints."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from graphcast._util.errors import InputError
from graphcast._util.progress import progress_bar
from graphcast.model.checkpoint import Checkpoint
from graphcast.train import parallel
from graphcast.train.examples import Example, Examples
from graphcast.train.folder import Folder, Row
from graphcast.train.schedule import Schedule
from graphcast.train.trainer import Trainer
from graphcast.train.twins import SHARE, Twins
from graphcast.train.validation import COLUMNS, validate

REPORTS, REPORT_SECONDS = 20, 300  # the fewest reports, and the longest time between two
_VALIDATING = 0.1  # the largest share of the time that validation may take


@dataclass
class Loop:
    model: Checkpoint  # as it was at the last report
    trainer: Trainer
    examples: Examples
    later: Examples | None
    schedule: Schedule
    peak: float
    seed: int
    folder: Folder | None
    twins: Twins | None = None
    updates: int = 0
    seconds: float = 0
    curves: list[Row] = field(default_factory=list)
    _validate_from: float = 0

    def restore(self, state: dict[str, Any]) -> None:
        self.trainer.net.load_state_dict(state["weights"])
        self.trainer.optimiser.load_state_dict(state["optimiser"])
        self.updates, self.seconds = state["updates"], state["seconds"]
        self.curves = state["curves"]

    def run(self, progress: bool | None) -> Checkpoint:
        schedule, first = self.schedule, parallel.rank() == 0
        began = time.monotonic() - self.seconds
        done = reported = schedule.done(self.updates, self.seconds)
        reported_at, losses = self.seconds, []
        label = f"Resuming after update {self.updates}" if self.updates else "Training"
        with _repeatable(), progress_bar(label, 1000, unit="‰", show=progress) as on_progress:
            while done < 1:
                steps, rate = schedule.rollout_length(done), schedule.learning_rate(done, self.peak)
                losses.append(self._update(steps, rate))
                self.seconds = parallel.decided_on_rank_zero(lambda: time.monotonic() - began)
                done = min(1, schedule.done(self.updates, self.seconds))
                loss = float(np.mean(losses))
                due = int(done * REPORTS) > int(reported * REPORTS)
                if due or self.seconds > reported_at + REPORT_SECONDS:
                    if first:
                        self._report({"steps": steps, "rate": rate, "loss": loss}, done == 1)
                    reported, reported_at, losses = done, self.seconds, []
                status = f"update {self.updates}, {steps}-step loss {loss:.3f}"
                skill = describe_skill(self.model.training)
                on_progress(done, f"{status}; {skill}" if skill else status)
        return replace(self.model, weights=self.trainer.net.arrays())

    def _update(self, steps: int, rate: float) -> float:
        """Draw a batch, update the weights, and return the loss.

        Each position in each batch has its own seed, so the examples depend neither on the number
        of processes nor on resuming.
        """
        places = range(parallel.rank(), self.schedule.batch, parallel.processes())
        randoms = (np.random.default_rng([self.seed, self.updates, place]) for place in places)
        examples = (self._draw(random, steps) for random in randoms)
        loss = self.trainer.update(
            examples, self.schedule.batch, rate, (self.seed << 32) + self.updates
        )
        if math.isnan(loss):
            rest = (
                f"{self.folder.path} holds the checkpoint of update {self.curves[-1]['update']}"
                if self.folder and self.curves
                else "Nothing was written"
            )
            raise InputError(
                f"The loss turned to NaN at update {self.updates + 1}. {rest}. Check the data for "
                "wild values, or start again with --overwrite and a lower --rate."
            )
        self.updates += 1
        return loss

    def _draw(self, random: np.random.Generator, steps: int) -> tuple[Example, ...]:
        device = self.trainer.setting.device
        if self.twins and random.random() < SHARE:
            return self.twins.draw(random, steps, device)
        return (self.examples.draw(random, steps, device),)

    def _report(self, row: Row, finished: bool) -> None:
        if self.later and (finished or time.monotonic() >= self._validate_from):
            began = time.monotonic()
            row |= validate(self.trainer, self.later)
            self._validate_from = began + (time.monotonic() - began) / _VALIDATING
        self.curves.append({"update": self.updates, "seconds": self.seconds} | row)
        record = {
            "updates": self.updates,
            "minutes": round(self.seconds / 60, 2),
            "finished": finished,
        }
        record |= {
            column: row[column] for column in COLUMNS if math.isfinite(row.get(column, math.nan))
        }
        self.model = replace(
            self.model, weights=self.trainer.net.arrays(), training=self.model.training | record
        )
        if self.folder:
            state = {
                "weights": {name: weight.detach() for name, weight in self.trainer.weights.items()},
                "optimiser": self.trainer.optimiser.state_dict(),
                "updates": self.updates,
                "seconds": self.seconds,
                "curves": self.curves,
            }
            self.folder.save(self.model, None if finished else state, self.curves)


def describe_skill(record: dict[str, Any]) -> str:
    ratios = [f"{record[name]:.2f} at {6 * n} h" for name, n in COLUMNS.items() if name in record]
    return f"error over persistence's {', '.join(ratios)}" if ratios else ""


@contextmanager
def _repeatable() -> Iterator[None]:
    """Make CUDA deterministic within the block.

    On a GPU, the gradient of a gather is otherwise summed in any order.
    """
    before = torch.get_deterministic_debug_mode()
    if torch.cuda.is_initialized():
        torch.set_deterministic_debug_mode(before or "warn")
    try:
        yield
    finally:
        if torch.cuda.is_initialized():
            torch.set_deterministic_debug_mode(before)
