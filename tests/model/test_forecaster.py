import os
import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr

import graphcast
from benchmarks.official_sizes import random_checkpoint, random_weather
from graphcast.model import OFFICIAL
from graphcast.model.hardware.devices import pick_precision
from graphcast.model.rollout import Stepper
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


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_step_leaves_no_tensor_on_the_host(tiny, precision):
    """The meta device stands in for a GPU. It has no values, so waiting for one fails too."""
    from graphcast.model.frames import to_frame

    model, weather = tiny.model(device="meta", precision=precision), tiny.weather()
    stepper = model._steppers.on(model.graph(weather).grid, model.name)
    frames = (to_frame(weather.isel(time=i), model.device) for i in (0, 1))
    state = stepper.step(stepper.start(*frames, weather.time.values[1]))
    assert {(t.device.type, t.dtype) for t in state.current.values()} == {("meta", torch.float32)}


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
    assert "skipped" not in run.stdout  # which is what a test does that lacks a package


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_forecast_repeats_exactly_whatever_is_cached(case, device, precision, monkeypatch):
    forecasts = []
    for cache in 0, 30_000, 2**30, 2**30:
        monkeypatch.setattr("graphcast.model.stepper_cache.spend", lambda *_, c=cache: (100, c))
        forecasts.append(
            case.model(device=device, precision=precision).forecast(case.weather(), steps=2)
        )
        xr.testing.assert_identical(forecasts[-1], forecasts[0])


def test_a_rollout_keeps_no_frame_and_is_not_changed_through_one(tiny):
    model, weather = tiny.model(), tiny.weather()
    frames = model.rollout(weather, steps=2)
    first = next(frames)
    first["2m_temperature"][:] = 0
    values = weakref.ref(first.temperature.values.base)
    del first
    xr.testing.assert_equal(
        next(frames), model.forecast(weather, steps=2).isel(prediction_timedelta=[1])
    )
    assert values() is None


def test_a_rollout_frees_the_earlier_frame_before_the_processor(tiny, monkeypatch):
    earlier, is_freed, begin = [], [], Stepper.begin

    def noting(stepper, state):
        earlier.append(weakref.ref(state.previous["temperature"]))
        return begin(stepper, state)

    def watch(signal):
        if (signal.site, signal.layer) == ("mesh_nodes", 0):
            is_freed.append(earlier[-1]() is None)

    monkeypatch.setattr(Stepper, "begin", noting)
    list(tiny.model().rollout(tiny.weather(), steps=3, watch=watch))
    assert is_freed == [True] * 3


@pytest.mark.parametrize(
    ("device", "capability", "expected"),
    [
        ("cuda", (9, 0), torch.bfloat16),
        ("cuda", (7, 5), torch.float32),
        ("mps", None, torch.float32),
        ("cpu", None, torch.float32),
    ],
)
def test_bfloat16_is_the_default_where_a_gpu_has_it(monkeypatch, device, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert pick_precision(None, torch.device(device)) == expected
    assert pick_precision("float32", torch.device(device)) == torch.float32


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", OFFICIAL)
def test_the_benchmarks_weather_starts_a_forecast(size):
    small = {"mesh_num_splits": 1, "num_layers": 1, "feed_forward_size": 8}
    if OFFICIAL[size].architecture.has_messages:
        small = {"mesh_size": 1, "gnn_msg_steps": 1}
    checkpoint = random_checkpoint(size, resolution=10, latent_size=12, **small)
    forecast = graphcast.Model(checkpoint).forecast(random_weather(checkpoint), steps=1)
    assert forecast.temperature.std() > 1
