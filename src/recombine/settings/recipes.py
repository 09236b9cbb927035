"""Defaults that depend on the kind of data. All were settled on validation rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

# With no length given, a run takes so many epochs, but no fewer and no more steps than these.
DEFAULT_LENGTH = (6, 600, 20_000)

IMAGE_CLASSES: dict[str, Any] = {"groups": 16, "values": 16}
IMAGE_NUMBERS: dict[str, Any] = {"backbone": "cnn4", "lr": 2e-3, "schedule": "cosine"}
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
    if modality == "molecule":
        # Whoever names a method or a backbone asks for that network, not for a forest beside it.
        model = "monolithic" if given.keys() & {"method", "backbone", "init"} else "ensemble"
        own_code = ":" in given.get("backbone", "")
        return MOLECULES | {"model": model} | ({} if own_code else SMALL_GRAPHS)
    return IMAGE_CLASSES if set(kinds) == {"class"} else IMAGE_NUMBERS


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
    # With one target, the other wirings are the monolithic one.
    models = ["monolithic", "separate", "ain"] if len(kinds) > 1 else ["monolithic"]
    return [{"model": model} for model in models]
