"""Growing a forest on molecules' fingerprints, keys and descriptors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from recombine.core import Inputs, Rows
from recombine.errors import log
from recombine.inputs.molecules.layout import FINGERPRINT_BITS
from recombine.models.forest import Tree
from recombine.models.outputs import Outputs, output_width
from recombine.settings import FitSettings
from recombine.training.context import TrainingData

# The trees need all their rows in memory at once, at 9 KB each.
MOST_ROWS = 60_000
FEWEST_TREES = 50
Floats = NDArray[np.float32]


def grow(data: TrainingData, outputs: Outputs, settings: FitSettings) -> list[list[Tree]]:
    """Trees for each output, each grown on the rows that have its label."""
    rng = np.random.default_rng(settings.seed)
    rows = np.sort(rng.permutation(data.labelled)[:MOST_ROWS])
    if len(rows) < len(data.labelled):
        log.warning(f"The forest grows on a sample of {len(rows):,} of the {len(data.labelled):,} rows.")
    columns = _by_feature(data.train.inputs, rows)
    expected = outputs.expectations(torch.tensor(data.train.labels[rows])).numpy().T
    growers = [
        _for_number if target.kind == "number" else _for_probability
        for target in data.targets
        for _ in range(output_width(target))
    ]
    count = max(settings.trees // len(growers), min(settings.trees, FEWEST_TREES))
    log.info("Growing %s trees.", f"{count * len(growers):,}")
    shared: dict[str, Any] = {"n_estimators": count, "n_jobs": torch.get_num_threads()}
    return [
        list(grower(*_labelled(columns, labels), random_state=rng.integers(2**31), **shared))
        for grower, labels in zip(growers, expected, strict=True)
    ]


def _by_feature(inputs: Inputs, rows: Rows) -> Floats:
    """[features, rows]: a tree scans one feature at a time, which is twice as fast when it is contiguous."""
    columns = np.empty((inputs.take(rows[:1]).vectors.shape[1], len(rows)), np.float32)
    for start in range(0, len(rows), 1024):
        columns[:, start : start + 1024] = inputs.take(rows[start : start + 1024]).vectors.T
    return columns


def _labelled(columns: Floats, labels: Floats) -> tuple[Floats, Floats]:
    known = ~np.isnan(labels)
    if not known.any():  # the sample missed a rare task: one row makes trees that answer 0
        return columns[:, :1].T, np.zeros(1, np.float32)
    return (columns if known.all() else columns.compress(known, axis=1)).T, labels[known]


def _for_probability(vectors: Floats, labels: Floats, **options: object) -> Iterator[Tree]:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(criterion="entropy", min_samples_leaf=2, **options).fit(vectors, labels)
    # A node holds the share of each class that was seen, so the product is the share of yes.
    return (Tree.of(tree.tree_, tree.tree_.value[:, 0] @ forest.classes_) for tree in forest)


def _for_number(vectors: Floats, labels: Floats, **options: object) -> Iterator[Tree]:
    """On keys and descriptors alone: with the fingerprint too, it validates alike and takes far longer."""
    from sklearn.ensemble import ExtraTreesRegressor

    forest = ExtraTreesRegressor(max_features=0.3, min_samples_split=4, **options)
    for fitted in forest.fit(vectors[:, FINGERPRINT_BITS:], labels):
        tree = Tree.of(fitted.tree_, fitted.tree_.value[:, 0, 0])
        yield tree._replace(features=tree.features + FINGERPRINT_BITS)
