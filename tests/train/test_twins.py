"""Twin runs, the penalties and the SOAP optimiser."""

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.graph import Grid
from graphcast.model.loss import Loss
from graphcast.model.rollout import State
from graphcast.train import train
from graphcast.train.soap import Soap
from graphcast.weather.times import LEAD, STEP
from tests.train.test_loop import drifting_waves

SMALL = {"latent": 16, "layers": 2, "steps": 1, "device": "cpu"}


def fading_twins(weather):
    """Runs with a constant added, of which half is lost in each step."""
    twins, left = [], xr.DataArray([1, 1, 0.5], {LEAD: np.arange(-1, 2) * STEP})
    for time, size in zip(
        weather.time[1:-1], np.random.default_rng(0).normal(size=99), strict=False
    ):
        control = weather.sel(time=time + left[LEAD]).drop_vars("time")
        twins.append((control + size * left).expand_dims(time=[time.values]))
    return xr.concat(twins, "time")


@pytest.mark.slow
def test_twins_teach_a_response_that_the_weather_does_not_show():
    weather, left = drifting_waves(), {}
    for name, twins in ("with", fading_twins(weather)), ("without", None):
        model = graphcast.Model(
            train(weather, twins=twins, updates=300, rate=0.01, optimiser="soap", **SMALL)
        )
        runs = model.experiment(weather, steps=1, changes=probe.Add(xr.Dataset({"dye": 0.8})))
        left[name] = runs.dye.diff("run").mean().item() / 0.8
    assert left["with"] == pytest.approx(0.5, abs=0.06)
    assert abs(left["without"] - 0.5) > 0.12


def test_misfitting_twins_and_other_settings_are_refused(tmp_path):
    weather = drifting_waves(8)
    twins, options = fading_twins(weather), {"updates": 1, **SMALL}
    for wrong, message in (
        (twins.rename(dye="ink"), "they lack dye"),
        (twins.isel({LEAD: [1, 2]}), "from -6 h"),
        (twins.isel(latitude=slice(3)), "their grid"),
        (twins.where(twins.latitude > 0), "missing values"),
        (twins.assign_coords(time=twins.time + 99 * STEP), "training period"),
    ):
        with pytest.raises(InputError, match=message):
            train(weather, twins=wrong, **options)
    train(weather, twins=twins, optimiser="soap", out=tmp_path / "model", **options)
    with pytest.raises(InputError, match=r"differs in its twins, optimiser \(soap"):
        train(weather, out=tmp_path / "model", **options)


def test_soap_solves_a_badly_conditioned_fit_and_resumes_exactly():
    random = torch.Generator().manual_seed(0)
    inputs = torch.randn(300, 64, 1, generator=random)
    inputs = inputs + 0.02 * torch.randn(300, 64, 6, generator=random)
    targets = inputs @ torch.randn(6, 3, generator=random)

    def fitted(kind, pause=None):
        weight = torch.zeros(6, 3, requires_grad=True)
        optimiser = kind([{"params": [weight], "weight_decay": 0}])
        for update in range(300):
            if update == pause:
                state, optimiser = optimiser.state_dict(), kind([{"params": [weight]}])
                optimiser.load_state_dict(state)
            optimiser.zero_grad()
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - update / 300)
            (loss := (inputs[update] @ weight - targets[update]).square().mean()).backward()
            optimiser.step()
        return loss.item()

    assert fitted(Soap, pause=45) == fitted(Soap) < fitted(torch.optim.AdamW) / 10


def soap_steps(gradients, cuts=()):
    """Return the change that each gradient makes to a matrix which is stored in parts."""
    parts = [part.clone() for part in torch.zeros(gradients.shape[1:]).tensor_split(cuts)]
    optimiser = Soap([{"params": parts, "weight_decay": 0, "lr": 1}], [(parts, 0)])
    weights = [torch.cat(parts)]
    for gradient in gradients:
        for part, own in zip(parts, gradient.tensor_split(cuts), strict=True):
            part.grad = own
        optimiser.step()
        weights.append(torch.cat(parts))
    return torch.stack(weights).diff(dim=0)


def test_soap_treats_a_matrix_in_parts_as_the_whole():
    gradients = torch.randn(12, 6, 4, generator=torch.Generator().manual_seed(0))
    assert torch.equal(soap_steps(gradients, (1, 3)), soap_steps(gradients))


def test_soap_takes_steps_of_adams_size_for_gradients_of_rank_one():
    random = torch.Generator().manual_seed(0)
    left, right = (torch.randn(40, *shape, generator=random) for shape in ((32, 1), (1, 64)))
    in_new_bases = soap_steps(left @ right)[1:]
    assert in_new_bases.square().mean((1, 2)).max() < 1


def test_soap_resumes_from_the_stored_state_of_separate_parts():
    parts = [torch.zeros(2, 3), torch.zeros(1, 3)]
    for part in parts:
        part.grad = torch.ones_like(part)
    groups = [{"params": parts, "weight_decay": 0, "lr": 1}]
    (apart := Soap(groups)).step()
    before, joined = torch.cat(parts), Soap(groups, [(parts, 0)])
    joined.load_state_dict(apart.state_dict())
    joined.step()
    assert torch.cat(parts).sum() < before.sum()


def test_penalties_cost_noise_and_negative_water_but_not_smooth_errors(tiny):
    model, grid = tiny.model(device="cpu"), Grid.of(tiny.weather())
    plain, strict = (Loss(model.module(tiny.weather()), flag) for flag in (False, True))
    checkered = torch.tensor(np.indices(grid.shape).sum(0).reshape(-1, 1) % 2 * 2.0 - 1).float()

    def cost(name, error):
        state = State({}, {name: error}, None, None)
        losses = (
            loss.of_rollout([lambda s: s], state, [{name: 0 * error}]) for loss in (strict, plain)
        )
        return (next(losses) / next(losses)).item()

    assert cost("2m_temperature", checkered**2) == pytest.approx(1)
    assert cost("2m_temperature", checkered) > 20
    assert cost("total_precipitation_6hr", checkered**2) == pytest.approx(1)
    assert cost("total_precipitation_6hr", -(checkered**2)) == pytest.approx(11, rel=1e-4)


def test_the_penalties_keep_members_from_spreading_by_their_global_means(noisy):
    net = noisy.model(device="cpu").module(noisy.weather())
    east = torch.tensor(np.radians(net.graph.grid.points()[1]), dtype=torch.float32)[:, None]

    def extra_cost(pattern):
        """The truth lies between the two members, where their fair CRPS is zero."""
        pair = [State({}, {"2m_temperature": sign * pattern}, None, None) for sign in (1, -1)]
        return Loss(net, penalties=True)(pair, {"2m_temperature": 0 * pattern}).item()

    scale = net.model.channels.output_scale("2m_temperature").item()
    assert extra_cost(0 * east + 2) == pytest.approx(2 / scale, rel=1e-4)
    assert extra_cost(2 * east.sin()) == pytest.approx(0, abs=1e-5)
