import numpy as np
import pytest

from graphcast.graph import Graph, Grid, MultiMesh, to_degrees, to_xyz
from graphcast.graph.neighbourhood import Neighbourhood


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
    ("spacing", "size", "encoder", "slack", "decoder"),
    [(1, 5, 101_892, 0, 195_480), (0.25, 6, 1_618_746, 10, 3_114_720)],
)
def test_grid_links_at_official_sizes(tiny, spacing, size, encoder, slack, decoder):
    fraction = tiny.model().architecture.radius_query_fraction_edge_length
    graph = Graph(Grid.regular(spacing), MultiMesh.refined(size), fraction)
    assert abs(len(graph.grid_to_mesh.senders) - encoder) <= slack
    assert len(graph.mesh_to_grid.senders) == decoder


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
