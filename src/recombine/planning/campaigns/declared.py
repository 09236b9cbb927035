"""`--space`: for each input its levels or its range, for a known cost its formula, and constraints."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from recombine.core.errors import InputError


@dataclass(frozen=True)
class Range:
    min: float
    max: float
    step: float | None = None


# Levels, a range, or a formula.
Declared: TypeAlias = list[Any] | Range | str


def read_space(space: Mapping[str, Any], where: str) -> tuple[dict[str, Declared], list[str]]:
    """The inputs and formulas; and the constraints, which stand here so that no round forgets them."""
    entries = {
        " ".join(str(name).split()): _entry(entry, f"{where}: {name!r}") for name, entry in space.items()
    }
    constraints = []
    for name in [name for name in entries if name.casefold() in ("constraint", "constraints")]:
        stated = entries.pop(name)
        constraints += list(map(str, stated if isinstance(stated, list) else [stated]))
    return entries, constraints


def _entry(entry: Any, where: str) -> Declared:
    if isinstance(entry, str):
        return entry
    if isinstance(entry, Mapping):
        if not (
            {"min", "max"} <= entry.keys() <= {"min", "max", "step"} and all(map(_is_number, entry.values()))
        ):
            raise InputError(
                f"{where} is no range. Write it as {{ min = 0, max = 1 }}, and add a step if it has one."
            )
        if entry["min"] > entry["max"] or entry.get("step", 1) <= 0:
            raise InputError(f"{where} needs a min that is at most its max, and any step above 0.")
        return Range(**entry) if entry["min"] < entry["max"] else [entry["min"]]
    levels = list(entry) if hasattr(entry, "__iter__") else [entry]
    if not levels or any(isinstance(level, list | Mapping) for level in levels):
        raise InputError(f'{where} needs a list of levels, as in ["THF", "DMF"], or {{ min = 0, max = 1 }}.')
    return levels


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and not isinstance(value, bool) and math.isfinite(value)
