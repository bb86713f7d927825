"""A frame that the browser shows from its cache is the one that the server would send."""

import re

import pytest

from tests.app.driving import PLOTS, choose, eventually, open_tab, press, wait_for_plot
from tests.conftest import require

require("panel", "playwright")

pytestmark = pytest.mark.slow

COUNT_REQUESTS = """const send = WebSocket.prototype.send
window.requests = 0
WebSocket.prototype.send = function (data) {
  window.requests += String(data).includes("MessageSent")
  return send.call(this, data)
}"""
# As through a tunnel, so that a request for a frame is on its way when the server moves on.
SLOW_REQUESTS = """() => {
  const send = WebSocket.prototype.send
  window.unsent = 0
  WebSocket.prototype.send = function (data) {
    window.unsent++
    setTimeout(() => (send.call(this, data), window.unsent--), 300)
  }
}"""
# All the numbers and words of the plots, globes, worksheets and captions.
SHOWN = f"""() => {{
  const digest = (value) => {{
    if (value instanceof ArrayBuffer) return digest(new Uint8Array(value))
    if (ArrayBuffer.isView(value)) return value.reduce((sum, v, i) => sum + (v || 0) * (i % 7), 0)
    if (typeof value !== "object" || value === null) return value
    return (value instanceof Map ? [...value.values()] : Object.values(value)).map(digest)
  }}
  const data = (layer) => digest(layer.data_source?.data)
  const models = [...Bokeh.documents[0].all_models]
  return JSON.stringify([
    {PLOTS}.map((plot) => [plot.title.text, plot.renderers.map(data)]),
    models.filter((m) => m.legend?.title).map((m) => digest([m.values, m.legend, m.marks])),
    models.filter((m) => m.legend?.limit).map((m) => digest([m.html, m.numbers, m.legend])),
    models.filter((m) => m.css_classes?.includes?.("notice")).map((m) => m.text),
  ])
}}"""
# Within one task of the browser's, in which no answer of the server's can arrive.
JUMP = f"""(slider, value) => {{
  const before = window.requests
  slider.value = value
  slider.oninput()
  return [window.requests - before, ({SHOWN})()]
}}"""
IS_DRAWN = "![...Bokeh.documents[0].all_models].some((model) => model.tags[1] === 'waiting')"


def visit(page, slider, value, word):
    slider.evaluate(JUMP, value)
    page.wait_for_url(lambda url: word in url)
    page.wait_for_function(IS_DRAWN)
    return page.evaluate(SHOWN)


@pytest.mark.parametrize(
    ("link", "subject", "word", "each"),
    [
        ("tab=Forecast&run=4&lead=0&place=50,10&extras=Contours,Wind,Meteogram", "Lead", "lead", 6),
        ("tab=Errors&run=4&lead=0", "Lead", "lead", 6),
        ("tab=Layers&lens=Messages&place=50,10&layer=5", "Layer", "layer", 1),
        ("tab=Layers&place=50,10&layer=5", "Layer", "layer", 1),
    ],
    ids=["Forecast", "Errors", "Messages", "Follow"],
)
def test_frames_seen_before_are_the_servers_and_need_no_server(
    page, address, link, subject, word, each
):
    page.add_init_script(COUNT_REQUESTS)
    page.goto(f"{address}/?{link}")
    page.get_by_text(re.compile("Done: 4 of 4|by their response|hears from")).wait_for()
    slider, values = page.get_by_role("slider", name=subject), (1, 2, 3)
    for _ in range(2):  # a chart whose axes have to grow is made anew, which empties the cache
        seen = {value: visit(page, slider, value, f"{word}={each * value}") for value in values}
    assert len(set(seen.values())) == 3
    for value in 1, 2:
        assert slider.evaluate(JUMP, value) == [0, seen[value]]
    page.wait_for_url(lambda url: f"{word}={2 * each}" in url)
    page.wait_for_function(IS_DRAWN)
    assert page.evaluate(SHOWN) == seen[2]


def test_no_frame_outlives_its_settings(page, address):
    page.add_init_script(COUNT_REQUESTS)
    page.goto(f"{address}/?tab=Forecast&run=4&lead=6")
    page.get_by_text("Done: 4 of 4").wait_for()
    slider = page.get_by_role("slider", name="Lead")
    window = f"{PLOTS}[0].tags[0]"

    def another_field():
        choose(page, "variable", "Temperature")
        wait_for_plot(page, "Temperature at")

    def zoom():
        before = page.evaluate(window)
        page.mouse.move(700, 350)
        page.mouse.wheel(0, -900)
        eventually(lambda: page.evaluate(window) != before)

    def another_level_meanwhile():
        open_tab(page, "Errors")
        choose(page, "level", "850 hPa")
        open_tab(page, "Forecast")
        wait_for_plot(page, "850 hPa: +")

    for change in another_field, zoom, another_level_meanwhile:
        earlier = [visit(page, slider, value, f"lead={6 * value}") for value in (2, 3)]
        change()
        requests, shown = slider.evaluate(JUMP, 2)
        assert requests == 1
        assert shown not in earlier
        wait_for_plot(page, "+12 h")
        visit(page, slider, 1, "lead=6")


def test_after_playing_from_the_cache_the_server_follows(page, address):
    page.goto(f"{address}/?tab=Forecast&run=4&lead=0&pace=4")
    page.get_by_text("Done: 4 of 4").wait_for()
    press(page, "Play")
    for hours in 24, 6, 12:
        wait_for_plot(page, f"+{hours} h")
    press(page, "Pause")
    page.get_by_role("button", name="Play", exact=True).wait_for()
    hours = 6 * int(page.get_by_role("slider", name="Lead").input_value())
    page.wait_for_url(lambda url: f"lead={hours}&" in url and "pace=4" in url)
    page.get_by_text(f"+{hours} h ·").wait_for()
    wait_for_plot(page, f"+{hours} h" if hours else "initial state")


def test_a_choice_stops_the_remembered_frames_at_once(page, address):
    page.add_init_script(COUNT_REQUESTS)
    page.goto(f"{address}/?tab=Forecast&run=2&lead=0")
    page.get_by_text("Done: 2 of 2").wait_for()
    press(page, "Play")
    for hours in 3 * (6, 12):
        wait_for_plot(page, f"+{hours} h")
    # The choice itself is left out, since the server's answer to it would empty the cache too.
    before = page.locator(".variable select:visible").evaluate(
        "(menu) => (menu.dispatchEvent(new Event('input', {composed: true})), window.requests)"
    )
    page.wait_for_function(f"window.requests >= {before} + 2")


@pytest.mark.parametrize("link", ["tab=Layers", "tab=Forecast&members=4"])
def test_a_drag_goes_on_while_the_page_is_laid_out_anew(page, address, link):
    page.goto(f"{address}/?{link}&steps=4&run=4&lead=0")
    page.get_by_text("Done: 4 of 4").wait_for()
    box = page.get_by_role("slider", name="Lead").bounding_box()
    page.mouse.move(box["x"] + 5, y := box["y"] + box["height"] / 2)
    page.mouse.down()
    for step in 1, 2, 4, 3:
        page.mouse.move(box["x"] + box["width"] * step / 4, y)
        page.get_by_text(f"+{6 * step} h ·").wait_for()
        page.wait_for_function(IS_DRAWN)
    page.mouse.up()
    page.mouse.move(box["x"], y)
    page.wait_for_url(lambda url: "lead=18" in url)


def test_a_tab_that_was_left_before_it_was_drawn_is_whole_on_return(page, address):
    page.goto(f"{address}/?tab=Forecast&run=4&lead=24")
    wait_for_plot(page, "+24 h")
    # It is left later and later: at first before its data has come, and then as it is built.
    for milliseconds in range(100, 5000, 150):
        page.get_by_role("tablist").evaluate(
            "({children}, ms) => (children[2].click(), setTimeout(() => children[1].click(), ms))",
            milliseconds,
        )
        page.wait_for_timeout(milliseconds + 1500)
        if page.evaluate(f"{PLOTS}.length") > 1:
            break
    assert page.evaluate(f"{PLOTS}.length") > 1
    press(page, "Dark")
    page.wait_for_url(lambda url: "theme=dark" in url and "tab=Forecast" in url)
    open_tab(page, "Errors")
    for title in "Forecast +24 h", "Truth, ", "truth, ":
        wait_for_plot(page, title)


def test_a_stop_keeps_its_lead_when_the_one_before_was_playing(page, address):
    page.goto(f"{address}/?stop=rollout")
    wait_for_plot(page, "+12 h")
    page.evaluate(SLOW_REQUESTS)
    page.keyboard.press("ArrowRight")
    page.wait_for_url(lambda url: "tab=Errors" in url)
    page.wait_for_function("window.unsent === 0")
    press(page, "Dark")  # whose answer follows those to all earlier requests
    page.wait_for_url(lambda url: "theme=dark" in url and "lead=" in url)  # once the run has ended
    assert "lead=6&" in page.url
