"""Where the network runs, and in which precision."""

import torch

from graphcast._util.errors import InputError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def pick_device(name: str | torch.device | None = None) -> torch.device:
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        here = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        here += ["mps"] if torch.backends.mps.is_available() else []
        raise InputError(f"There is no device {name!r} here, only {', '.join(here)}.") from None


def pick_precision(name: str | None, device: torch.device | None = None) -> torch.dtype:
    """By default bfloat16, if the device is a GPU that has it in hardware."""
    if name is not None and name not in PRECISIONS:
        raise InputError(f"Expected a precision of {' or '.join(PRECISIONS)}, got {name!r}.")
    native = device and device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return PRECISIONS[name or ("bfloat16" if native else "float32")]


def precision_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
