"""What this machine can do at best, and what a process has used of it."""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

from graphcast.model.products import product


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    wait_for_the_gpu()
    return time.perf_counter() - began, result


def wait_for_the_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def product_rates(device: torch.device, dtype: torch.dtype) -> dict[str, float]:
    """FLOP/s of `torch.mm` and of the network's own product: the best over shapes and tries."""
    shapes = [(1024, 512), (4096, 512), (2048, 1024)] + [(131_072, 512), (8192, 8192)] * (
        device.type != "cpu"
    )
    ways: dict[str, Callable[..., torch.Tensor]] = {"torch.mm": torch.mm, "product": product}
    rates = dict.fromkeys(ways, 0.0)
    for rows, width in shapes:
        left, right = (torch.randn(n, width, device=device, dtype=dtype) for n in (rows, width))
        for name, multiply in 4 * list(ways.items()):
            began = time.perf_counter()
            for _ in range(8):
                result = multiply(left, right)
            result[0, 0].item()  # waits for a GPU
            rates[name] = max(rates[name], 16 * rows * width**2 / (time.perf_counter() - began))
    return rates


def peak_memory() -> int:
    """Of this process so far, in bytes."""
    if sys.platform == "linux":  # where the other count starts from the parent's peak
        with open("/proc/self/status") as status:
            return 1024 * next(int(line.split()[1]) for line in status if "VmHWM" in line)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
