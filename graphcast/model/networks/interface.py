"""Define what a network states about itself, and how it is run.

Every network reads two frames that are 6 hours apart, and has an encoder from the grid to a mesh,
a processor of several layers on the mesh, and a decoder back to the grid.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import torch
from torch import Tensor

from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model.channels import Channels, Columns
from graphcast.model.config import spacing_for
from graphcast.model.hardware.cost import StepCost
from graphcast.model.networks.wiring import Wiring
from graphcast.model.signals import Signals, Site, Watcher


class Rows(Protocol):
    """A tensor, or an object that computes slices of rows on demand."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Tensor: ...


class Network(Protocol):
    """A forward pass with its weights, on one graph and one device."""

    wiring: Wiring

    def signals(self, inputs: Rows) -> Signals:
        """Yield each signal for normalised (point, input) values. The last is the output."""

    def checkpointed(self, inputs: Rows, watch: Watcher | None = None) -> Tensor:
        """Return the output, and keep few activations for the backward pass."""

    def decode(self, grid: Tensor, mesh: Tensor) -> Signals:
        """Yield the decoder's signals for a state of the grid and of the mesh."""


Domain = Literal[
    "grid points", "mesh nodes", "grid-to-mesh edges", "mesh edges", "mesh-to-grid edges", "nothing"
]


@dataclass(frozen=True)
class BlockSize:
    """One learned function of a network: what it is for, and how large it is."""

    name: str  # in the checkpoint
    layer: int  # 0 for the encoder, then the processor's layers, then the decoder
    role: str
    applied_to: Domain
    widths: tuple[int, ...]  # of its input, and after each linear layer
    has_norm: bool

    @property
    def multiplications(self) -> int:
        """Those of its matrices, for one row."""
        return sum(inputs * outputs for inputs, outputs in pairwise(self.widths))

    @property
    def parameters(self) -> int:
        return self.multiplications + sum(self.widths[1:]) + 2 * self.has_norm * self.widths[-1]


class Architecture(ABC):
    """A network's sizes and all that follows from them, without its weights.

    A subclass is a frozen dataclass of its checkpoint's own configuration fields.

    Attributes:
        resolution: The spacing of the model's grid in degrees, or 0 if it takes any grid.
        latent_size: The number of channels in the state of a grid point or a mesh node.
    """

    resolution: float
    latent_size: int
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    @abstractmethod
    def layers(self) -> int:
        """The number of processor layers."""

    @property
    @abstractmethod
    def mesh(self) -> MultiMesh:
        """The mesh that the processor works on, which is the same for every grid."""

    @property
    @abstractmethod
    def sites(self) -> dict[Site, list[int]]:
        """The sites that a hook can read or change, each with the layers in which it occurs."""

    @abstractmethod
    def graph(self, grid: Grid) -> Graph:
        """Return the mesh with its links to the grid."""

    @abstractmethod
    def blocks(self, columns: Columns) -> list[BlockSize]:
        """Return every learned function, in the order in which a step applies them."""

    @abstractmethod
    def weight_shapes(self, channels: Channels) -> dict[str, tuple[int, ...]]:
        """Return each weight's name and shape, in the order in which they enter a digest."""

    @abstractmethod
    def initial_weights(self, channels: Channels, *, seed: int = 0) -> dict[str, np.ndarray]:
        """Return random weights to start a training from."""

    @abstractmethod
    def cost(self, points: int, outputs: int, dtype: torch.dtype) -> StepCost:
        """Estimate the cost of a step for a number of grid points and of output columns."""

    @abstractmethod
    def network(self, weights: Mapping[str, Tensor], wiring: Wiring, cache_bytes: float) -> Network:
        """Return the forward pass. It may keep `cache_bytes` of terms from step to step."""

    @property
    def grid(self) -> Grid:
        """The regular grid of its resolution, or if it takes any, one that suits its mesh."""
        return Grid.regular(self.resolution or spacing_for(self.mesh))

    def parameter_count(self, channels: Channels) -> int:
        return sum(map(math.prod, self.weight_shapes(channels).values()))

    def __str__(self) -> str:
        return f"mesh {self.mesh.refinements}, {self.layers} layers of {self.latent_size}"
