"""Find the free memory, refuse work that does not fit, and budget what is left.

What is left holds the terms that depend only on the graph, which never changes a result. A GPU
gives them half of what a step leaves free. At 0.25° a CPU keeps none, and computes the largest at a
low rank where it can; see `networks/edge_term.py`.
"""

import ctypes
import os
import platform
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from graphcast._util.errors import InputError
from graphcast.cloud.storage import format_size
from graphcast.model.hardware.cost import StepCost

# A step and its cache together, which keeps GraphCast_small under 2 GB. At 0.25° a step leaves no
# room, and a cache of this size would gain 2%. Importing the CUDA build of torch takes 0.3 GB more.
_CPU_BYTES = 870_000_000 if torch.version.cuda else 1_150_000_000
_CPU_CHUNK_BYTES = 2**21  # a chunk then stays in the processor's own cache
_CPU_ACTIVATIONS = 2**31  # bytes, so that a laptop has room
_LIVE_CHUNKS = 16  # tensors of a chunk's size that the decoder holds at once
# For cgroup v2 and v1: the line of /proc/self/cgroup, the mount, the file with the limit, and the
# entry of memory.stat that leaves out the file cache, which the kernel gives back when needed.
_CONTROL_GROUPS = [
    (r"^0::/(.*)", "/sys/fs/cgroup", "memory.max", "anon"),
    (
        r"^\d+:[^:]*\bmemory\b[^:]*:/(.*)",
        "/sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "total_rss",
    ),
]


def spend(
    cost: StepCost, latent_size: int, dtype: torch.dtype, device: torch.device
) -> tuple[int, int]:
    """Return the rows in a chunk, and the bytes for caching terms that depend only on the graph."""
    spare = free_memory(device) - cost.step_bytes
    row_bytes = latent_size * dtype.itemsize
    if device.type == "cpu":
        room = min(spare // 2, _CPU_BYTES - cost.step_bytes)
        return max(1, _CPU_CHUNK_BYTES // row_bytes), max(0, room)
    # Rounding depends on a chunk's size, so it is the same on every run unless memory is short.
    rows = max(1, 2**26 // latent_size)
    while rows > 1024 and _LIVE_CHUNKS * rows * row_bytes > spare / 2:
        rows //= 2
    return rows, max(0, (spare - _LIVE_CHUNKS * rows * row_bytes) // 2)


def room_for_activations(device: torch.device) -> int:
    """Return the bytes that may be kept for a backward pass. More are computed again."""
    room = free_memory(device) // 2
    return min(room, _CPU_ACTIVATIONS) if device.type == "cpu" else room


def check_room(
    what: str, needed: float, device: torch.device, advice: str | Callable[[], str]
) -> None:
    if needed > (free := free_memory(device)):
        raise InputError(
            f"{what} needs about {format_size(needed)} of memory, and {device} has "
            f"{format_size(free)} free. {advice() if callable(advice) else advice}"
        )


def check_room_for_frames(frames: int, cost: StepCost, device: torch.device) -> None:
    """Refuse to keep more frames than the host has room for, while steps run on `device`."""
    host = torch.device("cpu")
    working = cost.step_bytes if device == host else 0
    room = max(0, free_memory(host) - working) // cost.frame_bytes
    advice = f"There is room for {room}; `rollout` and `graphcast forecast` keep none."
    check_room(f"Keeping {frames} frames", working + frames * cost.frame_bytes, host, advice)


def what_would_fit(cost: StepCost, device: torch.device, models: Mapping[str, StepCost]) -> str:
    """Say which of the named `models` fit on the device, and whether the CPU has room instead."""
    free = free_memory(device)
    fitting = [name for name, other in models.items() if other.step_bytes < free]
    options = [f"the model {' or '.join(fitting)}"] if fitting else []
    if device.type != "cpu" and cost.step_bytes < free_memory(torch.device("cpu")):
        options.append("this one with --device cpu")
    return f"There is room for {', or for '.join(options or ['the demo'])}."


def free_memory(device: torch.device) -> int:
    """Return the bytes that this process can still use on `device`.

    Apple's GPUs share the host's memory.

    On Windows it is what the system reports as available, and on macOS three quarters of the total.
    """
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    if platform.system() == "Windows":
        import psutil

        return psutil.virtual_memory().available
    if not _text(Path("/proc/meminfo")):
        # macOS compresses and pages out to make room, so what is free now says little.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4
    available = 1024 * _number_after("MemAvailable:", Path("/proc/meminfo"))
    return max(0, min([available, *_room_in_control_groups()]))


def return_free_memory() -> None:
    """Ask glibc to return freed memory to the system.

    Otherwise it keeps the holes that freed tensors leave in its heap, which can be gigabytes.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _room_in_control_groups() -> list[int]:
    """Return the free bytes under each cgroup memory limit that applies to this process.

    A container or a cluster job is killed at its own limit, whatever the machine has.
    """
    membership, room = _text(Path("/proc/self/cgroup")), []
    for line, mount, limit_file, in_use in _CONTROL_GROUPS:
        own = re.search(line, membership, re.MULTILINE)
        group = Path(own[1] if own else "")
        # Every ancestor's limit applies, and a container may see its own group at the mount.
        for folder in (Path(mount, path) for path in (group, *group.parents)):
            if (limit := _text(folder / limit_file).strip()).isdigit():
                room.append(int(limit) - _number_after(in_use, folder / "memory.stat"))
    return room


def _number_after(label: str, file: Path) -> int:
    found = re.search(rf"^{label}\s+(\d+)", _text(file), re.MULTILINE)
    return int(found[1]) if found else 0


def _text(file: Path) -> str:
    return file.read_text() if file.exists() else ""
