"""A default network for the data and the time there is."""

import math
import time

from graphcast.model.config import MAX_MESH_SIZE, Architecture
from graphcast.model.weights import weight_shapes
from graphcast.train.trainer import Setting, Trainer

SIZES = ((16, 2), (24, 3), (32, 4), (48, 4), (64, 6), (96, 8), (128, 8), (256, 12), (512, 16))
POINTS_PER_NODE = 6.4  # as in GraphCast_small
UPDATES_PER_CHANNEL = 50  # a wider network needs more updates before it beats a narrower one
VALUES_PER_PARAMETER = 30  # with less data than this, it learns the frames by heart


def default_architecture(
    setting: Setting, seconds: float, mesh: int | None, latent: int | None, layers: int | None
) -> Architecture:
    """The largest size that gets enough updates, timed on this machine. Given sizes are kept."""
    examples = setting.examples
    if mesh is None:
        matched = round(math.log(examples.grid.size / POINTS_PER_NODE / 10, 4))
        mesh = min(max(matched, 1), MAX_MESH_SIZE)
    candidates = [
        Architecture(examples.resolution, mesh, latent or width, layers or depth)
        for width, depth in SIZES
    ]
    chosen, *larger = dict.fromkeys(candidates)
    for candidate in larger:
        parameters = sum(map(math.prod, weight_shapes(candidate, examples.channels).values()))
        if parameters * VALUES_PER_PARAMETER > examples.value_count:
            break
        if (
            seconds / _seconds_per_update(candidate, setting)
            < UPDATES_PER_CHANNEL * candidate.latent_size
        ):
            break
        chosen = candidate
    return chosen


def _seconds_per_update(architecture: Architecture, setting: Setting) -> float:
    trainer, start = Trainer(architecture, setting), setting.examples.starts(1)[0]
    durations = []
    for _ in range(3):
        began = time.perf_counter()
        trainer.update(start, 1, rate=0)
        durations.append(time.perf_counter() - began)
    return min(durations)
