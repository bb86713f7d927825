"""Measure skill on dates that come after the training period.

Dates that a fine-tuned model had learned before are left out, and so are those with bad values.
"""

import warnings
from dataclasses import replace

import numpy as np
import torch

from graphcast.train.examples import Example, Examples
from graphcast.train.screening import ImplausibleError
from graphcast.train.trainer import Trainer
from graphcast.weather.variables import describe

COLUMNS = {"validation_6h": 1, "validation_24h": 4}
_WINDOWS, _WINDOWS_OF_A_LARGE_MODEL = 8, 2


@torch.no_grad()
def validate(trainer: Trainer, later: Examples) -> dict[str, float]:
    """Return the model's error divided by persistence's, at 6 and 24 hours.

    The error is the CRPS, or the square root of a squared loss. Every call uses the same few
    initial times.
    """
    steps = next((n for n in sorted(COLUMNS.values(), reverse=True) if len(later.starts(n))), 0)
    if not steps:
        return {}
    count = _WINDOWS if trainer.activation_bytes < 2**32 else _WINDOWS_OF_A_LARGE_MODEL
    starts, stepper = later.starts(steps), trainer.net.stepper(trainer.setting.dtype)
    loss, losses = trainer.loss, np.zeros((steps, 2))
    members = [replace(stepper, noise=noise) for noise in trainer.noises(0)]
    for start in np.random.default_rng(0).permutation(starts)[:count]:
        if window := _sound_window(later, start, steps, trainer.setting.device):
            previous, current, *truths = window[1]
            first = stepper.start(previous, current, start)
            rollouts = (own.rollout(first, steps) for own in members)
            for sums, truth, *states in zip(losses, truths, *rollouts, strict=True):
                # Persistence has no value where a storm arrives.
                truth = {n: v for n, v in truth.items() if describe(n).only != "near storms"}
                guesses = [state.current for state in states], [current]
                sums += [loss.of_frames(guess, truth).item() for guess in guesses]
    known = {
        name: losses[n - 1] for name, n in COLUMNS.items() if n <= steps and losses[n - 1, 1] > 0
    }
    return {
        name: float((ours / theirs) ** (1 / loss.power)) for name, (ours, theirs) in known.items()
    }


def _sound_window(
    later: Examples, start: np.datetime64, steps: int, device: torch.device
) -> Example | None:
    """Return the window, or None if it is unsound, which is no reason to stop the training."""
    try:
        return later.window(start, steps, device)
    except ImplausibleError as error:
        warnings.warn(f"Validation leaves out a date: {error.sentences[0]}.", stacklevel=1)
        return None
