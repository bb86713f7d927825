"""Decode the forecast as it stands after each layer."""

from collections.abc import Iterator

import xarray as xr

from graphcast.model.signals import Watcher, run_through
from graphcast.model.step import Step


def decode_early(step: Step, watch: Watcher | None = None) -> Iterator[xr.Dataset]:
    """Yield the decoded frame after the encoder, and after each processor layer."""
    network = step.stepper.network
    signals, finish = step.stepper.begin(step.state)
    grid = next(signals).values
    for signal in signals:
        if signal.part == "decoder":
            return
        if watch:
            watch(signal)
        if signal.part == "nodes":
            state = finish(run_through(network.decode(grid, signal.values), watch))
            frame = step.model.as_frame(state, step.init, step.graph.grid)
            yield frame.expand_dims(layer=[signal.layer])
