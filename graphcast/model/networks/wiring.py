"""Hold the graph's links as tensors on a device, in chunks that are processed one at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphcast.graph import Edges, Graph
from graphcast.graph.patches import Patch
from graphcast.model.hardware.products import HAS_ONEDNN


@dataclass(frozen=True, eq=False)
class Chunk:
    """A run of edges, sorted by receiver. Its first and last node may have more in other chunks."""

    nodes: slice
    edges: slice  # its place among all the edges
    senders: Tensor
    receivers: Tensor
    features: Tensor
    offsets: Tensor  # where each node's edges start within the chunk
    feature_rows: Tensor  # each edge's row of `features`, where edges share them


@dataclass(frozen=True, eq=False)
class Patches:
    """Patches of the mesh that attend in one call, padded to one size."""

    nodes: Tensor  # (patch, node)
    halos: Tensor  # (patch, halo)
    attends: Tensor  # (patch, 1, node, halo)


class Wiring:
    def __init__(self, graph: Graph, device: torch.device, rows: int) -> None:
        """Cut the graph into chunks of `rows` edges."""
        self.graph, self.grid, self.rows = graph, graph.grid, rows
        self.grid_features = torch.as_tensor(graph.grid_features, device=device)
        self.mesh_features = torch.as_tensor(graph.mesh_features, device=device)
        self.encoder = _chunks(graph.grid_to_mesh, self.rows, device)
        # Most of the decoder's products are per point, and a point has three edges.
        # A turn of 120° leaves the mesh as it is, so a chunk of whole latitude circles has each
        # edge's features three times, and embeds them once.
        circle = graph.grid.shape[1]
        points = circle * max(1, round(self.rows / circle))
        self.decoder = _chunks(graph.mesh_to_grid, 3 * points, device, share=True)

    @cached_property
    def mesh_chunks(self) -> list[Chunk]:
        """The mesh's own edges, which are built only for a network that sends along them."""
        return _chunks(self.graph.mesh_to_mesh, self.rows, self.mesh_features.device)

    @cached_property
    def patches(self) -> tuple[list[Patches], Tensor]:
        """The patches in chunks of about `rows` halo nodes, and each node's place among them."""
        # A larger patch multiplies faster, above all with oneDNN, but wastes more pairs.
        device, hops = self.mesh_features.device, self.graph.hops or 0
        steps = hops // (12 if HAS_ONEDNN and device.type == "cpu" else 24)
        size = len((patches := self.graph.patches(64 * min(3, 1 + steps)))[0].nodes)
        count, chunks = max(1, self.rows // max(len(patch.halo) for patch in patches)), []
        for first in range(0, len(patches), count):
            own = patches[first : first + count]
            halo = -(-max(len(patch.halo) for patch in own) // 16) * 16  # few shapes, and aligned
            arrays = zip(*(_padded(patch, size, halo) for patch in own), strict=True)
            chunks.append(Patches(*(torch.as_tensor(np.stack(a), device=device) for a in arrays)))
        order = np.concatenate([np.resize(patch.nodes, size) for patch in patches])
        return chunks, torch.as_tensor(np.unique(order, return_index=True)[1], device=device)


def _padded(patch: Patch, size: int, halo: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Repeat the patch's nodes up to `size`, and add nodes to its halo that none attends to."""
    rows, extra = np.arange(size) % len(patch.nodes), (0, halo - len(patch.halo))
    attends = np.pad(patch.attends[rows], [(0, 0), extra])
    return patch.nodes[rows], np.pad(patch.halo, extra), attends[None]


def _chunks(edges: Edges, rows: int, device: torch.device, share: bool = False) -> list[Chunk]:
    """Cut the edges into chunks of one size, since oneDNN keeps 1 MB of code for every shape."""
    chunks = []
    for start in range(0, len(edges.receivers), rows):
        receivers = edges.receivers[start : start + rows]
        own = slice(start, start + len(receivers))
        nodes = slice(int(receivers[0]), int(receivers[-1]) + 1)
        offsets = np.searchsorted(receivers, np.arange(nodes.start, nodes.stop))
        features, feature_rows = edges.features[own], np.arange(0)
        if share:
            features, feature_rows = _distinct(features)
        arrays = edges.senders[own], receivers, features, offsets, feature_rows
        tensors = [torch.as_tensor(array, device=device) for array in arrays]
        chunks.append(Chunk(nodes, own, *tensors))
    return chunks


def _distinct(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows, up to float32's rounding, and each row's index among them."""
    rounded = np.rint(features.astype(float) * 2**24).astype(np.int64)
    keys = rounded.view(f"V{rounded[0].nbytes}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return features[first], inverse
