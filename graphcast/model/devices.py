"""Where the network runs, in which precision, and how much memory it may count on."""

import ctypes
import os
import platform

import torch

from graphcast.errors import InputError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def pick_device(name: str | torch.device | None = None) -> torch.device:
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        here = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        raise InputError(f"There is no device {name!r} here, only {', '.join(here)}.") from None


def pick_precision(name: str | None = None) -> torch.dtype:
    if name is not None and name not in PRECISIONS:
        raise InputError(f"Expected a precision of {' or '.join(PRECISIONS)}, got {name!r}.")
    return PRECISIONS[name or "float32"]


def host_memory() -> int:
    """In bytes. Windows has no `sysconf`, and is taken for a laptop."""
    if not hasattr(os, "sysconf"):
        return 16 * 2**30
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def return_free_memory() -> None:
    """glibc keeps the holes that freed tensors leave in its heap, gigabytes of them, until told."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def cache_budget(device: torch.device) -> int:
    """Bytes that may be spent on not computing the same thing every step."""
    return torch.cuda.mem_get_info(device)[0] // 3 if device.type == "cuda" else host_memory() // 8


def chunk_rows(device: torch.device, latent_size: int) -> int:
    """A CPU wants a chunk to stay in its cache; a GPU wants few, large launches."""
    return max(1, (2**19 if device.type == "cpu" else 2**26) // latent_size)
