"""The loss in parts and its gradient through time, against `train.Loss` and plain autograd."""

import numpy as np
import pytest
import torch

from graphcast import InputError
from graphcast.model.frames import to_frame
from graphcast.train import Loss


def truth_at(model, weather, time):
    fields = weather[model.channels.outputs].sel(level=list(model.channels.task.pressure_levels))
    return to_frame(fields.sel(time=time), torch.device("cpu"))


def test_the_terms_add_up_to_the_training_loss(case):
    model, weather = case.model(device="cpu"), case.weather()
    net, found = model.module(weather), model.loss(model.forecast(weather, steps=3), weather)
    state = net.state(weather)
    for lead in range(3):
        state = net(state).detach()
        truth = truth_at(model, weather, state.time)
        assert found.loss[0, lead] == pytest.approx(Loss(net)(state, truth).item(), rel=1e-4)
        of_one = Loss(net)(state, {"temperature": truth["temperature"]}).item()
        terms = found.terms[0, lead].where(found.output_name == "temperature")
        assert terms.sum() == pytest.approx(of_one, rel=1e-4)
    assert found.area_weight.sum() == pytest.approx(1)
    low, high = found.level_weight.sel(output=["temperature 850", "temperature 500"])
    assert low / high == pytest.approx(850 / 500)


def test_a_variable_without_a_truth_is_left_out(tiny):
    model, weather = tiny.model(), tiny.weather()
    forecast = model.forecast(weather, steps=1)
    whole, part = (model.loss(forecast, w) for w in (weather, weather.drop_vars("2m_temperature")))
    assert part.terms.sel(output="2m_temperature").isnull().all()
    np.testing.assert_allclose(
        part.loss, whole.loss - whole.terms.sel(output="2m_temperature").sum()
    )


def test_a_forecast_that_is_not_the_models_is_refused(tiny):
    model, weather = tiny.model(), tiny.weather()
    forecast = model.forecast(weather, steps=1)
    for other, why in (
        (forecast.drop_vars("temperature"), "lacks temperature"),
        (forecast.isel(level=[0]), "levels"),
        (model.ensemble(weather, steps=1, members=2), "Select one `number`"),
    ):
        with pytest.raises(InputError, match=why):
            model.loss(other, weather)
    with pytest.raises(InputError, match="needs the true weather"):
        model.loss(forecast, weather.isel(time=slice(2)))


def test_the_gradient_through_time_is_autograds(case):
    model, weather = case.model(device="cpu"), case.weather()
    net, names = model.module(weather), model.channels.task.weather_inputs
    states = [net.state(weather)]
    for name in names:
        states[0].current[name].requires_grad_()
    for _ in range(3):
        states.append(net(states[-1]))
    loss = Loss(net)(states[-1], truth_at(model, weather, states[-1].time))
    scales, expected = [model.channels.output_scale(name) for name in names], []
    for state in states:
        gradients = torch.autograd.grad(loss, [state.current[n] for n in names], retain_graph=True)
        scaled = [(g.numpy() * scale).ravel() for g, scale in zip(gradients, scales, strict=True)]
        expected.append(np.linalg.norm(np.concatenate(scaled)))
    found = model.backpropagate(weather, steps=3)
    np.testing.assert_allclose(found.gradient_size, expected, rtol=1e-3)
    assert found.loss == pytest.approx(loss.item(), rel=1e-4)
