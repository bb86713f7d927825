"""Decode the forecast as it stands after each layer."""

from collections.abc import Iterator
from functools import partial

import torch
import xarray as xr

from graphcast.model.signals import Watcher, run_through
from graphcast.model.step import Step


@torch.no_grad()
def decode_early(step: Step, watch: Watcher | None = None) -> Iterator[xr.Dataset]:
    """Yield the decoded frame after the encoder, and after each processor layer."""
    stepper, last = step.stepper.watched_by(watch), step.model.architecture.layers
    signals, finish = stepper.begin(step.state)
    grid = next(signals).values
    for signal in signals:
        if signal.site == "mesh_nodes":
            decoding = stepper.forward_pass(step.state).decode(grid, signal.values)
            state = finish(run_through(decoding, partial(stepper.show, step.number)))
            frame = step.credited(step.model.as_frame(state, step.graph.grid))
            yield frame.expand_dims(layer=[signal.layer])
            if signal.layer == last:
                return


def decode_every_layer(step: Step) -> xr.Dataset:
    """Return the frames of `decode_early` as one dataset, without holding them twice."""
    frames = decode_early(step)
    whole = next(frames).reindex(layer=range(step.model.architecture.layers + 1))
    for frame in frames:
        whole.loc[{"layer": frame.layer}] = frame
    return whole
