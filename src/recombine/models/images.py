"""Image backbones. Each is an `nn.Sequential` of a stem, stages and a pooling: [B, C, H, W] to [B, D]."""

from itertools import pairwise

from torch import Tensor, nn

from recombine.models.convolution import Convolution


def mlp(channels: int, side: int, width: int = 256, depth: int = 3) -> nn.Sequential:
    stem = nn.Sequential(nn.Flatten(), *dense(channels * side * side, width))
    return nn.Sequential(stem, *(dense(width, width) for _ in range(depth - 1)))


def cnn4(channels: int, side: int, width: int = 32) -> nn.Sequential:
    """Four halving convolutions and two dense layers, as is usual for disentanglement benchmarks."""
    widths = [channels, width, width, 2 * width, 2 * width]
    stages = [_conv(a, b, 4, stride=2, padding=1).append(nn.ReLU(inplace=True)) for a, b in pairwise(widths)]
    flat = widths[-1] * max(side // 16, 1) ** 2
    dense = nn.Sequential(nn.Flatten(), nn.Linear(flat, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU())
    return nn.Sequential(*stages, dense)


def resnet18(channels: int, side: int, width: int = 64, depth: int = 2) -> nn.Sequential:
    if side <= 32:
        return resnet(_conv(channels, width, 3).append(nn.ReLU(inplace=True)), width, depth)
    return resnet(imagenet_stem(channels, width), width, depth)


def imagenet_stem(channels: int, width: int) -> nn.Sequential:
    """Pooling before the ReLU gives the same result, with a quarter of the ReLU's work."""
    return _conv(channels, width, 7, stride=2).extend([nn.MaxPool2d(3, 2, 1), nn.ReLU()])


def resnet_small(channels: int, side: int, width: int = 16, depth: int = 1) -> nn.Sequential:
    """One strided convolution brings 16, 32 and 64 pixels alike to 16.

    At this width, the norm and the pooling of ImageNet's stem would cost nearly as much as all the stages.
    """
    kernel, stride = (7, 4) if side > 32 else (3, 2) if side > 16 else (3, 1)
    return resnet(_conv(channels, width, kernel, stride).append(nn.ReLU(inplace=True)), width, depth)


class Residual(nn.Module):
    def __init__(self, before: int, after: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_conv(before, after, 3, stride), nn.ReLU(inplace=True), *_conv(after, after, 3)
        )
        self.shortcut = _conv(before, after, 1, stride) if stride > 1 or before != after else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


class MeanPool(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


def resnet(stem: nn.Module, width: int, depth: int, stem_width: int | None = None) -> nn.Sequential:
    stages = []
    for stage in range(4):
        after = width * 2**stage
        first = Residual(after // 2, after, stride=2) if stage else Residual(stem_width or after, after)
        stages.append(nn.Sequential(first, *(Residual(after, after) for _ in range(depth - 1))))
    return nn.Sequential(stem, *stages, MeanPool())


def _conv(before: int, after: int, kernel: int, stride: int = 1, padding: int | None = None) -> nn.Sequential:
    padding = kernel // 2 if padding is None else padding
    return nn.Sequential(Convolution(before, after, kernel, stride, padding), nn.BatchNorm2d(after))


def dense(before: int, after: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU(inplace=True))
