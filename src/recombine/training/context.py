"""What a run may learn from. Test rows are not among it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recombine.core import Inputs, Rows, Target
from recombine.settings import FitSettings
from recombine.training.augment import augment
from recombine.training.batches import BatchLoader, Examples, Joined
from recombine.training.runtime import Runtime


@dataclass(frozen=True)
class TrainingData:
    """`validation` holds the parts that select weights: valid, valid_ood, and test under `--select oracle` alone."""

    targets: list[Target]
    train: Examples
    validation: dict[str, Examples]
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


class TrainContext:
    """The data on a device: all that a phase draws on."""

    def __init__(self, data: TrainingData, settings: FitSettings) -> None:
        self.data, self.settings = data, settings
        self.runtime = Runtime.choose(settings)
        self.device = self.runtime.device
        self.loader = BatchLoader(data.train.inputs, self.device)
        self.imitation_loader = self.loader
        if data.unlabelled:
            self.imitation_loader = BatchLoader(Joined(data.train.inputs, data.unlabelled), self.device)

    def batch(self, positions: Rows, loader: BatchLoader | None = None) -> Any:
        """Training inputs, augmented."""
        return augment((loader or self.loader)(positions), self.settings.augment)
