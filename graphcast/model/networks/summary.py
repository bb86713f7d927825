"""Tabulate a network's blocks, with their shapes, parameters and operations."""

import pandas as pd

from graphcast.graph import Grid
from graphcast.model.channels import Columns
from graphcast.model.networks.interface import Architecture, Domain


def block_table(
    architecture: Architecture, columns: Columns, grid: Grid | None = None
) -> pd.DataFrame:
    """Return the result of `Model.summary`, by default on the grid of the model's resolution."""
    grid = grid or architecture.grid
    graph, last = architecture.graph(grid), architecture.layers + 1
    rows: dict[Domain, int] = {
        "grid points": grid.size,
        "mesh nodes": len(graph.mesh.nodes),
        "grid-to-mesh edges": int(graph.feeder_counts.sum()),
        "mesh edges": graph.mesh.all_edges.shape[1],
        "attended pairs": sum(int(p.attends.sum()) for p in graph.patches()) if graph.hops else 0,
        "mesh-to-grid edges": 3 * grid.size,
        "the step": 1,
        "nothing": 0,
    }
    table = pd.DataFrame(
        {
            "stage": {0: "encoder", last: "decoder"}.get(block.layer, f"layer {block.layer}"),
            "block": block.role,
            "applied_to": block.applied_to,
            "rows": rows[block.applied_to],
            "checkpoint_name": block.name,  # pandas hides the middle columns of a wide table
            "shape": " → ".join(map(str, block.widths)),
            "parameters": block.parameters,
            "operations": 2 * block.multiplications * rows[block.applied_to],
        }
        for block in architecture.blocks(columns)
    ).set_index(["stage", "block"])
    table.attrs = {"inputs": columns.input_sum, "grid": grid.shape}
    return table
