"""Start or resume a training run from the user's options."""

import os
import time
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr

from graphcast._util.errors import InputError, check_count, check_type, python_number, within
from graphcast._util.identity import stored_form
from graphcast._util.literals import NetworkName
from graphcast.cloud.metering import announced
from graphcast.model.checkpoint import TRAINING_FORMAT, Checkpoint
from graphcast.model.checks.plausibility import refuse_implausible
from graphcast.model.forecaster import Forecaster
from graphcast.model.hardware.devices import pick_device, pick_precision, precision_name
from graphcast.model.lookup import model_name, read_model
from graphcast.train import parallel, periods
from graphcast.train.cloud_reads import bytes_to_train
from graphcast.train.examples import Examples
from graphcast.train.folder import Folder
from graphcast.train.loop import Loop
from graphcast.train.schedule import PAPER, Schedule, default_peak
from graphcast.train.screening import TrainingCheck
from graphcast.train.sizing import SIZES, Size, default_architecture
from graphcast.train.statistics import channels_for
from graphcast.train.trainer import OPTIMISERS, Setting, Trainer, check_room_to_train
from graphcast.train.twins import Twins
from graphcast.weather.coverage import without_land
from graphcast.weather.opening import Sources, listed, open_weather
from graphcast.weather.origin import Origin
from graphcast.weather.selection import select
from graphcast.weather.sources.locate import locate_all
from graphcast.weather.times import STEP, Time, format_time, parse_period
from graphcast.weather.variables import CYCLONE_FIELDS, SST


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
    network: NetworkName | None = None,
    mesh: int | None = None,
    latent: int | None = None,
    layers: int | None = None,
    heads: int | None = None,
    hops: int | None = None,
    paper: bool = False,
    twins: xr.Dataset | None = None,
    optimiser: str = "adamw",
    penalties: bool = False,
    squared: bool = False,
    seed: int = 0,
    device: str | torch.device | None = None,
    precision: str | None = None,
    progress: bool | None = None,
    **timing: Any,
) -> Checkpoint:
    """Train a new model on the weather, or fine-tune one, and validate on the later dates.

    Sizes that are not given are chosen to suit the data and the schedule.

    The mesh has about one node to 6 grid points. The peak rate is 1e-3, or up to 3e-3 under 96
    channels, and a thirtieth of that to fine-tune. It falls as a cosine, which ends where the
    rollouts begin if they have a `rollout_rate`. The minutes include choosing a size, but not
    reading the data. The time of year is an input only with a year of data or more.

    Args:
        weather: Global weather, as anything that `open_weather` takes.
        out: A folder in which the model is saved as it trains. The same call resumes it.
        overwrite: Whether to start again and replace a model that is in `out`.
        base: A model to fine-tune, or its name or path. It keeps its size, variables and levels.
        stats: The folder of the statistics or configuration of `base`, as for `load`.
        since: The first time to learn from, in UTC. The default is the first of the data.
        until: The last time to learn from, in UTC. Later frames validate: by default the
            last tenth, if there are at least 60 frames.
        variables: The variables to learn. The default is all that change with time.
        levels: The pressure levels to learn, in hPa. The default is all.
        network: "graphcast", which is the default, or "weathernext2". The latter learns from the
            CRPS of two members, and can learn sea-surface temperature and the cyclone outputs.
        mesh: The number of mesh refinements, from 0 to 6.
        latent: The number of latent channels.
        layers: The number of processor layers.
        heads: The number of WeatherNext 2's attention heads.
        hops: The number of mesh edges within which its nodes attend to each other.
        paper: Whether the GraphCast paper's size and schedule are the defaults.
        twins: Runs that branch from the weather with a change, from which the model learns to
            respond to one. They have the weather's names and grid, on the axes `time`, for where
            they branch, and `prediction_timedelta` from -6 h. Their first two frames are inputs.
        optimiser: "adamw" as in the paper, or "soap", which learns more from each update.
        penalties: Whether the loss also penalises grid-scale noise and negative water, and with
            the CRPS each member's error in a global mean.
        squared: Whether WeatherNext 2 learns the squared error without noise, as GraphCast does.
            It learns the weather far sooner so. Its members are all alike until it is fine-tuned.
        seed: The seed of the initial weights, the order of examples and any noise.
        device: Where to train. The default is CUDA if that works, and otherwise the CPU.
        precision: "float32" or "bfloat16". The default is float32, but for GraphCast bfloat16
            on a GPU that has it.
        progress: Whether to show a progress bar. By default a terminal or notebook does.
        **timing: The schedule. `minutes` (10 by default) or `updates` is its length, `batch` the
            number of rollouts in an update, and `steps` the longest rollout in 6-hour steps. `rate`
            is the peak learning rate. `warm_up` and `rollouts` are the shares of training in which
            the rate rises and in which rollouts grow, and `rollout_rate` is a constant rate for the
            latter.

    Returns:
        The checkpoint, for `graphcast.Model(checkpoint)` or `checkpoint.write(folder)`.
    """
    check_count(0, 2**64 - 1, seed=(seed := python_number(seed)))
    check_type(bool | np.bool_, "True or False", penalties=penalties, squared=squared, paper=paper)
    check_type(xr.Dataset | None, "a Dataset", twins=twins)
    variables = () if variables is None else variables
    check_type(Iterable, "a list of names", variables=variables)
    variables = [variables] if isinstance(variables, str) else list(map(str, variables))
    levels = within(() if levels is None else levels, 1, 1100, "levels in hPa")
    if base is not None and (
        variables or levels or (mesh, latent, layers, heads, hops) != (None,) * 5
    ):
        raise InputError("A model that is fine-tuned keeps its size, variables and levels.")
    if optimiser not in OPTIMISERS:
        raise InputError(f"Expected the optimiser {' or '.join(OPTIMISERS)}, got {optimiser}.")
    if paper and base is None:
        latent, layers = latent or 512, layers or 16
    size = Size(mesh, latent, layers, network or "graphcast", heads, hops)
    with parallel.joined(pick_device(device)) as own_device, ExitStack() as held:
        schedule, _ = _schedule(timing, paper), pick_precision(precision)  # before any download
        progress = progress if parallel.rank() == 0 else False
        start, base_name = _base(base, stats)
        kind = size.architecture(0, 1, *SIZES[0])
        if start and network and kind.title != start.architecture.title:
            raise InputError(f"{base_name} is a {start.architecture.title}, and stays one.")
        if start:
            kind, size = start.architecture, Size()
        dtype = pick_precision(kind.precision if precision is None else precision, own_device)
        folder = None
        if out is not None:
            inputs = [*locate_all(listed(weather)), *map(str, start.files if start else ())]
            folder = held.enter_context(Folder.claimed(Path(out).expanduser(), overwrite, inputs))
        resuming = folder is not None and folder.holds_earlier_training
        opened = open_weather(weather)
        earlier, rest = periods.split(
            periods.suited(opened, start) if start else opened, since, until
        )
        chosen = select(earlier, variables, levels, "The data")
        held.enter_context(announced(partial(bytes_to_train, chosen, schedule, start is None)))
        examples, later = _examples(earlier, rest, start, kind.takes_gaps, variables, levels)
        settings = stored_form(schedule)[1] | stored_form(size)[1]
        settings |= {"seed": seed, "precision": precision_name(dtype)}
        settings |= {"data": examples.digest, "from": start.digest if start else None}
        paired = None if twins is None else Twins(twins, examples)
        extras = {"twins": paired and paired.digest, "penalties": bool(penalties)}
        extras["squared"] = bool(squared and kind.noise_size)
        extras["optimiser"] = optimiser != "adamw" and optimiser
        settings |= {key: value for key, value in extras.items() if value}
        setting_for = partial(
            Setting,
            grid=examples.grid,
            device=own_device,
            dtype=dtype,
            optimiser=optimiser,
            penalties=penalties,
            squared=squared,
        )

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
            setting = setting_for(checkpoint.channels)
        else:
            channels = start.channels if start else kind.suited(channels_for(examples, progress))
            setting, began = setting_for(channels), time.monotonic()
            if start is None:
                architecture = parallel.decided_on_rank_zero(
                    lambda: default_architecture(setting, examples, schedule, size)
                )
                check_room_to_train(architecture, setting)  # before its weights are made
                checkpoint = Checkpoint(
                    architecture, channels, architecture.initial_weights(channels, seed=seed)
                )
            spent = min(time.monotonic() - began, 30 * (schedule.minutes or 0))
            checkpoint = _described(start or checkpoint, examples, settings, base_name)
        trainer = Trainer(checkpoint.architecture, checkpoint.weights, setting)
        peak = default_peak(checkpoint.architecture.latent_size, start is not None)
        loop = Loop(checkpoint, trainer, examples, later, schedule, peak, seed, folder, paired)
        loop.seconds = parallel.decided_on_rank_zero(lambda: spent)
        if state:
            loop.restore(state)
        return loop.run(progress)


def _base(
    base: str | os.PathLike[str] | Forecaster | None, stats: str | None
) -> tuple[Checkpoint | None, str | None]:
    """Return the checkpoint to fine-tune and its name, or (None, None) for a new model."""
    if base is None:
        return None, None
    if isinstance(base, Forecaster):
        return base.checkpoint, base.name
    return read_model(base, stats), model_name(base)


def _schedule(timing: dict[str, Any], paper: bool) -> Schedule:
    given = {name: value for name, value in timing.items() if value is not None}
    if unknown := sorted(timing.keys() - {field.name for field in fields(Schedule)}):
        raise InputError(f"`train` has no option {', '.join(unknown)}.")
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
    earlier: xr.Dataset,
    later: xr.Dataset,
    base: Checkpoint | None,
    with_gaps: bool,
    variables: Sequence[str],
    levels: Sequence[int],
) -> tuple[Examples, Examples | None]:
    if base is None:
        earlier = periods.learnable(earlier, variables, levels, with_gaps)
        later = later[list(earlier)]
        later = without_land(later, SST) if with_gaps else later
        later = later.sel(level=earlier.level) if "level" in earlier.dims else later
    elif base.training_period:  # dates that it was trained on cannot validate it
        first, last = parse_period(base.training_period)
        later = later.isel(time=(later.time.values < first) | (last < later.time.values))
    examples = Examples(earlier, TrainingCheck(earlier, base.channels if base else None, with_gaps))
    examples.check()
    start, _ = examples.draw(np.random.default_rng(0), 1, torch.device("cpu"))
    if base:
        inputs = earlier.drop_vars(CYCLONE_FIELDS, errors="ignore").sel(time=[start - STEP, start])
        refuse_implausible(inputs.compute(), base.channels)
    return examples, Examples(later, examples.screen, stream=True) if later.sizes["time"] else None


def _described(
    checkpoint: Checkpoint, examples: Examples, settings: dict[str, Any], base_name: str | None
) -> Checkpoint:
    first, last = map(format_time, examples.times[[0, -1]])
    kind = "simulated weather" if Origin.of(examples.weather).is_simulated else "weather"
    origin = (
        f"{checkpoint.architecture.title} trained"
        if base_name is None
        else f"{base_name}, fine-tuned"
    )
    record: dict[str, Any] = {"format": TRAINING_FORMAT, "first": first, "last": last}
    record["settings"] = settings
    if period := checkpoint.training_period:
        record["before"] = period
    description = f"{origin} on {kind} from {first} to {last} UTC."
    return replace(checkpoint, description=description, training=record, files=())
