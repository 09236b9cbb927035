"""Fitting a `Stack`: featurize, hold rows out, fit each learner with and without them, and weigh the learners."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from time import monotonic, process_time
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from recombine.core.errors import Checks, log
from recombine.core.settings import FitSettings
from recombine.core.store import Inputs, Rows
from recombine.estimators.base import Estimator, Fitting, HeldOut, Outcome
from recombine.estimators.blocks.learners.base import Flat, Learner, Sample
from recombine.estimators.blocks.shares import best_shares
from recombine.estimators.blocks.stack import Stack
from recombine.estimators.censored import filled_labels
from recombine.estimators.cooccurrence import attributes_of
from recombine.estimators.spec import ModelSpec
from recombine.estimators.training_data import TrainingData
from recombine.features.blocks import Blocks, Layout
from recombine.features.features import Features
from recombine.models.runtime.batches import Examples, Joined
from recombine.scoring.intervals import limits
from recombine.scoring.predictions import Prediction
from recombine.splits.grid import combination_ids
from recombine.splits.inner import Fold, inner_folds

# Where features must be computed and kept, the rows that are fitted.
MOST_ROWS = 30_000
TRACED_ROWS = 200


class StackEstimator(Estimator):
    reads_blocks, validates = True, False
    # By the names that runs store, from the plainest on.
    learners: Mapping[str, type[Learner]]
    # The principal components that are kept of all blocks together, and of each at least. None keeps them as they are.
    components: tuple[int, int] | None = None
    # Whether it reads only each input's first featurizer; and of that, only the main block.
    only_first = only_main = False
    # The share of the rows in each inner fold's corner; and the folds that lack levels, where those are inputs.
    corners: Sequence[float] = ()
    level_folds = 0
    stack: type[Stack] = Stack

    def preparation(self, usual: dict[str, Any]) -> dict[str, Any]:
        return usual | {"vectors": True}

    def validate(self, spec: ModelSpec, data: TrainingData, settings: FitSettings) -> Checks:
        yield from super().validate(spec, data, settings)
        yield (
            not self.takes_method
            and (settings.augment or settings.combination_loss or settings.conditional_loss),
            f"--model {self.name} has no step loop, so it takes no --augment and no other loss. Use --model ain.",
        )

    def dry_run(self, fitting: Fitting) -> None:
        Features.choose(fitting.spec.kind, fitting.spec.preparation, fitting.settings, self.only_first)

    def prefetch(self, fitting: Fitting, parts: Iterable[Inputs]) -> None:
        if len(fitting.data.labelled) <= MOST_ROWS:
            spec = fitting.spec
            features = Features.choose(spec.kind, spec.preparation, fitting.settings, self.only_first)
            features.place(fitting.runtime.device)
            features.prefetch(reduce(Joined, parts))

    def build(self, spec: ModelSpec, networks: Sequence[nn.Module] = ()) -> Stack:
        features = Features(spec.state["featurizers"], spec.kind, spec.preparation)
        learners = {
            name: self.learners[name](features.layout, spec.targets, **options)
            for name, options in spec.state["learners"].items()
        }
        return self.stack(features, learners, networks, spec.outputs())

    def fit(self, fitting: Fitting) -> Outcome:
        spec, data, settings = fitting.spec, fitting.data, fitting.settings
        wall, cpu, rng = monotonic(), process_time(), np.random.default_rng(settings.seed)
        features = Features.choose(spec.kind, spec.preparation, settings, self.only_first)
        features.place(fitting.runtime.device)
        sample, rows = self.sample(features, spec, data, rng)
        folds = self.folds(sample, data.train.at(rows), features, rng)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            learners = {name: make(features.layout, spec.targets) for name, make in self.learners.items()}
            log.info(
                f"Fitting {', '.join(learners)}"
                + f", and again for each of {len(folds)} inner folds" * bool(folds)
                + "."
            )
            answers = [learner.fit(sample, folds, settings, rng) for learner in learners.values()]
        model = self.stack(features, learners, [], sample.outputs).eval()
        predictions = self.weigh(model, sample, folds, answers)

        details = {name: value for learner in learners.values() for name, value in learner.details.items()}
        for options in (record["options"] for record in features.records):
            details |= {"encoder": options["encoder"]} if "encoder" in options else {}
        details |= {"shares": named_shares(model, list(learners))} if len(learners) > 1 else {}
        traced = np.arange(0, len(rows), -(-len(rows) // TRACED_ROWS))
        state = {
            "featurizers": features.records,
            "learners": {name: each.options for name, each in learners.items()},
        }
        return Outcome(
            model,
            replace(spec, state=state),
            steps=details.pop("steps", 0),
            seconds=monotonic() - wall,
            cpu_seconds=process_time() - cpu,
            trace={"rows": rows[traced], "z_1": sample.table[traced].features.numpy()}
            if _projects(features)
            else {},
            details=details,
            held_out=[_held_out(sample, rows, *each) for each in zip(folds, predictions, strict=True)],
        )

    def sample(
        self, features: Features, spec: ModelSpec, data: TrainingData, rng: np.random.Generator
    ) -> tuple[Sample, Rows]:
        """What the learners read, and each line's position among the training rows."""
        attributes, outputs, rows = attributes_of(data.targets, data.train), spec.outputs(), data.labelled
        if self.components and not all(each.featurizer.groups for each in features.extractors):
            rows = _spread_evenly(rows, combination_ids(attributes.levels), rng)
        table = features.fit(data.train.inputs, rows, self.components, self.only_main)
        labels = torch.tensor(data.train.labels[rows])
        if data.train.censored is not None:
            vectors = table.map(self.as_vectors(features.layout), np.arange(len(rows)))
            labels = filled_labels(labels, torch.tensor(data.train.censored[rows]), vectors.numpy(), outputs)
        return Sample(table, labels, outputs, attributes.at(rows)), rows

    def as_vectors(self, layout: Layout) -> Callable[[Blocks], Tensor]:
        """What a censored label is guessed from."""
        flat = Flat(layout)
        return lambda blocks: flat(blocks)[:, flat.dense]

    def folds(
        self, sample: Sample, examples: Examples, features: Features, rng: np.random.Generator
    ) -> list[Fold]:
        folds = inner_folds(
            self.grid(sample, examples),
            examples.groups,
            rng,
            self.corners,
            self.level_folds * bool(features.layout.components),
        )
        return [fold for fold in folds if ((~sample.labels[fold.train].isnan()).sum(0) > 1).all()]

    def weigh(
        self, model: Stack, sample: Sample, folds: list[Fold], answers: list[list[Tensor]]
    ) -> list[Prediction]:
        return _weigh(model, sample, folds, answers)

    def grid(self, sample: Sample, examples: Examples) -> np.ndarray:
        """The levels [rows, factors] whose combinations the folds hold out."""
        return examples.codes


def named_shares(model: Stack, names: list[str]) -> dict[str, dict[str, float]]:
    return {
        rows: dict(zip(names, each.mean(1).double().round(decimals=2).tolist(), strict=True))
        for rows, each in zip(("known_levels", "new_levels"), model.shares, strict=True)
    }


def _projects(features: Features) -> bool:
    return any(extractor.projections for extractor in features.extractors)


def _spread_evenly(rows: Rows, ids: Rows, rng: np.random.Generator) -> Rows:
    """Of very many rows, a sample that takes from the combinations in turn."""
    rows = rng.permutation(rows)
    turns = pd.Series(ids[rows]).groupby(ids[rows]).cumcount().to_numpy()
    return np.sort(rows[np.argsort(turns, kind="stable")[:MOST_ROWS]])


def _weigh(model: Stack, sample: Sample, folds: list[Fold], answers: list[list[Tensor]]) -> list[Prediction]:
    """Set the model's limits and shares. Returns its predictions of each fold, from the learners' `answers`."""
    learners = list(model.learners.values())
    for i, span in enumerate(learners[0].spans):
        if learners[0].targets[i].kind == "number":
            for side, end in enumerate(limits(sample.expected[:, span].double().numpy())):
                model.limits[side, span] = model.limits[side, span] if end is None else end
    priors = torch.tensor([learner.prior for learner in learners]).T
    model.shares[:] = (priors / priors.sum(1, keepdim=True))[..., None]
    if not folds:
        return []
    opinions = torch.stack(
        [model.expect(torch.cat(own), each.logits) for each, own in zip(learners, answers, strict=True)]
    )
    sizes = [len(fold.held) for fold in folds]
    errors = (opinions - torch.cat([sample.expected[fold.held] for fold in folds])).nan_to_num()
    # Each fold counts by its rows, however hard its corner happens to be.
    errors = torch.cat(
        [each / each.square().mean().sqrt().clamp(min=1e-9) for each in errors.split(sizes, 1)], 1
    )
    errors *= torch.tensor([learner.error_share for learner in learners])[:, None, None]
    new = (torch.cat([sample.held_out(fold).levels for fold in folds]) < 0).any(1)
    # The rows of one new level err together, and so count as one.
    counts = int((~new).sum()), sum(map(sample.lost_levels, folds))
    for shares, chosen, count in zip(model.shares, (~new, new), counts, strict=True):
        shares[:] = best_shares(errors[:, chosen], shares[:, 0].clone(), count)[:, None]
    return [
        model.combine(*each).as_arrays()
        for each in zip(opinions.split(sizes, 1), new.split(sizes), strict=True)
    ]


def _held_out(sample: Sample, rows: Rows, fold: Fold, prediction: Prediction) -> HeldOut:
    """Without the lines that only stand in for a row, and have no labels of their own."""
    real = ~sample.labels.isnan().all(1).numpy()
    kept = real[fold.held]
    return HeldOut(rows[fold.train[real[fold.train]]], rows[fold.held[kept]], prediction.at(kept))
