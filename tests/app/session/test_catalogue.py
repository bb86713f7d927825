"""From the demo to official models and cloud weather, against the buckets in miniature."""

import asyncio
import threading

import numpy as np
import pytest

import graphcast
from benchmarks.official_sizes import random_checkpoint
from tests.app.driving import open_tab, plotted, press, run_forecast, wait_for_plot
from tests.buckets import ERA5, NEW_YEAR, SMALL, as_sample, made_up, made_up_statistics, write_model
from tests.conftest import require
from tests.pins import launch_pinned, pin, sha256

require("panel", "playwright")

from playwright.sync_api import expect

from graphcast_explorer import Explorer


def test_nothing_is_downloaded_until_it_is_asked_for(buckets):
    state = Explorer(model="small").state
    assert [download.title for download in state.missing] == [
        "GraphCast_small",
        "DeepMind's ERA5 sample",
    ]
    state.model = "GraphCast_operational"
    assert (state.data, state.run, buckets.sent) == ("HRES analysis (cloud)", None, [])
    state.download()
    assert (state.run.model.name, state.init) == (
        "GraphCast_operational",
        np.datetime64("2022-01-01"),
    )
    assert not buckets.paths("GraphCast_small")


def test_another_case_keeps_the_download_that_both_need(buckets):
    buckets.seconds = 0.2

    async def visit():
        state = Explorer().state
        state.case = graphcast.CASES["eunice"]
        state.download()
        state.case = graphcast.CASES["ian"]
        while not state.run:
            await asyncio.sleep(0.05)
        return state.init

    assert asyncio.run(asyncio.wait_for(visit(), 60)) == np.datetime64("2022-09-25")


def test_only_usable_initial_times_are_offered(tiny):
    weather = tiny.weather()
    weather.temperature[1] = np.nan
    state = Explorer(tiny.model(), weather).state
    np.testing.assert_array_equal(state.times, weather.time[3:])
    weather.temperature[4] = weather.temperature[2] = np.nan
    assert "temperature has missing values" in Explorer(tiny.model(), weather).state.problem


def test_a_case_gives_way_to_another_choice(buckets):
    graphcast.load("small")
    explorer = Explorer()
    state = explorer.state
    state.case = graphcast.CASES["ian"]
    assert (state.model, state.variable, state.steps) == (
        "GraphCast_small",
        "mean_sea_level_pressure",
        20,
    )
    assert explorer.views["Forecast"].projection == "Region"
    state.init = np.datetime64("2022-09-26", "ns")
    assert (state.case, explorer.views["Forecast"].projection) == ("", "Robinson")
    state.model = "demo"
    assert (state.data, state.problem) == ("demo (simulated)", "")


def test_truth_is_read_when_looked_at_and_off_the_event_loop(buckets, monkeypatch):
    graphcast.load("small")
    read, readers = graphcast.weather.sources.formats._read, set()

    def noting(*arguments):
        readers.add(threading.current_thread())
        return read(*arguments)

    monkeypatch.setattr(graphcast.weather.sources.formats, "_read", noting)

    async def visit():
        explorer = Explorer("small", "wb2-era5")
        explorer.state.steps = 4
        explorer.state.start()
        while explorer.state.running:
            await asyncio.sleep(0.05)
        assert explorer.state.computed == 4
        assert len(buckets.paths(f"{ERA5}/geopotential/")) == 2
        buckets.sent.clear()
        explorer.tabs.active = 2
        while explorer.state.results.is_working:
            await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(visit(), 60))
    assert buckets.paths() == buckets.paths(f"{ERA5}/geopotential/")
    assert len(buckets.sent) == 4
    assert readers
    assert threading.current_thread() not in readers


def test_offline_a_field_that_was_never_read_costs_only_its_truth(buckets):
    graphcast.load("small")
    explorer = Explorer("small", "wb2-era5")
    explorer.state.steps = 2
    explorer.state.start()
    buckets.unplug()
    explorer.tabs.active = 2
    errors = explorer.views["Errors"]
    assert "not in the cache" in errors.problem.text
    assert errors.figure.frames["left"].visible
    assert not errors.display.remark.text


def rmse_in_decametres(geopotential, truth):
    """On the 1° grid, weighted by the cells' areas."""
    areas = np.diff(np.sin(np.radians(np.arange(-90.5, 91).clip(-90, 90))))
    squares = ((geopotential - truth).astype(float) ** 2).mean(axis=1)
    return np.sqrt(np.average(squares, weights=areas)) / 98.0665


@pytest.mark.slow
def test_one_button_leads_from_the_demo_to_a_full_size_forecast(
    page, launch, buckets, tmp_path, monkeypatch
):
    statistics = made_up_statistics()
    write_model(random_checkpoint("small", statistics), tmp_path / "small.npz")
    pin(monkeypatch, {SMALL: sha256(tmp_path / "small.npz")})
    weather = made_up(statistics, NEW_YEAR[1:], 1.0)
    as_sample(weather).to_netcdf(tmp_path / "sample.nc")
    buckets.replaced = {
        "GraphCast_small": tmp_path / "small.npz",
        "dataset/": tmp_path / "sample.nc",
    }
    buckets.faults = {"dataset/": "cut off"}
    page.goto(launch_pinned(launch))
    expect(page.get_by_text("Copernicus terms")).to_contain_text("276 MB. Weights: CC BY 4.0")
    assert not buckets.sent
    press(page, "Get the real GraphCast")
    expect(page.locator(".problem:visible")).to_contain_text("the transfer broke off")
    buckets.faults = {}
    press(page, "Download 131 MB")
    expect(page.get_by_text("35,979,347 parameters")).to_be_visible()
    expect(page.get_by_text("A multi-mesh of 10,242 nodes")).to_be_visible()
    assert buckets.bytes_sent("params/") == (tmp_path / "small.npz").stat().st_size > 140e6
    open_tab(page, "Errors")
    page.set_default_timeout(120_000)
    run_forecast(page, "6 hours", 1)
    ours, persistence = plotted(page, "root-mean-square", "rmse")[::2]
    wait_for_plot(page, "Truth, 1 Jan 2022 12:00")

    # From the weather as it was before it was uploaded, and scored without the library.
    forecast = graphcast.load("small").forecast(weather, NEW_YEAR[2], 1)
    predicted = forecast.geopotential.sel(level=500).values.squeeze()
    initial, truth = weather.geopotential.sel(level=500, time=NEW_YEAR[2:4]).values
    assert ours == pytest.approx([rmse_in_decametres(predicted, truth)], rel=1e-3)
    assert persistence == pytest.approx([rmse_in_decametres(initial, truth)], rel=1e-3)


@pytest.mark.slow
def test_a_famous_case_and_then_any_date(page, launch, buckets):
    page.goto(launch_pinned(launch) + "/?tab=Forecast")
    wait_for_plot(page, "initial state")
    page.get_by_label("Famous case").select_option(label="Hurricane Ian")
    expect(page.locator(".waiting_screen").get_by_text("Licence: CC BY 4.0")).to_be_visible()
    assert not buckets.sent
    press(page, "Download 145 MB")
    wait_for_plot(page, "Sea-level pressure: initial state at 25 Sep 2022 00:00")
    expect(page.get_by_text("Landfall in Florida")).to_be_visible()
    page.locator(".day input:visible").click()
    page.get_by_label("September 27, 2022").click()
    wait_for_plot(page, "initial state at 27 Sep 2022 00:00")
    page.get_by_label("UTC", exact=True).select_option(label="12:00")
    wait_for_plot(page, "initial state at 27 Sep 2022 12:00")
    run_forecast(page, "1 day", 4)
    (image,) = plotted(page, "+24 h forecast for 28 Sep 2022 12:00", "image")
    expected = graphcast.load("small").forecast("wb2-era5", "2022092712", 4)
    highest = expected.mean_sea_level_pressure[0, -1].max() / 100
    assert np.nanmax(image) == pytest.approx(highest, abs=1)
