"""Rows to hold out inside training, as the test will: new combinations, and new levels."""

import numpy as np
from numpy.typing import NDArray

from recombine.splits.grid import Codes, Mask

COMBINATION_FOLDS, LEVEL_FOLDS = 3, 4
CORNER_SHARE, RANDOM_SHARE, LEVEL_SHARE = 0.12, 0.05, 0.2


def new_combinations(codes: Codes, rng: np.random.Generator) -> list[Mask]:
    """Each fold is an orthotopic corner with hard levels of its own, and some random rows."""
    turns = rng.permutation(len(codes)) / len(codes)
    share = RANDOM_SHARE if codes.shape[1] > 1 else RANDOM_SHARE + CORNER_SHARE
    return [(turns // share == fold) | _corner(codes, rng) for fold in range(COMBINATION_FOLDS)]


def new_levels(codes: Codes, rng: np.random.Generator) -> list[Mask]:
    """Each fold takes levels of one factor. Those with most levels come first: there the next is likeliest new."""
    ranks = [_shuffled(column, rng) for column in codes.T]
    sizes = np.array([rank.max() + 1 for rank in ranks])
    taken, folds = np.zeros_like(sizes), []
    for _ in range(LEVEL_FOLDS if len(sizes) else 0):
        factor = (np.sqrt(sizes) * (sizes > np.maximum(taken, 1)) / (1 + 2 * taken / sizes)).argmax()
        count = int(np.ceil(LEVEL_SHARE * sizes[factor]))
        folds.append((ranks[factor] >= taken[factor]) & (ranks[factor] < taken[factor] + count))
        taken[factor] += count
    return folds


def _corner(codes: Codes, rng: np.random.Generator) -> Mask:
    if codes.shape[1] < 2:
        return np.zeros(len(codes), bool)
    ranks = [_shuffled(column, rng) for column in codes.T]
    hardness = np.stack([(rank + rng.random()) / (rank.max() + 1) for rank in ranks], axis=1)
    second = np.sort(hardness, axis=1)[:, 1]
    # Whole cells, as near to the share as they come.
    cuts, counts = np.unique(second, return_counts=True)
    return second <= cuts[np.abs(counts.cumsum() / len(codes) - CORNER_SHARE).argmin()]


def _shuffled(column: Codes, rng: np.random.Generator) -> NDArray[np.int64]:
    levels, positions = np.unique(column, return_inverse=True)
    return rng.permutation(len(levels))[positions]
