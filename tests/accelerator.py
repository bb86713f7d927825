"""A stand-in for a GPU: the meta device, given values, and with CUDA's rules on mixing devices.

Like Apple's GPU, it has no float64 and lacks some operations.
"""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

aten, CPU, META = torch.ops.aten, torch.device("cpu"), torch.device("meta")
_CROSS_DEVICES = aten._to_copy, aten.copy_
MISSING = {aten._linalg_eigh}
TRAFFIC = Counter()  # the bytes that have crossed, by the type of device that they went to
_TAKE_HOST_INDICES = aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_


class Stray(AssertionError):
    """Raised where CUDA would say that it expected all tensors to be on the same device."""


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("This device has no float64")
        layout = held.shape, held.stride(), held.storage_offset()
        wrapper = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=META)
        wrapper.held = held
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, _types, arguments=(), keywords=None):
        return _run(function, arguments, keywords or {})

    def tolist(self):
        return self.held.tolist()


def _run(function, arguments, keywords):
    kind, asked = function.overloadpacket, keywords.get("device")
    checked = (
        (arguments[:1], arguments[2:]) if kind in _TAKE_HOST_INDICES else (arguments, keywords)
    )
    tensors = [leaf for leaf in tree_leaves(checked) if isinstance(leaf, torch.Tensor)]
    everything = tree_leaves((arguments, keywords))
    if asked != META and not any(isinstance(leaf, OnDevice) for leaf in everything):
        return function(*arguments, **keywords)
    if kind not in _CROSS_DEVICES and not asked and any(t.is_cpu and t.ndim for t in tensors):
        raise Stray(f"{function} was given tensors on two devices")
    if kind in MISSING:
        raise NotImplementedError(f"This device has no {function}")
    held, named = tree_map(lambda x: getattr(x, "held", x), (arguments, keywords))
    result = function(*held, **named | ({"device": CPU} if asked else {}))
    if kind in _CROSS_DEVICES:
        source = arguments[1 if kind is aten.copy_ else 0]
        target = arguments[0].device if kind is aten.copy_ else asked or source.device
        TRAFFIC[target.type] += source.nbytes * (target != source.device)
    if asked == CPU or (kind is aten.copy_ and arguments[0].is_cpu):
        return result
    wrapped = tree_map(lambda x: OnDevice(x) if isinstance(x, torch.Tensor) else x, result)
    if result is None:  # as an optimiser's updates in place give
        return None
    return return_and_correct_aliasing(function, arguments, keywords, wrapped)


class _Kernels(TorchDispatchMode):
    def __torch_dispatch__(self, function, _types, arguments=(), keywords=None):
        return _run(function, arguments, keywords or {})


class _Uploads(TorchFunctionMode):
    """Torch would drop the values of a list or an array that is put on the meta device."""

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function in (torch.tensor, torch.as_tensor) and str(keywords.get("device")) == "meta":
            if not isinstance(arguments[0], torch.Tensor):
                return function(*arguments, **keywords | {"device": CPU}).to(META)
        elif function is torch.Tensor.new_tensor and arguments[0].is_meta:
            return torch.tensor(arguments[1], dtype=arguments[0].dtype).to(META)
        elif function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            tensor, key, *value = arguments
            parts = key if isinstance(key, tuple) else (key,)
            key = tuple(torch.tensor(p) if isinstance(p, list | np.ndarray) else p for p in parts)
            if value and isinstance(value[0], int | float):
                value = [torch.full((), value[0], dtype=tensor.dtype, device=tensor.device)]
            return function(tensor, key, *value)
        return function(*arguments, **keywords)


@contextmanager
def meta_with_values():
    fusing = "torch.optim.optimizer._get_fused_kernels_supported_devices"
    with _Uploads(), _Kernels(), patch(fusing, lambda: ["meta", "cpu"]):
        yield
