import torch

from graphcast.graph import Grid
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from graphcast.model.step import Step


def test_a_layers_cost_counts_the_real_mesh():
    one, two = (GraphCastArchitecture(0, 4, 1, layers) for layers in (1, 2))
    graph = one.graph(Grid.regular(30))
    first, second = (a.cost(graph.grid.size, 1, torch.float32).multiplications for a in (one, two))
    assert second - first == 2 * len(graph.mesh_to_mesh.senders) + 5 * len(graph.mesh.nodes)


def test_the_stated_sites_are_those_that_a_step_signals(case):
    model = case.model()
    signalled = {(s.site, s.layer) for s in Step.of(model, case.weather()).signals()}
    stated = model.architecture.sites.items()
    assert signalled == {(site, layer) for site, layers in stated for layer in layers}
