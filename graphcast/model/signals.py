"""Define the signals through which hooks, called watchers, read and change the forward pass."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Literal

from torch import Tensor


@dataclass
class Signal:
    """An intermediate tensor. The pass goes on with `values`, so a watcher can replace them.

    | part    | layer  | values                                   |
    |---------|--------|------------------------------------------|
    | grid    | 0      | (point, channel): the embedded inputs    |
    | encoder | 0      | (edge, channel): some `edges`' messages  |
    | nodes   | 0 to L | (node, channel): the mesh after a layer  |
    | mesh    | 1 to L | (edge, channel): some `edges`' messages  |
    | decoder | L + 1  | (edge, channel): some `edges`' messages  |
    | output  | L + 1  | (point, output)                          |
    """

    part: Literal["grid", "encoder", "nodes", "mesh", "decoder", "output"]
    layer: int
    values: Tensor
    edges: slice | None = None
    before: Tensor | None = None  # the nodes that a processor layer started from


Watcher = Callable[[Signal], object]
Signals = Iterator[Signal]


def run_through(signals: Signals, watch: Watcher | None = None) -> Tensor:
    """Run the pass to its end, calling `watch` on each signal, and return the last values."""
    for signal in signals:
        if watch:
            watch(signal)
    return signal.values


def offer(signal: Signal) -> Generator[Signal, None, Tensor]:
    yield signal
    return signal.values
