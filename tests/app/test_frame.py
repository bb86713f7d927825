"""The page on a phone and from a keyboard, in Chromium."""

import re

import pytest

from tests.app.driving import PLOTS, eventually, open_tab, pixels, press, wait_for_plot
from tests.conftest import require

require("panel", "playwright", "axe_playwright_python")

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from graphcast_explorer.shell.screen import TABS

pytestmark = pytest.mark.slow


@pytest.fixture
def phone(browser):
    page = browser.new_page(viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    page.set_default_timeout(60_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    yield page
    page.close()
    assert not faults


def touch(page, *paths):
    """Move each finger from one (x, y) to another."""
    session = page.context.new_cdp_session(page)
    for step in range(6):
        points = [
            {"x": a + (c - a) * step / 5, "y": b + (d - b) * step / 5} for (a, b), (c, d) in paths
        ]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drawn_tab(page, tab):
    open_tab(page, tab)
    page.wait_for_url(lambda url: f"tab={tab.replace(' ', '+')}" in url)
    picture = page.locator(".panel:visible").first
    picture.locator("canvas").first.wait_for()
    return picture


def test_every_tab_fits_a_phone_and_its_main_picture_takes_the_width(phone, address):
    phone.goto(f"{address}/?run=2")
    for tab in TABS:
        picture = drawn_tab(phone, tab)
        eventually(lambda picture=picture: 330 < picture.bounding_box()["width"] <= 360)
        controls = phone.locator("button:visible, select:visible, .stop:visible")
        edges = controls.evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
        assert max(edges) <= 360, tab
    assert phone.evaluate("[innerWidth, visualViewport.scale]") == [360, 1]
    expect(phone.get_by_label("Length")).to_be_hidden()
    phone.get_by_role("button", name="Menu").tap()
    expect(phone.get_by_label("Length")).to_be_visible()


def test_touch_turns_zooms_picks_and_plays(phone, address):
    phone.goto(f"{address}/?tab=Mesh&run=2&lead=0")
    stage = phone.locator(".stage")
    eventually(lambda: pixels(stage).mean() < 200)
    x, y = middle(stage)
    touch(phone, ((x - 80, y), (x + 80, y)))
    phone.touchscreen.tap(x, y)
    expect(phone.locator(".picked")).to_contain_text(re.compile(r"N [67]\d\.\d°W"))  # from 20°W
    touch(phone, ((x - 20, y), (x - 90, y)), ((x + 20, y), (x + 90, y)))
    eventually(lambda: pixels(stage)[-5, 5].min() < 200)  # the globe now fills the corner

    picture = drawn_tab(phone, "Forecast")
    phone.get_by_role("button", name="Play", exact=True).tap()
    wait_for_plot(phone, "+6 h")
    phone.get_by_role("button", name="Pause").tap()
    span = f"{PLOTS}.filter(p => /forecast|initial/.test(p.title.text)).map(p => p.x_range.span)[0]"
    (x, y), whole, link = middle(picture), phone.evaluate(span), phone.url
    touch(phone, ((x - 20, y), (x - 90, y)), ((x + 20, y), (x + 90, y)))
    eventually(lambda: phone.evaluate(span) < whole / 1.5)
    phone.touchscreen.tap(x, y)
    place = re.search(r"place=[^&]+", link)[0]
    phone.wait_for_url(lambda url: place not in url)


def test_the_keyboard_opens_tabs_keeps_its_place_and_saves_only_on_enter(page, address):
    page.goto(f"{address}/?steps=1")
    page.locator(".stage canvas").wait_for()
    page.keyboard.press("Tab")
    expect(page.get_by_role("tab", name="Mesh")).to_be_focused()
    for key, tab in ("End", "Lorenz 96"), ("Home", "Mesh"), ("ArrowRight", "Forecast"):
        page.keyboard.press(key)
        expect(page.get_by_role("tab", name=tab, selected=True)).to_be_focused()
    wait_for_plot(page, "initial state")

    page.get_by_role("button", name="Dark").press("Enter")
    expect(page.get_by_role("button", name="Light")).to_be_focused()
    page.get_by_role("button", name="Wind").press("Enter")
    expect(page.get_by_role("button", name="Wind", pressed=True)).to_be_focused()

    downloads = []
    page.on("download", lambda download: downloads.append(download.suggested_filename))
    page.get_by_role("button", name="Save").press("ArrowDown")
    page.keyboard.press("End")
    expect(page.get_by_role("menuitem", name="Mesh (VTK)")).to_be_focused()
    with page.expect_download():
        page.keyboard.press("Enter")
    assert downloads == ["graphcast-mesh-3.vtk"]


def test_axe_finds_nothing_serious_on_any_tab(page, address):
    def serious():
        found = Axe().run(page).response["violations"]
        return [
            (rule["id"], node["html"][:160])
            for rule in found
            for node in rule["nodes"]
            if node["impact"] in ("serious", "critical")
        ]

    page.goto(f"{address}/?run=2&place=Tokyo")
    for tab in TABS:
        drawn_tab(page, tab)
        assert serious() == [], tab
    press(page, "Dark")
    page.goto(f"{address}/?stop=message&theme=dark")
    page.get_by_role("spinbutton", name="Edge").wait_for()
    assert serious() == []
    page.goto(f"{address}/?run=2&place=Tokyo&theme=dark")
    for tab, mode, text in (
        ("Forecast", "Place", "Local time"),
        ("Layers", "Features", "held-out"),
        ("Layers", "Sizes", "Each block"),
    ):
        drawn_tab(page, tab)
        press(page, mode)
        page.get_by_text(text).wait_for()
        assert serious() == [], mode


def test_a_swipe_over_a_picture_scrolls_the_page(phone, address):
    def is_scrolled():
        x, y = middle(picture)
        touch(phone, ((x, y), (x, y - 200)))
        return phone.locator(".view:visible").first.evaluate("view => view.scrollTop > 50")

    picture = phone.locator(".panel:visible").first
    for link in "tab=Forecast&mode=Place&place=Tokyo&run=1", "tab=Errors&run=1", "tab=Layers":
        phone.goto(f"{address}/?{link}")
        eventually(lambda: pixels(picture).std() > 10)
        eventually(is_scrolled)
        phone.wait_for_timeout(500)
        assert "camera" not in phone.url  # the picture itself has not moved


def test_a_map_cannot_be_dragged_out_of_its_frame(page, address):
    page.goto(f"{address}/?tab=Forecast&extras=Contours,Wind")
    eventually(lambda: pixels(page.locator(".map")).std() > 30)
    for _ in range(3):
        page.mouse.move(700, 540)
        page.mouse.down()
        page.mouse.move(700, 10, steps=4)
        page.mouse.up()
    page.wait_for_url(re.compile(r"camera.map=-7\d"))
    eventually(lambda: pixels(page.locator(".map")).std() > 30)
