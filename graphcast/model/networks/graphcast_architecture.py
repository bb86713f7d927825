"""State GraphCast's sizes, graph, weights and cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import is_number, use_python_numbers
from graphcast._util.identity import pin
from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.model.channels import Channels, Columns
from graphcast.model.hardware.cost import StepCost
from graphcast.model.networks.graphcast import (
    DECODER,
    ENCODER,
    OUTPUT_BLOCK,
    PROCESSOR,
    BlockNames,
    GraphCastNetwork,
)
from graphcast.model.networks.interface import (
    EDGE_FEATURES,
    Architecture,
    BlockSize,
    Domain,
    Network,
    Shapes,
)
from graphcast.model.networks.wiring import Wiring
from graphcast.model.signals import Site

MAX_HIDDEN_LAYERS = 8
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

    title, noise_size = "GraphCast", 0

    def __post_init__(self) -> None:
        use_python_numbers(self)
        scale = self.mesh2grid_edge_normalization_factor
        is_sound = scale is None or (is_number(scale) and scale > 0)
        self._refuse_unless_buildable(
            self.mesh_size,
            self.radius_query_fraction_edge_length,
            {"hidden layers": (self.hidden_layers, MAX_HIDDEN_LAYERS)},
            "" if is_sound else f"expected a positive scale for the decoder's edges, got {scale}",
        )

    @property
    def layers(self) -> int:
        return self.gnn_msg_steps

    @property
    def mesh(self) -> MultiMesh:
        return MultiMesh.refined(self.mesh_size)

    @property
    def processor_site(self) -> Site:
        return "processor_messages"

    def graph(self, grid: Grid) -> Graph:
        return Graph(
            grid,
            self.mesh,
            self.radius_query_fraction_edge_length,
            self.mesh2grid_edge_normalization_factor,
        )

    def network(
        self, weights: Mapping[str, Tensor], columns: Columns, wiring: Wiring, cache_bytes: float
    ) -> Network:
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

    def initial_weights(
        self, channels: Channels, *, seed: int = 0, output_gain: float = 0.0
    ) -> dict[str, np.ndarray]:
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
            names, weights = BlockNames(name), Shapes()
            for i, shape in enumerate(pairwise(widths)):
                weights |= {names.matrix(i): shape, names.bias(i): shape[1:]}
            weights |= {} if is_output else dict.fromkeys(names.norm, widths[-1:])
            return BlockSize(name, layer, role, applied_to, widths, weights)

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
