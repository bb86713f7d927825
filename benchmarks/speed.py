"""Set-up, step, rollout and memory at the official sizes, beside other implementations.

python -m benchmarks.speed [--sizes small weathernext2-mini …] [--steps N] [--device D]
                           [--precision P] [--compile] [--gpu-gb N] [--no-baselines]

Each measurement has a process of its own, so that its peak memory is its own too.

A step includes its output, and the first one is left out. The floor is the time that the step's
fewest matrix products take at the best rate of five windows of 3 s in the same run. The rest of a
step goes to gathers, LayerNorm, SiLU and sums, which are bound by memory.
"""

import argparse
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch
import xarray as xr

import graphcast
from benchmarks.baselines import BASELINES
from benchmarks.machine import peak_memory, product_rates, timed
from benchmarks.official_sizes import random_checkpoint, random_weather
from graphcast.forecast.store.writer import write_netcdf
from graphcast.graph import Graph
from graphcast.model import OFFICIAL, rollout
from graphcast.model.hardware import products
from graphcast.model.hardware.devices import pick_device
from graphcast.model.hardware.memory import free_memory
from graphcast.model.networks import blocks, edge_term, graphcast as network, weathernext2
from graphcast.weather.times import leads

BASELINES_BYTES = {1.0: 8e9, 0.25: 60e9}  # by resolution; they hold all edges at once


def flops_per_step(model: graphcast.Model, graph: Graph) -> float:
    """The fewest products that depend on the weather, for a network with one hidden layer."""
    latent, layers = model.architecture.latent_size, model.architecture.layers
    if not model.architecture.has_messages:
        # A node's part of a message's first layer is needed once, and not for each of its edges.
        table = model.summary()
        ends = len(graph.grid_to_mesh.senders) + 6 * graph.grid.size
        spared = ends - 2 * graph.grid.size - len(graph.mesh.nodes)
        return table.operations.sum() - 2 * spared * latent**2
    points, nodes, edges = graph.grid.size, len(graph.mesh.nodes), len(graph.mesh_to_mesh.senders)
    encoder = 4 * points + len(graph.grid_to_mesh.senders) + 2 * nodes
    processor = layers * (2 * edges + 5 * nodes) - edges
    decoder = 8 * points + nodes
    ends = points * (model.channels.input_width + model.channels.output_width)
    return 2 * latent * ((encoder + processor + decoder) * latent + ends)


def write_inputs(size: str, folder: Path) -> None:
    checkpoint = random_checkpoint(size)
    checkpoint.write(folder)
    random_weather(checkpoint).to_netcdf(folder / "weather.nc")


def forecast_to_disk(folder: Path, options: argparse.Namespace) -> dict[str, str]:
    """What `graphcast forecast` does, with clocks on it."""
    if options.compile:
        products.HAS_ONEDNN = False  # the compiler rejects its packed weights
        blocks.Block.finish = torch.compile(blocks.Block.finish, dynamic=True)  # type: ignore[method-assign]
    ballast = 0
    if options.gpu_gb:  # taken and never used, so that the rest is all that is free
        ballast = max(0, free_memory(pick_device(options.device)) - int(1e9 * options.gpu_gb))
        _held = torch.empty(ballast, dtype=torch.uint8, device=pick_device(options.device))
    began, packing = time.perf_counter(), _clocked(rollout.Packed, "__getitem__")
    model = graphcast.load(folder, device=options.device, precision=options.precision)
    fitted, times = model.plan(folder / "weather.nc", None, options.steps)
    calls = _clocked(rollout, "run_through")
    modules = [] if options.compile else [blocks, edge_term, network, weathernext2]
    multiplying = [_clocked(module, "product") for module in modules]
    attending = _clocked(weathernext2, "attend")
    _write(model.rollout(fitted, times[0], options.steps), folder, times, options.steps)
    ended, peak = time.perf_counter(), peak_memory()
    gpu_peak = torch.cuda.max_memory_reserved(model.device) if model.device.type == "cuda" else 0

    starts, passes = [start for start, _ in calls], [seconds for _, seconds in calls]
    first, *later = (b - a for a, b in zip(starts, [*starts[1:], ended], strict=True))
    step, rates = median(later), product_rates(model.device, model.dtype)
    flops = flops_per_step(model, model.graph(fitted))
    floor = flops / max(rates.values())
    results = {
        "hardware": f"{model.device}, {model.dtype}, {torch.get_num_threads()} threads",
        "products": f"{flops / 1e12:.2f} TFLOP; "
        + ", ".join(f"{n} {r / 1e9:,.0f} GFLOP/s" for n, r in rates.items()),
        "floor": f"{floor:.3g} s at the better rate, {flops / rates['torch.mm']:.3g} s at mm's",
        "set-up": f"{starts[0] - began:.1f} s, from load to the start of the first step",
        "first step": f"{first:.3g} s",
        "step": f"{step:.3g} s with its output, {step / floor:.2f} times the floor",
        "rollout": f"{ended - began:.1f} s for {options.steps} steps, from load to the closed file",
        "peak memory": f"{peak / 1e9:.2f} GB on the host",
    }
    if model.device.type == "cpu":
        around = 1 - (sum(passes) - sum(s for _, s in packing)) / (ended - starts[0])
        results["not network"] = f"{around:.1%}: packing, normalising, forcings and output"
        for part, timings in ("in products", chain(*multiplying)), ("in attention", attending):
            if within := sum(seconds for start, seconds in timings if start > starts[1]):
                results[part] = f"{within / sum(later):.0%} of the steps after the first"
    elif model.device.type == "cuda":
        results["peak memory"] += f", {(gpu_peak - ballast) / 1e9:.2f} GB on the GPU"
        results["compute"] = f"{_gpu_step(model, fitted, times[0]):.3g} s a step, without output"
    return results


def _gpu_step(model: graphcast.Model, fitted: xr.Dataset, init: Any) -> float:
    stepper, state = model.start(fitted, init)
    return timed(lambda: deque(stepper.rollout(state, 10), maxlen=0))[0] / 10


def _write(frames: Iterator[xr.Dataset], folder: Path, times: Any, steps: int) -> None:
    if find_spec("netCDF4"):
        write_netcdf(frames, folder / "forecast.nc", times, leads(steps))
    else:
        for frame in frames:
            frame.to_netcdf(folder / "frame.nc")


def _clocked(owner: Any, name: str) -> list[tuple[float, float]]:
    """When each later call begins, and the seconds that it takes."""
    seconds, function = [], getattr(owner, name)

    def clocked(*arguments: Any, **keywords: Any) -> Any:
        began = time.perf_counter()
        result = function(*arguments, **keywords)
        seconds.append((began, time.perf_counter() - began))
        return result

    setattr(owner, name, clocked)
    return seconds


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def baseline(work: Callable[..., float], size: str, options: argparse.Namespace) -> str:
    if BASELINES_BYTES[OFFICIAL[size].architecture.resolution] > apart(
        free_memory, pick_device(options.device)
    ):
        return "not run: there is too little memory"
    try:
        return f"{apart(work, size, options.device, options.precision):.3g} s, the network alone"
    except Exception as error:  # it is not installed, or does not run here
        return f"not run: {type(error).__name__}: {str(error).splitlines()[0]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=OFFICIAL, default=list(OFFICIAL))
    parser.add_argument("--steps", type=int, choices=range(2, 41), default=4, metavar="N")
    parser.add_argument("--device")
    parser.add_argument("--precision")
    parser.add_argument("--compile", action="store_true", help="try torch.compile on the blocks")
    parser.add_argument("--gpu-gb", type=float, help="leave only this much of the GPU free")
    parser.add_argument("--no-baselines", action="store_true")
    options = parser.parse_args()
    for size in options.sizes:
        print(size, flush=True)
        with TemporaryDirectory() as folder:
            apart(write_inputs, size, Path(folder))
            results = apart(forecast_to_disk, Path(folder), options)
        peers = {} if options.no_baselines else BASELINES[OFFICIAL[size].architecture.title]
        results |= {name: baseline(work, size, options) for name, work in peers.items()}
        print(*(f"  {name:12} {value}" for name, value in results.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
