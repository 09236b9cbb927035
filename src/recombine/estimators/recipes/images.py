"""The defaults for images. All were settled on validation rows."""

from collections.abc import Collection
from typing import Any

import numpy as np

from recombine.core.dataset import Dataset
from recombine.core.errors import InputError
from recombine.core.kind import Given
from recombine.core.settings.layers import asks_for_steps, names_a_network
from recombine.core.store import Inputs
from recombine.data.inputs.images.store import SCENE_SIDE, ImageInputs, ImageStore, image_size
from recombine.estimators.recipes import published_images
from recombine.estimators.recipes.base import Recipe, wirings
from recombine.estimators.recipes.vectors import group_rivals
from recombine.features.pretrained import NO_ENCODER, resolve_encoder

FAINT = 20
CLASSES: dict[str, Any] = {"groups": 16, "values": 16}
NUMBERS: dict[str, Any] = {
    "backbone": "cnn4",
    "batch_size": 64,
    "lr": 2e-3,
    "groups": 64,
    "sem_norm": True,
    "imitate_norm": True,
    "generations": 2,
    "student": "best",
    "imitation_share": 0.15,
    "teacher_temperature": 0.3,
}
# For numbers. With fewer, a generation ends before it has learnt the task.
FEWEST_STEPS = 1800
# Tuned together, on cnn4 with AdamW.
ITERATED_RATES = {"lr": 0.03, "imitation_lr": 0.01, "weight_decay": 0.3}
NUMBER_RATES = {
    "baseline": {"lr": 0.01, "weight_decay": 1.0},
    "baseline-plus": {"lr": 0.01, "weight_decay": 1.0},
    "beta-vae": {"lr": 0.01, "weight_decay": 1.0},
    "given-g": {"lr": 0.03, "weight_decay": 0.3},
    "sem": {"lr": 0.03, "weight_decay": 0.3},
    "il": ITERATED_RATES,
    "sem-il": ITERATED_RATES,
}


def for_numbers(kinds: Collection[str], given: Given) -> dict[str, Any]:
    """Also for targets of several `kinds`."""
    as_tuned = given.get("backbone", "cnn4") == "cnn4" and not given.keys() & {"optimizer", "lr"}
    rates = NUMBER_RATES.get(given.get("method", "baseline"), {})
    return NUMBERS | (rates if as_tuned and set(kinds) == {"number"} else {})


class ImageRecipe(Recipe):
    def model(self, dataset: Dataset, given: Given) -> str:
        if not asks_for_steps(given):
            return "adaptive"
        classes = all(target.kind == "class" for target in dataset.targets)
        return "factored" if classes and not names_a_network(given) else "monolithic"

    def network(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        kinds = {target.kind for target in dataset.targets}
        return CLASSES if kinds == {"class"} else for_numbers(kinds, given)

    def encoder(self, dataset: Dataset, setting: str | None) -> str:
        return resolve_encoder(setting)

    def fewest_steps(self, dataset: Dataset) -> int:
        return FEWEST_STEPS * any(target.kind == "number" for target in dataset.targets)

    def preset(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        return published_images.preset(dataset, given)

    def baselines(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        ours = [] if "init" in given else ["factored"]
        if ours and not asks_for_steps(given, beside_others=True):
            ours += ["probe", *group_rivals(dataset)] * (given.get("encoder") != "none") + ["adaptive"]
        return wirings(dataset) + [{"model": model} for model in ours]

    def unpromising(self, dataset: Dataset, given: Given) -> list[str]:
        """On photographs, no wiring makes up for a pretrained encoder. One network from scratch shows that."""
        store, rivals = dataset.source.store, self.baselines(dataset, given)
        large = isinstance(store, ImageStore) and store.natural_form()[0] > SCENE_SIDE  # else built-in scenes
        pretrained = {"model": "probe"} in rivals and not asks_for_steps(given)
        return ["separate", "ain", "factored"] if pretrained and large else []

    def early_model(self, preparation: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        """A small scene may never need the encoder, so it is not loaded for this."""
        if preparation["side"] <= SCENE_SIDE:
            return 2000, {"model": "readouts", "encoder": NO_ENCODER}
        return 500 if preparation["side"] > 2 * SCENE_SIDE else 1500, {"model": "readouts"}

    def example(self, preparation: dict[str, Any]) -> Inputs:
        """Bright boxes on darker ground: on plain noise, a model that looks for an object decides by ties."""
        shape, channels = image_size(preparation), preparation["channels"]
        side = min(shape)
        random = np.random.default_rng(0)
        images = random.integers(0, 30, (5, *shape, channels), np.uint8)
        for image in images:
            (top, left), size = random.integers(0, max(side // 2, 1), 2), side // 3
            image[top : top + size, left : left + size] += random.integers(120, 220, channels, np.uint8)
        return ImageInputs(images, np.arange(len(images)))

    def check(self, inputs: Inputs) -> None:
        pixels = inputs.take(np.unique(np.linspace(0, len(inputs) - 1, 64, dtype=np.int64)))
        if pixels.max() - pixels.min() < FAINT:
            raise InputError(
                f"The images are nearly blank: as read, their pixels span only {pixels.min()} to {pixels.max()} of "
                "255. Colour files of 16 bits count up to 65,535, and what is transparent is laid on white. "
                "Rescale them, or give them a background."
            )
