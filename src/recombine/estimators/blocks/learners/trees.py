"""Learners made of decision trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from recombine.core.dataset import Target
from recombine.core.errors import InputError
from recombine.core.progress import Bar
from recombine.core.settings import FitSettings
from recombine.core.store import Rows
from recombine.estimators.blocks.learners.base import Flat, Learner, Sample
from recombine.estimators.blocks.learners.forest import Forest, Tree
from recombine.features.blocks import CHUNK_ROWS, Blocks, Layout
from recombine.splits.inner import Fold

FEWEST_TREES, FOLD_TREES = 50, 0.2
TREE_ROWS_AT_ONCE = 1_000_000  # a few seconds of one core
MOST_FEATURES = 2**15 - 1  # a node stores its feature in 16 bits
BOOSTING = {"learning_rate": 0.05, "max_depth": 8, "min_samples_leaf": 3}
BOOSTED_ROWS, ROWS_A_STAGE = 100_000, 10_000
Floats = NDArray[np.float32]


class TreeLearner(Learner):
    # The features that a split may try, where it would otherwise try a third of them.
    most_tried = 48

    def __init__(self, layout: Layout, targets: Sequence[Target]) -> None:
        super().__init__(layout, targets)
        self.flat, self.forest = Flat(layout), Forest()
        if self.flat.width > MOST_FEATURES:
            raise InputError(
                f"Trees read up to {MOST_FEATURES:,} features, not {self.flat.width:,}. Use a network."
            )

    def matrix(self, sample: Sample, rows: Rows) -> Floats:
        """[rows, features], by columns: a tree scans one feature at a time, which is then twice as fast."""
        features = np.empty((len(rows), self.flat.width), np.float32, order="F")
        for number, blocks in enumerate(sample.table.chunks(rows)):
            features[number * CHUNK_ROWS : (number + 1) * CHUNK_ROWS] = self.flat(blocks)
        return features

    def tried(self, width: int) -> int:
        return min(max(width // 3, 4), width, self.most_tried)


class RandomTrees(TreeLearner):
    """For each target a random forest of classifiers, or for a number extremely randomized trees."""

    # They need all their rows in memory at once, at 9 KB for a molecule.
    most_rows, most_tried = 60_000, 78

    def forward(self, blocks: Blocks) -> Tensor:
        return self._answers(self.forest, blocks)

    def _answers(self, forest: Forest, blocks: Blocks) -> Tensor:
        answers = forest(self.flat(blocks))
        for target, span in zip(self.targets, self.spans, strict=True):
            if target.kind == "class":
                answers[:, span] = torch.nn.functional.normalize(answers[:, span] + 1e-9, p=1, dim=1)
        return answers

    def fit(
        self, sample: Sample, folds: Sequence[Fold], settings: FitSettings, rng: np.random.Generator
    ) -> list[Tensor]:
        count = max(settings.trees // len(self.targets), min(settings.trees, FEWEST_TREES))
        self.details = {"trees": count * len(self.targets)}
        few = max(round(FOLD_TREES * count), 1)
        with Bar("growing trees", (count + few * len(folds)) * len(self.targets)) as bar:
            self.forest = self._grow(sample, np.arange(len(sample)), count, rng, bar)
            return [
                self._answers(self._grow(sample, fold.train, few, rng, bar), sample.held_out(fold))
                for fold in folds
            ]

    def _grow(self, sample: Sample, rows: Rows, count: int, rng: np.random.Generator, bar: Bar) -> Forest:
        rows = np.sort(rng.permutation(rows)[: self.most_rows])
        features, by_output = self.matrix(sample, rows), []
        for target, span, labels in zip(
            self.targets, self.spans, sample.outputs.standardize(sample.labels[rows]).numpy().T, strict=True
        ):
            known = ~np.isnan(labels)
            own = features if known.all() else features.T.compress(known, axis=1).T
            if not known.any():  # the sample missed a rare task: one row makes trees that answer 0
                own, labels, known = features[:1], np.zeros(1, np.float32), np.ones(1, bool)
            options = {
                "n_estimators": count,
                "n_jobs": torch.get_num_threads(),
                "random_state": rng.integers(2**31),
            }
            if target.kind == "number":
                by_output.append(self._for_number(own, labels[known], options, bar))
            else:
                levels = [1] if target.kind == "binary" else range(span.stop - span.start)
                by_output += _for_levels(own, labels[known], levels, options, bar)
        return Forest.of(by_output)

    def _for_number(self, features: Floats, labels: Floats, options: dict[str, Any], bar: Bar) -> list[Tree]:
        """Without sparse counts: with a fingerprint too, they validate alike and take far longer."""
        from sklearn.ensemble import ExtraTreesRegressor

        dense = self.flat.dense
        forest = ExtraTreesRegressor(max_features=self.tried(len(dense)), min_samples_split=4, **options)
        _fit(forest, features if len(dense) == self.flat.width else features.T[dense].T, labels, bar)
        trees = [Tree.of(each.tree_, each.tree_.value[:, 0, 0]) for each in forest]
        return [tree._replace(features=dense[tree.features].astype(np.int16)) for tree in trees]


def _for_levels(
    features: Floats, labels: Floats, levels: Sequence[int], options: dict[str, Any], bar: Bar
) -> list[list[Tree]]:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(criterion="entropy", min_samples_leaf=2, **options)
    _fit(forest, features, labels, bar)
    # A node holds the share of each class that was seen.
    return [
        [Tree.of(each.tree_, each.tree_.value[:, 0] @ (forest.classes_ == level)) for each in forest]
        for level in levels
    ]


def _fit(forest: Any, features: Floats, labels: Floats, bar: Bar) -> None:
    """A large forest in instalments, to show the time left. The trees are the same."""
    count, grown = forest.n_estimators, 0
    at_once = max(TREE_ROWS_AT_ONCE // len(labels), 4) * forest.n_jobs
    while grown < count:
        more = min(at_once, count - grown)
        forest.set_params(n_estimators=(grown := grown + more), warm_start=True).fit(features, labels)
        bar.add(more)


class FewTrees(RandomTrees):
    """Beside stronger learners, a sample of the rows is all that they are worth."""

    prior = (0.2, 0.25)
    most_rows, most_tried = 3000, 48


class BoostedTrees(TreeLearner):
    """The sum of each output's trees: the mean, and as many stages as do best on the folds."""

    def forward(self, blocks: Blocks) -> Tensor:
        return self.forest(self.flat(blocks)) * self.forest.roots.shape[1]

    def fit(
        self, sample: Sample, folds: Sequence[Fold], settings: FitSettings, rng: np.random.Generator
    ) -> list[Tensor]:
        rows = np.sort(rng.permutation(len(sample))[:BOOSTED_ROWS])
        features, held = (
            self.matrix(sample, rows),
            [self.flat(sample.held_out(fold)).numpy() for fold in folds],
        )
        grown, answers = [], []
        for labels in sample.expected.numpy().T:
            staged, errors = [], np.zeros(settings.trees)
            for fold, asked in zip(folds, held, strict=True):
                own = np.isin(rows, fold.train)
                fitted = self._boost(features[own], labels[rows[own]], settings.trees, settings.seed)
                staged.append(np.stack(list(fitted.staged_predict(asked))))
                errors += np.nansum((staged[-1] - labels[fold.held]) ** 2, 1)
            stages = len(errors) - int(errors[::-1].argmin())
            answers.append([torch.from_numpy(each[stages - 1]).float() for each in staged])
            fitted = self._boost(features, labels[rows], stages, settings.seed)
            trees = [stage[0].tree_ for stage in fitted.estimators_]
            grown.append([_leaf(fitted.init_.constant_.item())])
            grown[-1] += [Tree.of(tree, fitted.learning_rate * tree.value[:, 0, 0]) for tree in trees]
        most = max(map(len, grown))
        self.forest = Forest.of([trees + [_leaf(0)] * (most - len(trees)) for trees in grown])
        self.details = {"stages": [len(trees) - 1 for trees in grown]}
        return [torch.stack(each, 1) for each in zip(*answers, strict=True)]

    def _boost(self, features: Floats, labels: Floats, stages: int, seed: int) -> Any:
        from sklearn.ensemble import GradientBoostingRegressor

        known = ~np.isnan(labels)
        return GradientBoostingRegressor(
            n_estimators=stages,
            subsample=min(0.8, ROWS_A_STAGE / known.sum()) if known.sum() > 4 else 1.0,
            max_features=self.tried(features.shape[1]),
            random_state=seed % 2**32,
            **BOOSTING,
        ).fit(np.asfortranarray(features[known]), labels[known])


def _leaf(value: float) -> Tree:
    return Tree(np.zeros(1, np.int16), np.full(1, value, np.float32), np.zeros(1, np.int32))
