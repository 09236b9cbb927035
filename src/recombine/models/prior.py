"""Putting back how often each combination occurred in training."""

from collections.abc import Sequence

import torch
from torch import Tensor


class TrainingPrior:
    """From outputs that favour no combination to the classes' log-probabilities among the seen ones.

    `combinations` [C, classes] holds levels, and `counts` [C] their rows.
    """

    def __init__(self, classes: Sequence[slice], combinations: Tensor, counts: Tensor) -> None:
        self.classes, self.combinations, self.log_counts = classes, combinations, counts.double().log()

    def __call__(self, outputs: Tensor) -> Tensor:
        pairs = list(zip(self.classes, self.combinations.T, strict=True))
        joint = (self.log_counts + sum(outputs[:, columns][:, levels] for columns, levels in pairs)).softmax(
            1
        )
        outputs = outputs.clone()
        for columns, levels in pairs:
            outputs[:, columns] = torch.zeros_like(outputs[:, columns]).index_add(1, levels, joint).log()
        return outputs
