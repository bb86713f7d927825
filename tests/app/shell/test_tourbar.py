"""The keys and the bar of the tour, in Chromium."""

import re

import pytest

from tests.app.driving import pixels, press, wait_for_plot
from tests.conftest import require

require("panel", "playwright")

from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_keys_drive_the_tour_and_a_reload_keeps_the_place(page, address):
    page.goto(f"{address}/?tab=Forecast")
    wait_for_plot(page, "initial state")
    press(page, "Tour")
    expect(page.locator(".tour")).to_contain_text("here from “demo (simulated)”")
    press(page, "Present")
    press(page, "Dark")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tour")).to_contain_text("100 numbers")
    page.wait_for_url(re.compile("tab=Layers.*theme=dark&presenting=1&stop=inputs"))
    page.reload()
    expect(page.locator(".tour")).to_contain_text("2 of 17")
    expect(page.get_by_label("Length")).to_be_hidden()
    assert pixels(page.locator(".tour")).mean() < 100
    page.keyboard.press("PageUp")
    wait_for_plot(page, "initial state")
    page.keyboard.press("Escape")
    expect(page.locator(".tour")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.get_by_label("Length")).to_be_visible()
