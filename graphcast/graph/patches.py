"""Find which nodes attend to which, a patch of the mesh at a time.

A node attends to all within some hops. Neighbours attend to nearly the same nodes, so attention
for a compact patch is one small dense product with its halo, of which a mask keeps most.
"""

from dataclasses import dataclass

import numpy as np

from graphcast.graph.mesh import MultiMesh


@dataclass(frozen=True, eq=False)
class Patch:
    nodes: np.ndarray
    halo: np.ndarray  # all that any of its nodes attends to, themselves included
    attends: np.ndarray  # (node, halo)


def patches(mesh: MultiMesh, hops: int, size: int) -> list[Patch]:
    """Cut the mesh into patches of `size` nodes, a multiple of 64, and a last one with the rest."""
    links = mesh.finest_links
    # Six for every node: one that has only five repeats its last.
    own = np.minimum(links.indptr[:-1] + np.arange(6)[:, None], links.indptr[1:] - 1)
    neighbours = links.indices[own]
    found = []
    for nodes in _halved(mesh.nodes, np.arange(len(mesh.nodes)), size):
        halo = mesh.within(hops, nodes)
        found.append(Patch(nodes, halo, _within(neighbours, nodes, halo, hops, size)))
    return found


def _halved(xyz: np.ndarray, nodes: np.ndarray, size: int) -> list[np.ndarray]:
    """Halve the nodes along their longest axis, until each part has at most `size`."""
    if len(nodes) <= size:
        return [nodes]
    centred = xyz[nodes] - xyz[nodes].mean(axis=0)
    # Along x, y or z, and rounded, so that every machine cuts alike.
    along = centred[:, centred.var(axis=0).round(9).argmax()].round(9)
    ordered, half = nodes[np.argsort(along, kind="stable")], size * (-(-len(nodes) // size) // 2)
    return _halved(xyz, ordered[:half], size) + _halved(xyz, ordered[half:], size)


def _within(
    neighbours: np.ndarray, nodes: np.ndarray, halo: np.ndarray, hops: int, size: int
) -> np.ndarray:
    """Return a (node, halo) mask of the pairs within `hops`, by spreading one bit per node."""
    place = np.full(neighbours.shape[1], len(halo))  # one last row stands for all that is outside
    place[halo] = np.arange(len(halo))
    reached = np.zeros((len(halo) + 1, size), bool)
    reached[place[nodes], np.arange(len(nodes))] = True
    bits, around = np.packbits(reached, axis=1).view(np.uint64), place[neighbours[:, halo]]
    for _ in range(hops):
        bits[:-1] |= np.bitwise_or.reduce(bits.take(around, axis=0))
    return np.unpackbits(bits[:-1].view(np.uint8), axis=1, count=len(nodes)).T.astype(bool, "C")
