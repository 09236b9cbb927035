"""Two optional losses that use the grid of combinations."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from recombine.data.dataset import Rows
from recombine.errors import InputError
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
        return functional.cross_entropy(scores, self.ids[rows], ignore_index=BLANK, reduction="sum") / len(
            rows
        )


class AnalogyLoss:
    """On four rows that cross two levels of two factors, one corner should be its neighbours minus the opposite."""

    ATTEMPTS = 200_000

    def __init__(self, codes: NDArray[np.int32]) -> None:
        rng = np.random.default_rng(0)
        known, first_row = np.unique(codes, axis=0, return_index=True)
        index = pd.MultiIndex.from_arrays(list(known.T))
        anchor, donor = rng.integers(len(codes), size=(2, self.ATTEMPTS))
        factors = rng.random((self.ATTEMPTS, codes.shape[1])).argsort(axis=1)
        one, other = factors == 0, factors == 1
        swapped = [np.where(mask, codes[donor], codes[anchor]) for mask in (one, other, one | other)]
        found = np.stack([index.get_indexer(pd.MultiIndex.from_arrays(list(c.T))) for c in swapped], axis=1)
        crossing = ((codes[anchor] != codes[donor]) & (one | other)).sum(axis=1) == 2
        self.squares = np.column_stack([anchor, first_row[found]])[crossing & (found >= 0).all(axis=1)]
        if not len(self.squares):
            raise InputError(
                "--analogy-loss needs training rows that cross two levels of two factors; none do."
            )

    def __call__(self, embed: Callable[[Rows], Tensor], batch_size: int) -> Tensor:
        chosen = self.squares[torch.randint(len(self.squares), (max(batch_size // 8, 1),)).numpy()]
        z = embed(chosen.T.ravel()).flatten(1)
        anchor, one, other, opposite = z.chunk(4)
        # Relative to the features' spread, or shrinking them all would satisfy it.
        return (one + other - anchor - opposite).square().mean() / (z.var(0).mean() + 1e-6)
