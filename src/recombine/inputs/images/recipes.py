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
    "groups": 64,
    "sem_norm": True,
    "imitate_norm": True,
    "generations": 2,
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
    "given-g": {"lr": 0.01, "weight_decay": 0.1},
    "sem": {"lr": 0.03, "weight_decay": 0.3},
    "il": ITERATED_RATES,
    "sem-il": ITERATED_RATES,
}
# The first edition's, which its runs continue with.
FIRST_NUMBERS = NUMBERS | {"groups": 16, "imitate_norm": None, "generations": 3}
FIRST_RATES = NUMBER_RATES | dict.fromkeys(("il", "sem-il"), ITERATED_RATES | {"weight_decay": 0.1})


def for_classes(given: Given) -> dict[str, Any]:
    return CLASSES | {"model": "monolithic" if names_a_network(given) else "factored"}


def for_numbers(kinds: Collection[str], given: Given) -> dict[str, Any]:
    """Also for targets of several `kinds`."""
    as_tuned = given.get("backbone", "cnn4") == "cnn4" and not given.keys() & {"optimizer", "lr"}
    usual, by_method = (FIRST_NUMBERS, FIRST_RATES) if given["edition"] == 1 else (NUMBERS, NUMBER_RATES)
    rates = by_method.get(given.get("method", "baseline"), {})
    return usual | (rates if as_tuned and set(kinds) == {"number"} else {})
