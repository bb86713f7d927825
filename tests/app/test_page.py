"""Every tab of the demo, in Chromium."""

import re

import numpy as np
import pytest

import graphcast
from tests.app.driving import (
    PLOTS,
    choose,
    coloured,
    eventually,
    go_to,
    open_tab,
    pixels,
    play_through,
    plotted,
    press,
    run_forecast,
    wait_for_plot,
)
from tests.conftest import ERA5_MODEL, require

require("panel", "playwright")

from playwright.sync_api import expect

from graphcast.plot import MESH_LEVELS
from graphcast_explorer.plots.scenery import ENCODER_LINKS, GRID
from graphcast_explorer.style import PICK


@pytest.fixture
def demo(page, address):
    page.goto(address)
    page.locator(".stage canvas").wait_for()
    return page


@pytest.fixture
def opened(page, address):
    """Straight to a tab, which spares drawing the globe in software."""

    def opened(tab):
        page.goto(f"{address}/?tab={tab}")
        page.locator(".view .toolbar:visible").first.wait_for()
        return page

    return opened


def test_mesh_levels_and_grid_switch_on_and_off(demo):
    def count(colour):
        return len(coloured(pixels(demo.locator(".stage")), colour))

    expect(demo.get_by_text("This weather is simulated")).to_be_visible()
    eventually(lambda: all(count(colour) > 300 for colour in MESH_LEVELS[1:3]))
    press(demo, "L1")
    eventually(lambda: count(MESH_LEVELS[1]) == 0)
    assert count(MESH_LEVELS[2]) > 300
    before = count(GRID)
    demo.get_by_role("checkbox").last.check()
    eventually(lambda: count(GRID) > before + 1500)


@pytest.mark.slow
def test_turning_the_globe_and_picking_a_node(demo):
    stage = demo.locator(".stage")
    box = stage.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    pixels_per_degree = 0.48 * min(box["width"], box["height"]) * np.pi / 180
    demo.mouse.move(x, y)
    demo.mouse.down()
    demo.mouse.move(x - 20 * pixels_per_degree, y + 22.6 * pixels_per_degree, steps=4)
    demo.mouse.up()
    expect(demo.locator(".picked")).not_to_contain_text("Node")  # a drag is no click

    demo.mouse.click(x, y)  # now over one of the icosahedron's corners, in England
    expect(demo.locator(".picked")).to_contain_text("at 52.6°N 0.0°E")
    for level in range(4):
        expect(demo.locator(".picked")).to_contain_text(f"5 neighbours on level {level}")
    for colour in ENCODER_LINKS, PICK:
        eventually(lambda colour=colour: len(coloured(pixels(stage), colour)) > 30)
        middle = coloured(pixels(stage), colour).mean(axis=0)
        assert np.hypot(*(middle - (box["width"] / 2, box["height"] / 2))) < 30

    open_tab(demo, "Forecast")
    expect(demo.get_by_text(re.compile(r"At 5\d\.\d°N 0\.\d°[EW]: 5\d\d\.\d dam"))).to_be_visible()


def test_forecast_is_drawn_and_plays(opened):
    demo = opened("Forecast")
    wait_for_plot(demo, "Geopotential height at 500 hPa: initial state at 10 Jan 2010 12:00")
    run_forecast(demo, "2 days", 8)
    choose(demo, "variable", "Temperature")
    choose(demo, "level", "850 hPa")
    (image,) = plotted(
        demo, "Temperature at 850 hPa: +48 h forecast for 12 Jan 2010 12:00", "image"
    )
    expected = (
        graphcast.load("demo").forecast("demo", steps=8).temperature.sel(level=850)[0, -1] - 273.15
    )
    assert np.nanmin(image) == pytest.approx(expected.min(), abs=1)
    assert np.nanmax(image) == pytest.approx(expected.max(), abs=1)

    play_through(demo, 12, 30)
    demo.get_by_role("slider", name="Lead").press("Home")
    wait_for_plot(demo, "Temperature at 850 hPa: initial state")


def test_frames_appear_as_they_come_and_cancel_keeps_them(opened):
    demo = opened("Forecast")
    wait_for_plot(demo, "initial state")
    demo.get_by_label("Length").select_option(label="15 days")
    press(demo, "Run forecast")
    demo.get_by_text(re.compile(r"Running: [1-9]")).wait_for()
    demo.get_by_role("button", name="Cancel").first.dispatch_event("click")
    steps = int(demo.get_by_text("Stopped:").inner_text().split()[1])
    assert 0 < steps < 60
    wait_for_plot(demo, f"+{6 * steps} h forecast")
    demo.wait_for_url(re.compile("planned="))
    demo.reload()
    expect(demo.get_by_text(f"Stopped: {steps} of 60 steps")).to_be_visible()
    expect(
        demo.get_by_role("button", name=f"Stopped at {steps} of 60 steps. Go on")
    ).to_be_enabled()


def test_errors_are_the_librarys(opened):
    demo = opened("Errors")
    expect(demo.get_by_text("Run the forecast to see how its error grows")).to_be_visible()
    run_forecast(demo, "2 days", 8)
    forecast = graphcast.load("demo").forecast("demo", steps=8)
    candidates = (
        forecast,
        graphcast.persistence("demo", forecast),
        graphcast.climatology_forecast("demo", forecast),
    )
    scores = [
        graphcast.score(c, "demo", "demo").geopotential.sel(level=500, region="global")
        for c in candidates
    ]
    rmse, acc = (
        plotted(demo, "root-mean-square", "rmse"),
        plotted(demo, "anomaly correlation", "acc"),
    )
    np.testing.assert_allclose(rmse, [s.sel(metric="rmse") / 98.0665 for s in scores], rtol=1e-3)
    np.testing.assert_allclose(acc[:2], [s.sel(metric="acc") for s in scores[:2]], rtol=1e-3)

    titles = (
        "Forecast +48 h, 12 Jan",
        "Truth, 12 Jan 2010 12:00",
        "Forecast − truth, 12 Jan 2010 12:00",
    )
    predicted, truth, difference = (plotted(demo, title, "image")[0] for title in titles)
    assert np.nanstd(difference) > 0.1
    np.testing.assert_allclose(predicted - truth, difference, atol=0.01)


@pytest.mark.slow
def test_layers_follow_layer_quantity_and_step(demo):
    def shown(title):
        expect(demo.locator(".globe .title:visible")).to_contain_text(title)
        eventually(
            lambda: (
                len(np.unique(pixels(demo.locator(".stage:visible")).reshape(-1, 3), axis=0)) > 30
            )
        )
        return pixels(demo.locator(".stage:visible")), demo.locator(
            ".globe .bar:visible"
        ).inner_text()

    open_tab(demo, "Layers")
    press(demo, "Nodes")
    first, limits = shown("State response after the encoder")
    trace = graphcast.load("demo").trace("demo")
    np.testing.assert_allclose(
        plotted(demo, "by layer", "y")[-1], trace.response.median("node"), rtol=1e-3
    )

    go_to(demo, "8")
    last, last_limits = shown("after layer 8")
    assert last_limits == limits
    assert (first != last).any(axis=2).mean() > 0.05
    choose(demo, "quantity", "Update")
    shown("Update response after layer 8")
    choose(demo, "quantity", "Channel")
    choose(demo, "channel", "5")
    shown("Channel 5 after layer 8")
    run_forecast(demo, "1 day", 4)
    expect(demo.get_by_text("Step 4, to")).to_contain_text("11 Jan 2010 12:00")


@pytest.mark.slow
def test_messages_are_drawn_and_the_camera_stays_as_layers_change(opened):
    demo = opened("Layers")
    press(demo, "Messages")
    go_to(demo, "2")
    expect(demo.locator(".equation")).to_contain_text("[5,100 × 128]")
    stage = demo.locator(".stage:visible")
    choose(demo, "mesh_level", "Each level")
    eventually(lambda: all(len(coloured(pixels(stage), c, 20)) > 10 for c in MESH_LEVELS[1:4]))
    (table,) = plotted(demo, "Mean message response", "image")
    expected = graphcast.probe.messages_by_level(graphcast.load("demo").trace("demo"))
    np.testing.assert_allclose(10**table, expected.T.values.ravel(), rtol=1e-3)

    stage.hover()
    demo.mouse.wheel(0, -900)
    eventually(lambda: pixels(stage)[5, 5].max() < 200)  # the globe now fills the corner
    press(demo, "Play layers")
    expect(demo.locator(".globe .title:visible")).to_contain_text("layer 4")
    press(demo, "Pause")
    assert pixels(stage)[5, 5].max() < 200
    go_to(demo, "Encoder")
    expect(demo.locator(".globe .title:visible")).to_contain_text("Encoder messages into")
    press(demo, "Nodes")
    choose(demo, "quantity", "Components")
    eventually(lambda: len(np.unique(pixels(stage).reshape(-1, 3), axis=0)) > 5000)


@pytest.mark.slow
def test_the_enlarged_globe_takes_half_of_a_projector(page, address):
    page.goto(f"{address}/?stop=processor&presenting=1")
    expect(page.locator(".globe .title:visible")).to_contain_text("The strongest messages")
    go_to(page, "Decoder")
    expect(page.locator(".globe .title:visible")).to_contain_text("Decoder messages into")
    stage = page.locator(".stage:visible")
    eventually(lambda: np.prod(pixels(stage).shape[:2]) >= 1280 * 720 / 2)


@pytest.mark.slow
def test_a_bump_is_the_librarys_and_so_is_its_sensitivity(opened):
    demo = opened("Experiments")
    demo.get_by_label("Length").select_option(label="1 day")
    choose(demo, "radius", "1,000 km")  # the preset's would chart the simulator, not the error
    press(demo, "Run experiment")
    choose(demo, "beside", "With charts")
    model, place = graphcast.load("demo"), (45, 310)
    runs = model.experiment("demo", steps=4, changes=graphcast.probe.Bump(place, 2, 1000))
    expected = graphcast.probe.effect(runs, "demo").geopotential.sel(level=500) / 98.0665
    for title, row in ("Difference from", 0), ("Change in error", 1):
        ours = plotted(demo, title, str(expected.measure[row].item()))[0]
        np.testing.assert_allclose(ours, expected[row], rtol=1e-2, atol=1e-5)
    (image,) = plotted(demo, "around 45°N 50°W: difference at +24 h", "image")
    peak = runs.geopotential.diff("run").sel(level=500)[0, 0, -1].max() / 98.0665
    assert np.nanmax(image) == pytest.approx(peak.item(), rel=0.1)

    choose(demo, "kind", "Sensitivity")
    press(demo, "Run experiment")
    target = {"variable": "geopotential", "level": 500, "place": place, "change": True}
    ranking = graphcast.probe.influence(model.sensitivity("demo", steps=2, **target)) / 98.0665
    np.testing.assert_allclose(
        plotted(demo, "Influence of", "influence")[0][::-1], ranking, rtol=1e-2
    )


@pytest.mark.slow
def test_the_mesh_is_built_step_by_step_and_information_spreads_on_it(demo):
    press(demo, "Build")
    stage = demo.locator(".stage:visible")
    go_to(demo, "1")
    eventually(
        lambda: [len(coloured(pixels(stage), c)) > 0 for c in MESH_LEVELS[1:3]] == [True, False]
    )
    go_to(demo, "Grid to mesh")
    eventually(lambda: len(coloured(pixels(stage), ENCODER_LINKS, 40)) > 1000)
    choose(demo, "mesh", "Mesh 5")
    choose(demo, "grid", "1° grid")
    expect(demo.locator(".census")).to_contain_text("101,892")
    press(demo, "Reach")
    demo.get_by_text("Information travels").wait_for()
    go_to(demo, "2")
    expect(demo.get_by_text("Finest level alone: 19 of 10,242 nodes")).to_be_visible()


@pytest.mark.slow
def test_own_model_forecasts_real_era5(page, launch, shared_data):
    data = "--data", shared_data / "era5_winter", "--data", shared_data / "era5_static"
    page.goto(launch("--port", "{port}", "--model", ERA5_MODEL, *data) + "/?tab=Errors")
    page.get_by_text("Run the forecast to").wait_for()
    page.get_by_label("Initial time").select_option(label="2026-02-15 00:00")
    run_forecast(page, "1 day", 4)
    ours, persistence = plotted(page, "root-mean-square", "rmse")
    assert (ours < 0.8 * persistence).tolist() == 4 * [True]
    wait_for_plot(page, "Truth, 16 Feb 2026 00:00")
    expect(page.get_by_text("Anomaly correlation needs a climatology")).to_be_visible()
    expect(page.get_by_text("This weather is simulated")).to_have_count(0)


@pytest.mark.slow
def test_panel_serve_shows_a_missing_file_as_text(page, launch):
    serve = "serve", "app", "--address", "localhost", "--port", "{port}"
    page.goto(launch(*serve, "--args", "--data", "<b>absent.nc", module="panel") + "/app")
    expect(page.locator(".problem:visible")).to_have_text(
        "There is no file or folder <b>absent.nc."
    )
    expect(page.get_by_role("button", name="Run forecast")).to_be_disabled()
    page.get_by_label("Data").select_option(label="demo (simulated)")
    eventually(lambda: len(coloured(pixels(page.locator(".stage")), MESH_LEVELS[1])) > 300)


@pytest.mark.slow
def test_a_store_opens_on_its_scores_and_a_cell_shows_its_map(page, launch, tmp_path):
    forecast = graphcast.load("demo").forecast("demo", ["2010-01-11", "2010-01-12"], steps=4)
    forecast[["temperature", "mean_sea_level_pressure"]].to_zarr(
        tmp_path / "runs.zarr", zarr_format=2
    )
    page.goto(launch("--port", "{port}", "--forecast", tmp_path / "runs.zarr"))
    wait_for_plot(page, "Mean error, +6 h")
    press(page, "Scorecard")
    expect(page.get_by_text("Better than persistence in 100.0% of 32 cells")).to_be_visible()
    wait_for_plot(page, "RMSE against persistence")
    script = f"""() => {{
        const view = Bokeh.index.find_one({PLOTS}.find(p => p.title.text.includes("RMSE against")))
        const box = view?.el.getBoundingClientRect()
        if (!box?.height) return
        return [box.x + view.frame.x_scale.compute(3), box.y + view.frame.y_scale.compute(0)]
    }}"""
    wait_for_plot(page, "Mean error, +6 h")
    page.mouse.click(*page.wait_for_function(script).json_value())
    expect(
        page.get_by_text(re.compile(r"Sea-level pressure: its RMSE is \d+% lower"))
    ).to_be_visible()
    wait_for_plot(page, "Mean error, +18 h")


@pytest.mark.slow
def test_a_low_is_chosen_and_tracked(opened):
    demo = opened("Events")
    run_forecast(demo, "1 day", 4)
    wait_for_plot(demo, "Track error")
    chosen = demo.locator(".low select").evaluate("select => select.selectedIndex")
    (first,) = plotted(demo, "Track error", "track_error")
    demo.locator(".low select").select_option(index=chosen + 1)
    eventually(lambda: not np.array_equal(plotted(demo, "Track error", "track_error")[0], first))
    (second,) = plotted(demo, "Track error", "track_error")
    forecast, verify = graphcast.load("demo").forecast("demo", steps=4), graphcast.verify
    lows = verify.find_lows("demo", "2010-01-10T12")
    for number, errors in enumerate([first, second], chosen):
        place = lows.latitude[number].item(), lows.longitude[number].item()
        ours = verify.track("demo", place, forecast=forecast)
        truth = verify.track("demo", place, "2010-01-10T12", until="2010-01-11T12")
        np.testing.assert_allclose(errors, verify.track_errors(ours, truth), atol=0.1)
    assert first[0] == 0 < first[-1] < 500


@pytest.mark.slow
def test_lorenz_96_moves_and_its_training_can_be_cancelled(opened):
    demo = opened("Lorenz 96")
    moved = rf"{PLOTS}.some(plot => plot.title.text.match(/t = (\S+)/)?.[1] >= 0.05)"
    demo.wait_for_function(moved)
    demo.get_by_role("button", name="Pause").dispatch_event("click")
    press(demo, "Train")
    wait_for_plot(demo, "Loss over windows of 5 steps")
    demo.locator(".view").get_by_role("button", name="Stop").dispatch_event("click")
    expect(demo.get_by_role("button", name="Train", exact=True)).to_be_enabled()
    assert 0 < len(plotted(demo, "Loss over", "loss")[0]) < 600


@pytest.mark.slow
def test_a_map_makes_room_for_a_caption_that_grows(page, launch, tmp_path):
    address = launch("--port", "{port}", environment={"GRAPHCAST_HOME": str(tmp_path)})
    page.goto(f"{address}/?stop=experiment")
    caption, canvas = page.get_by_text("It is carried away"), page.locator(".map canvas:visible")
    top = caption.bounding_box()["y"]
    eventually(lambda: sum(map(canvas.first.bounding_box().get, ["y", "height"])) <= top)
