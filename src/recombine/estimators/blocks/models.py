"""The stacks that `--model` names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recombine.core.errors import Checks
from recombine.core.settings import FitSettings
from recombine.core.store import Rows
from recombine.estimators.blocks.estimator import StackEstimator
from recombine.estimators.blocks.learners import readouts
from recombine.estimators.blocks.learners.additive import Additive
from recombine.estimators.blocks.learners.base import Learner, Sample
from recombine.estimators.blocks.learners.networks import SmallNetworks
from recombine.estimators.blocks.learners.process import GaussianProcess
from recombine.estimators.blocks.learners.readouts import rivals
from recombine.estimators.blocks.learners.trees import BoostedTrees, FewTrees, RandomTrees
from recombine.estimators.blocks.mirror import with_mirror_images
from recombine.estimators.blocks.sets import ForSets
from recombine.estimators.blocks.stack import Stack
from recombine.estimators.cooccurrence import attributes_of, has_homes
from recombine.estimators.spec import ModelSpec
from recombine.estimators.training_data import TrainingData
from recombine.features.features import Features
from recombine.models.runtime.batches import BatchLoader, Examples
from recombine.splits.grid import combination_ids

MOST_UNLABELLED = 10_000


class Blend(StackEstimator):
    learners: Mapping[str, type[Learner]] = {
        "process": GaussianProcess,
        "networks": SmallNetworks,
        "trees": FewTrees,
    }
    defaults: Mapping[str, Any] = {
        "members": 2,
        "trees": 60,
        "batch_size": 256,
        "lr": 1e-2,
        "weight_decay": 0.1,
    }
    components, has_spread = (256, 32), True
    corners, level_folds = (0.12, 0.2, 0.15, 0.25, 0.12), 4


class FreeWilson(ForSets):
    learners: Mapping[str, type[Learner]] = {"additive": Additive}
    components, only_first = (256, 32), True
    corners, level_folds = Blend.corners, 2


class Boosted(StackEstimator):
    learners: Mapping[str, type[Learner]] = {"boosted": BoostedTrees}
    only_first = True
    corners = (0.22,)


class RandomForest(StackEstimator):
    """It has nothing to choose, and so needs no folds."""

    learners: Mapping[str, type[Learner]] = {"trees": RandomTrees}
    only_first = validates = True


class LinearEstimator(StackEstimator):
    components = 2560, 256

    def validate(self, spec: ModelSpec, data: TrainingData, settings: FitSettings) -> Checks:
        yield from super().validate(spec, data, settings)
        yield (
            spec.kind.input_columns(spec.preparation),
            f"--model {self.name} is linear in one input, and cannot combine a table's columns. Use --model blend.",
        )


class Probe(LinearEstimator):
    """What most people would do: one block, tuned on rows like those that it trains on."""

    learners: Mapping[str, type[Learner]] = {"probe": readouts.Probe}
    only_first = only_main = True
    corners: Sequence[float] = (0,)

    def grid(self, sample: Sample, examples: Examples) -> np.ndarray:
        return examples.codes[:, :0]


class Reweighted(Probe):
    learners: Mapping[str, type[Learner]] = {"probe": rivals.Reweighted}
    corners: Sequence[float] = (0, 0)

    def grid(self, sample: Sample, examples: Examples) -> np.ndarray:
        """One column, so that each fold takes rows from every group."""
        return combination_ids(sample.attributes.levels)[:, None]


class BalancedSample(Reweighted):
    learners: Mapping[str, type[Learner]] = {"probe": rivals.BalancedSample}


class Readouts(LinearEstimator):
    learners: Mapping[str, type[Learner]] = {"readouts": readouts.Readouts}
    corners, self_trains, rival = (0.35,) * 4, True, "probe"

    def validate(self, spec: ModelSpec, data: TrainingData, settings: FitSettings) -> Checks:
        yield from super().validate(spec, data, settings)
        yield (
            data.unlabelled is not None and not any(target.levels for target in data.targets),
            f"--model {self.name} gives --unlabelled rows classes, and there are only numbers. Use --method sem-il.",
        )

    def drops_prior(self, data: TrainingData, settings: FitSettings) -> bool:
        return len(attributes_of(data.targets, data.train).sizes) > 1

    def grid(self, sample: Sample, examples: Examples) -> np.ndarray:
        """A class goes together with the factors, whether or not it is one of them.

        Where each class is at home in one level, a corner would take nearly all of a class. Then it is one column.
        """
        levels = sample.attributes.levels
        return combination_ids(levels)[:, None] if has_homes(sample.attributes) else levels

    def guessed_groups(self, model: Stack, loader: BatchLoader) -> Rows:
        """Each row's, by a model just fitted whose details tell of a guess."""
        return loader.map(
            lambda batch: model.learners["readouts"].guessed_groups(model.features(batch))
        ).numpy()

    def sample(
        self, features: Features, spec: ModelSpec, data: TrainingData, rng: np.random.Generator
    ) -> tuple[Sample, Rows]:
        sample, rows = super().sample(features, spec, data, rng)
        combines = sample.attributes.positions and len(sample.attributes.sizes) > 1
        if combines and spec.kind.spatial:
            sample, rows = with_mirror_images(sample, rows, features, data.train.inputs)
        first, names = features.extractors[0], list(features.layout[0].widths)
        sample = replace(sample, main=first.featurizer.main if first.featurizer.main in names else names[-1])
        if data.unlabelled:
            some = np.sort(rng.permutation(len(data.unlabelled))[:MOST_UNLABELLED])
            loader = BatchLoader(data.unlabelled, first.device)
            sample = replace(sample, unlabelled=loader.map(lambda batch: features(batch).features, some))
        return sample, rows
