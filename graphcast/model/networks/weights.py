"""Define the official names and shapes of the weights, and their initial values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphcast.model.channels import Channels
from graphcast.model.config import Architecture

EDGE_FEATURES = 4
ENCODER, PROCESSOR, DECODER = (
    f"{gnn}/~_networks_builder/" for gnn in ("grid2mesh_gnn", "mesh_gnn", "mesh2grid_gnn")
)
OUTPUT_BLOCK = DECODER + "decoder_nodes_grid_nodes"
UNUSED_BLOCK = DECODER + "processor_nodes_0_mesh_nodes"  # stored, but no output depends on it


@dataclass(frozen=True)
class BlockNames:
    block: str

    def matrix(self, layer: int) -> str:
        return f"{self.block}_mlp/~/linear_{layer}:w"

    def bias(self, layer: int) -> str:
        return f"{self.block}_mlp/~/linear_{layer}:b"

    @property
    def norm(self) -> tuple[str, str]:
        return f"{self.block}_layer_norm:scale", f"{self.block}_layer_norm:offset"


def weight_shapes(architecture: Architecture, channels: Channels) -> dict[str, tuple[int, ...]]:
    latent = architecture.latent_size
    shapes: dict[str, tuple[int, ...]] = {}
    for block, inputs in _block_inputs(architecture, channels):
        names = BlockNames(block)
        outputs = channels.output_width if block == OUTPUT_BLOCK else latent
        widths = [inputs, *[latent] * architecture.hidden_layers, outputs]
        for layer in range(len(widths) - 1):
            shapes[names.matrix(layer)] = widths[layer], widths[layer + 1]
            shapes[names.bias(layer)] = (widths[layer + 1],)
        if block != OUTPUT_BLOCK:
            shapes |= dict.fromkeys(names.norm, (latent,))
    return shapes


def parameter_count(architecture: Architecture, channels: Channels) -> int:
    return sum(map(math.prod, weight_shapes(architecture, channels).values()))


def initial_weights(
    architecture: Architecture, channels: Channels, *, seed: int = 0, output_gain: float = 0.0
) -> dict[str, np.ndarray]:
    """Return random weights to start training. With no `output_gain`, they give persistence."""
    random = np.random.default_rng(seed)
    last_matrix = BlockNames(OUTPUT_BLOCK).matrix(architecture.hidden_layers)
    weights = {}
    for name, shape in weight_shapes(architecture, channels).items():
        if name.endswith(":w"):
            gain = output_gain if name == last_matrix else 1.0
            weights[name] = random.standard_normal(shape, np.float32) * (gain / shape[0] ** 0.5)
        elif name.endswith(":scale"):
            # Updates that start at full size drown the weather, and deep layers end up constant.
            quiet = "_edges_" in name or name.startswith(PROCESSOR)
            weights[name] = np.full(shape, 0.2 if quiet else 1.0, np.float32)
        else:
            weights[name] = np.zeros(shape, np.float32)
    return weights


def _block_inputs(architecture: Architecture, channels: Channels) -> Iterator[tuple[str, int]]:
    latent = architecture.latent_size
    yield ENCODER + "encoder_nodes_grid_nodes", channels.input_width
    yield ENCODER + "encoder_nodes_mesh_nodes", channels.input_width
    yield ENCODER + "encoder_edges_grid2mesh", EDGE_FEATURES
    yield ENCODER + "processor_edges_0_grid2mesh", 3 * latent
    yield ENCODER + "processor_nodes_0_mesh_nodes", 2 * latent
    yield ENCODER + "processor_nodes_0_grid_nodes", latent
    yield PROCESSOR + "encoder_edges_mesh", EDGE_FEATURES
    for layer in range(architecture.gnn_msg_steps):
        yield PROCESSOR + f"processor_edges_{layer}_mesh", 3 * latent
        yield PROCESSOR + f"processor_nodes_{layer}_mesh_nodes", 2 * latent
    yield DECODER + "encoder_edges_mesh2grid", EDGE_FEATURES
    yield DECODER + "processor_edges_0_mesh2grid", 3 * latent
    yield DECODER + "processor_nodes_0_grid_nodes", 2 * latent
    yield UNUSED_BLOCK, latent
    yield OUTPUT_BLOCK, latent
