"""What the estimators for tables of components share."""

import numpy as np
import torch
from torch import Tensor

from recombine.errors import Objections
from recombine.estimators.base import Estimator
from recombine.estimators.spec import ModelSpec
from recombine.estimators.trees import filled_labels
from recombine.inputs.columns.cells import ColumnInputs, Group, groups
from recombine.settings import FitSettings
from recombine.training.context import TrainingData


class TableEstimator(Estimator):
    """They fit on the CPU, where tables of this size are quickest."""

    learns_bounds = True

    def objections(self, spec: ModelSpec, data: TrainingData, settings: FitSettings) -> Objections:
        yield (
            not isinstance(data.train.inputs, ColumnInputs),
            f"--model {self.name} reads a table of components. Name its columns with --inputs.",
        )
        yield from super().objections(spec, data, settings)

    def rows(self, spec: ModelSpec, data: TrainingData) -> tuple[ColumnInputs, Tensor]:
        """The labelled training rows, and what a perfect model expects of them [rows, outputs]."""
        inputs, rows = data.train.inputs, data.labelled
        assert isinstance(inputs, ColumnInputs)
        labels = torch.tensor(data.train.labels[rows])
        if data.train.bounds is not None:
            labels = filled_labels(
                data.train, rows, np.hstack(inputs.take(rows), dtype=np.float32), spec.outputs()
            )
        expected = spec.outputs().expectations(labels)
        return ColumnInputs(inputs.levels[rows], inputs.codes[rows], inputs.tables), expected


def layout_of(spec: ModelSpec) -> list[Group]:
    return groups(spec.preparation["components"], spec.preparation["numbers"])
