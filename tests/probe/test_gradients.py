import numpy as np
import pytest
import xarray as xr

from graphcast import InputError
from graphcast.probe import influence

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
