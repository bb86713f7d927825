"""Choose the device that the network runs on, and its precision."""

import os
import platform
import re
import shutil
import subprocess
import warnings
from contextlib import suppress
from functools import cache
from typing import get_args

import torch

from graphcast._util.errors import InputError, check_type, is_count
from graphcast._util.literals import Precision
from graphcast.model.hardware.products import product_rate

PRECISIONS = {name: getattr(torch, name) for name in get_args(Precision)}
_IN_PRODUCTS = 0.8  # the share of a step's time that matrix products take
_WORTH_SAYING = 1.2  # the least speed-up for which bfloat16 is suggested
_BUILDS = "https://pytorch.org/get-started/locally/"
_DEVICE_ERRORS = (RuntimeError, AssertionError, ImportError, torch.cuda.DeferredCudaCallError)


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """Return the device called `name`, once a small kernel has run on it.

    A device that is absent or does not work raises `InputError`. None and "auto" mean CUDA if it
    works, and otherwise the CPU, with one warning per process if that leaves a GPU unused.
    """
    if not is_count(name):  # torch takes a GPU's number too
        check_type(str | torch.device | None, 'a name such as "cpu" or "cuda:1"', device=name)
    if name is None or name == "auto":
        return _default_device()[0]
    try:
        device = _run_kernel(name)
    except _DEVICE_ERRORS as error:
        if problem := _gpu_problem(str(name), error):
            raise InputError(problem) from None
        here = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        here += ["mps"] if torch.backends.mps.is_available() else []
        raise InputError(f"There is no device {name!r} here, only {', '.join(here)}.") from None
    _require_segment_sums(device)
    return device


def describe_device(device: torch.device) -> str:
    """Return the device's name for use in a sentence: "the CPU" or "cuda:0 (NVIDIA H100)"."""
    if device.type == "cuda":
        index = torch.cuda.current_device() if device.index is None else device.index
        return f"cuda:{index} ({torch.cuda.get_device_name(index)})"
    return {"cpu": "the CPU", "mps": "mps (Apple's GPU)"}.get(device.type, str(device))


def unused_gpu_note() -> str:
    """Return the warning that `pick_device` gave about an unused GPU, or "" if it gave none."""
    return _default_device()[1] if _default_device.cache_info().currsize else ""


def pick_precision(name: str | None, device: torch.device | None = None) -> torch.dtype:
    """Return the type called `name`.

    The default is bfloat16 on a GPU that has it in hardware, and otherwise float32. Asking for
    bfloat16 on a device that lacks it gives a warning.
    """
    if name is not None and str(name) not in PRECISIONS:
        raise InputError(f"Expected a precision of {' or '.join(PRECISIONS)}, got {name!r}.")
    native = device and device.type == "cuda" and not _lacks_bfloat16(device)
    dtype = PRECISIONS[name or ("bfloat16" if native else "float32")]
    if device and (note := slow_precision_note(dtype, device)):
        warnings.warn(note, stacklevel=1)  # from one place, so that Python shows it once
    return dtype


def slow_precision_note(dtype: torch.dtype, device: torch.device) -> str:
    """Return a warning if the device has to emulate this type, or else ""."""
    if dtype != torch.bfloat16 or not _lacks_bfloat16(device):
        return ""
    return (
        f"Torch finds no instructions for bfloat16 on {describe_device(device)}, so steps can be "
        "many times slower than in float32. Use --precision float32, unless memory is short."
    )


@cache
def suggest_bfloat16() -> None:
    """Warn once of what bfloat16 would gain if this processor has it."""
    if _lacks_bfloat16(torch.device("cpu")):
        return
    slow, fast = (product_rate(torch.device("cpu"), dtype) for dtype in PRECISIONS.values())
    gain = 1 / (_IN_PRODUCTS * slow / fast + 1 - _IN_PRODUCTS)
    note = (
        f"This processor has bfloat16, in which steps would be about {gain:.1f} times as fast: use "
        "--precision bfloat16. Its rounding changes the forecast a little."
    )
    if gain >= _WORTH_SAYING:
        warnings.warn(note, stacklevel=2)


def precision_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _lacks_bfloat16(device: torch.device) -> bool:
    """Return whether torch reports that the device has no instructions for bfloat16."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) < (8, 0)
    if device.type != "cpu":
        return False
    if platform.machine() == "aarch64" and torch.backends.mkldnn.is_available():
        return not torch.ops.mkldnn._is_mkldnn_bf16_supported()  # on x86 this counts emulation
    checks = "_is_avx512_bf16_supported", "_is_amx_tile_supported"
    return not any(getattr(torch.cpu, name, bool)() for name in checks)


@cache
def _default_device() -> tuple[torch.device, str]:
    """Return the default device and the note on an unused GPU, and warn if there is such a note."""
    # Under torchrun each process tries its own GPU, or all would hold memory on the first.
    rank = os.environ.get("LOCAL_RANK") if "TORCHELASTIC_RUN_ID" in os.environ else None
    name = f"cuda:{int(rank) % max(1, torch.cuda.device_count())}" if rank else "cuda"
    device, problem = torch.device("cuda"), ""
    with warnings.catch_warnings(record=True) as from_torch:
        try:
            _run_kernel(name)
        except _DEVICE_ERRORS as error:
            device, problem = torch.device("cpu"), _gpu_problem(name, error)
    note = f"Running on the CPU. {problem}" if problem else ""
    # Torch's own warnings would repeat the note, at length.
    for message in [note] if note else [warning.message for warning in from_torch]:
        warnings.warn(message, stacklevel=3)
    return device, note


def _run_kernel(name: str | torch.device) -> torch.device:
    """Compute on the device and return it. Allocating alone would need no kernel."""
    result = torch.ones(1, device=name) + 1
    if result.is_cuda:
        result.item()  # CUDA may report an error only when the result is read
    return result.device


def _require_segment_sums(device: torch.device) -> None:
    """Raise `InputError` if the device lacks the operation with which every step sums messages."""
    first = torch.zeros(1, dtype=torch.long, device=device)
    try:
        torch.nn.functional.embedding_bag(first, torch.ones(1, 1, device=device), first, mode="sum")
    except NotImplementedError:
        raise InputError(
            f"The network needs `embedding_bag`, which torch {torch.__version__} lacks on "
            f"{describe_device(device)}. Install torch 2.10 or later, or use --device cpu."
        ) from None


def _gpu_problem(name: str, error: Exception) -> str:
    """Return why the CUDA device `name` raised `error`, and the remedy.

    The result is "" if there is no such device. Torch has one type for most of CUDA's errors, so
    only their text tells them apart.
    """
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", name)):
        return ""
    gpus, index = _gpu_names(), int(match[1] or 0)
    if index >= len(gpus):
        return ""
    detail = str(error).strip().partition("\n")[0].rstrip(".")
    build = f"this build of torch ({torch.__version__})"
    if isinstance(error, AssertionError):
        reason = f"{build} has no CUDA. Install a CUDA build: {_BUILDS}"
    elif "no kernel image" in detail:
        age = "an older" if torch.cuda.get_device_capability(index) < (7, 5) else "a newer"
        reason = f"{build} has no kernels for it. Install a build for {age} CUDA: {_BUILDS}"
    elif re.search("driver.* (too old|insufficient)", detail):
        reason = (
            f"its driver is too old for CUDA {torch.version.cuda}. "
            f"Update it, or install a build of torch for an older CUDA: {_BUILDS}"
        )
    else:
        reason = f"{detail}. Check its state with nvidia-smi."
    return f"The {gpus[index]} cannot be used: {reason}"


def _gpu_names() -> list[str]:
    """Return the names of the GPUs that torch sees, or else of those that NVIDIA's driver sees."""
    if torch.cuda.is_available():
        with suppress(*_DEVICE_ERRORS):
            return [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")  # the last: Slurm
    if not hidden and (program := shutil.which("nvidia-smi")):
        query = [program, "--query-gpu=name", "--format=csv,noheader"]
        with suppress(OSError, subprocess.SubprocessError):
            listing = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True)
            return listing.stdout.strip().splitlines()
    return []
