"""The defaults for images. All were settled on validation rows."""

from collections.abc import Collection
from typing import Any

from recombine.core import Given
from recombine.settings.layers import names_a_network

CLASSES: dict[str, Any] = {"groups": 16, "values": 16}
NUMBERS: dict[str, Any] = {
    "backbone": "cnn4",
    "batch_size": 64,
    "lr": 2e-3,
    "groups": 16,
    "sem_norm": True,
    "generations": 3,
    "imitation_share": 0.15,
    "teacher_temperature": 0.3,
}
# Tuned together, on cnn4 with AdamW (studies/results/sem-il-tuning.toml).
ITERATED_RATES = {"lr": 0.03, "imitation_lr": 0.01, "weight_decay": 0.1}
NUMBER_RATES = {
    "baseline": {"lr": 0.01, "weight_decay": 1.0},
    "baseline-plus": {"lr": 0.01, "weight_decay": 1.0},
    "beta-vae": {"lr": 0.01, "weight_decay": 1.0},
    "given-g": {"lr": 0.01, "weight_decay": 0.1},
    "sem": {"lr": 0.03, "weight_decay": 0.3},
    "il": ITERATED_RATES,
    "sem-il": ITERATED_RATES,
}


def for_classes(given: Given) -> dict[str, Any]:
    return CLASSES | {"model": "monolithic" if names_a_network(given) else "factored"}


def for_numbers(kinds: Collection[str], given: Given) -> dict[str, Any]:
    """Also for targets of several `kinds`."""
    as_tuned = given.get("backbone", "cnn4") == "cnn4" and not given.keys() & {"optimizer", "lr"}
    rates = NUMBER_RATES.get(given.get("method", "baseline"), {})
    return NUMBERS | (rates if as_tuned and set(kinds) == {"number"} else {})
