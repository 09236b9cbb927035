"""A convolution that is a matrix product wherever that is faster on a CPU."""

from functools import lru_cache
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from recombine.models.sparse import Sparse

# For each output pixel (i, j) and input pixel (p, q) of a 2 x 2 map, the 3 x 3 kernel's tap that joins them.
TAPS = [3 * (p - i + 1) + (q - j + 1) for i, j, p, q in product((0, 1), repeat=4)]
LARGEST_PATCHED_MAP = 16 * 16  # beyond it, copying the patches costs more than it saves


class Convolution(nn.Conv2d):
    """`nn.Conv2d` without a bias, with the same weights and results."""

    def __init__(self, before: int, after: int, kernel: int, stride: int, padding: int) -> None:
        super().__init__(before, after, kernel, stride, padding, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu and not torch.compiler.is_compiling():
            if (self.kernel_size, self.padding) == ((1, 1), (0, 0)):
                return self._pixel_by_pixel(input)
            if (self.kernel_size, self.padding) == ((3, 3), (1, 1)):
                if self.stride == (1, 1) and input.shape[2:] == (2, 2):
                    return self._all_to_all(input)
                small = input.shape[2:].numel() <= LARGEST_PATCHED_MAP
                if self.stride == (2, 2) and small and input.dtype == torch.bfloat16 and input.requires_grad:
                    return self._patch_by_patch(input)
        return super().forward(input)

    def _pixel_by_pixel(self, maps: Tensor) -> Tensor:
        pixels = maps.permute(0, 2, 3, 1)[:, :: self.stride[0], :: self.stride[1]]
        return functional.linear(pixels, self.weight.flatten(1)).permute(0, 3, 1, 2)

    def _all_to_all(self, maps: Tensor) -> Tensor:
        """On the 2 x 2 maps of a ResNet's last stage, five of a kernel's nine taps would fall on padding."""
        taps = self.weight.permute(0, 2, 3, 1).flatten(1, 2).index_select(1, torch.tensor(TAPS))
        flat = functional.linear(maps.permute(0, 2, 3, 1).flatten(1), taps.view(4 * self.out_channels, -1))
        return flat.unflatten(1, (-1, 2, 2)).contiguous(memory_format=torch.channels_last)

    def _patch_by_patch(self, maps: Tensor) -> Tensor:
        """In bfloat16, oneDNN's gradients of a strided convolution take up to three times a product's."""
        pixels = maps.permute(0, 2, 3, 1)
        cut, shape = _patches(*pixels.shape[:3])
        patches = (cut @ pixels.flatten(0, 2)).view(*shape, -1)
        return functional.linear(patches, self.weight.permute(0, 2, 3, 1).flatten(1)).permute(0, 3, 1, 2)


@lru_cache(12)
def _patches(images: int, height: int, width: int) -> tuple[Sparse, torch.Size]:
    """The matrix that takes pixels to the taps of every second 3 x 3 patch, and the patches' [B, H, W]."""
    numbers = torch.arange(images * height * width).view(images, height, width)
    patches = functional.pad(numbers, (1, 1, 1, 1), value=-1).unfold(1, 3, 2).unfold(2, 3, 2)
    taps = patches.flatten()
    inside = (taps >= 0).nonzero()[:, 0]
    return Sparse(inside, taps[inside], (len(taps), numbers.numel())), patches.shape[:3]
