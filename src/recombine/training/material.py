"""What a run may learn from. Test rows are not among it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recombine.data.dataset import Inputs, Rows, Target
from recombine.settings import FitSettings
from recombine.training.augment import augment
from recombine.training.feed import Examples, Feed, Joined
from recombine.training.machine import Machine


@dataclass(frozen=True)
class Material:
    """`judged` holds the parts that select weights: valid, valid_ood, and test under `--select oracle` alone."""

    targets: list[Target]
    train: Examples
    judged: dict[str, Examples]
    unlabelled: Inputs | None = None

    @cached_property
    def labelled(self) -> Rows:
        """The task skips rows with no label at all, so no batch is without one. They still join imitation."""
        return np.flatnonzero(~np.isnan(self.train.labels).all(axis=1))

    def scaling(self) -> dict[str, list[float]]:
        """Each numeric target's mean and standard deviation over the training rows."""
        return {
            target.name: [float(np.nanmean(column)), float(np.nanstd(column)) or 1.0]
            for target, column in zip(self.targets, self.train.labels.T, strict=True)
            if target.kind == "number"
        }


class Classroom:
    """The material on a machine: all that a phase draws on."""

    def __init__(self, material: Material, settings: FitSettings) -> None:
        self.material, self.settings = material, settings
        self.machine = Machine.choose(settings)
        self.device = self.machine.device
        self.feed = Feed(material.train.inputs, self.device)
        self.imitation_feed = self.feed
        if material.unlabelled:
            self.imitation_feed = Feed(Joined(material.train.inputs, material.unlabelled), self.device)

    def batch(self, positions: Rows, feed: Feed | None = None) -> Any:
        """Training inputs, augmented."""
        return augment((feed or self.feed)(positions), self.settings.augment)
