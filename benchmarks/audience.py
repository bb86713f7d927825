"""A server under ten visitors at once, and its memory after bursts of visitors, on loopback.

python -m benchmarks.audience [controls | memory]

The visitors speak Bokeh's protocol and draw nothing, as if their browsers were on other machines.
Each burst goes to five views of the demo, and the resident memory is read 25 s after it.
"""

import argparse
import asyncio
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmarks.speed import write_inputs
from benchmarks.visitor import Visitor

VISITORS, BURSTS, IN_A_BURST = 10, 10, 20
THINKING_SECONDS, MEASURING_SECONDS, SETTLING_SECONDS = 10, 90, 25
FIELDS = {"temperature": "Temperature at", "geopotential": "Geopotential height at"}
VIEWS = {  # and words that show that it has been drawn
    "tab=Mesh&place=50,10": "Long edges carry",
    "tab=Forecast&lead=48&place=50,10": "Meteogram at",
    "tab=Errors&lead=48": "anomaly correlation",
    "tab=Layers&lens=Nodes&layer=3": "Each node, by layer",
    "tab=Experiments&experiment=1&detail.beside=Charts": "Difference from the control",
}


@contextmanager
def server(options: list[str], prepared: bool = False) -> Iterator[tuple[str, psutil.Process]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "graphcast_explorer", "--port", str(port), *options]
    with TemporaryDirectory() as home:
        how: Any = {"env": os.environ | {"GRAPHCAST_HOME": home}, "stdout": subprocess.DEVNULL}
        if prepared:
            subprocess.run([*command, "--prepare"], check=True, **how)
        process = subprocess.Popen(command, **how)
        try:
            while process.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://localhost:{port}/", psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait()


async def controls(address: str) -> None:
    """All watch one forecast, and each changes the field every ten seconds or so."""
    link = f"{address}?tab=Forecast&run=60"
    visitors = await asyncio.gather(*(Visitor.arriving(link) for _ in range(VISITORS)))
    await asyncio.gather(*(visitor.hears("Geopotential height at") for visitor in visitors))
    seconds, chance, end = [], random.Random(0), time.monotonic() + MEASURING_SECONDS

    async def browse(visitor: Visitor) -> None:
        for name, title in cycle(FIELDS.items()):
            await asyncio.sleep(chance.uniform(0, 2 * THINKING_SECONDS))
            if time.monotonic() > end or visitor.has_heard("Done: 60"):
                return
            seconds.append(await visitor.chooses("variable", name, title))

    await asyncio.gather(*map(browse, visitors))
    print(
        f"{len(seconds)} changes of field while the forecast ran: a new map after "
        f"{median(seconds):.2f} s at the median, and {max(seconds):.2f} s at worst"
    )


async def memory(address: str, process: psutil.Process) -> None:
    """The visitors of a burst arrive together, each at one of five views of the demo."""

    async def visit(view: str) -> Visitor:
        visitor = await Visitor.arriving(f"{address}?steps=8&{view}")
        await visitor.hears(VIEWS[view])
        return visitor

    for burst in range(1, BURSTS + 1):
        visitors = await asyncio.gather(*map(visit, islice(cycle(VIEWS), IN_A_BURST)))
        during = process.memory_info().rss
        for visitor in visitors:
            visitor.leave()
        await asyncio.sleep(SETTLING_SECONDS)
        after = process.memory_info().rss
        print(f"burst {burst}: {during / 1e6:.0f} MB, and then {after / 1e6:.0f} MB", flush=True)


def of_official_size(folder: Path) -> list[str]:
    write_inputs("small", folder)
    return ["--model", str(folder), "--data", str(folder / "weather.nc")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["controls", "memory"])
    only = parser.parse_args().only
    if only != "memory":
        with TemporaryDirectory() as folder, server(of_official_size(Path(folder))) as (address, _):
            asyncio.run(controls(address))
    if only != "controls":
        with server([]) as (address, process):
            asyncio.run(memory(address, process))


if __name__ == "__main__":
    main()
