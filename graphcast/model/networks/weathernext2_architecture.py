"""State WeatherNext 2's sizes, graph, weights and cost."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from graphcast._util.errors import is_count, is_number, use_python_numbers
from graphcast._util.identity import pin
from graphcast.graph import Graph, Grid, MultiMesh
from graphcast.graph.borderline import WEATHERNEXT2_ROUNDING
from graphcast.model.channels import Channels, Columns
from graphcast.model.config import MAX_LATENT_SIZE
from graphcast.model.forcings import SUN
from graphcast.model.hardware.cost import StepCost
from graphcast.model.networks import weathernext2_names as names
from graphcast.model.networks.interface import (
    EDGE_FEATURES,
    Architecture,
    BlockSize,
    Domain,
    Network,
    Shapes,
)
from graphcast.model.networks.weathernext2 import WeatherNext2Network
from graphcast.model.networks.wiring import Wiring
from graphcast.model.signals import Site
from graphcast.weather.variables import CYCLONE_EXISTS, CYCLONE_FIELDS, SST, is_rain

MAX_HOPS = 64
SST_FILL = 269.48  # K, as in the official models


@dataclass(frozen=True)
class WeatherNext2Architecture(Architecture):
    """WeatherNext 2's configuration.

    Attributes:
        resolution: The spacing of the model's grid in degrees, or 0 if it takes any grid.
        mesh_num_splits: The number of times that the icosahedron is refined.
        latent_size: The number of channels in the state of a point or a node.
        num_layers: The number of processor layers.
        num_heads: The number of attention heads, which share the channels.
        attention_k_hop: The number of edges within which a node attends to others.
        feed_forward_size: The hidden width of a processor layer's MLP.
        edge_size: The number of channels in the state of an edge.
        noise_size: The number of random values in each step.
        conditioning_size: The number of values that they are mixed into, for every LayerNorm.
        radius_fraction: The distance within which a grid point sends to a node, as a fraction of
            the mesh's longest edge.
        encoder_divisor: The number by which a node's sum of messages from the grid is divided.
    """

    resolution: float
    mesh_num_splits: int
    latent_size: int
    num_layers: int
    num_heads: int
    attention_k_hop: int
    feed_forward_size: int
    edge_size: int = 32
    noise_size: int = 32
    conditioning_size: int = 32
    radius_fraction: float = 0.6
    encoder_divisor: float = 1.0

    title, precision, takes_gaps = "WeatherNext 2", "float32", True

    def __post_init__(self) -> None:
        use_python_numbers(self)
        latent, heads, divisor = self.latent_size, self.num_heads, self.encoder_divisor
        is_uneven = is_count(latent) and is_count(heads, 1) and latent % heads
        is_positive = is_number(divisor) and divisor > 0
        self._refuse_unless_buildable(
            self.mesh_num_splits,
            self.radius_fraction,
            {
                "heads": (heads, MAX_LATENT_SIZE),
                "hops": (self.attention_k_hop, MAX_HOPS),
                "feed-forward channels": (self.feed_forward_size, 8 * MAX_LATENT_SIZE),
                "edge channels": (self.edge_size, MAX_LATENT_SIZE),
                "noise values": (self.noise_size, MAX_LATENT_SIZE),
                "conditioning values": (self.conditioning_size, MAX_LATENT_SIZE),
            },
            f"{heads} heads cannot share {latent} channels equally" if is_uneven else "",
            "" if is_positive else f"expected a positive divisor for the encoder, got {divisor}",
        )

    @property
    def layers(self) -> int:
        return self.num_layers

    @property
    def heads(self) -> int:
        return self.num_heads

    @property
    def mesh(self) -> MultiMesh:
        return MultiMesh.refined(self.mesh_num_splits)

    @property
    def processor_site(self) -> Site:
        return "attention"

    def graph(self, grid: Grid) -> Graph:
        hops = self.attention_k_hop
        return Graph(grid, self.mesh, self.radius_fraction, None, hops, WEATHERNEXT2_ROUNDING)

    def network(
        self, weights: Mapping[str, Tensor], columns: Columns, wiring: Wiring, cache_bytes: float
    ) -> Network:
        sizes = self.layers, self.num_heads, self.encoder_divisor
        return WeatherNext2Network(weights, columns, wiring, *sizes)

    def cost(self, points: int, outputs: int, dtype: torch.dtype) -> StepCost:
        nodes, hops = 10 * 4**self.mesh_num_splits + 2, self.attention_k_hop
        halo = min(nodes, 3 * (hops + 6) ** 2)  # of a patch, whose radius is about 6 edges
        latent, layers, hidden = self.latent_size, self.layers, self.feed_forward_size
        row, frame = dtype.itemsize * latent, 4 * points * outputs
        per_node = latent * (4 * latent + 2 * hidden)
        kept = nodes * (12 + 2 * hidden / latent + halo / 20)  # rows, for one layer's gradient
        # Four frames, the weights, the latents of the grid and the nodes, the masks and the graph.
        held = 4 * frame + dtype.itemsize * layers * per_node + row * (points + 10 * nodes)
        return StepCost(
            multiplications=15 * points * latent**2
            + layers * nodes * (per_node + 2 * halo * latent),
            frame_bytes=frame,
            step_bytes=held + 2 * nodes * halo + 300 * points,
            activation_bytes=int(row * (40 * points + layers * kept)),
            # The backward pass recomputes groups of about √layers layers.
            training_bytes=row * (40 * points + 1.3 * layers**0.5 * kept),
            gradient_bytes=4 * latent * (16 * points + layers**0.5 * kept),
        )

    def suited(self, channels: Channels) -> Channels:
        """As in the official models, there is no sun, and rain and cyclones are only outputs."""
        task, tables = channels.task, channels.statistics
        only_outputs = {n for n in task.target_variables if is_rain(n) or n in CYCLONE_FIELDS}
        left_out = {SUN, *(only_outputs if only_outputs < {*task.target_variables} else ())}
        task = replace(
            task,
            input_variables=tuple(n for n in task.input_variables if n not in left_out),
            forcing_variables=tuple(n for n in task.forcing_variables if n != SUN),
        )
        offsets = {CYCLONE_EXISTS: -2.0} if CYCLONE_EXISTS in left_out else {}
        tables = replace(
            tables,
            mean=tables.mean.assign(dict.fromkeys(offsets, 0.0)),
            stddev=tables.stddev.assign(dict.fromkeys(offsets, 1.0)),
        )
        # Land then looks like the coldest sea.
        fills = {SST: SST_FILL} if SST in task.weather_inputs else {}
        return Channels(task, tables, fills, offsets)

    def initial_weights(
        self, channels: Channels, *, seed: int = 0, output_gain: float = 0.0
    ) -> dict[str, np.ndarray]:
        random, shapes = np.random.default_rng(seed), self.weight_shapes(channels)
        inputs = {name: shape[0] for name, shape in shapes.items()}
        gains = dict.fromkeys(names.output_columns("w", channels), output_gain)
        for whole, parts in names.split_weights(channels).items():
            if "linear_0" in whole:
                inputs |= dict.fromkeys(parts, sum(shapes[part][0] for part in parts))
        weights = {}
        for name, shape in shapes.items():
            # Noise and updates of full size would drown the weather.
            is_quiet = name.endswith(("/linear:w", "mha_final:w", "ffw_down:w"))
            gain = gains.get(name, 0.2 if is_quiet else 1.0) * (len(shape) == 2)
            weights[name] = random.standard_normal(shape, np.float32) * (gain / inputs[name] ** 0.5)
        for own in names.ENCODER, names.DECODER:  # a node gets several messages
            scale = np.split(weights[f"{names.norm_of(own.message)}:b"], 2)[0]
            scale -= 0.8
        return weights

    def without_noise(self, weights: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return {name: 0 * w if name.startswith(names.NOISE) else w for name, w in weights.items()}

    def split_matrices(self, columns: Columns) -> list[tuple[list[str], int]]:
        split = names.split_weights(columns).items()
        return [(parts, names.joining_axis(name)) for name, parts in split if name.endswith(":w")]

    def blocks(self, columns: Columns) -> list[BlockSize]:
        latent, edge, last = self.latent_size, self.edge_size, self.layers + 1
        encoder, decoder = names.ENCODER, names.DECODER
        points: Domain = "grid points"
        nodes: Domain = "mesh nodes"

        def mlp(
            name: str,
            layer: int,
            role: str,
            on: Domain,
            first: dict[str, int] | int,
            width: int = latent,
        ) -> BlockSize:
            """`first` has the rows of the first matrix, or of each of its parts."""
            parts = {f"{name}/mlp/linear_0:w": first} if isinstance(first, int) else first
            weights: Shapes = {part: (rows, width) for part, rows in parts.items()}
            weights |= {f"{name}/mlp/linear_0:b": (width,)}
            weights |= _linear(f"{name}/mlp/linear_1", width, width)
            weights |= self._norm(names.norm_of(name), width)
            return BlockSize(name, layer, role, on, (sum(parts.values()), width, width), weights)

        def messages(own: names.Round, layer: int, edges: Domain) -> list[BlockSize]:
            features = {own.edge_features: EDGE_FEATURES}
            inputs = dict(zip(own.message_inputs, (edge, latent, latent), strict=False))
            return [
                mlp(own.embed_edges, layer, "embed edges", edges, features, edge),
                mlp(own.message, layer, "message", edges, inputs),
            ]

        def embedding(name: str, role: str, on: Domain) -> BlockSize:
            return mlp(name, 0, role, on, names.input_rows(name, columns))

        mixing = self.noise_size, self.conditioning_size
        noise = f"{names.NOISE}range({self.noise_size})"
        output = _linear(f"{names.OUTPUT}/mlp/linear_0", latent, latent)
        output |= {name: (latent, n) for name, n in names.output_columns("w", columns).items()}
        output |= {name: (n,) for name, n in names.output_columns("b", columns).items()}
        final, widths = self._norm(names.FINAL_NORM, latent), (latent, latent, columns.output_width)
        return [
            BlockSize(noise, 0, "mix noise", "the step", mixing, {noise: mixing}),
            embedding(names.EMBED_GRID, "embed points", points),
            embedding(names.EMBED_MESH, "embed nodes", nodes),
            *messages(encoder, 0, "grid-to-mesh edges"),
            mlp(encoder.update_nodes, 0, "update", nodes, 2 * latent),
            mlp(encoder.update_points, 0, "update points", points, latent),
            *(block for number in range(1, last) for block in self._layer(number)),
            BlockSize(names.FINAL_NORM, last, "normalise nodes", nodes, (latent,), final),
            *messages(decoder, last, "mesh-to-grid edges"),
            mlp(decoder.update_points, last, "update", points, 2 * latent),
            mlp(decoder.update_nodes, last, "unused", "nothing", latent),
            BlockSize(names.OUTPUT, last, "output", points, widths, output),
        ]

    def _layer(self, number: int) -> list[BlockSize]:
        own, latent, hidden = names.Layer(number), self.latent_size, self.feed_forward_size
        projections = self._norm(own.attention_norm, latent)
        projections |= {f"{name}:w": (latent, latent) for name in own.projections}
        output = _linear(own.attention_output, latent, latent)
        mlp = self._norm(own.feed_forward_norm, latent)
        mlp |= _linear(own.up, latent, hidden) | _linear(own.down, hidden, latent)
        blocks: list[tuple[str, Domain, tuple[int, ...], Shapes]] = [
            ("query, key, value", "mesh nodes", (latent, 3 * latent), projections),
            # A query times a key gives a weight, which multiplies a value.
            ("attend", "attended pairs", (latent, 1, latent), {}),
            ("join heads", "mesh nodes", (latent, latent), output),
            ("feed forward", "mesh nodes", (latent, hidden, latent), mlp),
        ]
        return [BlockSize(own.name, number, *block) for block in blocks]

    def _norm(self, name: str, width: int) -> Shapes:
        return _linear(name, self.conditioning_size, 2 * width)


def _linear(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}:w": (inputs, outputs), f"{name}:b": (outputs,)}


pin(
    WeatherNext2Architecture,
    "WeatherNext2",
    *("resolution", "mesh_num_splits", "latent_size", "num_layers", "num_heads", "attention_k_hop"),
    *("feed_forward_size", "edge_size", "noise_size", "conditioning_size"),
    *("radius_fraction", "encoder_divisor"),
)
