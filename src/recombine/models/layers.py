"""Normalization and dropout for the rows [N, D] of a graph network."""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MASK_OFFSETS = 2**20


class Norm(nn.BatchNorm1d):
    """Batch normalization that lets a lone row, which has no variance, pass on the running statistics."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training and len(input) == 1:
            return F.batch_norm(
                input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
            )
        return super().forward(input)


class Dropout(nn.Dropout):
    """On a CPU, drawing a mask costs more than the layer before it. So it is a random stretch of one long mask."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and input.is_cpu) or torch.compiler.is_compiling():
            return super().forward(input)
        mask = _long_mask(self.p, input.dtype, (2 + input.numel() // MASK_OFFSETS) * MASK_OFFSETS)
        start = int(torch.randint(MASK_OFFSETS, ()))
        return input * mask[start : start + input.numel()].view_as(input)


@lru_cache(4)
@torch.inference_mode(False)
def _long_mask(rate: float, dtype: torch.dtype, length: int) -> Tensor:
    """Always the same, so that a checkpoint's random state decides every later mask."""
    kept = torch.rand(length, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)


class _Undrawn(nn.Linear):
    """`skip_init` would do, but its first call imports for half a second."""

    def reset_parameters(self) -> None:
        pass


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    """The fixed layer `x @ weight + bias`."""
    layer = _Undrawn(*weight.shape)
    layer.weight, layer.bias = nn.Parameter(weight.T.float(), False), nn.Parameter(bias.float(), False)
    return layer


def blank_linear(features: int, outputs: int) -> nn.Linear:
    return linear(torch.zeros(features, outputs), torch.zeros(outputs))
