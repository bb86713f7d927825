"""Draw the random values with which a network makes one member of an ensemble."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError, is_count

MAX_SEED = 2**32 - 1
NoiseSource = Callable[[np.datetime64, int, int], Tensor]
"""A function of the initial time, the step from 1, and the number of values to return."""


@dataclass(frozen=True)
class Draw:
    """Standard normal values that depend only on the seed, member, initial time and step."""

    seed: int = 0
    member: int = 0

    def __call__(self, init: np.datetime64, step: int, size: int) -> Tensor:
        random = np.random.default_rng([self.seed, self.member, date_seed(init), step])
        return torch.from_numpy(random.standard_normal(size, np.float32))


def no_noise(init: np.datetime64, step: int, size: int) -> Tensor:
    return torch.zeros(size)


def date_seed(time: np.datetime64) -> int:
    return int(time.astype("datetime64[m]").astype(np.int64)) % 2**63


def check_seed(seed: object) -> None:
    if not is_count(seed, 0, MAX_SEED):
        raise InputError(f"Expected a seed from 0 to {MAX_SEED}, got {seed!r}.")
