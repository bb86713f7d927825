"""The Errors and Events tabs and the weather map, without a browser."""

import asyncio

import numpy as np
import pandas as pd
import pytest

import graphcast
from graphcast.graph import distance_km, to_xyz
from graphcast.weather.times import LEAD
from tests.buckets import weather_for_era5_model
from tests.conftest import ERA5_MODEL, require

require("panel")

from bokeh.models import HoverTool, Plot

from graphcast.plot import MISSING, ColourScale
from graphcast_explorer import Explorer
from graphcast_explorer.analysis import exports
from graphcast_explorer.analysis.picture import Contours, Picture
from graphcast_explorer.plots.overlays import _arrows, _contours
from graphcast_explorer.plots.projection import Projection
from graphcast_explorer.shell.screen import TABS
from graphcast_explorer.tasks.jobs import Job
from graphcast_explorer.views.errors.view import FIGURES


def opened(explorer, tab, **choices):
    explorer.tabs.active = list(TABS).index(tab)
    view = explorer.views[tab]
    view.param.update(choices)
    assert not view.problem.text or view.figure.failure
    return view


def drawn(view, title, column):
    plots = view.__panel__().get_root().select({"type": Plot})
    (plot,) = (plot for plot in plots if title in plot.title.text)
    sources = (getattr(layer, "data_source", None) for layer in plot.renderers)
    return [np.array(s.data[column]) for s in sources if s and column in s.data]


def remark(view):
    return view.display.remark.text or view.problem.text


def finished(explorer, steps):
    explorer.state.steps = steps
    explorer.state.start()
    return explorer


@pytest.fixture(scope="module")
def demo():
    return finished(Explorer(), 8)


@pytest.mark.parametrize("mode", FIGURES)
def test_every_figure_of_errors_draws_with_and_without_truth(tiny, mode):
    explorer = Explorer(tiny.model(), tiny.weather())
    view = opened(explorer, "Errors", mode=mode)
    # The maps show the initial state meanwhile, so their remark stands beside them.
    waiting = view.figure.remark.text if mode == "Maps" else remark(view)
    assert ("needs members" if mode == "Ensemble" else "Run the forecast") in waiting
    explorer.state.members = 4 if mode == "Ensemble" else 1
    finished(explorer, 8)  # past the end of the truth
    for field, lead in ("geopotential", 2), ("vapour_transport", 8), ("2m_temperature", 0):
        explorer.state.param.update(field=field, lead=lead)
        titles = [p.title.text for p in view.__panel__().get_root().select({"type": Plot})]
        assert (view.problem.text, remark(view)) == ("", "")
        assert titles
        if lead == 8 and mode == "Loss":
            assert view.caption.text.startswith("There is no truth at +48 h.")
        elif lead == 8 and mode not in ("Maps", "Skill", "Physics"):
            assert any("not scored" in title for title in titles)


def test_a_store_is_scored_without_a_model_that_fits(tiny, tmp_path):
    weather = tiny.weather()
    forecast = tiny.model().forecast(weather, weather.time[1:4], steps=2)[["temperature"]]
    forecast.sel(level=[850]).to_zarr(tmp_path / "runs.zarr", zarr_format=2)
    (forecast + 5).to_netcdf(tmp_path / "warm.nc")
    explorer = Explorer(
        data=weather, forecast=tmp_path / "runs.zarr", baseline=tmp_path / "warm.nc"
    )
    assert explorer.state.run is None
    assert explorer.views["Errors"].active
    view = opened(explorer, "Errors", mode="Skill", region="tropics", against="warm.nc")
    assert (explorer.state.field, explorer.state.level, explorer.state.last_lead) == (
        "temperature",
        850,
        2,
    )
    expected = [
        graphcast.score(f, weather).temperature.sel(metric="rmse", region="tropics", level=850)
        for f in (forecast, forecast + 5)
    ]
    np.testing.assert_allclose(drawn(view, "root-mean-square", "rmse")[:2], expected, rtol=1e-6)
    assert "3 initial times" in view.caption.text
    explorer.state.lead = 2
    explorer.tabs.active = 0
    assert explorer.state.lead == 0


def test_several_dates_against_another_model(tiny):
    weather, rough = tiny.weather(), tiny.model(precision="bfloat16")
    rough.name = "rough"
    explorer = finished(Explorer([tiny.model(), rough], weather), 1)
    view = opened(explorer, "Errors", mode="Skill", against="rough", dates=4)
    scores = [
        graphcast.score(model.forecast(weather, weather.time[1:5], 1), weather).geopotential
        for model in (tiny.model(), rough)
    ]
    expected = [s.sel(metric="rmse", region="global", level=500) / 98.0665 for s in scores]
    np.testing.assert_allclose(drawn(view, "root-mean-square", "rmse")[:4:2], expected, rtol=1e-6)
    finished(explorer, 2)
    assert view.dates == 1


def test_meteogram_profile_and_anomaly_are_the_librarys(demo):
    demo.state.param.update(field="temperature", level=850, lead=4, place=(50, 10))
    view = opened(demo, "Forecast", extras=["Meteogram", "Anomaly"])
    at = {"latitude": 50, "longitude": 10, "method": "nearest"}
    whole, truth = graphcast.load("demo").forecast("demo", steps=8), graphcast.open_weather("demo")
    forecast, observed = (data.temperature.sel(**at) - 273.15 for data in (whole, truth))
    ours, real = drawn(view, "Meteogram", "series")
    np.testing.assert_allclose(ours[1:], forecast.sel(level=850)[0], atol=1e-3)
    np.testing.assert_allclose(real, observed.sel(level=850)[1:10], atol=1e-3)
    profiles = np.squeeze(drawn(view, "Profile, +24 h", "profile"))
    np.testing.assert_allclose(profiles, [observed[5], forecast[0, 3]], atol=1e-3)
    anomaly = (whole - graphcast.climatology_forecast("demo", whole)).temperature.sel(level=850)
    np.testing.assert_allclose(view.figure._picture.values, anomaly[0, 3].values.ravel(), atol=1e-3)
    view.figure.starts = True
    assert [days[0] for days in drawn(view, "Meteogram", "days")] == [1, 2, 3, 0, 0]


def test_the_map_has_the_librarys_value_at_every_point_and_lead(demo):
    view = opened(demo, "Forecast", extras=[])
    initial = graphcast.open_weather("demo").temperature.sel(level=850)[1]
    forecast = graphcast.load("demo").forecast("demo", steps=8).temperature.sel(level=850)[0]
    for lead, expected in enumerate([initial, *forecast]):
        demo.state.param.update(field="temperature", level=850, lead=lead)
        shown = view.figure._picture.values
        np.testing.assert_allclose(shown, expected.values.ravel() - 273.15, atol=1e-3)


def test_an_anomaly_map_gets_its_contours_back_after_the_globe():
    async def visit():
        view = opened(Explorer(), "Forecast", extras=["Contours", "Anomaly"], projection="Globe")
        while view.remark or "anomaly" not in view.figure._picture.title:
            await asyncio.sleep(0.05)
        view.projection = "Robinson"
        while not view.figure._picture.contours:
            await asyncio.sleep(0.05)
        return view.figure._picture.title

    assert "anomaly" in asyncio.run(asyncio.wait_for(visit(), 60))


def test_a_baseline_without_the_field_is_named(demo):
    demo.state.field = "wind_speed"
    view = opened(demo, "Errors", mode="Latitude", against="Climatology")
    assert "Climatology lacks this field" in remark(view)


def test_arrows_point_with_the_wind_and_contours_lie_on_their_value(demo):
    grid, projection = demo.state.run.grid, Projection("Orthographic", (90, 0))
    latitude = grid.points()[0]
    picture = Picture(latitude, grid, ColourScale(0, 1, (), ""), "")
    westerly = np.tile([1.0, 0], (grid.size, 1))
    x, y = _arrows(projection, projection.whole, picture, westerly)["arrows"]
    tail, tip = (x + 1j * y).reshape(-1, 6).T[:2]
    np.testing.assert_allclose(np.angle((tip - tail) / (tip + tail)), np.pi / 2, atol=0.01)
    x, y = _contours(projection, projection.whole, picture, Contours(latitude, levels=(60,)))[
        "contours"
    ]
    np.testing.assert_allclose(projection.inverse(x[:-1], y[:-1])[0], 60, atol=0.1)


def test_the_tracks_are_the_librarys_beside_a_best_track(tmp_path):
    low = graphcast.verify.find_lows("demo", "2010-01-10T12").isel(low=0)
    place = low.latitude.item(), low.longitude.item()
    rows = [f"X,<b>ANNA,2010-01-10 {hour}:00:00,{place[0]},{place[1]}" for hour in (12, 18)]
    (tmp_path / "best.csv").write_text("\n".join(["SID,NAME,ISO_TIME,LAT,LON", *rows]))
    explorer = finished(Explorer(tracks=tmp_path / "best.csv"), 8)
    explorer.state.place = place
    view = opened(explorer, "Events")
    forecast = graphcast.load("demo").forecast("demo", steps=8)
    ours = graphcast.verify.track("demo", place, forecast=forecast)
    truth = graphcast.verify.track("demo", place, "2010-01-10T12", until="2010-01-12T12")
    errors, from_best = drawn(view, "Track error", "track_error")
    np.testing.assert_allclose(errors, graphcast.verify.track_errors(ours, truth), atol=0.1)
    assert (len(errors), len(from_best)) == (8, 2)  # the forecast loses it at the last step
    assert "This is <b>ANNA." in view.caption.text


def test_the_demo_has_rivers_and_extremes(demo):
    view = opened(demo, "Events", mode="Atmospheric rivers")
    ours, persistence = drawn(view, "root-mean-square", "rmse")
    assert (ours < 0.5 * persistence).tolist() == 8 * [True]
    view.mode, demo.state.lead = "Cold", 1
    pooled, _, _, _ = drawn(view, "Precision and recall", "recall")
    assert pooled[0] < pooled[-1] == pytest.approx(1, abs=0.05)


def test_events_opens_on_a_low_that_moves_and_lasts():
    demo = finished(Explorer(), 8)
    (errors,) = drawn(opened(demo, "Events", mode="Cyclones"), "Track error", "track_error")
    tracks = demo.screen.view.figure.frames["map"].plot._pictures.data.tracks
    track = next(track for track in tracks if track.text == "L")
    ends = to_xyz(track.latitude[[0, -1]], track.longitude[[0, -1]])
    assert (len(errors), distance_km(*ends) > 1000) == (9, True)


def test_what_a_model_lacks_the_fields_for_is_not_offered():
    explorer = Explorer(ERA5_MODEL, weather_for_era5_model(4))
    chosen = explorer.state.model, explorer.state.data
    explorer.go_to("model=demo&tab=Events&mode=Heat")
    explorer.state.param.update(model=chosen[0], data=chosen[1])
    events = explorer.screen.view
    assert (events.param.mode.objects, events.problem.text) == (["Cyclones", "Cyclone errors"], "")
    kinds = opened(explorer, "Experiments").param.kind.objects
    assert not {"Tropical heating", "Cyclone", "A warmer world"} & set(kinds)
    forecast = opened(explorer, "Forecast")
    assert "extras.Wind" in forecast.figure.hides(forecast.given(forecast.figure))


def test_the_heading_counts_the_dates_that_are_scored():
    inits = [f"2010-01-{day}" for day in (11, 12, 13, 14)]
    forecast = graphcast.load("demo").forecast("demo", inits, steps=1)[["geopotential"]]
    explorer = Explorer(forecast=forecast, baseline=forecast.isel(time=slice(3)))
    view = opened(explorer, "Errors", mode="Skill")
    assert view.heading.endswith(", 4 initial times")
    view.against = view.state.catalogue.verification_data.baseline.label
    assert view.heading.endswith(", 3 of 4 initial times")
    view.mode = "Spectra"  # which hides the baseline
    assert (view.heading[-17:], view.question.baseline.label) == (
        ", 4 initial times",
        "Persistence",
    )


def test_short_data_says_how_to_get_thresholds(tiny):
    assert "--reference START/END" in remark(
        opened(Explorer(tiny.model(), tiny.weather()), "Events", mode="Heat")
    )


def test_the_saved_scores_are_those_on_screen(tiny, tmp_path):
    explorer = finished(
        Explorer(tiny.model(), tiny.weather(), climatology=tiny.weather().mean("time")), 2
    )
    explorer.state.param.update(field="wind_speed", level=500)
    view = opened(explorer, "Errors", mode="Skill")
    exports.write_scores(view.question, tmp_path / "s.csv", Job(lambda _: None))
    table = pd.read_csv(tmp_path / "s.csv")
    assert {"climatology_rmse", "acc_skill"} <= set(table.query("variable == 'temperature'").metric)
    rows = table.query("variable == 'wind_speed' and level == 500 and region == 'global'")
    saved = rows.groupby("metric").value.agg(list)
    curves = drawn(view, "root-mean-square error", "rmse")
    np.testing.assert_allclose([saved["rmse"], saved["baseline_rmse"]], curves[:2], rtol=1e-6)
    np.testing.assert_allclose(saved["rmse_skill"], np.divide(*curves[:2]) - 1, rtol=1e-5)
    assert rows.query("metric == 'rmse'").units.tolist() == ["m s-1"] * 2


def test_another_tools_undated_forecast_is_scored_at_every_sixth_hour(tiny):
    weather = tiny.weather()
    ours = tiny.model().forecast(weather, steps=2)[["2m_temperature"]]
    leads = ours[LEAD].values[0] // 2 * np.arange(1, 5)
    theirs = ours.squeeze("time", drop=True).reindex({LEAD: leads}, method="bfill")
    explorer = Explorer(
        data=weather, forecast=theirs.rename({LEAD: "time"}), init=ours.time.values[0]
    )
    view = opened(explorer, "Errors", mode="Skill")
    expected = graphcast.score(ours, weather)["2m_temperature"].sel(metric="rmse", region="global")
    np.testing.assert_allclose(
        drawn(view, "root-mean-square error", "rmse")[0], expected, rtol=1e-6
    )


def test_data_that_is_a_forecast_starts_a_run_but_is_not_shown_as_truth(tiny):
    weather = tiny.weather()
    for field in weather.values():
        field.attrs["forecast_up_to"] = "+30 h"
    run = finished(Explorer(tiny.model(), weather), 1).state.run
    assert run.observed("temperature", 500, 0) is not None
    assert run.observed("temperature", 500, 1) is None


def test_neighbouring_starts_have_their_dates():
    explorer = Explorer()
    explorer.go_to("tab=Forecast&init=2010-01-14T00&run=1&place=50,10&detail.starts=1")
    (labels,) = drawn(explorer.screen.view, "Meteogram", "Label")
    assert labels.tolist() == ["11 Jan", "12 Jan", "13 Jan"]


def test_a_map_without_values_has_a_ground_and_no_readout_at_sea(demo):
    view = opened(demo, "Events", mode="Heat")
    plots = view.__panel__().get_root().select({"type": Plot})
    (plot,) = (plot for plot in plots if "Extreme heat" in plot.title.text)
    assert [layer.glyph.fill_color for layer in plot.renderers if layer.name == "ground"] == [
        MISSING
    ]
    assert not plot.select({"type": HoverTool})


@pytest.mark.slow
def test_the_cyclones_of_several_dates_are_the_librarys():
    explorer = Explorer()
    explorer.go_to("tab=Events&mode=Cyclone errors&detail.dates=4")
    view = explorer.screen.view
    assert [way.label for way in view.ways] == ["Track them all"]
    view.ways[0].take()
    run = explorer.state.run
    forecast = run.model.forecast("demo", run.init + np.arange(4) * np.timedelta64(1, "D"), 8)
    errors = graphcast.verify.cyclone_errors(forecast, "demo")
    last = errors.xs(np.timedelta64(48, "h"), level="prediction_timedelta")
    said = f"{len(last)} true tracks at +48 h, of which the forecast loses {last.lost.mean():.0%}."
    assert f"{said} The others are off by {last.track_error.mean():.0f} km" in view.caption.text


def test_cyclones_speak_of_no_track_until_the_forecast_is_done():
    view = opened(explorer := Explorer(), "Events")
    assert "Tracks" not in view.caption.text
    assert "Press Run forecast" in view.figure._note.text
    explorer.state.running = True
    assert view.figure._note.text == "Its track follows when the forecast is done."
