"""A frozen linear layer that multiplies by oneDNN on a CPU."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional

# Outside the modules, since oneDNN's layout can be neither copied nor pickled.
_PACKED: WeakKeyDictionary[nn.Module, dict[torch.dtype, tuple[Tensor, Tensor]]] = WeakKeyDictionary()


class PackedLinear(nn.Module):
    """`x @ weight.T + bias`, and GELU if asked. On AMD's processors, PyTorch's own product has half this speed."""

    def __init__(self, weight: Tensor, bias: Tensor, gelu: bool = False) -> None:
        super().__init__()
        self.weight, self.bias, self.gelu = nn.Parameter(weight, False), nn.Parameter(bias, False), gelu

    def forward(self, x: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
        if torch.compiler.is_compiling() or x.requires_grad or not (x.is_cpu and _has_onednn(dtype)):
            y = functional.linear(x, self.weight, self.bias)
            return functional.gelu(y) if self.gelu else y
        packed = _PACKED.setdefault(self, {})
        if dtype not in packed:
            packed[dtype] = (
                torch.ops.mkldnn._reorder_linear_weight(self.weight.to(dtype)),
                self.bias.to(dtype),
            )
        activation: tuple[str, list[float], str] = ("gelu", [], "none") if self.gelu else ("none", [], "")
        return torch.ops.mkldnn._linear_pointwise(x.to(dtype), *packed[dtype], *activation)


def _has_onednn(dtype: torch.dtype) -> bool:
    if not (
        torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    ):
        return False
    # Most processors with only AVX2 have no kernel for bfloat16.
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
