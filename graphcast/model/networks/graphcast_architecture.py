"""State GraphCast's sizes, graph, hook sites, weights and cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import is_count, is_number, refuse_if_any, use_python_numbers
from graphcast._util.identity import pin
from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model.channels import Channels, Columns
from graphcast.model.config import MAX_LATENT_SIZE, MAX_LAYERS, MAX_MESH_SIZE
from graphcast.model.hardware.cost import StepCost
from graphcast.model.networks.graphcast import (
    DECODER,
    ENCODER,
    OUTPUT_BLOCK,
    PROCESSOR,
    BlockNames,
    GraphCastNetwork,
)
from graphcast.model.networks.interface import Architecture, BlockSize, Domain, Network
from graphcast.model.networks.wiring import Wiring
from graphcast.model.signals import Site

EDGE_FEATURES, MAX_HIDDEN_LAYERS = 4, 8
RADIUS_FRACTIONS = 0.1, 2  # of the longest edge of the finest level
# The checkpoint's names for each part, for its edges and for their receivers.
_ROUNDS = (
    (ENCODER, "grid2mesh", "mesh_nodes"),
    (PROCESSOR, "mesh", "mesh_nodes"),
    (DECODER, "mesh2grid", "grid_nodes"),
)
_DOMAINS: dict[str, Domain] = {
    "grid_nodes": "grid points",
    "mesh_nodes": "mesh nodes",
    "grid2mesh": "grid-to-mesh edges",
    "mesh": "mesh edges",
    "mesh2grid": "mesh-to-grid edges",
}


@dataclass(frozen=True)
class GraphCastArchitecture(Architecture):
    """GraphCast's configuration, under the field names of DeepMind's checkpoints.

    Attributes:
        resolution: The spacing of the model's grid in degrees, or 0 if it takes any grid.
        mesh_size: The number of times that the icosahedron is refined.
        latent_size: The number of channels in the state of a point, a node or an edge.
        gnn_msg_steps: The number of processor layers.
        hidden_layers: The number of hidden layers in each MLP.
        radius_query_fraction_edge_length: The distance within which a grid point sends to a node,
            as a fraction of the finest level's longest edge.
        mesh2grid_edge_normalization_factor: The length by which the decoder's edge features are
            divided. With None it is that of the longest of those edges.
    """

    resolution: float
    mesh_size: int
    latent_size: int
    gnn_msg_steps: int
    hidden_layers: int = 1
    radius_query_fraction_edge_length: float = 0.6
    mesh2grid_edge_normalization_factor: float | None = None

    def __post_init__(self) -> None:
        use_python_numbers(self)
        problems = [
            f"expected 1 to {most:,} {what}, got {value}"
            for what, value, most in (
                ("channels", self.latent_size, MAX_LATENT_SIZE),
                ("processor layers", self.gnn_msg_steps, MAX_LAYERS),
                ("hidden layers", self.hidden_layers, MAX_HIDDEN_LAYERS),
            )
            if not is_count(value, 1, most)
        ]
        radius, (low, high) = self.radius_query_fraction_edge_length, RADIUS_FRACTIONS
        if not is_number(radius, low, high):
            problems.append(f"expected an encoder radius of {low} to {high} edges, got {radius}")
        if not is_number(self.resolution, 0, 180):
            problems.append(f"expected a resolution of 0 to 180°, got {self.resolution}")
        scale = self.mesh2grid_edge_normalization_factor
        if scale is not None and not (is_number(scale) and scale > 0):
            problems.append(f"expected a positive scale for the decoder's edges, got {scale}")
        if not is_count(self.mesh_size, 0, MAX_MESH_SIZE):
            problems.append(f"expected 0 to {MAX_MESH_SIZE} mesh refinements, got {self.mesh_size}")
        refuse_if_any(problems, "This network cannot be built")

    @property
    def layers(self) -> int:
        return self.gnn_msg_steps

    @property
    def mesh(self) -> MultiMesh:
        return MultiMesh.refined(self.mesh_size)

    @property
    def sites(self) -> dict[Site, list[int]]:
        last = self.layers + 1
        return {
            "grid_nodes": [0, last],
            "encoder_messages": [0],
            "mesh_nodes": list(range(last)),
            "processor_messages": list(range(1, last)),
            "decoder_messages": [last],
            "output": [last],
        }

    def graph(self, grid: Grid) -> Graph:
        return Graph(
            grid,
            self.mesh,
            self.radius_query_fraction_edge_length,
            self.mesh2grid_edge_normalization_factor,
        )

    def network(self, weights: Mapping[str, Tensor], wiring: Wiring, cache_bytes: float) -> Network:
        return GraphCastNetwork(weights, self.layers, self.hidden_layers, wiring, cache_bytes)

    def cost(self, points: int, outputs: int, dtype: torch.dtype) -> StepCost:
        nodes, edges = 10 * 4**self.mesh_size + 2, 20 * (4 ** (self.mesh_size + 1) - 1)
        latent, layers = self.latent_size, self.layers
        row, frame = dtype.itemsize * latent, 4 * points * outputs
        return StepCost(
            multiplications=(16 * points + layers * (2 * edges + 5 * nodes)) * latent**2,
            frame_bytes=frame,
            # Four frames, the latents of the grid, the edges and the nodes, and the graph.
            step_bytes=4 * frame + row * (points + edges + 5 * nodes) + 300 * points,
            activation_bytes=row * (40 * points + 7 * layers * edges),
            # The backward pass recomputes groups of about √layers layers.
            training_bytes=row * (40 * points + 9 * layers**0.5 * edges),
            gradient_bytes=4 * latent * (16 * points + 5 * layers**0.5 * edges),
        )

    def weight_shapes(self, channels: Channels) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        for block in self.blocks(channels):
            names = BlockNames(block.name)
            for layer, (inputs, outputs) in enumerate(pairwise(block.widths)):
                shapes[names.matrix(layer)], shapes[names.bias(layer)] = (
                    (inputs, outputs),
                    (outputs,),
                )
            if block.has_norm:
                shapes |= dict.fromkeys(names.norm, block.widths[-1:])
        return shapes

    def initial_weights(
        self, channels: Channels, *, seed: int = 0, output_gain: float = 0.0
    ) -> dict[str, np.ndarray]:
        """Return random weights to start training. With no `output_gain`, they give persistence."""
        random = np.random.default_rng(seed)
        last_matrix = BlockNames(OUTPUT_BLOCK).matrix(self.hidden_layers)
        weights = {}
        for name, shape in self.weight_shapes(channels).items():
            if name.endswith(":w"):
                gain = output_gain if name == last_matrix else 1.0
                weights[name] = random.standard_normal(shape, np.float32) * (gain / shape[0] ** 0.5)
            elif name.endswith(":scale"):
                # Updates of full size would drown the weather, and make deep layers constant.
                quiet = "_edges_" in name or name.startswith(PROCESSOR)
                weights[name] = np.full(shape, 0.2 if quiet else 1.0, np.float32)
            else:
                weights[name] = np.zeros(shape, np.float32)
        return weights

    def blocks(self, columns: Columns) -> list[BlockSize]:
        latent, inputs, last = self.latent_size, columns.input_width, self.layers + 1
        hidden = (latent,) * self.hidden_layers

        def block(name: str, layer: int, role: str, applied_to: Domain, width: int) -> BlockSize:
            is_output = name == OUTPUT_BLOCK
            widths = width, *hidden, columns.output_width if is_output else latent
            return BlockSize(name, layer, role, applied_to, widths, has_norm=not is_output)

        def round_of_messages(layer: int) -> list[BlockSize]:
            part, edge_set, receiver_set = _ROUNDS[0 if layer == 0 else 2 if layer == last else 1]
            index = layer - 1 if part == PROCESSOR else 0
            edges, receivers = _DOMAINS[edge_set], _DOMAINS[receiver_set]
            embedding = (
                f"{part}encoder_edges_{edge_set}",
                layer,
                "embed edges",
                edges,
                EDGE_FEATURES,
            )
            message = f"{part}processor_edges_{index}_{edge_set}", layer, "message", edges
            update = f"{part}processor_nodes_{index}_{receiver_set}", layer, "update", receivers
            first = [] if index else [block(*embedding)]
            return [*first, block(*message, 3 * latent), block(*update, 2 * latent)]

        points, nodes = _DOMAINS["grid_nodes"], _DOMAINS["mesh_nodes"]
        return [
            block(ENCODER + "encoder_nodes_grid_nodes", 0, "embed points", points, inputs),
            block(ENCODER + "encoder_nodes_mesh_nodes", 0, "embed nodes", nodes, inputs),
            *round_of_messages(0),
            block(ENCODER + "processor_nodes_0_grid_nodes", 0, "update points", points, latent),
            *(own for layer in range(1, last + 1) for own in round_of_messages(layer)),
            block(DECODER + "processor_nodes_0_mesh_nodes", last, "unused", "nothing", latent),
            block(OUTPUT_BLOCK, last, "output", points, latent),
        ]


pin(
    GraphCastArchitecture,
    "Architecture",
    *("resolution", "mesh_size", "latent_size", "gnn_msg_steps", "hidden_layers"),
    *("radius_query_fraction_edge_length", "mesh2grid_edge_normalization_factor"),
)
