"""Using the page as a visitor does, and reading what it drew."""

import asyncio
import io
import time

import numpy as np

# The newest first, since a document keeps a plot for a while after it was replaced.
PLOTS = """Bokeh.documents.flatMap(document => [...document.all_models])
    .filter(model => model.type === 'Figure').reverse()"""


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_to(page, stop):
    page.locator(".stop:visible").get_by_text(stop, exact=True).click()


def choose(page, css_class, option):
    """It looks again, since the first list that it finds may be of a tab that is being left."""
    from playwright.sync_api import TimeoutError

    select = page.locator(f".{css_class} select:visible")
    try:
        select.select_option(label=option, timeout=5000)
    except TimeoutError:
        select.select_option(label=option)


def run_forecast(page, length, steps):
    page.get_by_label("Length").select_option(label=length)
    press(page, "Run forecast")
    page.get_by_text(f"Done: {steps} of {steps} step").wait_for()


def wait_for_plot(page, title):
    page.wait_for_function(
        f"title => {PLOTS}.some(plot => plot.title.text.includes(title))", arg=title
    )


def play_through(page, *hours):
    press(page, "Play")
    for lead in hours:
        wait_for_plot(page, f"+{lead} h forecast")
    press(page, "Pause")
    page.get_by_role("button", name="Play", exact=True).wait_for()


def plotted(page, title, column):
    """One column of each of the layers that have it, in the plot of that title."""
    wait_for_plot(page, title)
    script = f"""([title, column]) => {PLOTS}.find(plot => plot.title.text.includes(title))
        .renderers.map(layer => layer.data_source?.data[column]).filter(Boolean)
        .map(values => Array.from(column === "image" ? values[0] : values))"""
    return [np.array(values, float) for values in page.evaluate(script, [title, column])]


def right_edge(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"]


def pixels(locator):
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB")).astype(int)


def coloured(image, colour, tolerance=6):
    """(pixel, 2): x and y of the pixels in that colour."""
    target = np.array(list(bytes.fromhex(colour[1:])))
    return np.argwhere(abs(image - target).max(axis=2) <= tolerance)[:, ::-1]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def eventually(condition):
    """Drawing follows a click by a round trip and a frame."""
    deadline = time.monotonic() + 45
    while not condition():
        assert time.monotonic() < deadline, "the page never showed what was expected"
        time.sleep(0.2)


def pointed_at(page, strip):
    """Point at the first value of a worksheet's strip, and return what the page reads out."""
    for x in 3, 0.5:  # since only a move is reported
        page.locator(f'canvas[data-name="{strip}"]').hover(position={"x": x, "y": 2})
    said = page.locator(".readout").inner_text()
    return float(said.removeprefix(f"{strip}[0] = ").replace("−", "-") or "nan")
