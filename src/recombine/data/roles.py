"""Which columns are factors and which are targets, where the user has not said."""

import re

import pandas as pd

from recombine.data.dataset import Dataset
from recombine.data.levels import is_continuous
from recombine.data.tables.cells import distinct
from recombine.data.targets import kind_of
from recombine.errors import InputError, listed
from recombine.settings import DataSettings

_MOST_FACTORS = 12
_IDENTIFIER = re.compile(r"(.*[ _.-])?(id|idx|index|cid|row)", re.IGNORECASE)


def guess_factors(frame: pd.DataFrame, settings: DataSettings, taken: set[str | None]) -> list[str]:
    """Every column that varies and repeats, but for those `taken` and for targets that are no class."""
    targets = settings.targets or []
    declared = {*settings.bins, *settings.order, *settings.nominal}
    found = []
    for name in frame.columns:
        if name in taken:
            continue
        values = set(distinct(frame[name])[1]) - {""}
        if name in declared:
            found.append(name)
        elif is_continuous(frame[name]) and any("." in text for text in values):
            if name not in targets:
                raise InputError(
                    f"Column {name!r} is continuous, so the factors are not clear. Name them with "
                    f"--factors (from {listed(frame.columns)}), or cut it into levels with --bins {name}=5."
                )
        elif 1 < len(values) < (frame[name] != "").sum() and not is_continuous(frame[name]):
            found.append(name)
    attributes = [name for name in found if name not in targets or kind_of(frame[name]) == "class"]
    found = attributes if len(attributes) > 1 else found
    if len(found) > _MOST_FACTORS:
        raise InputError(
            f"Any of {len(found)} columns could be a factor: {listed(found)}. Choose with --factors."
        )
    return found


def guess_targets(frame: pd.DataFrame, taken: set[str | None]) -> list[str]:
    """The measurement in a table of molecules, or all its yes/no assays; none where that is not clear."""
    kinds = {name: kind_of(frame[name]) for name in frame.columns if _may_be_target(frame, name, taken)}
    measured = [name for name, kind in kinds.items() if kind != "class"]
    if len(measured) == 1 or all(kinds[name] == "binary" for name in measured):
        repeating = [name for name in kinds if frame[name].nunique() * 2 <= len(frame)]
        return measured or (repeating if len(repeating) == 1 else [])
    return []


def _may_be_target(frame: pd.DataFrame, name: str, taken: set[str | None]) -> bool:
    return name not in taken and not _IDENTIFIER.fullmatch(name) and any(distinct(frame[name])[1])


def require_targets(dataset: Dataset) -> None:
    """Refuse to go on without something to predict. Splitting needs nothing; training and scoring do."""
    if not dataset.targets:
        raise InputError(
            f"It is not clear what to predict in {dataset.source.name}. "
            f"Name it with --targets; the columns are {listed(map(repr, dataset.source.frame.columns), 30)}."
        )
