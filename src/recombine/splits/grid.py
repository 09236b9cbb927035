"""Index arithmetic on level positions: `codes` is always [rows, factors]."""

import numpy as np
from numpy.typing import NDArray

from recombine.data.dataset import Dataset
from recombine.errors import InputError
from recombine.splits.split import Part, Parts

Codes = NDArray[np.integer]
Mask = NDArray[np.bool_]


def combination_ids(codes: Codes) -> NDArray[np.int64]:
    """Number the distinct rows of `codes` from 0, in their lexical order."""
    ids = np.zeros(len(codes), np.int64)
    for column in codes.T:
        if ids.max(initial=0) > 2**40:  # renumber before many factors overflow the key
            ids = np.unique(ids, return_inverse=True)[1]
        ids = ids * (int(column.max(initial=0)) + 2) + column + 1
    return np.unique(ids, return_inverse=True)[1]


def require_factors(dataset: Dataset, rule: str, count: int = 1) -> None:
    if len(dataset.factors) < count:
        raise InputError(
            f"The {rule} rule needs at least {count} factor{'s' * (count > 1)}, and there are "
            f"{len(dataset.factors)}. Name the columns to split on with --factors."
        )


def share_of(count: int, share: float) -> int:
    """That share of `count` things, leaving at least one on each side where there are two."""
    return min(max(round(count * share), 1), count - 1) if count > 1 else 0


def with_validation(test: Mask, codes: Codes, share: float, rng: np.random.Generator) -> Parts:
    """Draw validation rows from those outside `test`, but never a level's last row."""
    parts = np.where(test, Part.TEST, Part.TRAIN).astype(np.int8)
    seen = np.flatnonzero(~test)
    parts[rng.choice(seen, share_of(len(seen), share), replace=False)] = Part.VALID
    give_back_lost_levels(parts, codes, Part.VALID)
    return parts


def give_back_lost_levels(parts: Parts, codes: Codes, taker: Part, groups: Codes | None = None) -> None:
    """Where `taker` took all of a level from training, return one row of it (or that row's whole group)."""
    taken = np.flatnonzero(parts == taker)
    for column in codes.T:
        trained = np.bincount(column[parts == Part.TRAIN], minlength=column.max(initial=0) + 1) > 0
        for level in np.unique(column[taken][~trained[column[taken]]]):
            row = taken[column[taken] == level][0]
            parts[row if groups is None else groups == groups[row]] = Part.TRAIN
