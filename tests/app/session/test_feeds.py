"""Today's forecast for a place, and the page's care before a large transfer."""

import re

import numpy as np
import pytest
import xarray as xr

import graphcast
from graphcast.place import in_words
from tests.app.driving import plotted, press, wait_for_plot
from tests.conftest import require
from tests.feeds import SIX_HOURS, publish, publish_inputs, publish_with_the_sea, runs_ago
from tests.pins import launch_pinned

require("panel", "playwright")

from playwright.sync_api import expect

from graphcast_explorer import Explorer
from graphcast_explorer.analysis import exports
from graphcast_explorer.analysis.outlook import outlook
from graphcast_explorer.session import catalogue
from graphcast_explorer.session.state import Session
from graphcast_explorer.shell.sidebar import Sidebar
from graphcast_explorer.tasks import jobs

pytestmark = pytest.mark.filterwarnings("ignore:The forecast from")


def test_a_server_notices_new_runs_and_the_truth_that_they_bring(feeds, monkeypatch, tmp_path):
    graphcast.load("small")
    publish_inputs(feeds.folder, "gfs", init := runs_ago(2))
    explorer = Explorer("small", "gfs")
    explorer.go_to("tab=Errors&mode=Skill&variable=2m_temperature&run=1")
    state, view = explorer.state, explorer.screen.view
    assert state.init == init
    assert "yet to come" in view.problem.text
    exports.write_forecast(state.run, 1, None, "GFS", tmp_path / "f.nc", jobs.Job(print))
    assert "no official forecast" in xr.load_dataset(tmp_path / "f.nc").credit

    monkeypatch.setattr(catalogue, "FEED_SECONDS", 0)
    assert Session(state.catalogue).run.pairing is state.run.pairing
    publish(feeds.folder, "gfs", init + SIX_HOURS)
    publish(feeds.folder, "gfs", init, 6, bias=1)
    assert Session(state.catalogue).init == init + SIX_HOURS

    monkeypatch.setattr(catalogue, "FEED_SECONDS", 600)
    explorer.go_to("init=latest")
    assert state.init == init + SIX_HOURS
    explorer.go_to(f"init={init:%Y-%m-%dT%H}&run=1&against=GFS's own forecast")
    assert not view.problem.text + explorer.screen.problem
    scores = view.question.evaluation(jobs.Job(print)).scores()["2m_temperature"]
    at = {"estimate": "value", "contender": "baseline", "metric": "bias", "region": "global"}
    assert scores.sel(at).item() == pytest.approx(1, rel=1e-3)

    feeds.unplug()
    with pytest.warns(UserWarning, match="newest cached run"):
        explorer.go_to("init=latest")
    assert (state.init, state.problem) == (init, "")


def test_a_blocked_page_offers_the_cached_run_and_says_why(feeds):
    publish_inputs(feeds.folder, "gfs", init := runs_ago(2))
    graphcast.load("small").forecast("gfs", steps=1)
    feeds.faults = {"/": "refused"}
    with pytest.warns(UserWarning, match="refuses access"):
        explorer = Explorer("small", "gfs")
    assert explorer.state.init == init
    assert explorer.state.times[0] == np.datetime64("2021-03-23T06")
    assert "refuses access" in Sidebar(explorer.screen, is_served=False)._about.text


def test_the_page_offers_an_hourly_stores_synoptic_times(buckets):
    graphcast.load("small")
    explorer = Explorer("small", "arco-era5")
    explorer.go_to("init=latest")
    assert explorer.state.init == np.datetime64("2025-12-20T18")
    assert set(np.diff(explorer.state.times)) == {SIX_HOURS.to_numpy()}


def test_the_page_asks_before_a_large_transfer(buckets, monkeypatch):
    graphcast.load("small")
    monkeypatch.setattr(jobs, "UNASKED_BYTES", 400_000)
    explorer = Explorer("small", "wb2-era5")
    explorer.__panel__()
    explorer.go_to("tab=Forecast&init=2022-09-25")
    state, view = explorer.state, explorer.screen.view
    buckets.sent.clear()
    state.start(4)
    assert (state.computed, buckets.sent) == (0, [])
    assert view.problem.text.startswith("This needs about 5")
    view.try_again()
    assert (state.computed, view.problem.text) == (4, "")
    buckets.sent.clear()
    explorer.go_to("tab=Errors&mode=Scorecard")
    view = explorer.screen.view
    assert (view.figure.asks, buckets.sent) == ("Fetch 1 MB", [])
    view.try_again()
    assert not view.problem.text
    assert len(buckets.sent) == 4 * 11  # a chunk for each lead and variable


def test_the_meteogram_is_the_librarys_table_on_local_days(tiny):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to("tab=Forecast&mode=Place&place=tokyo&run=4&members=4")
    state = explorer.state
    shown = outlook(None, state.run, state.place, (4, 4))
    table = graphcast.at(tiny.model().ensemble(tiny.weather(), steps=4, members=4), "Tokyo")
    for strip in shown.strips:
        expected = table[[f"{strip.title}, {share}%" for share in (10, 50, 90)]]
        np.testing.assert_allclose(strip.rows, expected.T, atol=1e-3)
    assert [bool(strip.bars) for strip in shown.strips] == [False, True, False, False]
    np.testing.assert_allclose(shown.midnights, [-9 / 24, 15 / 24])  # it starts at 00 UTC
    assert [label for _, label in shown.ticks] == [
        "Sat 15:00",
        "Sat 21:00",
        "Sun 03:00",
        "Sun 09:00",
    ]
    assert shown.times[-1] == "Sun 1 Mar 09:00 JST"
    assert list(shown.table.items()) == list(in_words(table).items())[1:]  # less the UTC
    assert shown.name == "Tokyo, Japan"
    assert f"{table.attrs['height_m']:,.0f} m high" in explorer.screen.view.caption.text


def test_today_states_its_terms_and_recovers_from_a_failed_feed(feeds):
    explorer = Explorer()
    explorer.go_to("tab=Forecast&steps=1")
    sidebar, state, earlier = Sidebar(explorer.screen, False), explorer.state, explorer.link
    assert re.fullmatch(
        r".* \d+ MB of weather and weights \(CC BY 4.0\)\.", sidebar._today_terms.text
    )
    for _ in range(2):  # the feed has no run yet
        sidebar._go_to_today()
        ways = {way.label: way.take for way in explorer.screen.view.ways}
        assert (state.run, list(ways)) == (None, ["Try again", "Go back"])
    ways["Go back"]()
    assert (explorer.link, state.problem) == (earlier, "")
    sidebar._go_to_today()
    publish_inputs(feeds.folder, "ifs", init := runs_ago(1))
    sidebar._go_to_today()
    assert (state.init, state.computed, state.problem) == (init, 1, "")


@pytest.mark.parametrize("fault", ["refused", "absent"])
def test_a_famous_case_that_is_refused_can_be_tried_again(buckets, fault):
    graphcast.load("small")
    explorer = Explorer()
    buckets.faults = {"": fault}
    explorer.go_to("case=ian&tab=Forecast")
    view = explorer.screen.view
    assert view.problem.text
    assert "xarray" not in view.problem.text
    buckets.faults = {}
    assert view.ways[0].label == "Try again"
    view.ways[0].take()
    assert (view.problem.text, explorer.state.init) == ("", np.datetime64(explorer.state.case.init))


def test_a_retry_is_said_while_it_lasts(buckets, monkeypatch):
    said, job = [], jobs.Job(lambda _: graphcast.open_weather("wb2-era5"))
    buckets.faults = {"": "busy"}

    def recover(*_):
        said.append(job.status)
        buckets.faults = {}

    monkeypatch.setattr("urllib3.Retry.sleep", recover)
    job.run()
    assert re.fullmatch(r"The server is failing: retry 1 of \d+", said[0])
    assert (job.problem, job.status) == ("", "")


@pytest.mark.slow
def test_one_click_gives_todays_forecast_and_a_search_its_meteogram(feeds, launch, page):
    publish_inputs(feeds.folder, "ifs", init := runs_ago(1))
    page.goto(launch_pinned(launch))
    page.get_by_label("Length").select_option(label="1 day")
    press(page, "Today")
    page.get_by_text("Done: 4 of 4 steps").wait_for()
    page.wait_for_url(lambda url: f"init={init:%Y-%m-%dT%H}" in url)
    expect(page.get_by_text("The newest complete run is")).to_be_visible()
    expect(page.get_by_text("no official forecast").locator("visible=true")).to_have_count(1)
    search = page.get_by_placeholder("Find a city")
    for typed, answer in ("<b>Seatle", "'<b>Seatle'"), ("portland", "Portland, Maine"):
        search.fill(typed)
        search.press("Enter")
        expect(page.get_by_text(answer)).to_be_visible()
    expect(search).to_have_value("")  # or it would name the wrong place after a click
    table = graphcast.at(graphcast.load("small").forecast("ifs", steps=4), "Portland")
    title = "2 m temperature (°C)"
    wait_for_plot(page, title)
    columns = plotted(page, title, title)
    np.testing.assert_allclose(columns[-1], table[title], atol=1e-3)


@pytest.mark.slow
def test_a_button_gets_weathernext2_and_today_gives_its_plume(feeds, launch, page):
    publish_with_the_sea(feeds.folder, "ifs", runs_ago(1))
    page.goto(launch_pinned(launch))
    expect(page.get_by_text("ECMWF's terms")).to_contain_text("MB. Weights: CC BY 4.0")
    assert not feeds.sent
    press(page, "Get WeatherNext 2")
    expect(page.get_by_text("A single forecast is one member")).to_be_visible()
    page.wait_for_url(lambda url: "model=weathernext2-mini&data=sample-milton" in url)
    press(page, "Today")
    search = page.get_by_placeholder("Find a city")
    page.wait_for_url(lambda url: "data=ifs" in url)
    search.fill("Seattle")
    search.press("Enter")
    expect(page.get_by_text("10% to 90% of 8 members")).to_be_visible()
    members = graphcast.load("weathernext2-mini").ensemble("ifs", steps=4, members=8)
    there = members["2m_temperature"].sel(latitude=47.6, longitude=237.7, method="nearest")
    title = "2 m temperature (°C)"
    median = there.median("number").squeeze() - 273.15
    np.testing.assert_allclose(plotted(page, title, title)[-1], median, atol=1e-3)
    assert there.std("number").min() > 0.01
