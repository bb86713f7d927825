"""GraphCast's network as the paper writes it, with no tricks: the oracle for the fast one."""

import torch
from torch.nn import functional


def forward(weights, graph, layers, inputs, record=None):
    """Normalised (point, input) -> normalised (point, output). `layers` is a count or a list."""

    def block(gnn, name, *parts):
        prefix = f"{gnn}_gnn/~_networks_builder/{name}"
        x, i = torch.cat(parts, dim=1), 0
        while (linear := f"{prefix}_mlp/~/linear_{i}") + ":w" in weights:
            x = (functional.silu(x) if i else x) @ weights[linear + ":w"] + weights[linear + ":b"]
            i += 1
        if (norm := f"{prefix}_layer_norm") + ":scale" in weights:
            x = functional.layer_norm(
                x, x.shape[1:], weights[norm + ":scale"], weights[norm + ":offset"]
            )
        return x

    def embed(gnn, links):
        return block(gnn, f"encoder_edges_{gnn}", torch.as_tensor(links.features))

    def interact(gnn, layer, kind, links, edges, senders, receivers):
        ends = senders[links.senders], receivers[links.receivers]
        messages = block(gnn, f"processor_edges_{layer}_{gnn}", edges, *ends)
        if record is not None:
            record.append(messages)
        sums = torch.zeros_like(receivers).index_add(0, torch.as_tensor(links.receivers), messages)
        update = block(gnn, f"processor_nodes_{layer}_{kind}_nodes", receivers, sums)
        return receivers + update, edges + messages

    blank = functional.pad(
        torch.as_tensor(graph.mesh_features).to(inputs), (inputs.shape[1] - 3, 0)
    )
    grid = block("grid2mesh", "encoder_nodes_grid_nodes", inputs)
    mesh = block("grid2mesh", "encoder_nodes_mesh_nodes", blank)
    links = graph.grid_to_mesh
    mesh, _ = interact("grid2mesh", 0, "mesh", links, embed("grid2mesh", links), grid, mesh)
    grid = grid + block("grid2mesh", "processor_nodes_0_grid_nodes", grid)

    edges = embed("mesh", graph.mesh_to_mesh)
    for layer in range(layers) if isinstance(layers, int) else layers:
        mesh, edges = interact("mesh", layer, "mesh", graph.mesh_to_mesh, edges, mesh, mesh)

    links = graph.mesh_to_grid
    grid, _ = interact("mesh2grid", 0, "grid", links, embed("mesh2grid", links), mesh, grid)
    return block("mesh2grid", "decoder_nodes_grid_nodes", grid)
