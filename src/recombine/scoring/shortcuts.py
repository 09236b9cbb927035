"""The attribute that gives a class away in training, and how a model does with and against it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recombine.core.dataset import Dataset
from recombine.core.store import Rows
from recombine.scoring.measures import Values, correct
from recombine.scoring.roles import BLANK
from recombine.scoring.statistics import wilson
from recombine.splits.default import ASSOCIATION, association

MOST_FACTORS = MOST_PAIRS = 12
MOST_CELLS = 10_000


def pair_counts(classes: NDArray, levels: NDArray, shape: tuple[int, int]) -> NDArray[np.int64]:
    """[classes, levels], of the rows that have both. A blank is negative."""
    known = (classes >= 0) & (levels >= 0)
    return np.bincount(classes[known] * shape[1] + levels[known], minlength=shape[0] * shape[1]).reshape(
        shape
    )


def usual_pairs(counts: NDArray) -> NDArray[np.bool_]:
    """Those that are commoner than if class and level had nothing to do with each other."""
    return counts * counts.sum() > counts.sum(1, keepdims=True) * counts.sum(0)


def share_right(right: NDArray) -> dict[str, Any]:
    """Of zeros and ones, with its 95% interval."""
    if not len(right):
        return {"rows": 0}
    low, high = wilson(right.mean(), len(right))
    return {"rows": len(right), "score": float(right.mean()), "low": float(low), "high": float(high)}


def shortcut(dataset: Dataset, train: Rows, test: Rows, predicted: Values) -> dict[str, Any] | None:
    """The strongest one. None in a grid with holes, where most test rows are of pairs that training lacks."""
    classes, found = np.nan_to_num(dataset.labels, nan=-1).astype(np.int64), []
    for i, target in enumerate(dataset.targets[:MOST_FACTORS]):
        for factor in dataset.factors[:MOST_FACTORS]:
            shape = len(target.levels), len(factor.levels)
            if factor.name != target.name and 0 < shape[0] * shape[1] <= MOST_CELLS:
                levels = np.where(np.array(factor.levels)[factor.codes] == BLANK, -1, factor.codes)
                counts = pair_counts(classes[train, i], levels[train], shape)
                found.append((association(counts), i, factor, levels, counts))
    if not found or (best := max(found, key=lambda each: each[0]))[0] < ASSOCIATION:
        return None
    _, i, factor, levels, counts = best
    target, usual = dataset.targets[i], usual_pairs(counts)
    test = test[(classes[test, i] >= 0) & (levels[test] >= 0)]
    pairs = classes[test, i], levels[test]
    if 2 * (counts[pairs] > 0).sum() < len(test) or usual[pairs].all():
        return None
    right = correct(dataset.targets, dataset.labels[test], predicted[test])[:, i]
    commonest = sorted(np.argwhere(usual).tolist(), key=lambda pair: -counts[*pair])[:MOST_PAIRS]
    return {
        "target": target.name,
        "factor": factor.name,
        "pairs": [[target.levels[a], factor.levels[b]] for a, b in commonest],
        "share": float(counts[usual].sum() / counts.sum()),
        "with": share_right(right[usual[pairs]]),
        "against": share_right(right[~usual[pairs]]),
    }
