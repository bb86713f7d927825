"""Presenting, saving, and serving several visitors, in Chromium."""

import json
import re
import shutil

import pandas as pd
import pytest
import xarray as xr

import graphcast
from tests.app.driving import PLOTS, eventually, open_tab, pixels, press, wait_for_plot
from tests.commands import run
from tests.conftest import PARITY, require

require("panel", "playwright")

import pyvista
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def save(page, choice):
    menu = page.get_by_label("Save")
    expect(menu.locator("option").first).to_have_text("Save")
    with page.expect_download() as download:
        menu.select_option(label=choice)
    path = download.value.path()
    return path.rename(path.with_name(download.value.suggested_filename))


def test_keys_drive_the_tour_and_a_reload_keeps_the_place(page, address):
    page.goto(f"{address}/?tab=Forecast")
    wait_for_plot(page, "initial state")
    press(page, "Tour")
    expect(page.locator(".tour")).to_contain_text("given the simulated weather")
    press(page, "Present")
    press(page, "Dark")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tour")).to_contain_text("642 evenly spread nodes")
    page.wait_for_url(re.compile("tab=Mesh.*mode=Crowding.*theme=dark&presenting=1&stop=2"))
    page.reload()
    expect(page.locator(".tour")).to_contain_text("2 of 13")
    expect(page.get_by_label("Length")).to_be_hidden()
    assert pixels(page.locator(".tour")).mean() < 100
    page.keyboard.press("PageUp")
    wait_for_plot(page, "initial state")
    page.keyboard.press("Escape")
    expect(page.locator(".tour")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.get_by_label("Length")).to_be_visible()


def test_saved_files_are_the_librarys(page, address, tmp_path):
    page.goto(f"{address}/?tab=Forecast&run=2&place=Zurich")
    wait_for_plot(page, "+12 h forecast")
    page.get_by_text("Done: 2 of 2").wait_for()
    picture = Image.open(save(page, "Picture (PNG)"))
    assert picture.width > 1000
    assert len(picture.getcolors(10**6)) > 1000
    assert Image.open(save(page, "Timeline (GIF)")).n_frames == 3
    assert pyvista.read(save(page, "Mesh (VTK)")).n_points == 642

    forecast = save(page, "Forecast (NetCDF)")
    expected = graphcast.load("demo").forecast("demo", steps=2)
    xr.testing.assert_allclose(xr.load_dataset(forecast, decode_timedelta=True), expected)
    choices = "--model=demo", "--data=demo", "--steps=2", "--place=Zurich"
    run("forecast", *choices, "--csv", tmp_path / "p.csv")
    tables = map(pd.read_csv, [save(page, "Place (CSV)"), tmp_path / "p.csv"])
    pd.testing.assert_frame_equal(*tables)
    inputs = forecast, "--truth=demo", "--climatology=demo", "--baseline=persistence"
    run("verify", *inputs, "--csv", tmp_path / "s.csv")
    ours, theirs = map(pd.read_csv, [save(page, "Scores (CSV)"), tmp_path / "s.csv"])
    other_curve = ours.metric.str.startswith("climatology_")
    assert other_curve.any()
    pd.testing.assert_frame_equal(ours[~other_curve].reset_index(drop=True), theirs)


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
