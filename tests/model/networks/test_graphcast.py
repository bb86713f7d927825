import numpy as np
import pytest
import torch

from graphcast.graph import Grid
from graphcast.model import Checkpoint, PlainGraphCast
from graphcast.model.hardware import products
from graphcast.model.networks.blocks import sum_by_receiver
from graphcast.model.networks.graphcast_architecture import GraphCastArchitecture
from graphcast.model.networks.wiring import Chunk, Wiring
from graphcast.model.signals import run_through


@pytest.mark.parametrize("cache_bytes", [0, 20_000, np.inf])
@pytest.mark.parametrize(
    ("architecture", "spacing", "rows"),
    [
        (GraphCastArchitecture(0, 0, 8, 1), 20, 2**40),
        (GraphCastArchitecture(0, 2, 12, 3, hidden_layers=3), 10, 7),
        (GraphCastArchitecture(0, 3, 8, 2), 30, 100),  # most of its nodes hear from no grid point
    ],
)
def test_fast_form_is_the_plain_function(tiny, device, architecture, spacing, rows, cache_bytes):
    channels, graph = tiny.model().channels, architecture.graph(Grid.regular(spacing))
    torch.manual_seed(0)
    shapes = architecture.weight_shapes(channels)
    weights = {name: torch.randn(shape) / shape[0] ** 0.5 for name, shape in shapes.items()}
    checkpoint = Checkpoint(architecture, channels, {k: v.numpy() for k, v in weights.items()})
    wiring = Wiring(graph, torch.device(device), rows)
    network = architecture.network(
        {k: v.to(device) for k, v in weights.items()}, channels, wiring, cache_bytes
    )

    for _ in range(2):  # the second pass reads the cache
        inputs = torch.randn(graph.grid.size, channels.input_width)
        expected = PlainGraphCast(checkpoint, graph)(inputs)
        outputs = run_through(network.given(torch.empty(0)).signals(inputs.to(device)))
        torch.testing.assert_close(outputs.cpu(), expected, atol=1e-4, rtol=0)


def test_bfloat16_stays_close_and_returns_float32(case, device):
    models = [case.model(device=device, precision=p) for p in ("float32", "bfloat16")]
    exact, rough = (model.forecast(case.weather(), steps=1).geopotential for model in models)
    error = (rough - exact) / models[0].channels.statistics.diffs_stddev.geopotential
    assert rough.dtype == np.float32
    assert 0 < np.sqrt((error**2).mean()) < 0.05


def test_bfloat16_messages_are_summed_in_float32(device):
    count = 4096  # in bfloat16, 256 + 1 is 256
    chunk = Chunk(slice(0, 1), None, None, None, None, torch.tensor([0], device=device), None)
    messages = torch.ones(count, 8, dtype=torch.bfloat16, device=device)
    assert (sum_by_receiver(messages, chunk) == count).all()


def test_chunks_have_one_size_so_that_products_have_few_shapes():
    graph = GraphCastArchitecture(0, 3, 8, 1).graph(Grid.regular(3))
    wiring = Wiring(graph, torch.device("cpu"), 100)
    for *chunks, last in wiring.encoder, wiring.mesh_chunks:
        assert {len(chunk.senders) for chunk in chunks} == {100}
        assert 0 < len(last.senders) <= 100


def test_the_decoder_computes_a_third_of_its_edges_on_an_official_grid():
    graph = GraphCastArchitecture(0, 3, 8, 1).graph(Grid.regular(3))
    chunks = Wiring(graph, torch.device("cpu"), 300).decoder
    features = torch.cat([chunk.features[chunk.feature_rows] for chunk in chunks])
    np.testing.assert_allclose(features, graph.mesh_to_grid.features, atol=1e-7)
    assert sum(len(chunk.features) for chunk in chunks) < 0.36 * len(features)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("width", [16, 160])
@pytest.mark.parametrize("onednn", [False, True])
def test_both_libraries_give_the_product(monkeypatch, width, onednn):
    monkeypatch.setattr(products, "HAS_ONEDNN", onednn)
    torch.manual_seed(0)
    rows, matrix, bias, onto = map(torch.randn, [(5, 8), (8, width), (width,), (5, width)])
    expected = rows.double() @ matrix.double() + bias + onto
    torch.testing.assert_close(products.product(rows, matrix, bias, onto), expected.float())


@pytest.mark.parametrize("width", [16, 160])
def test_a_product_in_bfloat16_has_its_addend(width):
    torch.manual_seed(0)
    rough = [torch.randn(shape).bfloat16() for shape in [(5, 8), (8, width), (width,), (5, width)]]
    expected = rough[0].double() @ rough[1].double() + rough[2] + rough[3]
    torch.testing.assert_close(products.product(*rough).double(), expected, atol=0.05, rtol=2**-7)
