"""From the user's options to a training run, new or resumed."""

import os
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError
from graphcast.model.checkpoint import TRAINING_FORMAT, Checkpoint
from graphcast.model.devices import pick_device, pick_precision, precision_name
from graphcast.model.forecaster import Forecaster
from graphcast.model.named import model_name, read_model
from graphcast.model.plausibility import refuse_implausible
from graphcast.model.weights import initial_weights
from graphcast.train import parallel, periods
from graphcast.train.examples import Examples
from graphcast.train.folder import Folder
from graphcast.train.loop import Loop
from graphcast.train.schedule import PAPER, Schedule, default_peak
from graphcast.train.sizing import Size, default_architecture
from graphcast.train.statistics import channels_for
from graphcast.train.trainer import Setting, Trainer, check_room_to_train
from graphcast.weather.places import locate_all
from graphcast.weather.sources import Sources, listed, open_weather
from graphcast.weather.times import STEP, Time, format_time, parse_period


def train(
    weather: Sources,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    base: str | os.PathLike[str] | Forecaster | None = None,
    stats: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    variables: Sequence[str] = (),
    levels: Sequence[int] = (),
    mesh: int | None = None,
    latent: int | None = None,
    layers: int | None = None,
    paper: bool = False,
    seed: int = 0,
    device: str | torch.device | None = None,
    precision: str | None = None,
    progress: bool | None = None,
    **timing: Any,
) -> Checkpoint:
    """Learn to forecast the weather up to and including `until`, and validate on what follows.

    A `base` model is fine-tuned. Otherwise, sizes that are not given are chosen to suit the data
    and the schedule, whose fields are the other keywords. With `out`, the model is saved there as
    it goes, and the same call resumes it.
    """
    if base is not None and (variables or levels or (mesh, latent, layers) != (None,) * 3):
        raise InputError("A model that is fine-tuned keeps its size, variables and levels.")
    size = (
        Size(mesh, latent or 512, layers or 16)
        if paper and base is None
        else Size(mesh, latent, layers)
    )
    with parallel.joined(pick_device(device)) as own_device, ExitStack() as held:
        schedule, dtype = _schedule(timing, paper), pick_precision(precision, own_device)
        progress = progress if parallel.rank() == 0 else False
        start, base_name = _base(base, stats)
        folder = None
        if out is not None:
            inputs = [*locate_all(listed(weather)), *map(str, start.files if start else ())]
            folder = held.enter_context(Folder.claimed(Path(out).expanduser(), overwrite, inputs))
        resuming = folder is not None and folder.holds_earlier_training
        examples, later = _examples(open_weather(weather), start, since, until, variables, levels)
        settings = (
            asdict(schedule) | asdict(size) | {"seed": seed, "precision": precision_name(dtype)}
        )
        settings |= {"data": examples.digest, "from": start.digest if start else None}

        longest = max(n for n in range(1, schedule.steps + 1) if len(examples.starts(n)))
        if longest < schedule.steps:
            warnings.warn(
                f"The data is too short for rollouts longer than {6 * longest} h.", stacklevel=2
            )
            schedule = replace(schedule, steps=longest)

        state, spent = None, 0.0
        if folder and resuming:
            checkpoint, state = folder.resume(settings)
            if state is None:
                return checkpoint
            setting = Setting(checkpoint.channels, examples.grid, own_device, dtype)
        else:
            channels = start.channels if start else channels_for(examples, progress)
            setting, began = Setting(channels, examples.grid, own_device, dtype), time.monotonic()
            if start is None:
                architecture = parallel.as_the_first_finds(
                    lambda: default_architecture(setting, examples, schedule, size)
                )
                check_room_to_train(architecture, setting)  # before its weights are made
                checkpoint = Checkpoint(
                    architecture, channels, initial_weights(architecture, channels, seed=seed)
                )
            spent = min(time.monotonic() - began, 30 * (schedule.minutes or 0))
            checkpoint = _described(start or checkpoint, examples, settings, base_name)
        trainer = Trainer(checkpoint.architecture, checkpoint.weights, setting)
        peak = default_peak(checkpoint.architecture.latent_size, start is not None)
        loop = Loop(checkpoint, trainer, examples, later, schedule, peak, seed, folder)
        loop.seconds = parallel.as_the_first_finds(lambda: spent)
        if state:
            loop.restore(state)
        return loop.run(progress)


def _base(
    base: str | os.PathLike[str] | Forecaster | None, stats: str | None
) -> tuple[Checkpoint | None, str | None]:
    """The checkpoint that is fine-tuned, and its name."""
    if base is None:
        return None, None
    if isinstance(base, Forecaster):
        return base.checkpoint, base.name
    return read_model(base, stats), model_name(base)


def _schedule(timing: dict[str, Any], paper: bool) -> Schedule:
    given = {name: value for name, value in timing.items() if value is not None}
    defaults = PAPER if paper else {"minutes": 10, "batch": parallel.processes()}
    if given.keys() & {"minutes", "updates"}:
        defaults = defaults | {"minutes": None, "updates": None}
    schedule = Schedule(**defaults | given)
    if schedule.batch < parallel.processes():
        raise InputError(
            f"Expected a batch of at least one for each of {parallel.processes()} processes."
        )
    return schedule


def _examples(
    weather: xr.Dataset,
    base: Checkpoint | None,
    since: Time | None,
    until: Time | None,
    variables: Sequence[str],
    levels: Sequence[int],
) -> tuple[Examples, Examples | None]:
    earlier, later = periods.split(periods.suited(weather, base) if base else weather, since, until)
    if base is None:
        earlier = periods.learnable(
            earlier, [variables] if isinstance(variables, str) else variables, levels
        )
        later = later[list(earlier)]
        later = later.sel(level=earlier.level) if "level" in earlier.dims else later
    elif base.training_period:  # what it has learned is no test of it
        first, last = parse_period(base.training_period)
        later = later.isel(time=(later.time.values < first) | (last < later.time.values))
    examples = Examples(earlier)
    start, _ = examples.draw(np.random.default_rng(0), 1, torch.device("cpu"))
    if base:
        refuse_implausible(earlier.sel(time=[start - STEP, start]).compute(), base.channels)
    return examples, Examples(later, stream=True) if later.sizes["time"] else None


def _described(
    checkpoint: Checkpoint, examples: Examples, settings: dict[str, Any], base_name: str | None
) -> Checkpoint:
    first, last = map(format_time, examples.times[[0, -1]])
    kind = "simulated weather" if "simulated" in examples.weather.attrs else "weather"
    origin = "GraphCast trained" if base_name is None else f"{base_name}, fine-tuned"
    record: dict[str, Any] = {"format": TRAINING_FORMAT, "first": first, "last": last}
    record["settings"] = settings
    if period := checkpoint.training_period:
        record["before"] = period
    description = f"{origin} on {kind} from {first} to {last} UTC."
    return replace(checkpoint, description=description, training=record, files=())
