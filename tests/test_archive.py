import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import pytest
import xarray as xr

import graphcast
from graphcast import InputError, probe
from graphcast.model.channels import Channels
from graphcast.weather.axes import LEAD
from tests.commands import run
from tests.conftest import TESTS, require

require("zarr", "filelock", "click")

from graphcast import archive
from graphcast.archive import StoredForecast

pytestmark = pytest.mark.usefixtures("home")


def stored(model, weather, start=1, change=None):
    return StoredForecast(model, model.fit(weather), weather.time.values[start], change)


def passes_to_reach(forecast, steps):
    outputs = []
    assert list(forecast.extend(steps, lambda s: outputs.append(s.part == "output")))[-1] == steps
    return sum(outputs)


def contents(forecast):
    return xr.concat([forecast.frame(n + 1) for n in range(forecast.steps)], LEAD)


@pytest.mark.parametrize("stop_at", [1, 2])
@pytest.mark.parametrize("change", [None, probe.Bump((40, 20), radius_km=3000), probe.Skip(1)])
def test_a_cancelled_forecast_continues_exactly_and_then_opens_at_once(case, change, stop_at):
    model, weather = case.model(), case.weather()
    assert list(islice(stored(model, weather, change=change).extend(4), stop_at + 1))[-1] == stop_at
    assert passes_to_reach(stored(case.model(), weather, change=change), 4) == 4 - stop_at
    again = stored(case.model(), weather, change=change)
    assert passes_to_reach(again, 3) == 0
    expected = model.experiment(weather, steps=4, changes=change or ()).isel(run=1, drop=True)
    xr.testing.assert_equal(contents(again), expected)


def test_a_forecast_of_format_1_is_found_and_continued(tiny, home):
    shutil.unpack_archive(TESTS / "formats/stored_forecast_1.zip", home / "forecasts")
    forecast = stored(tiny.model(device="cpu"), tiny.weather())
    assert passes_to_reach(forecast, 2) == 1
    expected = tiny.model().forecast(tiny.weather(), steps=2)
    xr.testing.assert_allclose(contents(forecast), expected, rtol=1e-4, atol=1e-4)


def test_a_kept_trace_of_format_1_opens(tiny, home):
    for name in "stored_forecast_1", "stored_trace_1":
        shutil.unpack_archive(TESTS / f"formats/{name}.zip", home / "forecasts")
    kept = stored(tiny.model(device="cpu"), tiny.weather()).trace(1)
    expected = tiny.model().trace(tiny.weather(), tiny.weather().time.values[1])
    xr.testing.assert_allclose(kept, expected, rtol=1e-4, atol=1e-4)


def test_whatever_changes_the_forecast_changes_the_key(tiny):
    model, weather = tiny.model(), tiny.weather()
    checkpoint, statistics = model.checkpoint, model.channels.statistics

    def nudged(name):
        other = weather.copy(deep=True)
        other[name].values.flat[0] += 0.25
        return other

    models = [
        tiny.model(precision="bfloat16"),
        graphcast.Model(
            replace(checkpoint, weights={k: 2 * v for k, v in checkpoint.weights.items()})
        ),
        *(
            graphcast.Model(
                replace(
                    checkpoint,
                    channels=Channels(
                        model.channels.task, replace(statistics, **{name: 2 * table})
                    ),
                )
            )
            for name, table in vars(statistics).items()
        ),
    ]
    weathers = [
        weather,
        nudged("temperature"),
        nudged("land_sea_mask"),
        weather.assign_coords(time=weather.time + (weather.time[1] - weather.time[0]).values),
        weather.assign_coords(longitude=weather.longitude + 1),
    ]
    forecasts = [
        *(stored(other, weather) for other in models),
        *(stored(model, other) for other in weathers),
        *(stored(model, weather, change=probe.Skip(n)) for n in (1, 2)),
    ]
    assert len({forecast.path for forecast in forecasts}) == len(forecasts)
    renamed = graphcast.Model(checkpoint, "another name", precision="float32")
    assert stored(renamed, weather.isel(time=[0, 1])).path == stored(model, weather).path


def test_two_who_want_one_forecast_compute_it_once(tiny):
    forecasts = [stored(tiny.model(), tiny.weather()) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(passes_to_reach, forecasts, (5, 5))) == 5


def test_old_forecasts_make_room_unless_they_are_in_use(tiny, monkeypatch):
    model, weather = tiny.model(), tiny.weather()
    frame = 4 * 13 * 24 * model.channels.output_width
    monkeypatch.setenv("GRAPHCAST_FORECAST_GB", f"{4.5 * frame / 1e9:.9f}")
    in_use = stored(model, weather, 1)
    passes_to_reach(in_use, 2)
    passes_to_reach(stored(model, weather, 2), 2)
    with pytest.raises(InputError, match="GRAPHCAST_FORECAST_GB leaves room for 2 steps"):
        passes_to_reach(stored(model, weather, 3), 3)
    assert stored(model, weather, 2).steps == 2
    passes_to_reach(stored(model, weather, 3), 2)
    assert [stored(model, weather, n).steps for n in (1, 2, 3)] == [2, 0, 2]
    assert "forecasts  1," in run("cache", "clear", "forecasts")
    assert contents(in_use).temperature.notnull().all()


def test_a_full_disk_is_found_before_any_step(tiny, tmp_path, monkeypatch):
    usage = archive.shutil.disk_usage(tmp_path)._replace(free=500_000)
    monkeypatch.setattr("shutil.disk_usage", lambda _: usage)
    monkeypatch.setattr("graphcast.model.rollout.Stepper.step", None)
    with pytest.raises(InputError, match="The disk leaves room for 0 steps"):
        passes_to_reach(stored(tiny.model(), tiny.weather()), 1)
    inputs = "--model", tiny.folder, "--data", tiny.folder / "input.nc"
    assert "room for 4 steps" in run("forecast", *inputs, "--out", tmp_path / "f.nc", fails=True)
