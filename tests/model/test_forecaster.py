import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from graphcast.weather.times import HOUR
from tests.conftest import TESTS


def test_layout_is_weatherbench(tiny):
    forecast = tiny.model().forecast(tiny.weather(), ["2020-02-29T06", "2020-02-29"], steps=3)
    assert forecast.temperature.dims == (
        "time",
        "prediction_timedelta",
        "level",
        "latitude",
        "longitude",
    )
    assert list(forecast.time.dt.hour) == [0, 6]
    assert list(forecast.prediction_timedelta.values / HOUR) == [6, 12, 18]
    assert forecast.temperature.units == "K"
    assert forecast.model == "era5_task"


def test_rollout_yields_the_same_forecast(tiny, device):
    model, weather = tiny.model(device=device), tiny.weather()
    steps = xr.concat(list(model.rollout(weather, steps=3)), "prediction_timedelta")
    xr.testing.assert_identical(steps, model.forecast(weather, steps=3))


def test_two_frames_are_enough_and_stay_untouched(tiny):
    two = tiny.weather().isel(time=[0, 1])
    forecast = tiny.model().forecast(two, steps=4)
    xr.testing.assert_equal(forecast, tiny.model().forecast(tiny.weather(), steps=4))
    xr.testing.assert_equal(two, tiny.weather().isel(time=[0, 1]))


def test_one_model_serves_two_grids(tiny):
    model, weather = tiny.model(), tiny.weather()
    shifted = weather.assign_coords(longitude=weather.longitude - 7)
    model.forecast(weather, steps=1)
    xr.testing.assert_equal(
        model.forecast(shifted, steps=1), tiny.model().forecast(shifted, steps=1)
    )


def test_device_defaults_to_cuda_where_there_is_one(tiny):
    assert tiny.model().device.type == ("cuda" if torch.cuda.is_available() else "cpu")


def test_a_step_leaves_no_tensor_on_the_host(tiny):
    """The meta device stands in for a GPU: mixing it with the CPU fails in the same way."""
    from graphcast.model.frames import to_frame

    model, weather = tiny.model(device="meta"), tiny.weather()
    stepper = model._stepper_on(model.graph(weather).grid)
    frames = (to_frame(weather.isel(time=i), model.device) for i in (0, 1))
    state = stepper.step(stepper.start(*frames, weather.time.values[1]))
    assert {tensor.device.type for tensor in state.current.values()} == {"meta"}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"device": "cuda:99"}, "no device"), ({"precision": "half"}, "precision")],
)
def test_unknown_hardware_is_refused(tiny, options, message):
    with pytest.raises(graphcast.InputError, match=message):
        tiny.model(**options)


@pytest.mark.parametrize("steps", [0, -1, 2.5, 10**6])
def test_steps_out_of_range_are_refused(tiny, steps):
    with pytest.raises(graphcast.InputError, match="1 to 1460 steps"):
        tiny.model().forecast(tiny.weather(), steps=steps)


def test_nan_forecast_stops(tiny):
    checkpoint = tiny.model().checkpoint
    broken = replace(checkpoint, weights={k: np.nan * v for k, v in checkpoint.weights.items()})
    with pytest.raises(graphcast.InputError, match="NaN at step 1"):
        graphcast.Model(broken).forecast(tiny.weather())


def test_parity_needs_only_torch_numpy_scipy_and_xarray():
    absent = (
        "netCDF4 h5netcdf zarr dask fsspec tqdm click panel matplotlib hypothesis playwright "
        "requests filelock cfgrib"
    )
    script = (
        f"import sys, pytest; sys.modules.update(dict.fromkeys({absent.split()}));"
        "sys.exit(pytest.main(['-q', 'tests/test_parity.py', '-k', 'forecast or activations']))"
    )
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=TESTS.parent,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout
