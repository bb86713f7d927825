"""The names of WeatherNext 2's weights in DeepMind's checkpoints."""

import numpy as np

from graphcast.model.channels import CURRENT, NEXT, NODE_FEATURES, Columns
from graphcast.model.forcings import YEAR_PROGRESS

ROOT = "multimodality_forward/"
NOISE = f"{ROOT}global_norm_conditioning_encoder/split_input_matmul:w_input_noise_noise_channels="
EMBED_GRID, EMBED_MESH = f"{ROOT}grid_encoder/shared_dense", f"{ROOT}mesh_encoder/shared_dense"
OUTPUT = f"{ROOT}grid_decoder/shared_dense"
_TRANSFORMER = f"{ROOT}mesh_transformer/transformer/"
FINAL_NORM = f"{_TRANSFORMER}transformer_final_norm_conditioning/linear"
_SECONDS = 21600  # in a step


class Round:
    """The blocks of the encoder or of the decoder."""

    def __init__(self, gnn: str, edges: str, inputs: tuple[str, ...]) -> None:
        processor = f"{ROOT}{gnn}/deep_gnn/processor"
        self.embed_edges = f"{ROOT}{gnn}/edge_encoder/shared_dense"
        self.edge_features = _by_input(
            self.embed_edges, "spatial_feature=distance,rel_x,rel_y,rel_z"
        )
        self.message = f"{processor}_edges_0_{edges}"
        self.message_inputs = [f"{processor}_edges_0_{part}_{edges}:w" for part in inputs]
        self.update_nodes = f"{processor}_nodes_0_mesh_nodes"
        self.update_points = f"{processor}_nodes_0_point_nodes"


class Layer:
    """The linear layers of one processor layer, counting from 1."""

    def __init__(self, number: int) -> None:
        own = f"block_{number - 1:02}"
        self.name = block = _TRANSFORMER + own
        self.attention_norm = f"{block}/{own}_norm_conditioning/linear"
        self.projections = [f"{block}/mha_proj_{part}" for part in "qkv"]
        self.attention_output = f"{block}/mha_final"
        self.feed_forward_norm = f"{block}/{own}_norm_conditioning_1/linear"
        self.up, self.down = f"{block}/ffw_up", f"{block}/ffw_down"


def _by_input(block: str, part: str) -> str:
    return f"{block.removesuffix('shared_dense')}split_input_matmul:w_{part}"


ENCODER = Round("grid_to_mesh_gnn", "points_to_mesh_nodes", ("edge", "sender"))
DECODER = Round("mesh_to_grid_gnn", "mesh_to_points_nodes", ("edge", "sender", "receiver"))


def norm_of(block: str) -> str:
    """Return the linear layer that gives a block's LayerNorm its scale and offset."""
    return f"{block}/normalization/linear_norm_conditioning/linear"


def input_rows(block: str, columns: Columns) -> dict[str, int]:
    """Return the parts of an embedding's first matrix in the columns' order, with their rows.

    A mesh node gets only the time of year and its position.
    """
    parts = {}
    for name, frame in columns.inputs:
        if block == EMBED_GRID or name in YEAR_PROGRESS:
            role, seconds = "forcing" if frame == NEXT else "input", (frame - CURRENT) * _SECONDS
            time = "" if name in columns.task.static_inputs else f"_time={seconds}"
            parts[f"{role}_{_with_levels(columns, name)}{time}"] = columns.width(name)
    parts["spatial_feature=sin_lat,sin_lon,cos_lon"] = NODE_FEATURES
    return {_by_input(block, part): rows for part, rows in parts.items()}


def output_columns(kind: str, columns: Columns) -> dict[str, int]:
    """Return the parts of the last matrix, "w", or of its bias, "b", with their columns."""
    start = f"{ROOT}grid_decoder/split_output_linear:{kind}_"
    return {
        f"{start}{_with_levels(columns, name)}_time={_SECONDS}": columns.width(name)
        for name in columns.outputs
    }


def split_weights(columns: Columns) -> dict[str, list[str]]:
    """Return the parts of each weight that is stored in parts, by the name it would have whole."""
    first = {block: [*input_rows(block, columns)] for block in (EMBED_GRID, EMBED_MESH)}
    for own in ENCODER, DECODER:
        first |= {own.embed_edges: [own.edge_features], own.message: own.message_inputs}
    last = {f"{OUTPUT}/mlp/linear_1:{kind}": [*output_columns(kind, columns)] for kind in "wb"}
    return {f"{block}/mlp/linear_0:w": parts for block, parts in first.items()} | last


def joining_axis(whole: str) -> int:
    return 1 if whole == f"{OUTPUT}/mlp/linear_1:w" else 0


def clock_columns(columns: Columns) -> np.ndarray:
    """Return which of a grid point's inputs a mesh node gets too."""
    inputs = [name for name, _ in columns.inputs for _ in columns.levels(name)]
    return np.flatnonzero(np.isin(inputs, YEAR_PROGRESS))


def _with_levels(columns: Columns, name: str) -> str:
    levels = ",".join(map(str, columns.levels(name)))
    return f"{name}_level={levels}" if columns.is_aloft(name) else name
