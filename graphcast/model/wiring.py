"""Hold a graph as tensors on a device, cut into chunks that are processed one at a time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from graphcast.graph import Edges, Graph


@dataclass(frozen=True, eq=False)
class Chunk:
    """All the edges into a run of consecutive nodes."""

    nodes: slice
    senders: Tensor
    receivers: Tensor
    features: Tensor
    offsets: Tensor  # where each node's edges start within the chunk
    edges: slice  # its place among all the edges


class Wiring:
    def __init__(self, graph: Graph, device: torch.device, rows: int | None = None) -> None:
        """Cut the graph into chunks of about `rows` edges, or by default into a single chunk."""
        self.graph, self.grid = graph, graph.grid
        self.rows = rows or 2**40
        self.grid_features = torch.as_tensor(graph.grid_features, device=device)
        self.mesh_features = torch.as_tensor(graph.mesh_features, device=device)
        nodes = len(graph.mesh.nodes)
        self.encoder = _chunks(graph.grid_to_mesh, nodes, self.rows, device)
        self.processor = _chunks(graph.mesh_to_mesh, nodes, self.rows, device)
        # Most of the decoder's products are per point, and a point has three edges.
        self.decoder = _chunks(graph.mesh_to_grid, graph.grid.size, 3 * self.rows, device)


def _chunks(edges: Edges, node_count: int, rows: int, device: torch.device) -> list[Chunk]:
    starts = np.searchsorted(edges.receivers, np.arange(node_count + 1))
    cuts = np.unique([0, *edges.receivers[rows::rows], node_count]).tolist()
    chunks = []
    for first, last in pairwise(cuts):
        own = slice(starts[first], starts[last])
        offsets = starts[first:last] - starts[first]
        arrays = edges.senders[own], edges.receivers[own], edges.features[own], offsets
        senders, receivers, features, starts_of = (
            torch.as_tensor(a, device=device) for a in arrays
        )
        chunks.append(Chunk(slice(first, last), senders, receivers, features, starts_of, own))
    return chunks
