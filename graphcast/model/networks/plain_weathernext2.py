"""WeatherNext 2's network with no tricks. Read `plain_graphcast.py` first.

It keeps GraphCast's plan, and changes two things:

    grid --encode--> mesh --attend, layer by layer--> mesh --decode--> grid

- On the mesh, a node does not add up messages from its neighbours. It attends to all the nodes
  within some hops, and takes a weighted mean of what they offer.
- A few random numbers set the scale and the offset of every LayerNorm, alike at all places. Other
  numbers give another forecast, and the network is trained so that those spread as the errors do.

`weathernext2.py`, beside this file, computes the same function in less time and memory, and the
tests check that both agree. This one holds a weight for every pair of nodes, which at 1° is 1.7 GB.

Shapes are written with these axes. The sizes are those of the full model, at 0.25°.

    point    1,038,240   the points of the latitude-longitude grid
    node        40,962   the nodes of the mesh
    input          187   two frames of weather, static fields, time and the point's position
    noise           32   standard normal values, new in every step
    latent         768   the learned state of one point or node
    head             6   each attends in its own way, with its share of the channels
    output         103   every predicted variable at every level

To take one step of a forecast with it:

    from graphcast.model import PlainWeatherNext2, Step

    step = Step.of(model, weather)
    network = PlainWeatherNext2(model.checkpoint, step.graph)
    forecast = step.prediction(network(step.inputs(), step.noise()))
"""

from functools import cached_property

import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor
from torch.nn import functional

from graphcast._util.errors import InputError
from graphcast.graph import Edges, Graph, Subgraph
from graphcast.model.checkpoint import Checkpoint
from graphcast.model.networks import weathernext2_names as names
from graphcast.model.networks.plain_graphcast import sum_by_receiver
from graphcast.model.networks.weathernext2_architecture import WeatherNext2Architecture


class PlainWeatherNext2:
    """WeatherNext 2's network on one graph, written to be read. It runs in float32 on the CPU.

    Args:
        checkpoint: A model's `checkpoint`. `weathernext2_names.py` has the names of its weights.
        graph: The grid, the mesh and the links between them, as from `Model.graph`.
    """

    def __init__(self, checkpoint: Checkpoint, graph: Graph | Subgraph) -> None:
        if not isinstance(size := checkpoint.architecture, WeatherNext2Architecture):
            raise InputError(f"Expected a checkpoint of WeatherNext 2, got one of {size.title}.")
        self.size, self.columns, self.graph = size, checkpoint.channels, graph
        self.weights = weights = checkpoint.tensors(torch.device("cpu"), torch.float32)
        # The checkpoint has some matrices in parts, one for each variable or kind of input.
        for whole, parts in names.split_weights(self.columns).items():
            axis = 0 if "linear_0" in whole else -1
            weights[whole] = torch.cat([weights[part] for part in parts], axis)

    @cached_property
    def attends(self) -> Tensor:
        """Which nodes each node attends to, as (node, node)."""
        hops = self.size.attention_k_hop
        return torch.as_tensor(dijkstra(self.size.mesh.finest_links, limit=hops) <= hops)

    def __call__(self, inputs: Tensor, noise: Tensor) -> Tensor:
        """Map normalised (point, input) values and (noise,) to normalised (point, output) ones."""
        self.take(noise)
        grid, mesh = self.encode(inputs)
        for number in range(1, self.size.layers + 1):  # each has its own weights
            mesh = self.layer(names.Layer(number), mesh)
        return self.decode(grid, mesh)

    def take(self, noise: Tensor) -> None:
        """Mix a step's noise into the values that every LayerNorm reads."""
        self.conditioning = noise @ self.weights[f"{names.NOISE}range({len(noise)})"]

    def encode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Carry the weather to the mesh, and return the grid's and the mesh's latent states."""
        # A mesh node has no weather yet, so its input is the time of year and its position.
        position = torch.as_tensor(self.graph.mesh_features)  # (node, 3)
        clocks = inputs[0, names.clock_columns(self.columns)].expand(len(position), -1)
        swapped = [0, 2, 1]  # this network takes the longitude's sine before its cosine
        grid = self.block(names.EMBED_GRID, inputs[:, :-3], inputs[:, -3:][:, swapped])
        mesh = self.block(names.EMBED_MESH, clocks, position[:, swapped])

        own, links = names.ENCODER, self.graph.grid_to_mesh
        messages = self.block(own.message, self.embed_edges(own, links), grid[links.senders])
        sums = sum_by_receiver(messages, links, mesh) / self.size.encoder_divisor
        mesh = mesh + self.block(own.update_nodes, mesh, sums)
        return grid + self.block(own.update_points, grid), mesh

    def layer(self, own: names.Layer, mesh: Tensor) -> Tensor:
        """Let each node look around it, and then think on its own. `mesh` is (node, latent)."""
        mesh = mesh + self.attention(own, self.norm(own.attention_norm, mesh))
        hidden = self.linear(own.up, self.norm(own.feed_forward_norm, mesh))
        return mesh + self.linear(own.down, functional.gelu(hidden, approximate="tanh"))

    def attention(self, own: names.Layer, mesh: Tensor) -> Tensor:
        """Average the values near each node, weighted by how their keys fit its query."""
        queries, keys, values = (  # each (head, node, latent / head)
            self.linear(name, mesh).unflatten(1, (self.size.num_heads, -1)).transpose(0, 1)
            for name in own.projections
        )
        weights = self.softmax(queries @ keys.mT / queries.shape[-1] ** 0.5)  # (head, node, node)
        return self.linear(own.attention_output, (weights @ values).transpose(0, 1).flatten(1))

    def softmax(self, scores: Tensor) -> Tensor:
        """Turn each node's scores into weights that sum to 1 over the nodes that it attends to."""
        return scores.masked_fill(~self.attends, -torch.inf).softmax(-1)

    def decode(self, grid: Tensor, mesh: Tensor) -> Tensor:
        """Carry the result back to the grid, and return the normalised (point, output) values."""
        own, links = names.DECODER, self.graph.mesh_to_grid
        mesh = self.norm(names.FINAL_NORM, mesh)
        ends = mesh[links.senders], grid[links.receivers]  # each (edge, latent)
        messages = self.block(own.message, self.embed_edges(own, links), *ends)
        grid = grid + self.block(own.update_points, grid, sum_by_receiver(messages, links, grid))
        return self.mlp(names.OUTPUT, grid)

    def embed_edges(self, own: names.Round, links: Edges) -> Tensor:
        """Map each edge's length and direction, as (edge, 4), to its state."""
        return self.block(own.embed_edges, torch.as_tensor(links.features))

    def block(self, name: str, *parts: Tensor) -> Tensor:
        """Join the parts side by side, and apply the named MLP and its LayerNorm to each row."""
        return self.norm(names.norm_of(name), self.mlp(name, torch.cat(parts, 1)))

    def mlp(self, name: str, x: Tensor) -> Tensor:
        hidden = functional.silu(self.linear(f"{name}/mlp/linear_0", x))
        return self.linear(f"{name}/mlp/linear_1", hidden)

    def norm(self, name: str, x: Tensor) -> Tensor:
        """Apply a LayerNorm whose scale and offset come from the noise. It enters nowhere else."""
        scale, offset = self.linear(name, self.conditioning).chunk(2)
        return functional.layer_norm(x, x.shape[1:]) * (1 + scale) + offset

    def linear(self, name: str, x: Tensor) -> Tensor:
        return x @ self.weights[f"{name}:w"] + self.weights.get(f"{name}:b", 0)
