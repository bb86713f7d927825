"""Every public computation gives the CPU's answer on another device, and strays from it nowhere."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from benchmarks.official_sizes import random_checkpoint, random_weather
from graphcast import probe
from graphcast.train import Loss, Windows, train
from graphcast.weather.variables import CYCLONE_FIELDS
from tests.accelerator import MISSING, TRAFFIC, Stray, aten, meta_with_values
from tests.commands import run
from tests.conftest import DEVICES

PLACE = 45, 7
TARGET = {"variable": "2m_temperature", "place": PLACE}


def features(model, weather):
    states = model.activations(weather, layers=1)
    return probe.Dictionary.fit(states, 8, 2, updates=3, device=model.device)


def weights_of(checkpoint):
    return xr.Dataset({n: (f"{n} values", w.ravel()) for n, w in checkpoint.weights.items()})


def changed(*changes, **options):
    return lambda model, weather: model.experiment(weather, steps=1, changes=changes, **options)


def own_loop(model, weather):
    net = model.module(weather, recompute=True)
    state, (truth,) = Windows(net, weather)[0]
    loss = Loss(net)(after := net(state), truth)
    loss.backward()
    norms = [weight.grad.norm().item() for weight in net.parameters() if weight.grad is not None]
    return net.to_xarray(after).assign(loss=loss.item(), norms=("weight", norms))


def fine_tuned(**options):
    def compute(model, weather):
        timing = {"updates": 2, "steps": 2, "rate": 1e-6, "progress": False}
        hardware = {"device": model.device, "precision": "float32"}
        return weights_of(train(weather, base=model, **timing, **hardware, **options))

    return compute


def twins_of(weather):
    runs = weather.drop_vars(["geopotential_at_surface", "land_sea_mask"]).isel(time=slice(4))
    start = weather.time.values[1]
    runs = runs.assign_coords(time=runs.time - start).rename(time="prediction_timedelta")
    return (1.001 * runs).expand_dims(time=[start])


COMPUTATIONS = {
    "forecast": lambda m, w: m.forecast(w, steps=2),
    "rollout": lambda m, w: next(m.rollout(w, watch=lambda signal: None)),
    "ensemble": lambda m, w: m.ensemble(w, steps=2, members=2),
    "ensemble, lagged": lambda m, w: m.ensemble(w, steps=1, members=2, method="lagged"),
    "trace": lambda m, w: m.trace(w),
    "messages": lambda m, w: m.messages(w, place=PLACE),
    "attention": lambda m, w: m.attention(w, place=PLACE),
    "summary": lambda m, w: m.summary(w)[["parameters", "operations"]].to_xarray(),
    "follow": lambda m, w: m.follow(w, place=PLACE),
    "loss": lambda m, w: m.loss(m.forecast(w, steps=1), w),
    "backpropagate": lambda m, w: m.backpropagate(w, steps=2),
    "trace, against another model": lambda m, w: m.trace(w, reference=m.checkpoint),
    "decode_early": lambda m, w: m.decode_early(w),
    "experiment, of the weather": changed(
        probe.Bump(PLACE, 1),
        probe.Heating(PLACE, 1),
        probe.Vortex(PLACE, 2),
        probe.Warming(1),
        probe.Butterfly(),
    ),
    "experiment, of the network": changed(
        probe.Silence([0]), probe.Skip([1]), probe.Scale([0], 2, 0.5)
    ),
    "experiment, steady": changed(probe.Bump(PLACE, 1), background="steady"),
    "experiment, patched": lambda m, w: changed(probe.Patch(w.time.values[2], 1, "both"))(m, w),
    "experiment, steered": lambda m, w: changed(probe.Steer(features(m, w), 0, 2))(m, w),
    "sensitivity": lambda m, w: m.sensitivity(w, steps=2, **TARGET),
    "attribute": lambda m, w: m.attribute(w, variable="2m_temperature", error=True),
    "optimise_initial": lambda m, w: m.optimise_initial(w, steps=1, iterations=1, rate=1e-4),
    "activations": lambda m, w: m.activations(w, site="encoder_messages"),
    "module": own_loop,
    "train": fine_tuned(),
    "train, with all extras": lambda m, w: fine_tuned(
        optimiser="soap", penalties=True, twins=twins_of(w)
    )(m, w),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("device", ["meta", *DEVICES[1:]])
@pytest.mark.parametrize("name", [name for name in COMPUTATIONS if name != "attention"])
def test_it_gives_the_cpus_answer(tiny, name, device):
    check(COMPUTATIONS[name], tiny.model, tiny.weather(), device)


ONLY_GRAPHCASTS = "messages", "follow", "experiment, of the network"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("device", ["meta", *DEVICES[1:]])
@pytest.mark.parametrize("name", [name for name in COMPUTATIONS if name not in ONLY_GRAPHCASTS])
def test_weathernext2_does_too(noisy, name, device):
    weather = noisy.weather()
    with_storms = "extras" not in name  # whose twins would have to have them
    weather = weather if with_storms else weather.drop_vars(CYCLONE_FIELDS, errors="ignore")
    check(COMPUTATIONS[name], noisy.model, weather, device)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["meta", *DEVICES[1:]])
@pytest.mark.parametrize("size", ["weathernext2-mini", "weathernext2"])
def test_a_layer_of_each_official_weathernext2_does_too(size, device):
    """With its mesh, channels, heads and hops, but on a coarse grid."""
    checkpoint = random_checkpoint(size, resolution=5.0, num_layers=1)
    model, weather = partial(graphcast.Model, checkpoint), random_weather(checkpoint)
    check(lambda m, w: m.forecast(w, steps=1), model, weather, device)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("options", "values"),
    [
        (["--place", "Paris"], 10),
        (["--out", "one.nc", "--variables", "t", "--levels", 850], 96 * 48),
        (["--out", "box.zarr", "--region", "40,50,0,10"], 40 * 9),
    ],
)
def test_only_what_is_asked_for_leaves_the_device(options, values, tmp_path, monkeypatch):
    def traffic(steps):
        TRAFFIC.clear()
        run(*command, "--steps", steps, *options)
        return np.array([TRAFFIC["cpu"], TRAFFIC["meta"]])

    monkeypatch.chdir(tmp_path)
    command = "forecast", "--model", "demo", "--data", "demo", "--device", "meta", "--overwrite"
    with meta_with_values():
        down, up = traffic(2) - traffic(1)
    extremes, rows_and_columns = 2 * 40, 3 * 48 + 6 * 96 + 2
    assert 4 * extremes < down <= 4 * (values + extremes)
    assert up < 4 * rows_and_columns + 1000  # the rest are indices; a forcing has 18,000 bytes


def check(compute, model, weather, device):
    expected = compute(model(device="cpu"), weather)
    with meta_with_values() if device == "meta" else nullcontext():
        found = compute(model(device=device), weather)
    assert list(found) == list(expected)
    for key, values in expected.items():
        scale = np.nanmax(abs(values.values), initial=0)
        np.testing.assert_allclose(found[key], values, atol=1e-3 * scale + 1e-5, err_msg=key)


def test_a_device_without_embedding_bag_is_refused_at_once(tiny, monkeypatch):
    lacking = {*MISSING, aten._embedding_bag, aten._embedding_bag_forward_only}
    monkeypatch.setattr("tests.accelerator.MISSING", lacking)
    with meta_with_values():
        with pytest.raises(graphcast.InputError, match=r"embedding_bag.*2\.10.*--device cpu"):
            tiny.model(device="meta")
        assert tiny.model(device="cpu").device.type == "cpu"


def test_every_computation_of_the_model_is_among_them():
    own = {name for name in vars(graphcast.Model) if not name.startswith("_")}
    own.remove("tune_ensemble")  # which only runs ensembles, and finds no size for random weights
    assert own <= {name.partition(",")[0] for name in COMPUTATIONS}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda values: values + torch.ones(3),
        lambda values: torch.ones(3)[values > 0],
        lambda values: values.index_select(0, torch.tensor([0])),
        lambda values: values.numpy(),
        lambda values: values.double(),
        lambda values: torch.linalg.eigh(values.diag()),
    ],
)
def test_the_stand_in_refuses_what_a_gpu_would(mistake):
    with meta_with_values():
        values = torch.as_tensor(np.arange(3, dtype="f4"), device="meta")
        assert (values * torch.tensor(2)).cpu().tolist() == [0, 2, 4]
        with pytest.raises((Stray, RuntimeError, TypeError)):
            mistake(values)
