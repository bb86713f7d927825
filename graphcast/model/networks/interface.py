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

from graphcast._util.errors import InputError, is_count, is_number, refuse_if_any
from graphcast._util.literals import Precision
from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model.channels import Channels, Columns
from graphcast.model.config import MAX_LATENT_SIZE, MAX_LAYERS, MAX_MESH_SIZE, spacing_for
from graphcast.model.hardware.cost import StepCost
from graphcast.model.networks.forward_pass import ForwardPass
from graphcast.model.networks.wiring import Wiring
from graphcast.model.signals import Site


class Network(Protocol):
    """A network with its weights, on one graph and one device."""

    wiring: Wiring
    noise_size: int

    def given(self, noise: Tensor) -> ForwardPass:
        """Return the forward pass for one step's noise, which has `noise_size` values."""


Domain = Literal[
    "grid points",
    "mesh nodes",
    "grid-to-mesh edges",
    "mesh edges",
    "attended pairs",
    "mesh-to-grid edges",
    "the step",
    "nothing",
]
Shapes = dict[str, tuple[int, ...]]
EDGE_FEATURES = 4
RADIUS_FRACTIONS = 0.1, 2  # of the longest edge of the finest level


@dataclass(frozen=True)
class BlockSize:
    """One function of a network: what it is for, and how large it is."""

    name: str  # in the checkpoint
    layer: int  # 0 for the encoder, then the processor's layers, then the decoder
    role: str
    applied_to: Domain
    widths: tuple[int, ...]  # of its input, and after each linear layer
    weights: Shapes  # by their names in the checkpoint

    @property
    def multiplications(self) -> int:
        """The number of multiplications in its matrix products, for one row."""
        return sum(inputs * outputs for inputs, outputs in pairwise(self.widths))

    @property
    def parameters(self) -> int:
        return sum(map(math.prod, self.weights.values()))


class Architecture(ABC):
    """A network's sizes and all that follows from them, without its weights.

    A subclass is a frozen dataclass of its checkpoint's own configuration fields.

    Attributes:
        resolution: The spacing of the model's grid in degrees, or 0 if it takes any grid.
        latent_size: The number of channels in the state of a grid point or a mesh node.
        noise_size: The number of random values in each step. A network that has any forecasts one
            member of an ensemble, and is trained on the CRPS.
        title: The name of this kind of network.
        precision: Its default precision, or None for the fastest that the device has.
        takes_gaps: Whether it can learn the variables that are not defined everywhere.
    """

    resolution: float
    latent_size: int
    noise_size: int
    title: ClassVar[str]
    precision: ClassVar[Precision | None] = None
    takes_gaps: ClassVar[bool] = False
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
    def processor_site(self) -> Site:
        """The site at which the mesh's nodes exchange information."""

    @abstractmethod
    def graph(self, grid: Grid) -> Graph:
        """Return the mesh with its links to the grid."""

    @abstractmethod
    def blocks(self, columns: Columns) -> list[BlockSize]:
        """Return every learned function, in the order in which a step applies them."""

    @abstractmethod
    def initial_weights(
        self, channels: Channels, *, seed: int = 0, output_gain: float = 0.0
    ) -> dict[str, np.ndarray]:
        """Return random weights to start training. With no `output_gain`, they give persistence."""

    @abstractmethod
    def cost(self, points: int, outputs: int, dtype: torch.dtype) -> StepCost:
        """Estimate the cost of a step for a number of grid points and of output columns."""

    @abstractmethod
    def network(
        self, weights: Mapping[str, Tensor], columns: Columns, wiring: Wiring, cache_bytes: float
    ) -> Network:
        """Return the network. It may keep `cache_bytes` of terms from step to step."""

    @property
    def sites(self) -> dict[Site, list[int]]:
        """The sites that a hook can read or change, each with the layers in which it occurs."""
        last = self.layers + 1
        return {
            "grid_nodes": [0, last],
            "encoder_messages": [0],
            "mesh_nodes": list(range(last)),
            self.processor_site: list(range(1, last)),
            "decoder_messages": [last],
            "output": [last],
        }

    @property
    def grid(self) -> Grid:
        """The regular grid of its resolution, or if it takes any, one that suits its mesh."""
        return Grid.regular(self.resolution or spacing_for(self.mesh))

    @property
    def heads(self) -> int:
        """The number of attention heads, which is 0 without attention."""
        return 0

    @property
    def has_messages(self) -> bool:
        """Whether the processor passes messages along the edges of the multi-mesh."""
        return self.processor_site == "processor_messages"

    def check_has_messages(self, lack: str) -> None:
        if not self.has_messages:
            raise InputError(f"{self.title} attends on a single mesh, so it has {lack}.")

    def suited(self, channels: Channels) -> Channels:
        """Adapt a new model's channels, whose inputs are every variable and the sun."""
        return channels

    def without_noise(self, weights: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Return weights that ignore the noise, and so always act as if it were zero."""
        return weights

    def weight_shapes(self, columns: Columns) -> Shapes:
        """Return each weight's name and shape, in the order in which they enter a digest."""
        return {n: shape for block in self.blocks(columns) for n, shape in block.weights.items()}

    def split_matrices(self, columns: Columns) -> list[tuple[list[str], int]]:
        """Return the parts of each matrix that is stored in parts, and the axis that joins them."""
        return []

    def parameter_count(self, columns: Columns) -> int:
        return sum(block.parameters for block in self.blocks(columns))

    def _refuse_unless_buildable(
        self, mesh_size: int, radius: float, counts: Mapping[str, tuple[int, int]], *others: str
    ) -> None:
        """Check the shared sizes, and the `counts`, each with its limit. `others` are problems."""
        shared = {
            "channels": (self.latent_size, MAX_LATENT_SIZE),
            "processor layers": (self.layers, MAX_LAYERS),
        }
        problems = [
            f"expected 1 to {most:,} {what}, got {value}"
            for what, (value, most) in (shared | dict(counts)).items()
            if not is_count(value, 1, most)
        ]
        low, high = RADIUS_FRACTIONS
        if not is_number(radius, low, high):
            problems.append(f"expected an encoder radius of {low} to {high} edges, got {radius}")
        if not is_number(self.resolution, 0, 180):
            problems.append(f"expected a resolution of 0 to 180°, got {self.resolution}")
        if not is_count(mesh_size, 0, MAX_MESH_SIZE):
            problems.append(f"expected 0 to {MAX_MESH_SIZE} mesh refinements, got {mesh_size}")
        refuse_if_any([*problems, *filter(None, others)], "This network cannot be built")

    def __str__(self) -> str:
        return f"mesh {self.mesh.refinements}, {self.layers} layers of {self.latent_size}"
