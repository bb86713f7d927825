import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.model import Checkpoint
from graphcast.train import Loss, Windows
from tests.probe.oracle import assert_same_step


def test_the_module_has_the_official_names_and_equals_the_forecast(case, device):
    model, weather = case.model(device=device), case.weather()
    net, forecast = model.module(weather), model.forecast(weather, steps=2)
    stored = np.load(case.folder / "params.npz")
    assert {f"params:{name}" for name in net.state_dict()} == {
        key for key in stored if key.startswith("params:")
    }
    state = net.state(weather)
    start = net.to_xarray(state).squeeze(["time", "prediction_timedelta"], drop=True)
    xr.testing.assert_allclose(start.temperature, weather.temperature[1].drop_vars("time"))
    for step in 1, 2:
        state = net(state)
        ours, expected = net.to_xarray(state), forecast.isel(prediction_timedelta=[step - 1])
        assert (state.step, ours.coords.equals(expected.coords)) == (step, True)
        assert_same_step(model, ours, expected)


def test_a_loop_of_ones_own_trains_saves_and_reloads(tiny, device, tmp_path):
    model, weather = tiny.model(device=device), tiny.weather()
    before, net = model.forecast(weather, steps=1), model.module(weather)
    loss_of, optimiser, losses = Loss(net), torch.optim.Adam(net.parameters(), 3e-3), []
    for _ in range(4):
        losses.append(0)
        for state, (truth,) in torch.utils.data.DataLoader(Windows(net, weather), batch_size=None):
            optimiser.zero_grad()
            (loss := loss_of(net(state), truth)).backward()
            optimiser.step()
            losses[-1] += loss.item()
    assert losses[-1] < 0.9 * losses[0]
    net.to_checkpoint().write(tmp_path)
    tuned = graphcast.load(tmp_path, device=device, precision="float32").forecast(weather, steps=1)
    assert_same_step(model, tuned, net.to_xarray(net(net.state(weather))))
    assert not tuned.equals(before)
    assert model.forecast(weather, steps=1).equals(before)


def test_changed_weights_lose_the_record_of_the_old_training():
    model = graphcast.load("demo")
    net = model.module("demo").requires_grad_(False)
    assert net.to_checkpoint().training_period == model.checkpoint.training_period != ""
    next(net.parameters()).mul_(2)
    assert (net.to_checkpoint().training, net.to_checkpoint().training_period) == ({}, "")


def test_an_edit_to_a_modules_weights_applies_wholly(tiny):
    """At 160 channels, products keep packed copies of their matrices."""
    size = replace(tiny.model().architecture, latent_size=160, gnn_msg_steps=1, mesh_size=1)
    channels, weather = tiny.model().channels, tiny.weather()
    model = graphcast.Model(
        Checkpoint(size, channels, size.initial_weights(channels, output_gain=1)), device="cpu"
    )
    net = model.module(weather).requires_grad_(False)
    net(start := net.state(weather))
    for weight in net.parameters():
        weight.data.mul_(1.3)
    anew = graphcast.Model(net.to_checkpoint(), device="cpu").forecast(weather, steps=1)
    assert_same_step(model, net.to_xarray(net(start)), anew)


def test_an_edit_to_a_models_weights_is_refused(tiny):
    checkpoint = tiny.model().checkpoint
    own = {name: array.copy() for name, array in checkpoint.weights.items()}
    model, name = graphcast.Model(replace(checkpoint, weights=own)), next(iter(own))
    own[name] *= 0
    assert model.checkpoint.digest == checkpoint.digest
    for one in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        with pytest.raises(ValueError, match="read-only"):
            one.checkpoint.weights[name][...] = 0
        with pytest.raises(TypeError):
            one.checkpoint.weights[name] = own[name]
        with pytest.raises(AttributeError):
            one.checkpoint = checkpoint


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_model_and_its_module_can_be_copied(tiny, twin):
    model, weather = tiny.model(precision="bfloat16"), tiny.weather()
    forecast, net = model.forecast(weather, steps=1), model.module(weather)
    xr.testing.assert_identical(twin(model).forecast(weather, steps=1), forecast)
    state = net(net.state(weather)).detach()
    assert net.to_xarray(twin(net)(twin(state))).equals(net.to_xarray(net(state)))


def test_a_module_moves_to_another_device_and_type(tiny):
    net = tiny.model(device="cpu").module(tiny.weather(), recompute=False)
    state, truths = Windows(net, tiny.weather())[0]
    loss_of, exact = Loss(net), net(state).current["temperature"]
    rounded = copy.deepcopy(net).to(torch.bfloat16)(state).current["temperature"]
    assert rounded.dtype == torch.float32
    assert 0 < (rounded - exact).std() < 0.1 * (exact - state.current["temperature"]).std()
    moved = net.to("meta")(state, probe.Hook("mesh_nodes", lambda signal: 2 * signal.values))
    assert {values.device.type for values in moved.current.values()} == {"meta"}
    assert loss_of(moved, truths[0]).is_meta


def test_windows_skip_gaps_refuse_nan_and_hand_out_copies(tiny):
    weather = tiny.weather()
    net, times = tiny.model().module(weather), weather.time.values
    assert list(Windows(net, weather.drop_isel(time=3)).times) == [times[1]]
    windows = Windows(net, weather)
    windows[0][0].current["temperature"].zero_()
    assert windows[0][0].current["temperature"].all()
    weather.temperature[-1, 0, 0, 0] = np.nan
    with pytest.raises(InputError, match="missing values from"):
        Windows(net, weather)[-1]
    with pytest.raises(InputError, match="no 42 complete frames"):
        Windows(net, weather, steps=40)
