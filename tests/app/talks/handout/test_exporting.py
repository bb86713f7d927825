"""An exported talk, opened from disk with no network, against the served page."""

import gzip
import re
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphcast
from tests.app.driving import (
    PLOTS,
    eventually,
    pixels,
    plotted,
    pointed_at,
    press,
    right_edge,
    wait_for_plot,
)
from tests.app.talks.test_talk import SEMINAR
from tests.conftest import TESTS, require

require("panel", "playwright")

from click.testing import CliRunner
from playwright.sync_api import expect

from graphcast_explorer import launch
from graphcast_explorer.talks.handout import document

SIZES = {"projector": {"width": 1280, "height": 720}, "phone": {"width": 390, "height": 844}}
CAPTION = ".view .notice:visible"


def export(path, *options):
    with ThreadPoolExecutor(1) as thread:  # away from Playwright's event loop
        return thread.submit(CliRunner().invoke, launch.main, ["--export", path, *options]).result()


def exported(folder, *options):
    result = export(folder / "t.html", *options)
    assert result.exit_code == 0, result.output
    return folder / "t.html"


def everything_in(path):
    html = path.read_text("utf-8")
    blobs = re.findall(r'id="blob\d+">([^<]*)', html)
    return html.encode() + b"".join(gzip.decompress(b64decode(blob)) for blob in blobs)


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("tour"))


@pytest.fixture
def offline(browser):
    """Opens a file. Any other request, and any script's error, fails the test."""
    faults, pages = [], []

    def opened(path, stop="", size="projector", **options):
        page = browser.new_page(viewport=SIZES[size], offline=True, **options)
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        own = "blob:", "data:", path.as_uri()
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(f"{path.as_uri()}#{stop}")
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults


def test_a_file_holds_its_credits_and_nothing_else_of_its_author(tiny, tmp_path):
    (folder := tmp_path / "secret-folder").mkdir()
    tiny.weather().assign_attrs(credit="© The <Met> Office").to_netcdf(folder / "era.nc")
    options = ["--model", TESTS / "parity/era5_task", "--data", folder / "era.nc"]
    links = (
        "?tab=Forecast&variable=temperature&run=1",
        "?tab=Forecast&variable=geopotential&enlarged=map",
    )
    held = everything_in(exported(tmp_path, *options, *(f"--link={link}" for link in links)))
    assert b"Model: era5_task \xc2\xb7 Data: era.nc \xc2\xb7 Initial time: 29 Feb 2020" in held
    assert "© The &lt;Met&gt; Office".encode() in held
    for absent in (
        "secret-folder",
        str(TESTS.parent),
        "cdn.holoviz.org/panel/1.9.6/dist/css",
        "Specific humidity",
    ):
        assert absent.encode() not in held


def test_it_replaces_only_its_own_file_and_only_when_told_to(tmp_path):
    path, link = tmp_path / "t.html", "--link=?tab=Mesh"
    path.write_text("<!doctype html>\nMy own")
    assert "never replaced" in export(path, link, "--overwrite").output
    path.unlink()
    assert export(path, link).exit_code == 0
    before = path.read_bytes()
    assert "Add --overwrite" in export(path, link).output
    failed = export(path, "--link=?tab=Forecast&mode=Place", "--overwrite")
    assert (failed.exit_code, "Find a city" in failed.output) == (1, True)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_large_size_is_stated_before_the_frames_are_recorded(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "STATED_BYTES", 1.3e6)
    said = export(path := tmp_path / "t.html", "--link=?tab=Forecast&run=12").output
    stated = float(re.search(r"will be about (\S+) MB", said)[1])
    assert stated == pytest.approx(path.stat().st_size / 1e6, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("size", SIZES)
def test_each_stop_of_the_tour_is_the_served_pages(tour, offline, page, address, size):
    assert tour.stat().st_size < 20e6
    titles = """[...Bokeh.index.all_views()]
        .filter(view => view.el?.checkVisibility?.({visibilityProperty: true}))
        .map(({model}) => model.title?.text ?? model.data?.legend?.title).filter(Boolean)
        .map(title => title.replace("\\n", " ").replace(/\\+\\d+ h.*/, "")).sort()"""
    file = offline(tour, size=size)
    page.set_viewport_size(SIZES[size])
    page.goto(f"{address}/?stop=1")
    for stop in range(1, 18):
        expect(file.locator("section.shown")).to_contain_text(f"{stop} / 17")
        words = file.locator("section.shown .words > div").inner_text()
        expect(page.locator(".tour")).to_contain_text(words)

        def is_the_same():
            captions = [one.locator(CAPTION).all_inner_texts()[-1:] for one in (page, file)]
            is_alike = all(captions) and captions[0][0].startswith(captions[1][0])
            return is_alike and page.evaluate(titles) == file.evaluate(titles)

        eventually(is_the_same)
        picture = file.locator(".panel:visible").first
        eventually(lambda picture=picture: pixels(picture).std() > 10)
        assert right_edge(picture) <= SIZES[size]["width"]
        buttons = set(file.locator("button:visible, select:visible").all_inner_texts())
        assert buttons <= {"Back", "Next", "Dark", "Play", "Pause", "Play layers"}
        for one in page, file:
            one.keyboard.press("PageDown")


@pytest.mark.slow
def test_it_plays_drags_and_turns_and_its_pointer_is_right(tour, offline, page, address):
    file = offline(tour, "rollout")
    wait_for_plot(file, "+18 h")
    press(file, "Pause")
    file.get_by_role("button", name="Play", exact=True).wait_for()
    file.get_by_role("slider").press("End")
    page.goto(f"{address}/?stop=rollout&play=0&lead=120")
    (kept,), (served,) = (plotted(one, "+120 h", "image") for one in (file, page))
    tooltips = f"{PLOTS}[0].toolbar.tools.at(-1).tooltips"
    step = 10.0 ** -len(file.evaluate(tooltips).strip("@image{}").partition(".")[2])
    assert step <= 1
    np.testing.assert_allclose(kept, np.round(served.astype(float) / step) * step, atol=1e-4)
    press(file, "Dark")
    wait_for_plot(file, "+120 h")
    assert pixels(file.locator("footer")).mean() < 100

    file.goto(f"{tour.as_uri()}#processor")
    title, stage = file.locator(".globe .title"), file.locator(".stage")
    expect(title).to_contain_text("layer 3")
    file.locator(".stop").get_by_text("Output").click()
    expect(title).to_contain_text("6-hour change")
    before = pixels(stage)
    stage.press("+")
    eventually(lambda: (pixels(stage) != before).any(axis=2).mean() > 0.1)
    file.go_back()
    expect(file.locator("section.shown")).to_contain_text("The rollout")


@pytest.mark.slow
def test_a_places_stages_still_step_and_its_pointer_is_exact(tour, offline):
    file, found = (
        offline(tour, "message"),
        graphcast.load("demo").follow("demo", place=(41.9, 12.5)),
    )
    for stop, layer in ("5", 5), ("Decoder", 9), ("Encoder", 0):
        file.locator(".stop").get_by_text(stop, exact=True).click()
        expected = graphcast.probe.stage_of(found, layer).updated[0].item()
        eventually(lambda own=expected: pointed_at(file, "new state") == pytest.approx(own, 1e-3))
    for stop, text in ("Inputs", "Weather aloft"), ("Output", "The truth is"):
        file.locator(".stop").get_by_text(stop, exact=True).click()
        expect(file.get_by_text(text)).to_be_visible()


@pytest.mark.slow
def test_charts_that_come_and_go_with_the_layers_do_so_in_a_file(offline, tmp_path):
    file = offline(exported(tmp_path, "--link=?tab=Layers&lens=Nodes&stage=2"))
    for stop, charts in 2 * [("Inputs", 0), ("5", 1), ("Decoder", 0)]:
        file.locator(".stop").get_by_text(stop, exact=True).click()
        expect(file.locator(".panel-chart")).to_have_count(charts)


@pytest.mark.slow
def test_a_talk_of_ones_own_keeps_its_cameras_and_answers(offline, tmp_path):
    file = offline(exported(tmp_path, "--talk", SEMINAR), color_scheme="dark")
    assert file.title() == "天気予報とグラフ"
    file.get_by_label("Answer").click()
    expect(file.get_by_text("三層で")).to_be_visible()
    corners = [lambda n=n: pixels(file.locator(".stage").nth(n))[4, 4].tolist() for n in (0, 1)]
    eventually(lambda: corners[0]() != corners[1]())  # only the second globe fills its panel
    press(file, "Next")
    expect(file.get_by_text("<script>alert(2)</script>")).to_be_visible()
    wait_for_plot(file, "+12 h")
    file.get_by_role("slider").press("Home")
    wait_for_plot(file, "initial state")
    press(file, "Next")
    assert file.get_by_text("يرى النموذج").evaluate("p => getComputedStyle(p).direction") == "rtl"
    wait_for_plot(file, "initial state")  # a stop without a link keeps the view


@pytest.mark.slow
def test_save_gives_a_web_page_of_a_citys_forecast(page, address, offline, tmp_path):
    page.goto(f"{address}/?tab=Forecast&mode=Place&place=Zurich&run=4&lead=12")
    page.get_by_text("Done: 4 of 4").wait_for()
    expect(page.get_by_role("row")).to_have_count(5)
    press(page, "Save")
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Web page").click()
    download.value.save_as(path := tmp_path / "t.html")
    file = offline(path, size="phone")
    kept, served = (plotted(one, "2 m temp", "2 m temperature (°C)")[-1] for one in (file, page))
    np.testing.assert_array_equal(kept, served)
    expect(file.get_by_text("Zürich, Switzerland, from")).to_be_visible()
    expect(file.get_by_role("row")).to_have_count(5)
    for one in page, file:
        expect(one.get_by_text("+12 h ·")).to_be_visible()
