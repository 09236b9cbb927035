"""A student learns its teacher's representation, without labels (Ren et al. 2023)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recombine.data.dataset import Rows
from recombine.models.network import Network
from recombine.training.feed import Feed, send
from recombine.training.lessons import Lesson
from recombine.training.material import Classroom

CACHE_BYTES = 2**29


class Teacher:
    """A frozen network's SEM probabilities [B, groups, values], or its features [B, D] where it has no SEM."""

    def __init__(self, network: Network, room: Classroom, feed: Feed, steps: int) -> None:
        self.network, self.room = network.eval(), room
        settings = room.settings
        row_bytes = feed.map(self.live, np.arange(1)).nbytes
        # Computing it once is exact only without augmentation, and pays only past one epoch.
        repays = steps * settings.batch_size > len(feed) and row_bytes * len(feed) <= CACHE_BYTES
        self.cache = feed.map(self.live) if repays and not settings.augment else None

    @torch.no_grad()
    def live(self, batch: Any) -> Tensor:
        with self.room.machine.autocast():
            if self.room.settings.method == "il":
                return self.network.embed(batch)
            return (self.network.logits(batch) / self.room.settings.teacher_temperature).softmax(-1)

    def __call__(self, positions: Rows, batch: Any) -> Tensor:
        return self.live(batch) if self.cache is None else self.cache[send(positions, self.room.device)]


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


def imitation(student: Network, network: Network, room: Classroom, steps: int) -> Lesson:
    settings, feed = room.settings, room.imitation_feed
    teacher = Teacher(network, room, feed, steps)

    def loss(positions: Rows) -> Tensor:
        batch = room.batch(positions, feed)
        taught = teacher(positions, batch)
        if settings.method == "il":
            return functional.mse_loss(student.embed(batch), taught)
        return group_cross_entropy(student.logits(batch), draw_labels(taught, settings.imitation_labels))

    return Lesson(
        len(feed), loss, [student.wiring, student.bottlenecks], settings.imitation_lr or settings.lr
    )
