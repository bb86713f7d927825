"""Define the signals through which the forward pass is read and changed."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # `graphcast --help` reads the sites, without torch
    from torch import Tensor


Site = Literal[
    "grid_nodes",
    "encoder_messages",
    "mesh_nodes",
    "processor_messages",
    "attention",
    "decoder_messages",
    "output",
]


@dataclass
class Signal:
    """A tensor inside the network, on its way through one step.

    With L processor layers, the sites are:

    | site               | layers   | values                                               |
    |--------------------|----------|------------------------------------------------------|
    | grid_nodes         | 0, L + 1 | The grid's state, as the encoder and decoder read it |
    | encoder_messages   | 0        | Messages from the grid to the mesh                   |
    | mesh_nodes         | 0 to L   | The mesh's state after that layer                    |
    | processor_messages | 1 to L   | In GraphCast, messages along the mesh's edges        |
    | attention          | 1 to L   | In WeatherNext 2, what attention adds to each node   |
    | decoder_messages   | L + 1    | Messages from the mesh to the grid                   |
    | output             | L + 1    | The normalised prediction at each grid point         |

    Attributes:
        site: Where in the network it is.
        layer: 0 for the encoder, then the processor's layers, then the decoder.
        values: The tensor on (row, channel). The pass goes on with whatever is put here.
        rows: Which of the site's points, nodes or edges these are. Large sites come in chunks.
        before: For the mesh's nodes after a processor layer, those that the layer started from.
        step: Which 6-hour step of the forecast this is, counting from 1.
    """

    site: Site
    layer: int
    values: Tensor
    rows: slice = field(default_factory=lambda: slice(None))
    before: Tensor | None = None
    step: int = 1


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
