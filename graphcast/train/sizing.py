"""Choose a new model's network, and a default size for the data and the training time."""

import math
import time
from dataclasses import dataclass
from typing import get_args

import numpy as np

from graphcast._util.errors import InputError, is_count, shown, use_python_numbers
from graphcast._util.identity import pin
from graphcast._util.literals import NetworkName
from graphcast.model.config import MAX_MESH_SIZE, mesh_size_for
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from graphcast.model.networks.interface import Architecture
from graphcast.model.networks.weathernext2_architecture import WeatherNext2Architecture
from graphcast.train.examples import Examples
from graphcast.train.parallel import processes
from graphcast.train.schedule import Schedule
from graphcast.train.trainer import Setting, Trainer, check_room_to_train
from graphcast.weather.grids import has_square_cells

SIZES = ((16, 2), (24, 3), (32, 4), (48, 4), (64, 6), (96, 8), (128, 8), (256, 12), (512, 16))
ROLLOUTS_PER_CHANNEL = 50  # a wider network needs more of them before it beats a narrower one
VALUES_PER_PARAMETER = 30  # with less data than this, the network overfits


@dataclass(frozen=True)
class Size:
    """The network sizes that the user chose. Any that is None is chosen automatically."""

    mesh: int | None = None
    latent: int | None = None
    layers: int | None = None
    network: NetworkName = "graphcast"
    heads: int | None = None
    hops: int | None = None

    def __post_init__(self) -> None:
        use_python_numbers(self)
        if self.network not in get_args(NetworkName):
            raise InputError(
                f"Expected the network graphcast or weathernext2, got {shown(self.network)}."
            )
        if self.network == "graphcast" and (self.heads, self.hops) != (None, None):
            raise InputError("GraphCast has no heads or hops. They go with --network weathernext2.")
        for name, value in vars(self).items():
            if name != "network" and value is not None and not is_count(value):
                raise InputError(f"Expected a whole number for {name}, got {shown(value)}.")
        self.architecture(0, 1, *SIZES[0])  # refuses sizes past the limits, before data is read

    def architecture(self, resolution: float, mesh: int, latent: int, layers: int) -> Architecture:
        """Return the network of these sizes, but for those that the user chose."""
        latent += -latent % (self.heads or 1)
        chosen = zip((self.mesh, self.latent, self.layers), (mesh, latent, layers), strict=True)
        mesh, latent, layers = (usual if own is None else own for own, usual in chosen)
        if self.network == "graphcast":
            return GraphCastArchitecture(resolution, mesh, latent, layers)
        # As in the official models, attention reaches about 32° at every resolution.
        hops = 2 ** min(max(mesh - 1, 0), MAX_MESH_SIZE) if self.hops is None else self.hops
        heads = math.gcd(latent, 4 if latent >= 64 else 2) if self.heads is None else self.heads
        sizes = latent, layers, heads, hops, 4 * latent, min(latent, 32)
        return WeatherNext2Architecture(resolution, mesh, *sizes)


pin(Size, "Size", "mesh", "latent", "layers", later=["network", "heads", "hops"])


def default_architecture(
    setting: Setting, examples: Examples, schedule: Schedule, size: Size
) -> Architecture:
    """Return the largest network that has enough data and would see enough rollouts.

    For a schedule in minutes, each candidate is timed on this machine.
    """
    grid = examples.grid
    resolution = 360 / grid.shape[1] if has_square_cells(examples.weather) else 0.0
    candidates = [size.architecture(resolution, mesh_size_for(grid), *own) for own in SIZES]
    chosen, *larger = dict.fromkeys(candidates)
    for candidate in larger:
        parameters = candidate.parameter_count(setting.channels)
        if parameters * VALUES_PER_PARAMETER > examples.value_count:
            break
        rollouts = (schedule.updates or 0) * schedule.batch
        if schedule.minutes:
            seconds = _seconds_per_rollout(candidate, setting, examples)
            rollouts = int(60 * schedule.minutes * processes() / seconds)
        if rollouts < ROLLOUTS_PER_CHANNEL * candidate.latent_size:
            break
        chosen = candidate
    return chosen


def _seconds_per_rollout(architecture: Architecture, setting: Setting, examples: Examples) -> float:
    try:
        check_room_to_train(architecture, setting)
        trainer = Trainer(architecture, architecture.initial_weights(setting.channels), setting)
    except InputError:  # it does not fit in memory
        return math.inf
    durations = []
    for seed in range(3):
        began = time.perf_counter()
        trainer.accumulate(examples.draw(np.random.default_rng(seed), 1, setting.device)).item()
        trainer.optimiser.step()
        durations.append(time.perf_counter() - began)
    return min(durations)
