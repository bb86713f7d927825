"""What the Mesh tab computes about a graph. None of it needs a model."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyvista as pv
import xarray as xr

from graphcast import probe
from graphcast.graph import Graph, Grid, MultiMesh, Neighbourhood, Place
from graphcast.model import Architecture
from graphcast.probe import shapes
from graphcast_explorer.tasks.jobs import Job

_MOST_LINKS = 9000
_LONG_CHORD = 0.1  # a longer edge has to bend with the sphere, which costs more points


@dataclass(frozen=True, eq=False)
class Links:
    """The links between the grid and the mesh in one direction, around a place."""

    arcs: pv.PolyData
    points: np.ndarray  # their ends on the grid
    nodes: np.ndarray  # their ends on the mesh
    total: int  # on the whole sphere


@dataclass(frozen=True, eq=False)
class Spread:
    """How information spreads from one node, along one set of edges."""

    arrival: np.ndarray  # the layer in which it first reaches each node
    arcs: list[tuple[int, pv.PolyData]]  # layers, with the edges that first deliver it in them
    nodes: list[pv.PolyData]  # those that it first reaches in each layer, from 0 on


@lru_cache(4)
def graph_of(architecture: Architecture | None, mesh: MultiMesh, grid: Grid) -> Graph:
    """Return the graph that links any mesh and grid by the network's rules, or by GraphCast's."""
    return replace(architecture.graph(grid), mesh=mesh) if architecture else Graph(grid, mesh, 0.6)


@lru_cache(4)
def census(graph: Graph) -> xr.Dataset:
    """Count each level's nodes and edges. It is no job, so that the first page arrives whole."""
    return probe.census(graph)


def neighbourhood(job: Job, graph: Graph, place: Place) -> Neighbourhood:
    return Neighbourhood.around(graph, *place)


def feeders(job: Job, graph: Graph) -> xr.DataArray:
    return probe.feeders(graph)


def links(job: Job, graph: Graph, place: Place) -> tuple[Links, Links]:
    """Return the encoder's links and the decoder's."""

    def ends(arcs: pv.PolyData) -> tuple[np.ndarray, np.ndarray]:
        lines = arcs.points.reshape(arcs.n_lines, -1, 3)
        return lines[:, 0], lines[:, -1]

    encoder = shapes.encoder_links(graph, place, _MOST_LINKS)
    decoder = shapes.decoder_links(graph, place, _MOST_LINKS)
    return (
        Links(encoder, *ends(encoder), int(graph.feeder_counts.sum())),
        Links(decoder, *ends(decoder)[::-1], 3 * graph.grid.size),
    )


def spread(job: Job, graph: Graph, place: Place, layers: int) -> dict[str, Spread]:
    """Return the spread on the "multi-mesh" and on the "finest" level, with shapes for `layers`."""
    reach = probe.reach(graph, place)
    shown = {"multi-mesh": "multi-mesh", "finest": "attention" if graph.hops else "finest"}
    return {
        name: _spread(graph.mesh.nodes, reach.sel(edges=own), layers) for name, own in shown.items()
    }


def _spread(xyz: np.ndarray, reach: xr.Dataset, layers: int) -> Spread:
    arrival, via = reach.layer.values, reach.via.values
    is_long = np.linalg.norm(xyz - xyz[via], axis=1) > _LONG_CHORD
    arcs, nodes = [], [shapes.dots(xyz[arrival == 0], 1.012)]
    for layer in range(1, min(layers, arrival.max()) + 1):
        reached, height = arrival == layer, 1.006 - 0.0003 * layer
        for group in filter(np.any, (reached & is_long, reached & ~is_long)):
            arcs.append((layer, shapes.arcs(xyz[via[group]], xyz[group], height)))
        nodes.append(shapes.dots(xyz[reached], height))
    return Spread(arrival, arcs, nodes)
