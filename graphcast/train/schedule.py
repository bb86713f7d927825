"""Schedule the length of training, the learning rate and the rollout length."""

import math
from dataclasses import dataclass
from typing import Any

from graphcast._util.errors import is_count, is_number, refuse_if_any, shown, use_python_numbers
from graphcast._util.identity import pin

PAPER: dict[str, Any] = {
    "updates": 311_000,
    "batch": 32,
    "steps": 12,
    "rate": 1e-3,
    "warm_up": 1000 / 311_000,
    "rollouts": 11_000 / 311_000,
    "rollout_rate": 3e-7,
}
MAX_ROLLOUT_STEPS = 40


@dataclass(frozen=True)
class Schedule:
    """A training schedule that lasts either `minutes` or `updates`.

    `warm_up`, `rollouts` and the methods' `done` are shares of that length, from 0 to 1.
    """

    minutes: float | None = None
    updates: int | None = None
    batch: int = 1
    steps: int = 4
    rate: float | None = None  # at its peak
    warm_up: float = 0.02
    rollouts: float = 0.4
    rollout_rate: float | None = None  # with one, the cosine ends where the rollouts begin

    def __post_init__(self) -> None:
        use_python_numbers(self)
        given = {name: value for name, value in vars(self).items() if value is not None}
        problems = []
        for name, value in given.items():
            if name in ("warm_up", "rollouts"):
                if not is_number(value, 0, 1):
                    problems.append(f"expected {name} from 0 to 1, got {shown(value)}")
            elif not (is_number(value) and value > 0):
                problems.append(f"expected positive {name}, got {shown(value)}")
            elif name in ("updates", "batch", "steps") and not is_count(value):
                problems.append(f"expected a whole number of {name}, got {value}")
            elif name == "steps" and value > MAX_ROLLOUT_STEPS:
                problems.append(f"expected at most {MAX_ROLLOUT_STEPS} steps, got {value}")
        if self.minutes and self.updates:
            problems.append("expected minutes or updates, not both")
        refuse_if_any(problems, "This schedule cannot be used")

    def done(self, updates: int, seconds: float) -> float:
        return updates / self.updates if self.updates else seconds / 60 / (self.minutes or 10)

    def learning_rate(self, done: float, default_peak: float) -> float:
        """Return the learning rate at the share `done`: a linear warm-up, then a half cosine."""
        end = 1 - self.rollouts if self.rollout_rate else 1
        if self.rollout_rate and done >= end:
            return self.rollout_rate
        peak = self.rate or default_peak
        if done < self.warm_up:
            return peak * min(1, done / self.warm_up + 1e-3)
        return peak * (1 + math.cos(math.pi * (done - self.warm_up) / (end - self.warm_up))) / 2

    def rollout_length(self, done: float) -> int:
        growth = (done - (1 - self.rollouts)) / self.rollouts if self.rollouts else -1
        return 1 if growth < 0 else min(self.steps, 2 + int(growth * (self.steps - 1)))


pin(
    Schedule,
    "Schedule",
    *("minutes", "updates", "batch", "steps", "rate", "warm_up", "rollouts", "rollout_rate"),
)


def default_peak(latent_size: int, fine_tuning: bool) -> float:
    # The paper's 1e-3; only narrow networks bear more without their deep layers going constant.
    return 1e-3 * min(max(96 / latent_size, 1), 3) / (30 if fine_tuning else 1)
