"""Time a forecast step at an official size against the machine's matrix-product floor.

python -m benchmarks.step [--size small] [--steps 3] [--device D] [--precision P]
"""

import argparse
import resource
import sys
import time
from statistics import median

import torch

from benchmarks.official_sizes import SIZES, random_checkpoint, random_weather
from graphcast import Model
from graphcast.graph import Graph


def flops_per_step(model: Model, graph: Graph) -> float:
    """Of the products that depend on the weather, for a network with one hidden layer."""
    latent, layers = model.architecture.latent_size, model.architecture.gnn_msg_steps
    points, nodes, edges = graph.grid.size, len(graph.mesh.nodes), len(graph.mesh_to_mesh.senders)
    encoder = 4 * points + len(graph.grid_to_mesh.senders) + 2 * nodes
    processor = layers * (2 * edges + 5 * nodes) - edges
    decoder = 8 * points + nodes
    ends = points * (model.channels.input_width + model.channels.output_width)
    return 2 * latent * ((encoder + processor + decoder) * latent + ends)


def product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP/s of `torch.mm`: the best over several shapes and tries."""
    rates = []
    for rows, width in (1024, 512), (16384, 512), (4096, 2048):
        left, right = (torch.randn(n, width, device=device, dtype=dtype) for n in (rows, width))
        out = torch.empty_like(left)
        for _ in range(5):
            began = time.perf_counter()
            for _ in range(8):
                torch.mm(left, right, out=out)
            out[0, 0].item()  # waits for a GPU
            rates.append(8 * 2 * rows * width**2 / (time.perf_counter() - began))
    return max(rates)


def peak_memory() -> int:
    """Of this process so far, in bytes."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--steps", type=int, default=3, help="timed after the first")
    parser.add_argument("--device")
    parser.add_argument("--precision")
    options = parser.parse_args()

    checkpoint = random_checkpoint(options.size)
    model = Model(checkpoint, options.size, device=options.device, precision=options.precision)
    weather = random_weather(checkpoint)
    rollout = model.rollout(weather, steps=options.steps + 1)
    durations, rates = [], []
    for _ in range(options.steps + 1):
        began = time.perf_counter()
        next(rollout)
        durations.append(time.perf_counter() - began)
        rates.append(product_rate(model.device, model.dtype))  # a shared machine's speed drifts
    (first, *later), rate = durations, median(rates)
    flops, step = flops_per_step(model, model.graph(weather)), median(later)

    print(f"{model!r}, {model.dtype}, {torch.get_num_threads()} threads")
    print(
        f"floor       {flops / rate:8.2f} s  ({flops / 1e12:.2f} TFLOP at {rate / 1e9:.0f} GFLOP/s)"
    )
    print(f"step        {step:8.2f} s  ({step * rate / flops:.2f} times the floor)")
    print(f"first step  {first:8.2f} s  (with the graph and its cache)")
    print(f"peak memory {peak_memory() / 1e9:8.2f} GB on the host")


if __name__ == "__main__":
    main()
