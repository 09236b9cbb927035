"""How many factors a test row shares with its nearest training row, without comparing every pair of rows.

Cut the factors into g blocks. Two rows that share more than g * (s - 1) factors share s of them within one block, so
only rows that agree on some s factors of a block need comparing (multi-index hashing, Norouzi et al. 2012).
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from recombine.splits.grid import Codes, combination_ids

PAIRS_AT_ONCE = 1 << 18
SAMPLED_PAIRS = 100_000
# Sorting a row into its bucket takes about as long as comparing so many pairs.
SORTING_COST = 6


def shared_factors(train: Codes, test: Codes) -> NDArray[np.int64]:
    """For each test row, the most factors that it has in common with any one training row."""
    train = train[np.unique(combination_ids(train), return_index=True)[1]].astype(np.int16)
    _, firsts, members = np.unique(combination_ids(test), return_index=True, return_inverse=True)
    test, shared = test[firsts].astype(np.int16), np.zeros(len(firsts), np.int64)
    most = train.shape[1]  # no row that is left shares more
    while len(left := np.flatnonzero(shared < most)):
        blocks, size = _cheapest_cut(train, test[left], most)
        for subset in (list(subset) for block in blocks for subset in combinations(block, size)):
            if len(left := left[shared[left] < most]):
                found = _nearest_among_equals(train, test[left], subset, any_will_do=size == most)
                shared[left] = np.maximum(shared[left], found)
        most = len(blocks) * (size - 1)
    return shared[members]


def _cheapest_cut(train: Codes, test: Codes, most: int) -> tuple[list[NDArray], int]:
    """Blocks of factors, and how many of a block must agree, to find every pair that shares `most` factors."""
    from scipy.special import comb

    rng, pairs = np.random.default_rng(0), len(train) * len(test)
    agree = np.equal(*(rng.choice(rows, min(pairs, SAMPLED_PAIRS)) for rows in (train, test)))

    def cost(cut: tuple[list[NDArray], int]) -> float:
        blocks, size = cut
        subsets = sum(comb(len(block), size) for block in blocks)
        counts = (np.bincount(agree[:, block].sum(1)) / len(agree) for block in blocks)
        compared = pairs * sum(shares @ comb(np.arange(len(shares)), size) for shares in counts)
        return SORTING_COST * subsets * (len(train) + len(test)) + compared * (size < most)

    factors = np.arange(train.shape[1])
    cuts = [(np.array_split(factors, count), -(-most // count)) for count in range(1, most + 1)]
    return min([*cuts, ([factors], 0)], key=cost)


def _nearest_among_equals(
    train: Codes, test: Codes, subset: list[int], any_will_do: bool
) -> NDArray[np.int64]:
    """As `shared_factors`, among the training rows that agree with a test row on all of `subset`."""
    ids = combination_ids(np.concatenate([train[:, subset], test[:, subset]]))
    known, asked = ids[: len(train)], ids[len(train) :]
    train, sizes = train.take(np.argsort(known), axis=0), np.bincount(known, minlength=ids.max() + 1)
    starts, counts = (sizes.cumsum() - sizes)[asked], sizes[asked].clip(max=1 if any_will_do else len(train))
    shared, matched = np.zeros(len(test), np.int64), np.flatnonzero(counts)
    batches = counts[matched].cumsum() // PAIRS_AT_ONCE
    for rows in np.split(matched, np.flatnonzero(np.diff(batches)) + 1) if len(matched) else ():
        firsts = counts[rows].cumsum() - counts[rows]
        others = np.repeat(starts[rows] - firsts, counts[rows]) + np.arange(counts[rows].sum())
        agree = train.take(others, axis=0) == np.repeat(test[rows], counts[rows], axis=0)
        shared[rows] = np.maximum.reduceat(np.einsum("ij->i", agree, dtype=np.int16), firsts)
    return shared
