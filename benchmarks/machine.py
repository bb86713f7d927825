"""What this machine can do at best, and what a process has used of it."""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from graphcast.model.hardware.products import HAS_ONEDNN, with_onednn

SUSTAINED_SECONDS, TRIES = 3, 5  # a shared machine's slow spell would flatter the model


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    wait_for_the_gpu()
    return time.perf_counter() - began, result


def wait_for_the_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def product_rates(device: torch.device, dtype: torch.dtype) -> dict[str, float]:
    """FLOP/s of each library, sustained for some seconds on the shape that suits it best."""
    shapes = [(1024, 512), (4096, 512), (2048, 1024)]
    shapes += [] if device.type == "cpu" else [(131_072, 512), (8192, 8192)]
    ways: dict[str, Callable[..., torch.Tensor]] = {"torch.mm": torch.mm}
    if device.type == "cpu" and HAS_ONEDNN:
        ways["oneDNN"] = with_onednn

    def rate(multiply: Callable, shape: tuple[int, int], seconds: float) -> float:
        rows, width = shape
        left, right = (torch.randn(n, width, device=device, dtype=dtype) for n in shape)
        count, began = 0, time.perf_counter()
        while time.perf_counter() < began + seconds:
            for _ in range(8):
                result = multiply(left, right)
            result[0, 0].item()  # waits for a GPU
            count += 8
        return 2 * count * rows * width**2 / (time.perf_counter() - began)

    def best(multiply: Callable) -> float:
        shape = max(shapes, key=partial(rate, multiply, seconds=0.3))
        return max(rate(multiply, shape, SUSTAINED_SECONDS) for _ in range(TRIES))

    return {name: best(way) for name, way in ways.items()}


def peak_memory() -> int:
    """Of this process so far, in bytes."""
    if sys.platform == "linux":  # where the other count starts from the parent's peak
        with open("/proc/self/status") as status:
            return 1024 * next(int(line.split()[1]) for line in status if "VmHWM" in line)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
