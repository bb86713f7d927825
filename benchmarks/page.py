"""Time a running page in Chromium: the first picture, and moving through layers and leads.

python -m benchmarks.page http://localhost:5006 [--length "1 day"] [--ensemble]
"""

import argparse
import shutil
import time
from statistics import median

from playwright.sync_api import Page, sync_playwright

CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-accelerated-2d-canvas",  # emulating a GPU for these takes seconds a picture
    "--disable-gpu-rasterization",
    "--disable-background-networking",
]
PLOTS = "Bokeh.documents.flatMap(d => [...d.all_models]).filter(model => model.type === 'Figure')"
# From a key press on the slider until the frame after the title has changed.
REPAINT = f"""async (slider, value) => {{
  const frame = () => new Promise(requestAnimationFrame)
  const titles = () => [...window.globeTitles.map((globe) => globe.textContent),
                        ...{PLOTS}.map((plot) => plot.title.text)].join()
  const [before, began] = [titles(), performance.now()]
  slider.value = value
  slider.oninput()
  while (titles() === before) await frame()
  await frame(), await frame()
  return (performance.now() - began) / 1000
}}"""


def first_picture(page: Page, address: str) -> float:
    began = time.perf_counter()
    page.goto(address)
    page.locator(".stage canvas").wait_for()
    page.evaluate(
        "async () => { for (const _ of [0, 1]) await new Promise(requestAnimationFrame) }"
    )
    return time.perf_counter() - began


def repaint(page: Page, slider: str, values: list[int]) -> float:
    page.locator(".globe").evaluate_all("globes => { window.globeTitles = globes }")
    seconds = []
    for value in values:
        page.wait_for_timeout(700)
        seconds.append(page.get_by_role("slider", name=slider).evaluate(REPAINT, value))
    return median(seconds)


def ensemble(page: Page, address: str) -> float:
    """Return the time of eight members and their control for five days, if none is stored yet."""
    page.goto(f"{address}/?tab=Forecast&steps=20&members=8")
    page.get_by_text("The model starts from this weather. Press").wait_for()
    began = time.perf_counter()
    page.get_by_role("button", name="Run forecast").click()
    page.get_by_text("Done: 8 of 8 members").wait_for()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("--length", default="1 day", help="of the forecast, as the page names it")
    parser.add_argument("--ensemble", action="store_true", help="time an ensemble, and no more")
    options = parser.parse_args()
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser, seconds = (
            playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS),
            [],
        )
        if options.ensemble:
            page = browser.new_page()
            page.set_default_timeout(3_600_000)
            print(f"ensemble         {ensemble(page, options.address):.1f} s")
            return
        for _ in range(4):
            for context in browser.contexts:
                context.close()
            page = browser.new_page()  # with an empty cache
            page.set_default_timeout(3_600_000)
            seconds.append(first_picture(page, options.address))
        print(f"first picture    {median(seconds[1:]):.2f} s, from a warm server")

        page.locator(".bk-tab", has_text="Layers").click()
        for lens, ready in (
            ("Nodes", "Bright nodes"),
            ("Messages", "Arrows"),
            ("One node", "Red nodes"),
        ):
            page.get_by_role("button", name=lens, exact=True).click()
            page.locator(".stop:visible").get_by_text("1", exact=True).click()
            page.get_by_text(ready).wait_for()
            print(f"layer, {lens:9} {repaint(page, 'Layer', [2, 3, 4, 5, 6, 5, 4]):.2f} s")

        page.locator(".bk-tab", has_text="Forecast").click()
        page.get_by_label("Length").select_option(label=options.length)
        page.get_by_role("button", name="Run forecast").click()
        page.get_by_text("Done:").wait_for()
        print(f"timeline         {repaint(page, 'Lead', [0, 1, 0, 1, 0, 1, 0]):.2f} s")


if __name__ == "__main__":
    main()
