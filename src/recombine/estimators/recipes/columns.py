"""The defaults for tables of components."""

from typing import Any

import numpy as np

from recombine.core.dataset import Dataset
from recombine.core.kind import Given
from recombine.core.registry import INPUT_KINDS
from recombine.core.settings.layers import names_a_network
from recombine.core.store import Inputs
from recombine.data.inputs.columns.cells import ColumnInputs, feature_width
from recombine.data.inputs.members.store import counted, entry_width
from recombine.data.inputs.mixed import MixedStore
from recombine.estimators.recipes.base import Recipe, recipe_of
from recombine.features.hub import TOKENIZER
from recombine.features.pretrained import NO_ENCODER, resolve_encoder

# Settled on combinations and levels held out inside training.
RECIPE: dict[str, Any] = {
    "backbone": "mlp",
    "batch_size": 256,
    "lr": 1e-2,
    "weight_decay": 0.1,
    "groups": 16,
    "values": 8,
    "sem_norm": True,
    "generations": 3,
}


class ColumnRecipe(Recipe):
    def model(self, dataset: Dataset, given: Given) -> str:
        return "monolithic" if names_a_network(given) else "blend"

    def network(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        return RECIPE

    def steps(self, batches: int) -> int:
        """400 for one batch of rows, 1,000 for ten, and 6,300 for a thousand."""
        return round(400 * batches**0.4)

    def baselines(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        networks = [{"model": "monolithic", "method": method} for method in ("baseline", "sem", "sem-il")]
        return [{"model": "additive"}, {"model": "boosted"}, *networks, {"model": "blend"}]

    def early_model(self, preparation: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        return 4000, {"model": "forest", "trees": 50}

    def example(self, preparation: dict[str, Any]) -> Inputs:
        width = feature_width(preparation["components"], preparation["numbers"])
        if members := preparation.get("members"):
            width += counted(members) + entry_width(members)
        levels = np.zeros((2, len(preparation["components"])), np.int64)
        return ColumnInputs(levels, np.zeros((2, 1), np.intp), [np.zeros((1, width), np.float32)])


class SetRecipe(ColumnRecipe):
    def model(self, dataset: Dataset, given: Given) -> str:
        return "monolithic" if names_a_network(given) else "set-blend"

    def encoder(self, dataset: Dataset, setting: str | None) -> str:
        return resolve_encoder(setting or NO_ENCODER, beside=TOKENIZER)

    def steps(self, batches: int) -> int:
        return round(300 * batches**0.35)

    def early_model(self, preparation: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        return 4000, {"model": "epistasis"}

    def baselines(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        return [{"model": model} for model in ("additive", "epistasis", "boosted", "monolithic", "set-blend")]


class MixedRecipe(ColumnRecipe):
    def model(self, dataset: Dataset, given: Given) -> str:
        return "blend"

    def encoder(self, dataset: Dataset, setting: str | None) -> str | None:
        """One setting cannot name the defaults of several kinds. Each run then records its own."""
        store = dataset.source.store
        assert isinstance(store, MixedStore)
        chosen = {
            recipe_of(INPUT_KINDS[each.modality]).encoder(dataset, setting) for each in store.others.values()
        }
        return chosen.pop() if len(chosen) == 1 else setting

    def baselines(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        return [{"model": model} for model in ("additive", "boosted", "blend")]
