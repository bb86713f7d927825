import numpy as np
import pytest
import xarray as xr

from graphcast import InputError, probe
from graphcast.model import Step
from graphcast.model.noise import Draw


@pytest.mark.parametrize(("steps", "moved"), [(1, [0]), (None, [0, 1])])
def test_a_shift_is_added_to_the_members_own_noise(noisy, steps, moved):
    model, weather = noisy.model(), noisy.weather()
    runs = model.experiment(weather, steps=2, changes=probe.ShiftNoise(2, -1.5, steps), seed=3)
    size = model.architecture.noise_size
    noise = np.array([Draw(3)(runs.time.values[0], step, size) for step in (1, 2)])
    noise[moved, 2] -= 1.5
    expected = model.forecast(weather, steps=2, changes=probe.Noise(noise))
    xr.testing.assert_equal(runs.temperature.sel(run="experiment", drop=True), expected.temperature)


def test_each_values_effect_is_that_of_its_experiment(noisy):
    model, weather = noisy.model(), noisy.weather()
    found = probe.noise_effects(Step.of(model, weather), by=2)
    assert found.sizes["noise_value"] == model.architecture.noise_size
    runs = model.experiment(weather, steps=1, changes=probe.ShiftNoise(1, 2))
    for name, expected in probe.effect(runs).squeeze().items():
        np.testing.assert_allclose(found[name].sel(noise_value=1), expected, rtol=1e-6)
    assert len(np.unique(found.temperature[:, 0])) == found.sizes["noise_value"]


@pytest.mark.parametrize("settings", [(999,), (-1,), (0.5,), (0, np.nan), (0, 1, 0)])
def test_an_impossible_shift_is_refused(noisy, settings):
    with pytest.raises(InputError, match="Expected"):
        noisy.model().forecast(noisy.weather(), steps=1, changes=probe.ShiftNoise(*settings))


def test_graphcast_has_no_noise_to_shift(tiny):
    with pytest.raises(InputError, match="noise"):
        probe.noise_effects(Step.of(tiny.model(), tiny.weather()))
