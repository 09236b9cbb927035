"""`--by` under any rule: each group stands in one part, and its rows from the other parts go unused."""

import numpy as np
from numpy.typing import NDArray

from recombine.splits.grid import Codes, Mask
from recombine.splits.partition import some_groups
from recombine.splits.split import Part, Parts


def keep_apart(
    parts: Parts, groups: NDArray, codes: Codes, valid_share: float | None, rng: np.random.Generator
) -> None:
    """Each part keeps about its share of the rows that stay, and training keeps its levels.

    With `valid_share`, validation rows are like training rows, so whole groups of those are drawn anew at no loss.
    """
    if valid_share:
        parts[parts == Part.VALID] = Part.TRAIN
    for part in (Part.TEST, Part.VALID_OOD, Part.VALID):
        own, others = (np.bincount(groups, rows) for rows in (parts == part, parts < part))
        # The groups that lose the fewest rows by it go to this part first.
        order = np.lexsort((rng.random(len(own)), -own / np.maximum(own + others, 1)))
        order = order[~_needed(order, parts, groups, codes)[order]]
        if part == Part.VALID and valid_share:
            chosen = some_groups(order[others[order] > 0], others, valid_share * others.sum())
            parts[np.isin(groups, chosen) & (parts == Part.TRAIN)] = part
        elif len(order := order[own[order] > 0]):
            kept, left = own[order].cumsum() / own.sum(), 1 - others[order].cumsum() / max(others.sum(), 1)
            count = max(np.abs(kept - left).argmin() + 1, (others[order] == 0).sum())
            taken = np.isin(groups, order[:count])
            parts[np.where(taken, parts < part, parts == part)] = Part.UNUSED
        else:
            parts[parts == part] = Part.UNUSED


def _needed(order: NDArray, parts: Parts, groups: NDArray, codes: Codes) -> Mask:
    """For each level, the last group in `order` that has a training row of it."""
    train, needed = np.flatnonzero(parts == Part.TRAIN), np.zeros(len(order), bool)
    train = train[np.argsort(-np.argsort(order)[groups[train]], kind="stable")]
    for column in codes.T:
        needed[groups[train[np.unique(column[train], return_index=True)[1]]]] = True
    return needed
