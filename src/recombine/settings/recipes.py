"""Defaults that depend on the kind of data. All were settled on validation rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

# With no length given, a run takes so many epochs, but no fewer and no more steps than these.
DEFAULT_LENGTH = (6, 600, 20_000)

IMAGE_CLASSES: dict[str, Any] = {"groups": 16, "values": 16}
IMAGE_NUMBERS: dict[str, Any] = {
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
MOLECULES: dict[str, Any] = {
    "backbone": "gin-virtual",
    "dropout": 0.1,
    "batch_size": 64,
    "lr": 3e-3,
    "groups": 30,
    "generations": 3,
    "sem_norm": True,
}
SMALL_GRAPHS: dict[str, Any] = {"width": 64, "depth": 3}


def recipe(modality: str | None, kinds: Collection[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults for inputs of this modality and targets of these kinds, beside what the user gave."""
    # Whoever names a method or a backbone asks for that network, not for a recipe that may not use it.
    names_a_network = given.keys() & {"method", "backbone", "init"}
    if modality == "molecule":
        model = "monolithic" if names_a_network else "ensemble"
        own_code = ":" in given.get("backbone", "")
        return MOLECULES | {"model": model} | ({} if own_code else SMALL_GRAPHS)
    if set(kinds) != {"class"}:
        as_tuned = given.get("backbone", "cnn4") == "cnn4" and not given.keys() & {"optimizer", "lr"}
        rates = NUMBER_RATES[given.get("method", "baseline")]
        return IMAGE_NUMBERS | (rates if as_tuned and set(kinds) == {"number"} else {})
    return IMAGE_CLASSES | {"model": "monolithic" if names_a_network else "factored"}


def default_steps(modality: str | None, batches: int) -> int:
    if modality == "molecule":  # 35 epochs of 500 rows, 10 of 6,000, and 4 from 40,000 on
        return max(round(100 * batches**0.5), 4 * batches)
    epochs, fewest, most = DEFAULT_LENGTH
    return min(max(epochs * batches, fewest), most)


def default_rivals(
    modality: str | None, kinds: Sequence[str], given: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """What `compare` sets against each other when it is given neither models nor methods."""
    if modality == "molecule":
        networks = [{"model": "monolithic", "method": method} for method in ("baseline", "sem-il")]
        return [{"model": "forest"}, *networks, {"model": "ensemble"}]
    # With one target, separate and ain are the monolithic wiring.
    models = ["monolithic", *["separate", "ain"] * (len(kinds) > 1), *["factored"] * ("init" not in given)]
    return [{"model": model} for model in models]
