"""One pass of other implementations at an official size: the network alone, on packed inputs.

PhysicsNeMo is timed where it is installed: `pip install nvidia-physicsnemo torch-geometric`, then
`torch_scatter` and `torch_sparse`, which are built from source. So is WeatherNext 2 in
`transformers`, by the example in its documentation: `pip install transformers`.
"""

import torch

from benchmarks.machine import timed
from benchmarks.official_sizes import random_checkpoint
from graphcast import Model
from graphcast.graph import Edges, Grid
from graphcast.model import OFFICIAL, PlainGraphCast
from graphcast.model.hardware.devices import pick_device, pick_precision

_BANDWIDTHS = {5: 2577, 6: 10_273}  # of the official meshes' attention, by their refinements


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


def transformers_pass(size: str, device: str | None, precision: str | None) -> float:
    from transformers import WeatherNext2Config, WeatherNext2ForWeatherForecasting

    architecture, task = OFFICIAL[size].architecture, OFFICIAL[size].columns.task
    sizes, grid, on = vars(architecture), architecture.grid, pick_device(device)
    config = WeatherNext2Config(
        graph_config={"hidden_size": architecture.latent_size},
        hidden_size=architecture.latent_size,
        intermediate_size=sizes["feed_forward_size"],
        num_hidden_layers=architecture.layers,
        num_attention_heads=sizes["num_heads"],
        mesh_splits=architecture.mesh.refinements,
        attention_k_hop=sizes["attention_k_hop"],
        num_grid_to_mesh_edges=int(architecture.graph(grid).feeder_counts.sum()),
        attention_bandwidth=(band := _BANDWIDTHS[architecture.mesh.refinements]),
        grid_latitudes=grid.shape[0],
        grid_longitudes=grid.shape[1],
        input_variables=task.input_variables,
        target_variables=task.target_variables,
    )
    like: dict = {"device": on, "dtype": pick_precision(precision or "float32")}
    theirs = WeatherNext2ForWeatherForecasting(config).to(**like).eval()
    blocks = -(-config.num_mesh_nodes // band)
    inputs = {
        "grid_features": torch.randn(1, config.num_grid_input_channels - 3, *grid.shape, **like),
        "global_features": torch.randn(1, config.num_mesh_input_channels - 3, **like),
        "attention_mask": torch.ones(blocks, 1, band, 3 * band, dtype=torch.bool, device=on),
        "noise": torch.randn(1, config.noise_channels, **like),
    }
    with torch.no_grad():
        return min(timed(lambda: theirs(**inputs))[0] for _ in range(2 if on.type == "cpu" else 3))


BASELINES = {
    "GraphCast": {"textbook": textbook_pass, "PhysicsNeMo": physicsnemo_pass},
    "WeatherNext 2": {"transformers": transformers_pass},
}
