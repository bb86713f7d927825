import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import graphcast
from graphcast import InputError, Model, probe
from graphcast.model import OFFICIAL, Checkpoint, PlainGraphCast, PlainWeatherNext2, Step
from graphcast.model.networks import weathernext2_config
from graphcast.model.networks.wiring import Wiring
from graphcast.model.signals import run_through

CONFIGS = {  # the file, and DeepMind's numbers of arrays, parameters, inputs and outputs
    "weathernext2-mini": ("WeatherNextCyclones_Mini", 376, 56_684_133, 183, 101),
    "weathernext-cyclones": ("WeatherNextCyclones", 480, 183_780_965, 183, 101),
    "weathernext2": ("WeatherNext2", 488, 183_785_575, 187, 103),
}


def resized(checkpoint, **sizes):
    architecture, random = replace(checkpoint.architecture, **sizes), np.random.default_rng(1)
    weights = {
        name: random.standard_normal(shape, np.float32) / max(shape[0], 16) ** 0.5
        for name, shape in architecture.weight_shapes(checkpoint.channels).items()
    }
    return Checkpoint(architecture, checkpoint.channels, weights)


@pytest.mark.parametrize("rows", [2**40, 100])
@pytest.mark.parametrize(
    "sizes",
    [
        {"mesh_num_splits": 0, "attention_k_hop": 9, "num_heads": 1, "radius_fraction": 1.0},
        {"latent_size": 128, "attention_k_hop": 3, "encoder_divisor": 3.0},  # with wide heads
        {"mesh_num_splits": 3, "latent_size": 15, "num_heads": 5, "attention_k_hop": 12},
        {"noise_size": 3, "conditioning_size": 5, "edge_size": 40, "feed_forward_size": 7},
    ],
)
def test_other_sizes_are_saved_and_read_and_give_the_plain_networks_answer(
    noisy, sizes, rows, tmp_path
):
    (checkpoint := resized(noisy.model().checkpoint, **sizes)).write(tmp_path / "model")
    model = graphcast.load(tmp_path / "model", device="cpu")
    assert model.checkpoint.digest == checkpoint.digest
    assert model.channels.loss_weights == checkpoint.channels.loss_weights

    step, cpu = Step.of(model, noisy.weather()), torch.device("cpu")
    weights, wiring = checkpoint.tensors(cpu, torch.float32), Wiring(step.graph, cpu, rows)
    network = model.architecture.network(weights, model.channels, wiring, 0)
    with torch.no_grad():
        fast = run_through(network.given(step.noise()).signals(step.inputs()))
    plain = PlainWeatherNext2(checkpoint, step.graph)(step.inputs(), step.noise())
    assert plain.std() > 0.1
    np.testing.assert_allclose(fast, plain, rtol=0, atol=2e-5)


@pytest.mark.parametrize("name", CONFIGS)
def test_an_official_configuration_gives_the_official_model(shared_data, name):
    title, *counts = CONFIGS[name]
    design = OFFICIAL[name]
    shapes = design.architecture.weight_shapes(design.columns)
    weights = {key: np.broadcast_to(np.float32(0), shape) for key, shape in shapes.items()}
    content = (shared_data / "weathernext2_configs" / f"{title}.json").read_bytes()
    architecture, channels = weathernext2_config.parse(content, weights)

    assert architecture == design.architecture
    assert architecture.weight_shapes(channels) == shapes
    sizes = len(shapes), architecture.parameter_count(channels)
    assert [*sizes, channels.input_width, channels.output_width] == counts
    assert channels.fills == {"sea_surface_temperature": pytest.approx(269.48, abs=0.005)}
    assert channels.sigmoid_offsets == {"cyclone_exists_gaussian_unit_mode": -2}
    assert channels.loss_weight("geopotential") == (1 if "mini" in name else 0.5)
    config = graphcast.cloud.downloads.CONFIGS[title]
    assert not config.fault(shared_data / "weathernext2_configs" / f"{title}.json")


def test_the_summary_adds_up_and_counts_the_attended_pairs(noisy):
    model = noisy.model()
    table = model.summary(noisy.weather())
    assert table.parameters.sum() == sum(w.size for w in model.checkpoint.weights.values())
    pairs = np.load(noisy.folder / "expected_graph.npz")["attended"].sum()
    assert table.loc[("layer 2", "attend"), ["rows", "operations"]].tolist() == [pairs, 128 * pairs]


def test_float32_is_the_default_even_where_graphcast_takes_bfloat16(noisy, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "graphcast.model.forecaster.pick_precision", lambda name, *_: asked.append(name)
    )
    Model(noisy.model().checkpoint), Model(graphcast.load("demo").checkpoint)
    assert [asked[2], asked[-1]] == ["float32", None]


@pytest.mark.filterwarnings("ignore:Torch finds no")
def test_bfloat16_stays_near(noisy):
    rough = noisy.model(precision="bfloat16", device="cpu")
    ours, exact = (m.forecast(noisy.weather(), steps=1).temperature for m in (rough, noisy.model()))
    assert 0 < abs(ours - exact).max() < 0.2 * rough.channels.output_scale("temperature").max()


def test_a_change_reaches_as_far_as_the_hops_allow_and_no_further(noisy):
    model, weather = Model(resized(noisy.model().checkpoint, num_layers=1)), noisy.weather()
    bump = probe.Bump((0, 7), 5, 100)
    runs = model.experiment(weather, steps=1, changes=bump).vertical_velocity.squeeze()
    differs = (runs[0] != runs[1]).any("level")
    graph = model.graph(weather)
    changed = differs.copy(data=bump.on(graph.grid).reshape(graph.grid.shape) > 0)
    assert 10 < differs.sum() < differs.size / 2
    np.testing.assert_array_equal(probe.reachable_points(graph, changed, 1), differs)


def without(key):
    return lambda text: text.replace(key, "other")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:1000], "config.json is no configuration of WeatherNext 2"),
        (lambda text: json.dumps({"hidden_size": 768}), "it lacks 'root'"),
        (without("attention_k_hop"), "it lacks 'attention_k_hop'"),
        (without("sigmoid"), "the activation other is no sigmoid"),
        (without("'2m_temperature'"), "mean lacks 2m_temperature"),
    ],
)
def test_a_broken_configuration_is_refused_with_its_cause(noisy, tmp_path, spoil, message):
    shutil.copy(noisy.folder / "params.npz", tmp_path)
    (tmp_path / "config.json").write_text(spoil((noisy.folder / "config.json").read_text()))
    with pytest.raises(InputError, match=message):
        graphcast.load(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_configuration_reads_alike_however_it_was_saved(noisy, tmp_path, encoding):
    shutil.copy(noisy.folder / "params.npz", tmp_path / "own.npz")
    with pytest.raises(InputError, match=r"need their configuration.*config\.json"):
        graphcast.load(tmp_path / "own.npz")
    content = json.loads((noisy.folder / "config.json").read_bytes())
    (tmp_path / "mine.json").write_text(json.dumps(content, indent=1), encoding, newline="\r\n")
    model = graphcast.load(tmp_path / "own.npz", stats=tmp_path / "mine.json")
    assert model.checkpoint.digest == noisy.model().checkpoint.digest


def test_a_plain_network_refuses_the_others_checkpoint(noisy, tiny):
    for network, case in (PlainGraphCast, noisy), (PlainWeatherNext2, tiny):
        with pytest.raises(InputError, match="Expected a checkpoint of"):
            network(case.model().checkpoint, case.model().graph(case.weather()))
