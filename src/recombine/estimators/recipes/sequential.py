"""The defaults for text and sound."""

from pkgutil import resolve_name
from typing import Any

from recombine.core.dataset import Dataset
from recombine.core.kind import Given
from recombine.core.settings.layers import asks_for_steps
from recombine.data.inputs.text.store import TextStore
from recombine.estimators.recipes import vectors
from recombine.estimators.recipes.base import Recipe
from recombine.features import sound, text
from recombine.features.hub import TOKENIZER
from recombine.features.pretrained import resolve_encoder

ON_FEATURES = "recombine.estimators.networks.on_features:OnFeatures"


class FrozenRecipe(Recipe):
    """For a kind that is only ever read through its featurizers."""

    def estimator(self, name: str) -> Any:
        usual = super().estimator(name)
        return resolve_name(ON_FEATURES)(usual) if usual.wires_any_backbone else usual

    def model(self, dataset: Dataset, given: Given) -> str:
        return "monolithic" if asks_for_steps(given) else "readouts"

    def network(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        return vectors.RECIPE | {"lr": 1e-3, "dropout": 0.2}

    def baselines(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        linear = (
            []
            if asks_for_steps(given, beside_others=True)
            else ["probe", *vectors.group_rivals(dataset), "readouts"]
        )
        return [{"model": model} for model in ("monolithic", *linear)]

    def early_model(self, preparation: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        return 300, {"model": "readouts"}


class TextRecipe(FrozenRecipe):
    def encoder(self, dataset: Dataset, setting: str | None) -> str:
        store = dataset.source.store
        stores = [
            each for each in (store, *getattr(store, "others", {}).values()) if isinstance(each, TextStore)
        ]
        return resolve_encoder(setting, text.default_encoder(all(each.english for each in stores)), TOKENIZER)


class SoundRecipe(FrozenRecipe):
    def encoder(self, dataset: Dataset, setting: str | None) -> str:
        return resolve_encoder(setting, sound.DEFAULT_ENCODER)
