"""A run's folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recombine.errors import InputError, blaming, log
from recombine.files import PathLike, atomic, read_json, write_json
from recombine.inputs.molecules.similarity import Neighbours
from recombine.jobs.resolve import untrusted
from recombine.settings.layers import read_config

if TYPE_CHECKING:
    from recombine.models.ensemble import Ensemble
    from recombine.models.network import Network
    from recombine.models.weights import Weights

# In model.safetensors, the prefix of what is no weight: the fingerprints of the training molecules.
NEIGHBOURS = "neighbours."


@dataclass(frozen=True)
class Run:
    """A finished run. It is also a path, so it can be handed to `predict`, `inspect` and the others."""

    folder: Path

    def __init__(self, folder: PathLike) -> None:
        object.__setattr__(self, "folder", Path(folder))

    def __fspath__(self) -> str:
        return str(self.folder)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / "metrics.json")

    @cached_property
    def settings(self) -> dict[str, Any]:
        return read_config(self.folder / "config.toml")

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.folder / "history.jsonl").read_bytes().splitlines()]

    def model(self, trust_code: bool = False) -> "Network | Ensemble":
        """The selected weights as a torch module on the CPU, in evaluation mode."""
        return load_model(self.folder, trust_code)[0]


def save_model(
    folder: Path, model: "Network | Ensemble", spec: "ModelSpec", neighbours: Neighbours | None = None
) -> None:
    import torch
    from safetensors.torch import save

    from recombine.models.weights import weights_of

    known = (
        {NEIGHBOURS + name: torch.from_numpy(array) for name, array in vars(neighbours).items()}
        if neighbours
        else {}
    )
    with atomic(folder / "model.safetensors", durable=True) as draft:
        draft.write_bytes(save(weights_of(model) | known))
    write_json(folder / "model.json", spec.to_json())


def load_model(folder: Path, trust_code: bool = False) -> tuple["Network | Ensemble", "ModelSpec"]:
    import torch

    from recombine.estimators.spec import ModelSpec
    from recombine.models.code_hash import code_hash
    from recombine.models.weights import load_weights

    weights, stored = read_weights(folder), read_json(folder / "model.json")
    damaged = f"model.json and model.safetensors in {folder} are damaged or do not match"
    with blaming(damaged):
        spec = ModelSpec.from_json(stored)
    name = spec.settings.backbone
    if spec.settings.imports_code and not trust_code:
        raise untrusted(folder, name)
    edited = spec.code not in ("", code_hash(spec.settings))
    since = f"The backbone {name} has been edited since {folder} was trained"
    with blaming(f"{since}, and the weights no longer fit" if edited else damaged):
        with torch.random.fork_rng(devices=[]):
            model = spec.assemble()
        load_weights(model, weights)
    if edited:
        log.warning(f"{since}. If it now computes something else, the results are wrong.")
    return model.eval(), spec


def read_neighbours(folder: Path) -> Neighbours | None:
    """A molecule run's training fingerprints, from a file that `load_model` has accepted."""
    from safetensors import safe_open

    path = folder / "model.safetensors"
    with safe_open(path, "numpy") as file:
        names = [name for name in file.keys() if name.startswith(NEIGHBOURS)]  # noqa: SIM118 - no dict
        arrays = {name.removeprefix(NEIGHBOURS): file.get_tensor(name) for name in names}
    with blaming(f"{path} is damaged"):
        return Neighbours(**arrays) if arrays else None


def read_weights(folder: Path) -> "Weights":
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    path = folder / "model.safetensors"
    if not path.is_file():
        if (folder / "results.csv").exists():
            raise InputError(f"{folder} holds a whole study. Name one of its runs, in {folder / 'runs'}.")
        if (folder / "config.toml").exists():
            raise InputError(f"The run in {folder} has not finished. Repeat its command to continue it.")
        raise InputError(f"{folder} is not a run: there is no {path}.")
    try:
        return {name: tensor for name, tensor in load_file(path).items() if not name.startswith(NEIGHBOURS)}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
