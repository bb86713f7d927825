"""GraphCast's network as the paper writes it, with no tricks. Start reading here.

The network maps the weather at every grid point to its change over the next 6 hours:

    grid --encode--> mesh --process, layer by layer--> mesh --decode--> grid

All three stages pass messages along the edges of a graph, in the same way. `graphcast.py`, beside
this file, computes the same function in less time and memory, and the tests check that both agree.

Shapes are written with these axes. The sizes are those of the paper's model, at 0.25°.

    point    1,038,240   the points of the latitude-longitude grid
    node        40,962   the nodes of the mesh
    edge                 the edges of one set; the mesh has 327,660
    input          474   two frames of weather, static fields, sun, time and the point's position
    latent         512   the learned state of one point, node or edge
    output         227   every predicted variable at every level

To take one step of a forecast with it:

    import graphcast
    from graphcast.model import PlainGraphCast, Step

    model = graphcast.load("demo")
    step = Step.of(model, graphcast.open_weather("demo"))
    network = PlainGraphCast(model.checkpoint, step.graph)
    outputs = network(step.inputs())  # (point, input) -> (point, output), both normalised
    forecast = step.prediction(outputs)  # a dataset in SI units, 6 hours later
"""

from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from graphcast._util.errors import InputError
from graphcast.graph import Edges, Graph, Subgraph
from graphcast.model.checkpoint import Checkpoint


class PlainGraphCast:
    """GraphCast's network on one graph, written to be read. It runs in float32 on the CPU.

    Args:
        checkpoint: A model's `checkpoint`. Its weights have DeepMind's names, in which the encoder
            is "grid2mesh", the processor "mesh" and the decoder "mesh2grid".
        graph: The grid, the mesh and the three sets of edges, as from `Model.graph`.
    """

    def __init__(self, checkpoint: Checkpoint, graph: Graph | Subgraph) -> None:
        if (title := checkpoint.architecture.title) != "GraphCast":
            raise InputError(f"Expected a checkpoint of GraphCast, got one of {title}.")
        self.weights = checkpoint.tensors(torch.device("cpu"), torch.float32)
        self.graph = graph
        self.layers = list(range(checkpoint.architecture.layers))

    def __call__(self, inputs: Tensor) -> Tensor:
        """Map normalised (point, input) values to normalised (point, output) ones."""
        grid, mesh = self.encode(inputs)
        return self.decode(grid, self.process(mesh))

    def encode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Carry the weather from the grid to the mesh. Each node receives from the points near it.

        Args:
            inputs: The normalised inputs, as (point, input).

        Returns:
            The grid's state as (point, latent), and the mesh's as (node, latent).
        """
        # A mesh node has no weather yet, so its input is zeros, then its position.
        position = torch.as_tensor(self.graph.mesh_features).to(inputs)  # (node, 3)
        blank = functional.pad(position, (inputs.shape[1] - 3, 0))  # (node, input)
        grid = self.mlp("grid2mesh", "encoder_nodes_grid_nodes", inputs)  # (point, latent)
        mesh = self.mlp("grid2mesh", "encoder_nodes_mesh_nodes", blank)  # (node, latent)

        links = self.graph.grid_to_mesh
        edges = self.embed_edges("grid2mesh", links)
        messages = self.messages("grid2mesh", 0, links, edges, senders=grid, receivers=mesh)
        sums = sum_by_receiver(messages, links, mesh)  # (node, latent)
        mesh = mesh + self.mlp("grid2mesh", "processor_nodes_0_mesh_nodes", mesh, sums)
        grid = grid + self.mlp("grid2mesh", "processor_nodes_0_grid_nodes", grid)
        return grid, mesh

    def process(self, mesh: Tensor) -> Tensor:
        """Pass messages along the mesh's edges, short and long, once in each layer.

        Args:
            mesh: The mesh's state after the encoder, as (node, latent).

        Returns:
            The mesh's state after the last layer, as (node, latent).
        """
        edges = self.embed_edges("mesh", self.graph.mesh_to_mesh)
        for layer in self.layers:  # each has its own weights
            mesh, edges = self.exchange(layer, mesh, edges)
        return mesh

    def exchange(self, layer: int, mesh: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states of the nodes and of the edges after one layer, counting from 0."""
        links = self.graph.mesh_to_mesh
        messages = self.messages("mesh", layer, links, edges, senders=mesh, receivers=mesh)
        sums = sum_by_receiver(messages, links, mesh)
        update = self.mlp("mesh", f"processor_nodes_{layer}_mesh_nodes", mesh, sums)
        return mesh + update, edges + messages

    def decode(self, grid: Tensor, mesh: Tensor) -> Tensor:
        """Carry the result back to the grid. Each point receives from the three nodes around it.

        Args:
            grid: The grid's state after the encoder, as (point, latent).
            mesh: The mesh's state after the processor, as (node, latent).

        Returns:
            The normalised outputs, as (point, output). For a variable that is also an input, they
            are its change over 6 hours.
        """
        links = self.graph.mesh_to_grid
        edges = self.embed_edges("mesh2grid", links)
        messages = self.messages("mesh2grid", 0, links, edges, senders=mesh, receivers=grid)
        sums = sum_by_receiver(messages, links, grid)
        grid = grid + self.mlp("mesh2grid", "processor_nodes_0_grid_nodes", grid, sums)
        return self.mlp("mesh2grid", "decoder_nodes_grid_nodes", grid)

    def embed_edges(self, stage: str, links: Edges) -> Tensor:
        """Map each edge's length and direction, as (edge, 4), to its state, as (edge, latent)."""
        return self.mlp(stage, f"encoder_edges_{stage}", torch.as_tensor(links.features))

    def messages(
        self,
        stage: str,
        layer: int,
        links: Edges,
        edges: Tensor,
        senders: Tensor,
        receivers: Tensor,
    ) -> Tensor:
        """Return each edge's message, as (edge, latent), from its state and those of its ends."""
        ends = senders[links.senders], receivers[links.receivers]  # each (edge, latent)
        return self.mlp(stage, f"processor_edges_{layer}_{stage}", edges, *ends)

    def mlp(self, stage: str, name: str, *parts: Tensor) -> Tensor:
        """Join the parts side by side, and apply the named multilayer perceptron to each row."""
        operations = self.operations(f"{stage}_gnn/~_networks_builder/{name}", torch.cat(parts, 1))
        return deque(operations, maxlen=1).pop()  # the last, without holding the others

    def operations(self, block: str, x: Tensor) -> Iterator[Tensor]:
        """Yield the rows after each operation of a multilayer perceptron.

        Every learned function in GraphCast has this form: Linear, then SiLU and Linear for each
        hidden layer, then LayerNorm. Only the one that gives the outputs has no LayerNorm.
        """
        weights, i = self.weights, 0
        while (linear := f"{block}_mlp/~/linear_{i}") + ":w" in weights:
            if i:
                yield (x := functional.silu(x))
            yield (x := x @ weights[linear + ":w"] + weights[linear + ":b"])
            i += 1
        if (norm := f"{block}_layer_norm") + ":scale" in weights:
            scale, offset = weights[norm + ":scale"], weights[norm + ":offset"]
            yield functional.layer_norm(x, x.shape[1:], scale, offset)


def sum_by_receiver(messages: Tensor, links: Edges, receivers: Tensor) -> Tensor:
    """Add up the (edge, latent) messages that each receiver gets, in the shape of `receivers`."""
    return torch.zeros_like(receivers).index_add(0, torch.as_tensor(links.receivers), messages)
