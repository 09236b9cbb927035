"""Defaults that depend on the kind of data. All were settled on validation rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

# With no length given, a run takes so many epochs, but no fewer and no more steps than these.
DEFAULT_LENGTH = {"image": (6, 600, 20_000), "molecule": (30, 1_000, 50_000)}

IMAGE_CLASSES: dict[str, Any] = {"groups": 16, "values": 16}
IMAGE_NUMBERS: dict[str, Any] = {"backbone": "cnn4", "lr": 2e-3, "schedule": "cosine"}
MOLECULES: dict[str, Any] = {
    "backbone": "gin",
    "batch_size": 64,
    "lr": 1e-3,
    "schedule": "cosine",
    "groups": 30,
    "student": "fresh",
    "sem_norm": True,
}
SMALL_GRAPHS: dict[str, Any] = {"width": 64, "depth": 3}


def recipe(modality: str | None, kinds: Collection[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults for inputs of this modality and targets of these kinds, beside what the user gave."""
    if modality == "molecule":
        # Whoever names a method or a backbone asks for that network, not for a forest beside it.
        own_code = ":" in given.get("backbone", "")
        return (
            MOLECULES
            | ({} if own_code else SMALL_GRAPHS)
            | {"model": "monolithic" if given.keys() & {"method", "backbone", "init"} else "ensemble"}
        )
    return IMAGE_CLASSES if set(kinds) == {"class"} else IMAGE_NUMBERS


def default_steps(modality: str | None, batches: int) -> int:
    epochs, fewest, most = DEFAULT_LENGTH[modality or "image"]
    return min(max(epochs * batches, fewest), most)


def default_rivals(
    modality: str | None, kinds: Sequence[str], given: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """What `compare` sets against each other when it is given neither models nor methods."""
    if modality == "molecule":
        return [{"model": "monolithic", "method": method} for method in ("baseline", "sem-il")]
    # With one target, the other wirings are the monolithic one.
    models = ["monolithic", "separate", "ain"] if len(kinds) > 1 else ["monolithic"]
    return [{"model": model} for model in models]
