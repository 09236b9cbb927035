"""A method is a bottleneck, a list of phases, and each phase's objective. The defaults are ordinary training."""

from typing import Any

from torch import nn

from recombine.core.dataset import Dataset
from recombine.core.errors import Checks
from recombine.core.kind import InputKind
from recombine.core.registry import ESTIMATORS
from recombine.core.settings import FitSettings, ModelSettings
from recombine.estimators.networks.training.generations import Generations
from recombine.estimators.networks.training.objectives import Objective, interaction
from recombine.estimators.networks.training.phases import Phase, with_interactions
from recombine.estimators.training_data import TrainingData
from recombine.models.network import Network


class Method:
    # Whether it adds nothing to a network, so that a model without one may take it.
    plain = False
    # Whether it is shown what a user's model cannot have.
    oracle = False

    def __init__(self, name: str) -> None:
        self.name = name

    def defaults(self, dataset: Dataset, usual: dict[str, Any]) -> dict[str, Any]:
        """Settings that follow from the data, over the recipe's `usual` ones."""
        return {}

    def validate(self, settings: FitSettings, data: TrainingData, kind: InputKind) -> Checks:
        yield (
            data.unlabelled is not None and not ESTIMATORS[settings.model].self_trains,
            f"Unlabelled inputs join the imitation, and {self.name} has none. "
            "Use --method sem-il or il; or, for classes, --model readouts.",
        )

    def bottleneck(self, settings: ModelSettings, features: int) -> tuple[nn.Module, int]:
        """What stands between a stream and the readouts, and the width that comes out of it."""
        return nn.Identity(), features

    def phases(self, settings: FitSettings, rows: int, all_rows: int) -> list[Phase]:
        """For so many labelled rows; `all_rows` counts those without a label too."""
        return with_interactions(settings, rows, [])

    def objective(self, phase: Phase, student: Network, generations: Generations) -> Objective:
        return interaction(student, generations.context, head_only=phase.name == "head")
