"""An optional loss for classes that uses the grid of combinations."""

import torch
from torch import Tensor
from torch.nn import functional

from recombine.models.outputs import BLANK, Outputs


class CombinationLoss:
    """One softmax over the seen combinations, each scored by the sum of its levels' logits.

    Guessing one attribute from another then earns nothing (Mahajan et al. 2025, without their prior).
    """

    def __init__(self, outputs: Outputs, labels: Tensor) -> None:
        levels = labels[:, list(outputs.classes)].cpu()
        complete = ~levels.isnan().any(1)
        seen, ids = levels[complete].long().unique(dim=0, return_inverse=True)
        self.columns = (seen + outputs.columns[list(outputs.classes)].cpu()).T.to(labels.device)
        self.ids = torch.full((len(levels),), BLANK).masked_scatter(complete, ids).to(labels.device)

    def __call__(self, outputs: Tensor, rows: Tensor) -> Tensor:
        scores = torch.stack([outputs.index_select(1, columns) for columns in self.columns]).sum(0)
        summed = functional.cross_entropy(scores, self.ids[rows], ignore_index=BLANK, reduction="sum")
        return summed / len(rows)
