"""Image training the usual way: the baseline for speed, and the oracle for the tests.

The same layers as recombine's, in PyTorch's default layout, fed sample by sample from a `DataLoader`.
"""

import torch
from torch import nn
from torch.nn import functional as F


class Samples(torch.utils.data.Dataset):
    def __init__(self, images, labels):
        self.images, self.labels = images, labels

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        image = torch.from_numpy(self.images[index]).permute(2, 0, 1).contiguous()
        return image.float() / 255, torch.as_tensor(self.labels[index]).long()


class Block(nn.Module):
    def __init__(self, before, after, stride):
        super().__init__()
        self.conv1, self.norm1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.norm2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        self.shortcut = nn.Identity()
        if stride > 1:
            self.shortcut = nn.Sequential(
                nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
            )

    def forward(self, x):
        y = F.relu(self.norm1(self.conv1(x)), inplace=True)
        return F.relu(self.norm2(self.conv2(y)) + self.shortcut(x), inplace=True)


def resnet(name, channels):
    """`resnet18` or `resnet-small`, for images of 64 pixels."""
    width, blocks, stride = (64, 2, 2) if name == "resnet18" else (16, 1, 4)
    stem = [
        nn.Conv2d(channels, width, 7, stride, 3, bias=False),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
    ]
    layers = [nn.Sequential(*stem, *[nn.MaxPool2d(3, 2, 1)] * (name == "resnet18"))]
    for stage in range(4):
        after = width * 2**stage
        first = Block(after // 2, after, 2) if stage else Block(after, after, 1)
        layers.append(nn.Sequential(first, *(Block(after, after, 1) for _ in range(blocks - 1))))
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), width * 8


class PlainModel(nn.Module):
    """Returns a list of logits, one for each attribute."""

    def __init__(self, wiring, name, channels, levels):
        super().__init__()
        whole, width = resnet(name, channels)
        cut = {"monolithic": 0, "ain": 2, "separate": len(whole)}[wiring]
        self.own = nn.ModuleList(resnet(name, channels)[0][:cut] for _ in (levels if cut else [0]))
        self.shared = whole[cut:]
        self.heads = nn.ModuleList(nn.Linear(width, count) for count in levels)

    def forward(self, images):
        features = [self.shared(own(images)) for own in self.own]
        return [head(features[i % len(features)]) for i, head in enumerate(self.heads)]


def loss(model, images, labels):
    return sum(
        F.cross_entropy(logits, column) for logits, column in zip(model(images), labels.T, strict=True)
    )
