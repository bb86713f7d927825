"""Share each batch among the processes that `torchrun` starts. One process needs none of it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from graphcast._util.errors import InputError

Value = TypeVar("Value")


def rank() -> int:
    return distributed.get_rank() if _is_joined() else 0


def processes() -> int:
    return distributed.get_world_size() if _is_joined() else 1


def local_processes() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Join torchrun's process group, if there is one, and yield this process's own device."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or _is_joined():
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # The first optimiser would import it later, and its default arguments would then keep the group
    # alive. The group's threads would outlast Python, and now and then abort the process.
    import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def decided_on_rank_zero(decide: Callable[[], Value]) -> Value:
    """Run `decide` on rank 0, and return its result or raise its `InputError` in every process."""
    try:
        box: list[Any] = [None if rank() else decide()]
    except InputError as refusal:
        box = [refusal]
    if processes() > 1:
        distributed.broadcast_object_list(box)
    if isinstance(box[0], InputError):
        raise box[0]
    return box[0]


def add_up(tensors: list[Tensor]) -> None:
    """Sum each tensor over all processes, in place."""
    if processes() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor))


def _is_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()
