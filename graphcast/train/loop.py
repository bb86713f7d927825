"""Training for a given number of minutes."""

import math
import time
from collections.abc import Iterator
from functools import cache

import numpy as np
import torch
import xarray as xr

from graphcast.errors import InputError
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.devices import pick_device, pick_precision
from graphcast.progress import progress_bar
from graphcast.train.examples import Examples
from graphcast.train.sizing import default_architecture
from graphcast.train.trainer import Setting, Trainer
from graphcast.weather.sources import Sources, open_weather
from graphcast.weather.times import Time, format_time, parse_time

WARM_UP = 0.02
SINGLE_STEPS = 0.6  # the share of the time before rollouts begin to grow


def train(
    weather: Sources,
    *,
    until: Time | None = None,
    minutes: float = 10,
    mesh: int | None = None,
    latent: int | None = None,
    layers: int | None = None,
    steps: int = 4,
    seed: int = 0,
    device: str | torch.device | None = None,
    precision: str | None = None,
    progress: bool | None = None,
) -> Checkpoint:
    """Learn to forecast every variable of the weather, up to and including the time `until`.

    Rollouts grow from one step to `steps`. Sizes that are not given are chosen to suit the data,
    the minutes and this machine.
    """
    if not 0 < minutes < math.inf or steps < 1:
        raise InputError(f"Expected positive minutes and steps, got {minutes} and {steps}.")
    hardware = pick_device(device), pick_precision(precision)
    examples = Examples(_training_period(weather, until))
    setting = Setting(examples, *hardware, seed)
    seconds, began = 60 * minutes, time.monotonic()
    trainer = Trainer(default_architecture(setting, seconds, mesh, latent, layers), setting)
    seconds -= min(time.monotonic() - began, seconds / 2)

    starts = cache(examples.starts)
    longest = max(length for length in range(1, steps + 1) if len(starts(length)))
    random = np.random.default_rng(seed)
    losses: list[float] = []
    total, shown = math.ceil(seconds), 0
    with progress_bar("Training", total, unit="s", show=progress) as advance:
        for done in _shares_of(seconds):
            length = rollout_length(done, longest)
            losses.append(
                trainer.update(
                    random.choice(starts(length)),
                    length,
                    learning_rate(done, trainer.architecture.latent_size),
                )
            )
            note = f"update {len(losses)}, {length}-step loss {np.mean(losses[-50:]):.3f}"
            advance(int(done * total) - shown, note)
            shown = int(done * total)
        advance(total - shown, note)

    first, last = map(format_time, examples.times[[0, -1]])
    kind = "simulated weather" if examples.simulated else "weather"
    return Checkpoint(
        trainer.architecture,
        examples.channels,
        trainer.arrays(),
        description=f"GraphCast trained on {kind} from {first} to {last} UTC.",
        training={
            "format": 1,
            "first": first,
            "last": last,
            "minutes": minutes,
            "updates": len(losses),
        },
    )


def learning_rate(done: float, latent_size: int) -> float:
    """A linear warm-up into a half cosine, by the share of training that is done."""
    # The paper's 1e-3; only narrow networks bear more without their deep layers going constant.
    peak = 1e-3 * min(max(96 / latent_size, 1), 3)
    return peak * min(1, (done + 1e-3) / WARM_UP) * (1 + math.cos(math.pi * done)) / 2


def rollout_length(done: float, longest: int) -> int:
    growth = max(0, done - SINGLE_STEPS) / (1 - SINGLE_STEPS)
    return 1 + math.ceil(growth * (longest - 1))


def _shares_of(seconds: float) -> Iterator[float]:
    began, done = time.monotonic(), 0.0
    while done < 1:
        yield done
        done = (time.monotonic() - began) / seconds


def _training_period(sources: Sources, until: Time | None) -> xr.Dataset:
    weather = open_weather(sources)
    if "time" not in weather.dims:
        raise InputError("The data has no variable that changes with time.")
    if until is None:
        return weather
    if (end := parse_time(until)) < weather.time.values[0]:
        raise InputError(
            f"The data starts at {format_time(weather.time.values[0])}, after {format_time(end)}."
        )
    return weather.sel(time=slice(None, end))
