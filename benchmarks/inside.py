"""Time and memory of each way to look inside, at an official size. Each has a process of its own.

python -m benchmarks.inside [--size small] [--only NAME]
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from benchmarks.machine import peak_memory, timed
from benchmarks.official_sizes import random_checkpoint, random_weather
from graphcast import Model, probe
from graphcast.model import OFFICIAL
from graphcast.train import Loss, Windows
from graphcast.weather import STEP

Work = Callable[[], object]
TARGET: dict[str, Any] = {"variable": "2m_temperature", "place": (50, 0)}


def dictionary(model: Model, weather: xr.Dataset, updates: int = 2000) -> probe.Dictionary:
    return probe.Dictionary.fit(model.activations(weather, layers=8), 2048, updates=updates)


def changed_step(model: Model, weather: xr.Dataset, change: Any) -> Work:
    return lambda: model.experiment(weather, steps=1, changes=change)


def update(model: Model, weather: xr.Dataset) -> Work:
    net = model.module(weather)
    state, (truth,) = Windows(net, weather)[0]
    return lambda: Loss(net)(net(state), truth).backward()


WAYS: dict[str, Callable[[Model, xr.Dataset], Work]] = {
    "trace": lambda m, w: lambda: m.trace(w),
    "follow": lambda m, w: lambda: m.follow(w, place=TARGET["place"]),
    "activations": lambda m, w: lambda: m.activations(w, w.time.values[1]),
    "dictionary": lambda m, w: lambda: dictionary(m, w),
    "steer": lambda m, w: changed_step(m, w, probe.Steer(dictionary(m, w, 1), 0, 2)),
    "patch": lambda m, w: changed_step(m, w, probe.Patch(w.time.values[2], 8, "both")),
    "sensitivity": lambda m, w: lambda: m.sensitivity(w, **TARGET),
    "attribute": lambda m, w: lambda: m.attribute(w, **TARGET),
    "backpropagate": lambda m, w: lambda: m.backpropagate(w, steps=1),
    "optimise": lambda m, w: lambda: m.optimise_initial(w, steps=1, iterations=1),
    "module": update,
}


def measure(size: str, name: str) -> None:
    checkpoint = random_checkpoint(size)
    model, two = Model(checkpoint, size), random_weather(checkpoint)
    weather = two.isel(time=[0, 1, 0]).assign_coords(time=two.time.values[0] + np.arange(3) * STEP)
    model.activations(weather, weather.time.values[1], layers=0)  # builds the graph
    seconds, _ = timed(WAYS[name](model, weather))
    peak = peak_memory()
    step, _ = timed(lambda: model.forecast(weather, steps=1, progress=False))
    print(f"{name:13} {seconds:6.1f} s, {seconds / step:5.2f} steps, peak {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=OFFICIAL, default="small")
    parser.add_argument("--only", choices=WAYS)
    options = parser.parse_args()
    if options.only:
        return measure(options.size, options.only)
    for name in WAYS:
        command = "-m", "benchmarks.inside", "--size", options.size, "--only", name
        subprocess.run([sys.executable, *command], check=True)


if __name__ == "__main__":
    main()
