import numpy as np
import pytest
import torch
import xarray as xr

from graphcast import InputError
from graphcast.graph import Grid
from graphcast.model.module import Module
from graphcast.probe import Hook, influence
from graphcast.train import Loss, Windows

PLACE = 44, 30


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(
    ("variable", "level"), [("u_component_of_wind", 500), ("total_precipitation_6hr", None)]
)
def test_gradients_agree_with_finite_differences(case, device, steps, variable, level):
    model, weather = case.model(device=device), case.weather().isel(time=[0, 1])
    gradient = model.sensitivity(weather, steps=steps, variable=variable, level=level, place=PLACE)

    def value(inputs):
        field = model.forecast(inputs, steps=steps)[variable][0, -1]
        field = field.sel(level=level) if level else field
        return field.sel(latitude=PLACE[0], longitude=PLACE[1], method="nearest").item()

    random = np.random.default_rng(0)
    for name, frame in (
        ("temperature", 0),
        ("10m_v_component_of_wind", 1),
        ("u_component_of_wind", 1),
    ):
        spread = gradient[f"{name}_stddev"]
        # Mostly uphill, since a random direction changes the value by little more than rounding.
        push = (
            np.sign(gradient[name]) * random.uniform(-0.3, 1, gradient[name].shape) * 0.1 * spread
        )
        push = push.where(push.time == weather.time[frame], 0).reset_coords(drop=True)
        up, down = (value(weather.assign({name: weather[name] + s * push})) for s in (1, -1))
        assert up > down  # else a gradient of zero would push nothing, and agree
        assert (gradient[name] * push).sum().item() == pytest.approx((up - down) / 2, rel=0.01)


def test_the_gradient_of_the_change_lacks_only_the_value_that_is_passed_on(tiny):
    target = {"variable": "temperature", "level": 850, "place": PLACE}
    whole, change = (
        tiny.model().sensitivity(tiny.weather(), change=c, **target) for c in (False, True)
    )
    passed_on = whole - change
    assert abs(passed_on).sum().to_dataarray().sum() == pytest.approx(1)
    assert passed_on.temperature[1].sel(level=850, latitude=45, longitude=37) == pytest.approx(1)


def test_influence_ranks_by_gradient_times_spread():
    gradient = xr.Dataset({"a": ("x", [3, 4]), "b": ("x", [0, 1])}, {"a_stddev": 1, "b_stddev": 10})
    assert influence(gradient).to_series().to_dict() == {"b": 10, "a": 5}
    assert list(influence(gradient)["variable"]) == ["b", "a"]


def test_sensitivity_runs_in_float32(tiny):
    ours, exact = (
        tiny.model(precision=p).sensitivity(tiny.weather(), variable="2m_temperature", place=PLACE)
        for p in ("bfloat16", "float32")
    )
    xr.testing.assert_allclose(ours, exact)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"variable": "snow"}, "does not forecast snow"),
        ({"variable": "temperature"}, "a level among"),
        ({"variable": "2m_temperature", "level": 500}, "no level"),
    ],
)
def test_impossible_targets_are_refused(tiny, target, message):
    with pytest.raises(InputError, match=message):
        tiny.model().sensitivity(tiny.weather(), place=PLACE, **target)


@pytest.mark.parametrize("target", ["mean", "error", "error in a region"])
def test_a_regions_mean_and_the_error_agree_with_finite_differences(tiny, device, target):
    model, weather, box = tiny.model(device=device), tiny.weather(), (0, 60, 300, 60)
    region, error = None if target == "error" else box, target != "mean"
    gradient = model.sensitivity(weather, steps=2, variable="t2m", region=region, error=error)

    def value(inputs):
        field = model.forecast(inputs, steps=2)["2m_temperature"][0, -1].astype(float)
        field = (field - weather["2m_temperature"][3]) ** 2 if error else field
        south, north = field.latitude >= 0, field.latitude <= 60
        inside = south & north & ((field.longitude >= 300) | (field.longitude <= 60))
        areas = xr.DataArray(Grid.of(field).row_areas(), dims="latitude") * (inside | (not region))
        return field.weighted(areas).mean().item() ** (0.5 if error else 1)

    push = (0.2 * np.sign(gradient.temperature)).reset_coords(drop=True)
    inputs = weather.isel(time=[0, 1])
    up, down = (value(inputs.assign(temperature=inputs.temperature + s * push)) for s in (1, -1))
    assert gradient.target_value == pytest.approx(value(inputs), rel=1e-5)
    assert (gradient.temperature * push).sum().item() == pytest.approx((up - down) / 2, rel=0.01)


def test_an_error_needs_the_truth(tiny):
    with pytest.raises(InputError, match="needs the true weather at 2020-03-05"):
        tiny.model().sensitivity(tiny.weather(), steps=20, variable="t2m", error=True)


@pytest.mark.parametrize("recomputes", [False, True])
def test_contributions_are_what_weakening_the_messages_costs(tiny, device, recomputes, monkeypatch):
    monkeypatch.setattr(Module, "recomputes", lambda _: recomputes)
    model, weather = tiny.model(device=device), tiny.weather()
    found = model.attribute(weather, steps=2, variable="u10", place=PLACE)
    for part, step, layer in ("encoder", 1, 0), ("processor", 1, 2), ("decoder", 2, 4):
        own = found[part].sel(step=step, **({"layer": layer} if part == "processor" else {}))
        signs = torch.tensor(np.sign(own.values).reshape(-1, 1), device=device)

        def value(size, part=part, step=step, layer=layer, signs=signs):
            def scale(signal):
                return signal.values * (1 + size * signs[signal.rows] * (signal.step == step))

            runs = model.experiment(
                weather, steps=2, changes=Hook(f"{part}_messages", scale, layer)
            )
            field = runs["10m_u_component_of_wind"][1, 0, -1]
            return field.sel(latitude=PLACE[0], longitude=PLACE[1], method="nearest").item()

        assert abs(own).sum().item() == pytest.approx((value(0.01) - value(-0.01)) / 0.02, rel=0.02)
    assert np.count_nonzero(found.decoder.sel(step=2)) == 3
    finest = abs(found.processor).where(found.mesh_level == 2).sum() / abs(found.processor).sum()
    assert found.share_by_level.sel(edge_level=2) == pytest.approx(finest.item(), rel=1e-4)
    assert found.share_by_layer.sum() == pytest.approx(1)


def test_an_optimised_input_lowers_the_loss_that_it_reports(tiny, device):
    model, weather = tiny.model(device=device), tiny.weather()
    better = model.optimise_initial(weather, steps=2, iterations=4, rate=0.1)
    net = model.module(weather)
    truths = Windows(net, weather, 2)[0][1]
    before, after = (
        Loss(net).of_rollout([net], net.state(start), truths).item() for start in (weather, better)
    )
    assert better.loss[[0, -1]] == pytest.approx([before, after], rel=1e-4)
    assert after < 0.9 * before
    assert better.land_sea_mask.equals(weather.land_sea_mask)
    water = better.specific_humidity
    assert (water >= weather.specific_humidity.clip(max=0)).all()
