"""One server with several visitors and a login, in Chromium."""

import json
import os
import re
import shutil

import pytest

import graphcast
from tests.app.driving import PLOTS, eventually, open_tab, press, wait_for_plot
from tests.conftest import PARITY, TESTS, require

require("panel", "playwright")

from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_visitors_keep_their_own_state_and_cancel_alone(page, browser, address):
    other = browser.new_page()
    for visitor in page, other:
        visitor.goto(f"{address}/?tab=Forecast&init=2010-01-13&steps=60&extras=")
        wait_for_plot(visitor, "initial state")
    for visitor in other, page:
        visitor.get_by_role("button", name="Run forecast").dispatch_event("click")
    page.get_by_text("Running:").wait_for()
    page.get_by_role("button", name="Cancel").dispatch_event("click")
    expect(other.get_by_text("Done: 60 of 60")).to_be_visible()
    expect(page.get_by_text("Stopped:")).to_be_visible()
    other.close()


def test_a_shared_server_asks_for_a_login_and_shows_files_text_as_text(page, launch, tmp_path):
    odd = "<img src=x onerror=throw(1)> $$x$$ {y}"
    shutil.copytree(PARITY / "era5_task", tmp_path / odd)
    weather = graphcast.open_weather(PARITY / "era5_task/input.nc").load()
    weather[f"a {odd}"] = weather["2m_temperature"].assign_attrs(units=odd)
    weather.to_netcdf(tmp_path / "weather.nc")
    forecast = graphcast.load(tmp_path / odd).forecast(weather, steps=2)[["2m_temperature"]]
    forecast[f"a {odd}"] = forecast["2m_temperature"].assign_attrs(units=odd)
    forecast.to_netcdf(stored := tmp_path / f"{odd}.nc")
    (users := tmp_path / "users.json").write_text(json.dumps({"reader": "open sesame"}))
    files = "--model", tmp_path / odd, "--data", tmp_path / "weather.nc", "--forecast", stored
    address = launch("--port", "{port}", "--basic-auth", users, *files, "--baseline", stored)

    page.goto(address)
    for password in "wrong", "open sesame":
        page.locator("[name=username]").fill("reader")
        page.locator("[name=password]").fill(password)
        page.keyboard.press("Enter")
        page.wait_for_load_state()
    page.locator(".variable select:visible").select_option(index=1)
    page.locator(".against select:visible").select_option(index=1)
    press(page, "Skill")
    page.get_by_text(re.compile(re.escape(odd) + ", 1 initial")).wait_for()
    texts = f"""{PLOTS}.flatMap(plot => [plot.title.text, ...plot.left.map(a => a.axis_label)])"""
    eventually(lambda: any("onerror" in str(text) for text in page.evaluate(texts)))
    for text in filter(lambda text: "onerror" in str(text), page.evaluate(texts)):
        assert odd in text.replace("\N{ZERO WIDTH SPACE}", "")
        assert "$$" not in text  # which Bokeh would typeset
    expect(page.locator("img")).to_have_count(0)
    open_tab(page, "Mesh")
    page.get_by_text("A multi-mesh of 162 nodes").wait_for()
    expect(page.locator("img")).to_have_count(0)


# The data is opened only once the browser has fetched the page, which it is then slow to show.
LATE_OPENING = """
import time
from pathlib import Path

from graphcast_explorer import launch
from graphcast_explorer.explorer import Explorer
from graphcast_explorer.session.catalogue import Catalogue

pair, build, pages = Catalogue.pair, Explorer.__init__, []


def once_fetched(*given):
    while pages and not Path(__file__).with_name("fetched").exists():
        time.sleep(0.02)
    return pair(*given)


Catalogue.pair = once_fetched
Explorer.__init__ = lambda *given, **named: pages.append(1) or build(*given, **named)
launch.main()
"""
HOLDS_BACK_READY = """
const send = WebSocket.prototype.send
WebSocket.prototype.send = function (data) {
  if (String(data).includes("document_ready")) window.held = []
  if (window.held) held.push(() => send.call(this, data))
  else send.call(this, data)
}
"""


def test_a_job_that_ends_while_the_page_is_loading_is_shown(page, launch, tmp_path):
    (tmp_path / "late.py").write_text(LATE_OPENING)
    graphcast.open_weather(PARITY / "era5_task/input.nc")[["2m_temperature"]].to_netcdf(
        lacking := tmp_path / "lacking.nc"
    )
    options = "--port", "{port}", "--model", PARITY / "era5_task", "--data", lacking
    paths = os.pathsep.join(map(str, [tmp_path, TESTS.parent, TESTS.parent / "app"]))
    page.add_init_script(HOLDS_BACK_READY)
    page.goto(launch(*options, module="late", environment={"PYTHONPATH": paths}))
    page.wait_for_function("window.held")
    (tmp_path / "fetched").touch()
    page.wait_for_timeout(2000)
    page.evaluate("() => { const all = held; held = null; all.forEach((send) => send()) }")
    expect(page.get_by_text("does not fit the model")).to_be_visible(timeout=15_000)
