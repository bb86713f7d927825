"""A visitor returns to a view after Back, a restart, a login or a choice that fails."""

import asyncio
import json
import re
from urllib.parse import urlsplit

import pytest

from tests.app.conftest import serving
from tests.app.driving import choose, open_tab, press, until, wait_for_plot
from tests.conftest import TESTS, require

require("panel")


import graphcast
from graphcast_explorer import Explorer
from graphcast_explorer.talks import url

EARLIER = "tab=Forecast&steps=2&run=2&lead=6&variable=temperature&level=850&projection=Globe"


def way_back(explorer):
    """Return the last way on that is in view, if any."""
    waiting = explorer._frame._waiting_screen
    ways = waiting._ways.offered if waiting.__panel__().visible else explorer.screen.view.ways
    return ways[-1] if ways else None


def test_back_undoes_what_the_address_does_not_name(tiny):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to("tab=Forecast&run=2&lead=6")
    earlier, window = explorer.link, explorer._frame._window
    explorer.go_to("tab=Forecast&projection=Globe&extras=&place=10,20&layer=1&lead=12")
    explorer.go_to("tab=Errors&mode=Skill&region=tropics&theme=dark&presenting=1&stop=2")
    for moves, link in enumerate([earlier, explorer.link], 1):
        window._handle_msg({"query": link, "moves": moves})
        assert (explorer.link, window.query, window.moves) == (link, link, moves)
        assert not explorer.screen.problem


def test_a_step_of_the_tour_writes_no_address_between_two_stops(tiny):
    explorer, written = Explorer(tiny.model(), tiny.weather()), []
    explorer.go_to(stop=1)
    window = explorer._frame._window
    window.param.watch(lambda event: written.append(url.parse(event.new)), "query")
    window._handle_msg("next")
    assert {(words["tab"], words["stop"]) for words in written} == {("Layers", "inputs")}


@pytest.mark.parametrize("fault", ["unasked", "download fails", "download waits", "store fails"])
def test_a_case_that_cannot_be_shown_has_a_way_back(tiny, buckets, fault):
    explorer = Explorer(tiny.model(), tiny.weather())
    explorer.go_to(EARLIER)
    earlier, state = explorer.link, explorer.state
    assert way_back(explorer) is None
    if fault == "store fails":
        graphcast.load("small")
    buckets.faults, buckets.seconds = {"": "absent"}, 0.5 if fault == "download waits" else 0

    async def visit():
        state.param.update(model="GraphCast_small", case=graphcast.CASES["ian"])
        if fault.startswith("download"):
            state.download()
        if fault.endswith("fails"):
            await until(lambda: state.problem)
        assert state.run is None
        assert way_back(explorer).label == "Go back"
        way_back(explorer).take()
        await until(lambda: state.finished)

    asyncio.run(visit())
    assert (explorer.link, state.problem, explorer.screen.problem) == (earlier, "", "")
    assert (state.downloading, way_back(explorer)) == (False, None)


def test_with_nothing_shown_before_the_way_back_leads_to_the_demo(buckets):
    explorer = Explorer(model="small")
    assert way_back(explorer).label == "Back to the demo"
    way_back(explorer).take()
    assert explorer.state.run.data.is_demo


@pytest.mark.slow
def test_the_address_changes_at_once_and_a_flood_of_changes_is_paced(page, address):
    page.goto(f"{address}/?tab=Forecast")
    page.wait_for_url(re.compile("init="))
    shown = page.evaluate("""() => {
        const data = [...Bokeh.documents[0].all_models].find((model) => "owns_the_tab" in model)
        return Array.from({length: 500}, (_, lead) => {
            data.setv({query: `?tab=Forecast&lead=${lead}`}, {sync: false})
            return location.search
        })
    }""")
    assert shown[:2] == ["?tab=Forecast&lead=0", "?tab=Forecast&lead=1"]
    assert len(set(shown)) < 100  # which is Safari's limit
    page.wait_for_url(re.compile("lead=499"))


def log_in(page, password):
    page.get_by_label("Name").fill("reader")
    page.get_by_label("Password").fill(password)
    press(page, "Log in")


@pytest.mark.slow
def test_a_view_survives_a_typo_the_history_and_a_restart(page, tmp_path):
    from playwright.sync_api import expect

    (users := tmp_path / "users.json").write_text(json.dumps({"reader": " open sesame "}))
    command = "graphcast_explorer", "--port", "{port}", "--basic-auth", users
    options = {"log": tmp_path / "log", "environment": {"GRAPHCAST_HOME": str(tmp_path)}}
    tab, projection = (
        page.get_by_role("tab", selected=True),
        page.locator(".projection select:visible"),
    )

    with serving(*command, **options) as address:
        page.goto(f"{address}/?tab=Forecast&variable=temperature&level=850")
        log_in(page, "open sesame")
        page.get_by_text("Invalid username or password").wait_for()
        log_in(page, " open sesame ")
        expect(tab).to_have_text("Forecast")
        wait_for_plot(page, "850 hPa")
        expect(page).to_have_url(re.compile("init="))
        earlier, default = page.url, projection.input_value()
        entries = page.evaluate("history.length")

        open_tab(page, "Errors")
        expect(page).to_have_url(re.compile("tab=Errors"))
        open_tab(page, "Forecast")
        choose(page, "projection", "Orthographic")
        expect(page).to_have_url(re.compile("tab=Forecast.*Orthographic"))
        later = page.url
        page.go_back()
        expect(tab).to_have_text("Errors")
        page.go_back()
        expect(projection).to_have_value(default)
        expect(page).to_have_url(earlier)
        page.go_forward()
        page.go_forward()
        expect(projection).to_have_value("Orthographic")
        expect(page).to_have_url(later)
        assert page.evaluate("history.length") == entries + 2

    page.get_by_text("The connection to the server is lost").wait_for()
    with serving(*command, **options, port=urlsplit(address).port):
        log_in(page, " open sesame ")
        expect(tab).to_have_text("Forecast")
        wait_for_plot(page, "850 hPa")
        expect(projection).to_have_value("Orthographic")
        expect(page).to_have_url(later)
        press(page, "Run forecast")  # the visitor then leaves while frames are on their way
        page.get_by_text(re.compile("Running: [1-9]")).wait_for()
        page.goto(f"{address}/logout")
        page.get_by_role("link", name="Log in again").click()
        expect(page.get_by_label("Password")).to_be_visible()


@pytest.mark.slow
def test_the_manuals_panel_serve_has_the_same_login(page, launch, tmp_path):
    manual = (TESTS.parent / "docs/serving.md").read_text("utf-8")
    folder, line = (re.search(p, manual)[1] for p in (r"shell=(\S+)", r"(--setup .*) \\"))
    (users := tmp_path / "users.json").write_text(json.dumps({"reader": " word"}))
    server = "serve", "app", "--address", "127.0.0.1", "--port", "{port}"
    login = "--basic-auth", users, "--cookie-secret", "test"
    options = line.replace("$shell", folder).split()
    address = launch(*server, *login, *options, "--args", "--port", "x", module="panel")
    page.goto(f"{address}/app?tab=Errors")
    log_in(page, "wrong")
    page.get_by_text("Invalid username or password").wait_for()
    log_in(page, " word")
    page.get_by_text("Invalid value for '--port'").wait_for()  # which is quicker than the app
    assert page.url == f"{address}/app?tab=Errors"
    page.goto(f"{address}/logout")
    page.get_by_text("You have logged out").wait_for()
