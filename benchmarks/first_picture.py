"""Time from opening the page to its first picture, on a server that has had a visitor.

python -m benchmarks.first_picture http://localhost:5006
"""

import shutil
import sys
import time

from playwright.sync_api import sync_playwright

FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
]


def main(address: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for visit in range(4):
            page = browser.new_page(viewport={"width": 1280, "height": 720})  # with an empty cache
            began = time.perf_counter()
            page.goto(address)
            page.locator(".stage canvas").wait_for()
            page.evaluate(
                "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
            )
            print(f"{'warm' if visit else 'first'} visit: {time.perf_counter() - began:.1f} s")
            page.close()


if __name__ == "__main__":
    main(sys.argv[1])
