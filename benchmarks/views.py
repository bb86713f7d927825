"""Time every view of the page once, at an official size with random weights and no browser.

python -m benchmarks.views [--size weathernext2-mini]

The forecast has one step and two members. Each view finds what those before it have computed.
"""

import argparse
import os
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.machine import peak_memory, timed
from benchmarks.official_sizes import random_checkpoint, smooth_weather
from graphcast import Model
from graphcast.model import OFFICIAL
from graphcast.weather import STEP
from graphcast_explorer import Explorer

TABS = "Mesh", "Forecast", "Errors", "Layers", "Experiments", "Events"


def show(explorer: Explorer, tab: str, name: str) -> str:
    """Draw one view, press its button if it has one, and return what it says."""
    view = explorer.screen.views[tab]
    explorer.go_to(f"tab={tab}&{view.chooser}={name}" + "&stage=1" * (tab == "Layers"))
    if view.figure.action and view.remark is None:
        view.figure.press()
    return view.problem.text or view.display.remark.text or view.caption.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=OFFICIAL, default="weathernext2-mini")
    checkpoint = random_checkpoint(size := parser.parse_args().size)
    two = smooth_weather(checkpoint)
    times = two.time.values[0] + np.arange(4) * STEP
    explorer = Explorer(
        Model(checkpoint, size), two.isel(time=[0, 1, 0, 1]).assign_coords(time=times)
    )
    run = partial(explorer.go_to, tab="Forecast", steps=1, run=1, members=4, ensemble=2)
    print(f"{'The forecast':38} {timed(run)[0]:6.1f} s", flush=True)
    for tab in TABS:
        view = explorer.screen.views[tab]
        for name in (name for name, own in view.figures.items() if own.suits(explorer.state)):
            seconds, said = timed(partial(show, explorer, tab, name))
            print(f"{tab:12} {name:25} {seconds:6.1f} s  {said[:70]}", flush=True)
    print(f"Peak memory: {peak_memory() / 1e9:.2f} GB")


if __name__ == "__main__":
    with TemporaryDirectory() as os.environ["GRAPHCAST_HOME"]:
        main()
