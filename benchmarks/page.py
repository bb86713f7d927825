"""Time the page in Chromium, with software drawing, against a server that this starts.

python -m benchmarks.page [forecast | playing | tabs | tour | ensemble | quarter-degree | export …]

The clocks run inside the page. The browser's driver copies each frame that arrives, which
slows the first loop. A first visit builds a tab's plots and computes its data.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Locator, Page, sync_playwright

import graphcast
from benchmarks.audience import server
from benchmarks.machine import timed
from benchmarks.official_sizes import random_checkpoint, smooth_weather

CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-accelerated-2d-canvas",  # emulating a GPU for these takes seconds a picture
    "--disable-gpu-rasterization",
    "--disable-gpu-compositing",  # as Chromium does by itself where there is no GPU
    "--disable-background-networking",
]
TABS = "Forecast", "Errors", "Layers", "Experiments", "Events", "Lorenz 96", "Mesh"
LATENCY_MS = 150


def run(page: Page, link: str, done: str) -> float:
    page.goto(link)
    page.get_by_text("The model starts from this weather. Press").wait_for()
    page.wait_for_timeout(2000)
    return page.get_by_role("button", name="Run forecast").evaluate("announcing", done)


def forecast(page: Page, address: str) -> None:
    model, weather = graphcast.load("demo"), graphcast.open_weather("demo")
    model.forecast(weather, steps=2)
    run(page, f"{address}?tab=Forecast&steps=2", "Done: 2 of 2")
    pairs = [
        (
            run(page, f"{address}?tab=Forecast&init={init}", "Done: 40 of 40"),
            timed(lambda init=init: model.forecast(weather, init, 40))[0],  # type: ignore[misc]
        )
        for init in ("2010-01-11", "2010-01-12", "2010-01-13")
    ]
    ours, library = np.median(pairs, axis=0)
    print(f"Ten days: {ours:.1f} s in the page, and {library:.1f} s in the library")


def ensemble(page: Page, address: str) -> None:
    seconds = run(page, f"{address}?tab=Forecast&steps=20&members=8", "Done: 8 of 8 members")
    print(f"Eight members and their control for five days: {seconds:.1f} s")


def playing(page: Page, address: str, steps: int = 40) -> None:
    page.goto(f"{address}?tab=Forecast&run={steps}&lead=0")
    page.get_by_text(f"Done: {steps} of {steps}").wait_for()
    page.wait_for_timeout(2000)
    page.get_by_role("button", name="Play", exact=True).click()
    gaps = np.diff(page.evaluate("pictureTimes", 2 * steps + 2))
    page.get_by_role("button", name="Pause").click()
    for loop, own in ("first", gaps[: steps - 1]), ("second", gaps[steps + 1 :]):
        print(
            f"Playing, {loop} loop: {1 / own.mean():.1f} frames a second, with gaps of up to "
            f"{own.max():.2f} s"
        )
    page.goto(f"{address}?tab=Forecast&run={steps}&lead=0")
    page.get_by_text(f"Done: {steps} of {steps}").wait_for()
    dragging(page, "Lead")
    page.goto(f"{address}?tab=Layers&lens=Nodes&layer=1")
    page.get_by_text("Bright nodes").wait_for()
    dragging(page, "Layer")


def dragging(page: Page, subject: str) -> None:
    slider = page.get_by_role("slider", name=subject)
    page.evaluate(f"window.latency = {LATENCY_MS}")
    seconds: list[float] = []
    for value in 2 * [2, 3, 4, 5, 6, 7]:
        page.wait_for_timeout(700 if len(seconds) <= 6 else 100)
        seconds.append(slider.evaluate("repaint", value))
    print(
        f"Dragging {subject}, with {LATENCY_MS} ms of latency: {median(seconds[:6]):.2f} s, and "
        f"{median(seconds[6:]):.2f} s over the same frames again"
    )


def settling(control: Locator) -> float:
    if (pause := control.page.get_by_role("button", name="Pause")).count():
        pause.click()  # or one of its frames would pass for the next view's
        control.page.wait_for_timeout(1000)
    return control.evaluate("settling")


def tabs(page: Page, address: str) -> None:
    page.goto(f"{address}?tab=Mesh&run=20&lead=48")
    page.get_by_text("Done: 20 of 20").wait_for()
    for visit in "first", "second":
        each = {tab: settling(page.get_by_role("tab", name=tab)) for tab in TABS}
        print(f"Tabs, {visit} visit:", ", ".join(f"{tab} {s:.1f} s" for tab, s in each.items()))


def tour(page: Page, address: str) -> None:
    page.goto(address)
    page.locator(".stage canvas").wait_for()
    seconds = [settling(page.get_by_role("button", name="Tour"))]
    while (
        onward := page.get_by_role("button", name="Next", exact=True)
    ).count() and onward.is_enabled():
        seconds.append(settling(onward))
    print("Prepared stops of the tour:", ", ".join(f"{s:.1f}" for s in seconds), "s")


def at_a_quarter_degree(folder: Path) -> list[str]:
    checkpoint = random_checkpoint("operational", latent_size=8, gnn_msg_steps=8)
    checkpoint.write(folder)
    smooth_weather(checkpoint).to_netcdf(folder / "weather.nc")
    return ["--model", str(folder), "--data", str(folder / "weather.nc")]


def export(folder: Path, page: Page) -> None:
    """Export the demo's tour, and five days of one field at 0.25°. Each begins with no forecast."""
    (model := folder / "model").mkdir()
    fine = [*at_a_quarter_degree(model), "--link=?tab=Forecast&variable=specific_humidity&run=20"]
    for name, options in {"The tour": [], "Five days at 0.25°": fine}.items():
        path, home = folder / "talk.html", os.environ | {"GRAPHCAST_HOME": str(folder / "home")}
        command = [sys.executable, "-m", "graphcast_explorer", "--export", str(path), "--overwrite"]
        seconds, _ = timed(partial(subprocess.run, [*command, *options], env=home, check=True))
        page.goto(path.as_uri(), wait_until="commit")
        is_drawn = "window.Bokeh?.documents.at(-1)?.is_idle && performance.now()"
        first = page.wait_for_function(is_drawn).json_value() / 1000
        size = path.stat().st_size / 1e6
        print(f"{name}: {size:.1f} MB in {seconds:.0f} s; its first stop shows in {first:.1f} s")
        page.goto("about:blank")


PARTS: dict[str, Callable[[Page, str], None]] = {
    "forecast": forecast,
    "playing": playing,
    "tabs": tabs,
    "tour": tour,
    "ensemble": ensemble,
    "quarter-degree": lambda page, address: playing(page, address, steps=12),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}, export")
    for name in parser.parse_args().parts or (*PARTS, "export"):
        print(name, flush=True)
        with TemporaryDirectory() as folder, sync_playwright() as playwright:
            chromium = shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.set_default_timeout(600_000)
            if name == "export":
                export(Path(folder), page)
                continue
            options = at_a_quarter_degree(Path(folder)) if name == "quarter-degree" else []
            with server(options, prepared=name == "tour") as (address, _):
                page.add_init_script(path=Path(__file__).with_suffix(".js"))
                PARTS[name](page, address)


if __name__ == "__main__":
    main()
