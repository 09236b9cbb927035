"""How hard a split really is, whoever made it."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recombine.core import Dataset
from recombine.errors import InputError
from recombine.splits.grid import Codes, combination_ids, unseen_levels
from recombine.splits.split import Split

MOST_FACTORS_BY_SUBSETS = 8


def shared_factors(train: Codes, test: Codes) -> NDArray[np.int64]:
    """For each test row, the most factors that it has in common with any one training row."""
    train = np.unique(train, axis=0)
    factors = train.shape[1]
    if factors > MOST_FACTORS_BY_SUBSETS:
        return np.array([(train == row).sum(axis=1).max() for row in test])
    shared = np.zeros(len(test), np.int64)
    for size in range(factors, 0, -1):
        for subset in combinations(range(factors), size):
            open_rows = np.flatnonzero(shared == 0)
            if not len(open_rows):
                return shared
            ids = combination_ids(np.concatenate([train[:, subset], test[open_rows][:, subset]]))
            shared[open_rows[np.isin(ids[len(train) :], ids[: len(train)])]] = size
    return shared


def audit_split(dataset: Dataset, split: Split) -> dict[str, Any]:
    train, test = split.rows("train"), split.rows("test")
    if not len(test):
        raise InputError("This split has no test rows, so there is nothing to audit.")
    findings: dict[str, Any] = {"counts": split.counts}
    if dataset.factors:
        codes = dataset.codes
        shared = shared_factors(codes[train], codes[test])
        unseen = {
            factor.name: [factor.levels[level] for level in unseen_levels(factor.codes, split.parts, test)]
            for factor in dataset.factors
        }
        unseen = {name: levels for name, levels in unseen.items() if levels}
        findings |= {
            "effective_c": int(shared.min()),
            "shared_factors": dict(enumerate(np.bincount(shared, minlength=codes.shape[1] + 1).tolist())),
            "unseen_levels": unseen,
            "combinations_on_both_sides": len(np.unique(codes[test[shared == codes.shape[1]]], axis=0)),
        }
    if store := dataset.source.store:
        identities = store.identities(np.concatenate([train, test]))
        findings["test_inputs_in_training"] = int(
            np.isin(identities[len(train) :], identities[: len(train)]).sum()
        )
    return findings
