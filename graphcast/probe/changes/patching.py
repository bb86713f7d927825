"""Take a part of the network's state from the forecast of another date."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import InputError, check_count, within
from graphcast.graph.sphere import Place
from graphcast.model.changes import Change, Numbers
from graphcast.model.checks.planning import MAX_STEPS
from graphcast.model.signals import Signal, Watcher
from graphcast.model.step import Step
from graphcast.probe.arguments import RADIUS_KM, near
from graphcast.weather.times import Time, parse_time

PARTS = "mesh", "grid", "both"


@dataclass(frozen=True)
class Patch(Change):
    """A change that puts another date's latent state in place of this one's.

    Each step takes it from the same step of that date's own forecast, which is unchanged but gets
    this one's noise.

    The mesh's edges stay as they are. Patching both parts after the last layer gives the other
    date's 6-hour change exactly, and each part alone shows how much of it travels that way.

    Args:
        source_init: The other initial time, in the same weather.
        layer: The layer after which the mesh is replaced, where 0 is the encoder. The default is
            the last. The grid's state is the same after every layer, and only the decoder reads it.
        part: "mesh" for the mesh's nodes, "grid" for the grid's, or "both".
        place: (latitude, longitude) in degrees, or None to replace them everywhere.
        radius_km: The distance from `place` within which they are replaced.
        steps: The steps in which to do so, counting from 1. The default is all.
    """

    source_init: Time
    layer: int | None = None
    part: str = "mesh"
    place: Place | None = None
    radius_km: float = RADIUS_KM
    steps: Numbers | None = None

    @property
    def other_initial_times(self) -> tuple[np.datetime64, ...]:
        return (parse_time(self.source_init),)

    def watcher(self, step: Step) -> Watcher:
        regions = self._regions(step)
        steps = None if self.steps is None else within(self.steps, 1, MAX_STEPS, "steps")
        model, weather = step.model, step.weather
        if weather is None:
            raise InputError("A module has no other dates to patch from. Use a `Hook`.")

        def first() -> Step:
            own = Step.of(model, weather, parse_time(self.source_init))
            return replace(
                own, stepper=replace(own.stepper, network=step.stepper.network)
            ).with_noise_of(step)

        source = first()

        @lru_cache(1)
        @torch.no_grad()
        def taken(number: int) -> dict[tuple[str, int], Tensor]:
            nonlocal source
            if number < source.number:  # a gradient goes through the steps backward
                source = first()
            source = source.at(number)
            signals, finish = source.stepper.begin(source.state)
            chunks: dict[tuple[str, int], list[Tensor]] = {site: [] for site in regions}
            for signal in signals:
                chunks.get((signal.site, signal.layer), []).append(signal.values)
            source = Step(model, source.stepper, finish(signal.values))
            return {site: torch.cat(values) for site, values in chunks.items()}

        def watch(signal: Signal) -> None:
            site, rows = (signal.site, signal.layer), signal.rows
            if site in regions and (steps is None or signal.step in steps):
                theirs = taken(signal.step)[site][rows]
                signal.values = torch.where(regions[site][rows], theirs, signal.values)

        return watch

    def _regions(self, step: Step) -> dict[tuple[str, int], Tensor]:
        """Return which rows to replace, by site and layer."""
        if self.part not in PARTS:
            raise InputError(f'Expected the part "mesh", "grid" or "both", got {self.part!r}.')
        last, graph, regions = step.model.architecture.layers, step.graph, {}
        layer = last if self.layer is None else self.layer
        check_count(0, last, layer=layer)
        if self.part != "grid":
            nodes = near(graph.mesh.nodes, self, "mesh node")
            regions["mesh_nodes", int(layer)] = nodes
        if self.part != "mesh":
            points = near(graph.grid_xyz, self, "grid point")
            regions["grid_nodes", last + 1] = points
        return {site: torch.tensor(r[:, None], device=step.device) for site, r in regions.items()}
