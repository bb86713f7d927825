import numpy as np
import pytest

from graphcast import InputError, probe
from graphcast.graph import to_xyz
from tests.conftest import require


def test_the_census_and_feeders_add_up_to_graphcast_smalls_graph():
    graph = probe.build_graph(5, 1)
    census, feeders = probe.census(graph), probe.feeders(graph)
    assert (census.nodes[-1], census.edges.sum(), feeders.sum()) == (10_242, 81_900, 101_892)
    assert (census.nodes - census.edges / 2 + census.triangles == 2).all()
    assert census.mean_km[0] == pytest.approx(6371 * np.arctan(2))
    assert abs(feeders.node_latitude[feeders.values.argmax()]) > 88


def test_reach_is_what_repeated_message_passing_gives():
    graph = probe.build_graph(3, 10)
    reach = probe.reach(graph, (10, 20))
    for name, levels in ("multi-mesh", range(4)), ("finest", [3]):
        edges = np.concatenate([graph.mesh.edges(level) for level in levels])
        found = reach.sel(edges=name)
        told = np.arange(642) == graph.mesh.nearest_node(10, 20)
        for layer in range(26):
            np.testing.assert_array_equal(found.layer <= layer, told)
            told[edges[told[edges[:, 0]], 1]] = True
        assert (found.layer - found.layer[found.via.values] == (found.layer > 0)).all()


@pytest.mark.parametrize(
    ("mesh", "spacing", "message"),
    [(7, 1, "0 to 6"), (2, 0.1, "0.25° or more"), (2, 7, "divides 180°"), (2, 0, "0.25° or more")],
)
def test_graphs_past_the_limits_are_refused(mesh, spacing, message):
    with pytest.raises(InputError, match=message):
        probe.build_graph(mesh, spacing)


def test_drawn_links_are_the_graphs():
    require("pyvista")
    from graphcast.probe import shapes

    graph = probe.build_graph(2, 10)
    assert shapes.encoder_links(graph, (0, 0)).n_lines == len(graph.grid_to_mesh.senders)
    assert shapes.decoder_links(graph, (0, 0)).n_lines == 3 * graph.grid.size
    few = shapes.encoder_links(graph, (0, 0), most=40)
    assert 20 < few.n_lines <= 40
    assert (few.points @ to_xyz(0, 0) > 0.7).all()
