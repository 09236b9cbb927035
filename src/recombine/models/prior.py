"""Putting back how often each combination occurred in training."""

from collections.abc import Sequence

import torch
from torch import Tensor


class TrainingPrior:
    """From outputs that favour no combination to the classes' log-probabilities on data like the training rows.

    `combinations` [C, classes] holds levels, and `counts` [C] their rows. Such data has new combinations too, about as
    often as a training row was alone in its own (Good 1953). In those, the classes are taken to be independent.
    """

    def __init__(self, classes: Sequence[slice], combinations: Tensor, counts: Tensor) -> None:
        self.classes, self.combinations, self.shares = classes, combinations, counts.double() / counts.sum()
        self.new = ((counts == 1).sum() + 1) / (counts.sum() + 1)

    def __call__(self, outputs: Tensor) -> Tensor:
        likelihoods = [outputs[:, columns].softmax(1) for columns in self.classes]
        seen, independent = (1 - self.new) * self.shares, []
        for likelihood, levels in zip(likelihoods, self.combinations.T, strict=True):
            seen = seen * likelihood[:, levels]
            independent.append(likelihood * levels.bincount(self.shares, likelihood.shape[1]))
        new = self.new * torch.stack([each.sum(1, keepdim=True) for each in independent]).prod(0)
        outputs = outputs.clone()
        for columns, levels, each in zip(self.classes, self.combinations.T, independent, strict=True):
            outputs[:, columns] = (new * each / each.sum(1, keepdim=True)).index_add(1, levels, seen).log()
        return outputs
