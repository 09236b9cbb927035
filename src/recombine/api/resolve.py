"""From what the user gave to the data and to every setting."""

import json
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recombine.core.dataset import Dataset
from recombine.core.errors import InputError, untrusted
from recombine.core.files import PathLike
from recombine.core.registry import INPUT_KINDS, METHODS
from recombine.core.settings import DataSettings, Settings, TableSettings
from recombine.core.settings.base import as_list
from recombine.core.settings.layers import PATHS, gather, is_name, merge
from recombine.data import load, require_targets
from recombine.data.labels.measurements import NO_LOG
from recombine.data.loading import Guess, Prefetch
from recombine.data.sources import is_set_name
from recombine.data.tables.cells import bare
from recombine.estimators.recipes.base import recipe_of
from recombine.runs.folder import ENVIRONMENT
from recombine.splits.default import default_rule
from recombine.splits.storage import read_record

Data: TypeAlias = PathLike | pd.DataFrame
FROM_SPLIT = set(DataSettings.model_fields) - {"data", "targets", "image_size", "strict"}
READING = {*DataSettings.model_fields, "split", "by"}


def ask(config: PathLike | None, flags: dict[str, Any], trust_code: bool = False) -> dict[str, Any]:
    """The config file under the flags, with paths made absolute."""
    given = gather(config, flags)
    if Settings.parse(given).imports_code and flags.get("backbone") is None and not trust_code:
        raise untrusted(config, given["backbone"])
    # A run's stored settings are complete: what it read on the plain scale stays there.
    if config and Path(config).with_name(ENVIRONMENT).exists() and not flags.get("targets"):
        given = {"log_targets": [NO_LOG]} | given
    return anchor(given)


def anchor(given: dict[str, Any]) -> dict[str, Any]:
    """Make paths absolute, so that they hold in another folder and on another worker."""
    paths = [name for name in given.keys() & PATHS if not (name != "split" and _names_a_set(given[name]))]
    files = {name: _absolute(path) for name, path in given.get("describe", {}).items()}
    return given | {name: _absolute(given[name]) for name in paths} | ({"describe": files} if files else {})


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def _names_a_set(data: str) -> bool:
    return is_set_name(data) or (is_name(data) and not Path(data).exists())


def open_table(
    data: Data | None, config: PathLike | None, flags: dict[str, Any], guess: Guess | None = None
) -> tuple[Dataset, TableSettings]:
    """The data and its settings, for jobs that train nothing. A config file's other keys are passed over."""
    TableSettings.parse(flags)
    frame = data if isinstance(data, pd.DataFrame) else None
    given = ask(config, flags | {"data": None if frame is not None else data}, trust_code=True)
    dataset, settled = open_data(given, frame, guess)
    chosen = _over(settled, given)
    return dataset, TableSettings.parse(
        {name: chosen[name] for name in chosen.keys() & TableSettings.model_fields}
    )


def open_data(
    given: dict[str, Any],
    frame: pd.DataFrame | None = None,
    guess: Guess | None = None,
    prefetch: Prefetch | None = None,
) -> tuple[Dataset, dict[str, Any]]:
    if frame is None and "data" not in given:
        raise InputError("Name the data: a built-in set such as sprites, or a path.")
    return load(_from_split(given) | given, frame, guess, prefetch)


def _from_split(given: dict[str, Any]) -> dict[str, Any]:
    """What a stored split passes on: the meaning that its columns had when it was made."""
    made_with = read_record(Path(given["split"])).get("settings", {}) if "split" in given else {}
    inherited = {name: made_with[name] for name in made_with.keys() & FROM_SPLIT}
    ours, theirs = as_list(given.get("targets", [])), made_with.get("targets") or []
    if set(ours) - set(theirs):  # these two were another target's
        inherited |= {"log_targets": None, "relation": None}
    elif ours and (logged := inherited.get("log_targets")):
        inherited["log_targets"] = [name for name in logged if name in ours] or [NO_LOG]
    chosen = set(theirs) != set(made_with.get("factors") or [])  # given none, a split records its factors
    replaced = "task" in given or {*map(bare, given.get("positive", {}))} - {*map(bare, theirs)}
    if chosen and not replaced:
        inherited["targets"] = theirs or None
    return inherited


class Resolver:
    """Resolves runs' settings, reading each data set once however many runs share it."""

    def __init__(self) -> None:
        self._opened: dict[str, tuple[Dataset, dict[str, Any]]] = {}

    def __call__(self, given: dict[str, Any]) -> tuple[Dataset, Settings]:
        dataset, settled = self._open(given)
        if dataset.source.store is None:
            cells = " or ".join(kind.cells for kind in INPUT_KINDS.values())
            raise InputError(
                f"{dataset.source.name} has no column of {cells} to train on. Name it with --input, "
                "or list components and numbers in --inputs. In a table of components, --targets may be enough."
            )
        preset = recipe_of(dataset.kind).preset(dataset, given) if given.get("preset") else {}
        if preset.keys() & DataSettings.model_fields:
            dataset, settled = self._open(merge(preset, given))
        require_targets(dataset)
        if preset and "max_rows" not in given:
            settled = settled | {"max_rows": None}
        return dataset, with_defaults(dataset, settled, preset, given)

    def _open(self, given: dict[str, Any]) -> tuple[Dataset, dict[str, Any]]:
        key = json.dumps({name: given[name] for name in given.keys() & READING}, sort_keys=True)
        if key not in self._opened:
            self._opened[key] = open_data(
                {name: given[name] for name in given.keys() & READING},
                prefetch=lambda source: recipe_of(source.kind).prefetch(source.store, given),
            )
        return self._opened[key]


def _over(settled: dict[str, Any], *layers: dict[str, Any]) -> dict[str, Any]:
    """The layers over what reading the data settled, which has the last word on the data settings."""
    read = {name: settled[name] for name in settled.keys() & DataSettings.model_fields}
    return merge(merge(settled, *layers) | read)


def with_defaults(dataset: Dataset, settled: dict[str, Any], *layers: dict[str, Any]) -> Settings:
    """Every setting: the kind's recipe, over it what follows from other settings, and over that the layers."""
    asked, recipe = _over(settled, *layers), recipe_of(dataset.kind)
    implied: dict[str, Any] = {"rule": default_rule(dataset, asked)}
    if asked.get("select") in ("ood", "wio"):
        implied["valid_ood"] = "random"
    usual = recipe.settings(dataset, asked)
    if "method" in asked:
        implied |= METHODS[asked["method"]].defaults(dataset, usual)
    chosen = merge(usual, implied, asked)
    if recipe.estimator(chosen["model"]).reads_blocks:
        chosen["encoder"] = recipe.encoder(dataset, chosen.get("encoder"))
    return Settings.parse(chosen)
