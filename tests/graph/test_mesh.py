from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from graphcast import probe
from graphcast.graph import Graph, Grid, MultiMesh, to_degrees, to_xyz
from graphcast.graph.borderline import Borderline
from graphcast.graph.neighbourhood import Neighbourhood
from graphcast.model import OFFICIAL
from tests.conftest import PARITY


@pytest.mark.parametrize(
    ("size", "nodes", "edges"), [(0, 12, 60), (5, 10_242, 81_900), (6, 40_962, 327_660)]
)
def test_counts_are_the_papers(size, nodes, edges):
    graph = Graph(Grid.regular(30), MultiMesh.refined(size))
    assert len(graph.mesh.nodes) == nodes
    assert len(graph.mesh_to_mesh.senders) == edges


def test_every_edge_goes_both_ways():
    edges = Graph(Grid.regular(30), MultiMesh.refined(3)).mesh_to_mesh
    pairs = set(zip(edges.senders, edges.receivers, strict=True))
    assert len(pairs) == len(edges.senders)
    assert pairs == {(receiver, sender) for sender, receiver in pairs}


@pytest.mark.parametrize(
    ("name", "file", "other_triangles"),
    [
        ("small", "borderline_mesh5", 169),
        ("weathernext2-mini", "weathernext2/borderline_wn2_mesh5", 232),
        pytest.param("graphcast", "borderline_mesh6", 824, marks=pytest.mark.slow),
        pytest.param(
            "weathernext2", "weathernext2/borderline_wn2_mesh6", 925, marks=pytest.mark.slow
        ),
    ],
)
def test_the_official_graphs_are_deepminds_at_every_point(name, file, other_triangles):
    theirs, size = np.load(PARITY / f"{file}.npz"), OFFICIAL[name].architecture
    graph = size.graph(size.grid)
    nodes, encoder = KDTree(graph.mesh.nodes), graph.grid_to_mesh

    def points(degrees):  # not by position, since a pole has many points
        cells = (graph.grid.nearest_point(*place) for place in degrees)
        return [row * graph.grid.shape[1] + column for row, column in cells]

    expected = np.sort(graph.mesh.enclosing_triangles(graph.grid_xyz)[0])
    before, chosen = expected.copy(), points(theirs["points"])
    expected[chosen] = np.sort(nodes.query(theirs["corners"])[1])
    np.testing.assert_array_equal(np.sort(graph.mesh_to_grid.senders.reshape(-1, 3)), expected)
    assert (expected != before).any(axis=1).sum() == other_triangles

    ends = zip(points(theirs["link_points"]), nodes.query(theirs["link_nodes"])[1], strict=True)
    linked = [point in encoder.senders[encoder.receivers == node] for point, node in ends]
    assert linked == theirs["linked"].tolist()
    assert len(encoder.senders) == theirs["link_count"]
    built = graph if graph.hops else probe.build_graph(size.mesh.refinements, size.resolution)
    shown = probe.feeders(built)
    np.testing.assert_array_equal(shown, np.bincount(encoder.receivers))

    moved = np.flatnonzero((expected != before).any(axis=1))[50]
    near = Neighbourhood.around(graph, *to_degrees(graph.grid_xyz[moved]))
    assert sorted(near.triangle) == list(expected[moved])


def test_deepminds_choices_apply_to_its_own_graphs_alone():
    grid, mesh = Grid.regular(0.25), MultiMesh.refined(6)
    shifted = replace(grid, longitude=tuple(east + 0.1 for east in grid.longitude))
    assert (
        Graph(shifted, mesh).borderline == Graph(Grid.regular(1), mesh).borderline == Borderline()
    )
    wider = Graph(grid, mesh, 0.7).borderline
    assert (len(wider.triangles), wider.links) == (1938, {})


@pytest.mark.parametrize("size", [0, 1, 3, 5])
def test_triangles_enclose_their_points(size):
    mesh = MultiMesh.refined(size)
    points = np.concatenate([to_xyz(*Grid.regular(1).points()), mesh.nodes])
    corners, weights = mesh.enclosing_triangles(points)
    assert weights.min() > -1e-7
    rebuilt = np.einsum("pc,pci->pi", weights, mesh.nodes[corners])
    np.testing.assert_allclose(
        rebuilt / np.linalg.norm(rebuilt, axis=1)[:, None], points, atol=1e-9
    )


def test_areas_sum_to_the_sphere():
    grid = Grid.regular(2.5)
    assert grid.row_areas().sum() * grid.shape[1] == pytest.approx(4 * np.pi)


def test_neighbourhood_is_what_the_network_uses():
    graph = Graph(Grid.regular(5), MultiMesh.refined(3))
    near = Neighbourhood.around(graph, *to_degrees(graph.mesh.nodes[20]))

    def senders(edges, receiver):
        return sorted(edges.senders[edges.receivers == receiver])

    assert near.node == 20
    assert list(near.neighbours) == [1, 2, 3]
    assert sorted(np.concatenate(list(near.neighbours.values()))) == senders(graph.mesh_to_mesh, 20)
    assert list(near.feeders) == senders(graph.grid_to_mesh, 20)
    assert sorted(near.triangle) == senders(graph.mesh_to_grid, near.point)


def test_a_node_of_the_small_official_mesh_attends_to_a_hexagon_of_its_hops():
    size = OFFICIAL["weathernext2-mini"].architecture
    patches = size.graph(size.grid).patches(128)
    counts = np.concatenate([patch.attends.sum(1) for patch in patches])
    assert (counts.min(), counts.max()) == (1 + 5 * 16 * 17 // 2, 1 + 6 * 16 * 17 // 2)
    assert sorted(np.concatenate([patch.nodes for patch in patches])) == list(range(10_242))
