"""Growing a forest on molecules' fingerprints, keys and descriptors."""

import numpy as np
import torch
from numpy.typing import NDArray

from recombine.errors import log
from recombine.models.forest import Tree
from recombine.models.outputs import Outputs, output_width
from recombine.settings import FitSettings
from recombine.training.material import Material

# The trees need all their rows in memory at once, at 9 KB each.
MOST_ROWS = 100_000
FEWEST_TREES = 50


def grow(material: Material, outputs: Outputs, settings: FitSettings) -> list[list[Tree]]:
    """Trees for each output, each grown on the rows that have its label."""
    rng = np.random.default_rng(settings.seed)
    rows = np.sort(rng.permutation(material.labelled)[:MOST_ROWS])
    if len(rows) < len(material.labelled):
        log.warning(f"The forest grows on a sample of {len(rows):,} of the {len(material.labelled):,} rows.")
    vectors = material.train.inputs.take(rows).vectors
    columns = outputs.expectations(torch.tensor(material.train.labels[rows])).numpy().T
    numbers = [target.kind == "number" for target in material.targets for _ in range(output_width(target))]
    count = max(settings.trees // len(columns), min(settings.trees, FEWEST_TREES))
    log.info("Growing %s trees.", f"{count * len(columns):,}")
    return [_trees(vectors, *output, count, rng) for output in zip(columns, numbers, strict=True)]


def _trees(
    vectors: NDArray[np.float32],
    labels: NDArray[np.float32],
    number: bool,
    count: int,
    rng: np.random.Generator,
) -> list[Tree]:
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier

    known = ~np.isnan(labels)
    if not known.any():  # the sample missed a rare task: one row makes trees that answer 0
        vectors, labels = vectors[:1], np.zeros(1, np.float32)
    elif not known.all():
        vectors, labels = vectors[known], labels[known]
    shared = {"n_estimators": count, "random_state": rng.integers(2**31), "n_jobs": torch.get_num_threads()}
    if number:
        forest = ExtraTreesRegressor(max_features=0.3, **shared).fit(vectors, labels)
        worth = np.ones(1)
    else:
        forest = RandomForestClassifier(criterion="entropy", min_samples_leaf=2, **shared).fit(
            vectors, labels
        )
        worth = forest.classes_  # a leaf holds each class's share, so this picks the share of yes
    return [Tree.of(tree.tree_, tree.tree_.value[:, 0] @ worth) for tree in forest.estimators_]
