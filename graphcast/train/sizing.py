"""Choose a default network size for the data and the training time."""

import math
import time
from dataclasses import dataclass

import numpy as np

from graphcast._util.errors import InputError, use_python_numbers
from graphcast._util.identity import pin
from graphcast.model.config import mesh_size_for
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from graphcast.model.networks.interface import Architecture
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

    def __post_init__(self) -> None:
        use_python_numbers(self)
        given = (1 if size is None else size for size in (self.mesh, self.latent, self.layers))
        GraphCastArchitecture(0, *given)  # refuses sizes past the limits, before data is read


pin(Size, "Size", "mesh", "latent", "layers")


def default_architecture(
    setting: Setting, examples: Examples, schedule: Schedule, size: Size
) -> Architecture:
    """Return the largest network that has enough data and would see enough rollouts.

    For a schedule in minutes, each candidate is timed on this machine.
    """
    grid, mesh = examples.grid, size.mesh
    if mesh is None:
        mesh = mesh_size_for(grid)
    resolution = 360 / grid.shape[1] if has_square_cells(examples.weather) else 0.0
    candidates = [
        GraphCastArchitecture(resolution, mesh, size.latent or width, size.layers or depth)
        for width, depth in SIZES
    ]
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
