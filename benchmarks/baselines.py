"""One pass of other implementations at an official size: the network alone, on packed inputs.

PhysicsNeMo is timed where it is installed: `pip install nvidia-physicsnemo torch-geometric`, then
`torch_scatter` and `torch_sparse`, which are built from source.
"""

import torch

from benchmarks.machine import timed
from benchmarks.official_sizes import random_checkpoint
from graphcast import Model
from graphcast.graph import Edges, Grid
from graphcast.model import PlainGraphCast


def textbook_pass(size: str, device: str | None, precision: str | None) -> float:
    model = Model(random_checkpoint(size), device=device, precision=precision)
    graph = model.architecture.graph(Grid.regular(model.architecture.resolution))
    for name in "grid_to_mesh", "mesh_to_mesh", "mesh_to_grid":  # so that no copy is timed
        senders, receivers, features = (
            torch.as_tensor(array, device=model.device)
            for array in vars(getattr(graph, name)).values()
        )
        vars(graph)[name] = Edges(senders, receivers, features.to(model.dtype))  # type: ignore[arg-type]
    network = PlainGraphCast(model.checkpoint, graph)
    network.weights = {n: w.to(model.device, model.dtype) for n, w in network.weights.items()}
    shape = graph.grid.size, model.channels.input_width
    inputs = torch.randn(shape, device=model.device, dtype=model.dtype)
    tries = 2 if model.device.type == "cpu" else 3
    return min(timed(lambda: network(inputs))[0] for _ in range(tries))


def physicsnemo_pass(size: str, device: str | None, precision: str | None) -> float:
    from physicsnemo.models.graphcast import GraphCastNet

    ours = Model(random_checkpoint(size), device=device, precision=precision)
    architecture, shape = ours.architecture, Grid.regular(ours.architecture.resolution).shape
    theirs = GraphCastNet(
        mesh_level=architecture.mesh.refinements,
        input_res=shape,
        input_dim_grid_nodes=ours.channels.input_width,
        output_dim_grid_nodes=ours.channels.output_width,
        processor_layers=architecture.layers,
        hidden_dim=architecture.latent_size,
    )
    theirs = theirs.to(dtype=ours.dtype).to(ours.device).eval()
    inputs = torch.randn(1, ours.channels.input_width, *shape, device=ours.device, dtype=ours.dtype)
    tries = 2 if ours.device.type == "cpu" else 3
    with torch.no_grad():
        return min(timed(lambda: theirs(inputs))[0] for _ in range(tries))


BASELINES = {"textbook": textbook_pass, "PhysicsNeMo": physicsnemo_pass}
