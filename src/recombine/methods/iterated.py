"""A student learns its teacher's representation, without labels (Ren et al. 2023)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recombine.core import Rows
from recombine.models.network import Network
from recombine.training.batches import BatchLoader, send
from recombine.training.context import TrainContext
from recombine.training.objectives import Objective

CACHE_BYTES = 2**29


class Teacher:
    """A frozen network's SEM probabilities [B, groups, values], or its features [B, D] where it has no SEM."""

    def __init__(self, network: Network, context: TrainContext, loader: BatchLoader, steps: int) -> None:
        self.network, self.context = network.eval(), context
        settings = context.settings
        row_bytes = loader.map(self.live, np.arange(1)).nbytes
        # Computing it once is exact only without augmentation, and pays only past one epoch.
        repays = steps * settings.batch_size > len(loader) and row_bytes * len(loader) <= CACHE_BYTES
        self.cache = loader.map(self.live) if repays and not settings.augment else None

    @torch.no_grad()
    def live(self, batch: Any) -> Tensor:
        with self.context.runtime.autocast():
            if self.context.settings.method == "il":
                return self.network.embed(batch)
            return (self.network.logits(batch) / self.context.settings.teacher_temperature).softmax(-1)

    def __call__(self, positions: Rows, batch: Any) -> Tensor:
        return self.live(batch) if self.cache is None else self.cache[send(positions, self.context.device)]


def draw_labels(probabilities: Tensor, how: str) -> Tensor:
    """A value for each group: [B, groups, values] to [B, groups]."""
    if how == "argmax":
        return probabilities.argmax(-1)
    # One random number a group; torch.multinomial draws one for every value.
    chance = torch.rand_like(probabilities[..., :1])
    return (probabilities.cumsum(-1)[..., :-1] <= chance).sum(-1)


def group_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The sum over the groups, the mean over the batch."""
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum") / len(logits)


def imitation(student: Network, network: Network, context: TrainContext, steps: int) -> Objective:
    settings, loader = context.settings, context.imitation_loader
    teacher = Teacher(network, context, loader, steps)

    def loss(positions: Rows) -> Tensor:
        batch = context.batch(positions, loader)
        taught = teacher(positions, batch)
        if settings.method == "il":
            return functional.mse_loss(student.embed(batch), taught)
        return group_cross_entropy(student.logits(batch), draw_labels(taught, settings.imitation_labels))

    return Objective(
        len(loader), loss, [student.wiring, student.bottlenecks], settings.imitation_lr or settings.lr
    )
