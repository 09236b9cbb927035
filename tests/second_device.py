"""A second device that computes on the CPU. As MPS does, it refuses float64, mixed devices, and batch
normalization in channels-last layout.

Importing this changes torch for good, so only a process of its own may.
"""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
# What a real device takes from the CPU too.
MAY_MIX = {aten.copy_, aten._to_copy, aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_}
faults = set()
calls = []


class Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]

    def get_rng_state(self, device):
        return torch.get_rng_state()

    def set_rng_state(self, state, device):
        torch.set_rng_state(state)


_setup_privateuseone_for_python_backend("second", Backend())
DEVICE = torch.device("second", 0)
# So that a shared parameter stays one object when it moves, as it does to a real device.
torch.__future__.set_swap_module_params_on_conversion(True)


class Second(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        if inner.dtype == torch.float64:
            raise TypeError("the second device has no float64")
        shape = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype, device=DEVICE, **shape)
        tensor.inner = inner
        return tensor

    def tolist(self):
        return self.inner.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), keywords=None):
        calls.append(name := operation.overloadpacket)
        tensors = [each for each in tree_leaves((arguments, keywords)) if isinstance(each, torch.Tensor)]
        if name not in MAY_MIX and any(not isinstance(each, cls) and each.ndim for each in tensors):
            raise RuntimeError(f"{operation} mixes devices")
        if "index" in str(name) and not isinstance(arguments[0], cls):
            raise RuntimeError(f"{operation} has indices on another device")
        if name is aten.native_batch_norm_backward and not arguments[1].is_contiguous():
            raise RuntimeError("batch normalization in channels-last layout")
        plain, options = tree_map_only(cls, lambda tensor: tensor.inner, (arguments, dict(keywords or {})))
        leaves = options.get("device") == torch.device("cpu")
        if options.get("device"):
            options["device"] = "cpu"
        result = operation(*plain, **options)
        if name is aten.tanh and "wrong sums" in faults:
            result = -result.abs()
        given = {id(tensor.inner if isinstance(tensor, cls) else tensor): tensor for tensor in tensors}
        if leaves:
            return result
        return tree_map_only(
            torch.Tensor, lambda each: given[id(each)] if id(each) in given else cls(each), result
        )


def _made_here(operation):
    def make(*arguments, **options):
        if "old driver" in faults:
            raise RuntimeError("The driver on your system is too old")
        return Second(operation(*arguments, **options | {"device": "cpu"}))

    return make


library = torch.library.Library("aten", "IMPL")
for factory in (aten.empty.memory_format, aten.empty_strided.default):
    library.impl(factory, _made_here(factory), "PrivateUse1")
library.impl(
    aten._copy_from.default,
    lambda source, target, non_blocking=False: target.inner.copy_(source),
    "PrivateUse1",
)
