"""The rule for a table whose user names none."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from recombine.core.dataset import Dataset
from recombine.core.errors import log
from recombine.core.store import Factor
from recombine.splits.storage import own_parts

# Whoever gives one of these has chosen a rule, or means the orthotopic one.
CHOICES = ("rule", "split", "c", "hard", "thresholds", "ladder", "pair", "preset")
# Two factors are lopsided from this Cramér's V on, if so large a share of their pairs of levels has rows.
ASSOCIATION, FILLED = 0.3, 0.75


def default_rule(dataset: Dataset, asked: Mapping[str, Any]) -> str:
    source = dataset.source
    if asked.get("task"):
        return "combinations"
    chosen = any(asked.get(name) is not None for name in CHOICES) or asked.get("valid_ood") == "nested"
    if asked.get("folds"):  # there is only one official split
        source = replace(source, official=None)
    elif not (chosen or dataset.factors or asked.get("by")) and (column := own_parts(source.frame)):
        log.info(f"The split is the table's own, in {column!r}. For another, name a --rule.")
        return "official"
    rule = dataset.kind.default_rule(source, len(dataset.factors))
    if source.store and source.store.members and (not dataset.members or any(map(asked.get, CHOICES[2:6]))):
        return "orthotopic"
    if rule == "orthotopic" and not (chosen or source.thresholds) and (why := _no_corner(dataset)):
        log.info(f"{why}, so every combination is tested (--rule stratified), and none is held out.")
        return "stratified"
    return rule


def _no_corner(dataset: Dataset) -> str | None:
    """Why a model that predicts a factor could not learn it with a corner of the grid held out."""
    names = {target.name for target in dataset.targets}
    predicted = [factor for factor in dataset.factors if factor.name in names]
    if not predicted:
        return None
    if len(dataset.factors) == 1:
        return f"{predicted[0].name} is the only factor"
    for factor in dataset.factors:
        if factor not in predicted and (factor.codes[dataset.teaching] < 0).mean() > 0.5:
            return f"Most rows have no {factor.name}"
    for a, b in combinations(dataset.factors, 2):
        if (a in predicted or b in predicted) and _is_lopsided(a, b, dataset.usable):
            return f"The table is lopsided: {a.name} goes with {b.name}"
    if len(dataset.factors) == 2 and len(predicted) == 1 and len(predicted[0].levels) == 2:
        return f"With a corner held out, the other factor would give {predicted[0].name} away"
    return None


def _is_lopsided(a: Factor, b: Factor, usable: np.ndarray) -> bool:
    """Whether their levels go together, by more than chance, through rare pairs and not through missing ones."""
    first, second = a.codes[usable], b.codes[usable]
    if min(len(a.levels), len(b.levels)) < 2 or FILLED * len(a.levels) * len(b.levels) > len(first):
        return False
    counts = pd.crosstab(first, second).to_numpy()
    filled = counts[counts > 0]
    if len(filled) < FILLED * counts.size or filled.max() < 2 * filled.min():
        return False
    return association(counts) >= ASSOCIATION


def association(counts: np.ndarray) -> float:
    """Cramér's V, or 0 where chance could explain it. Importing SciPy's own would take most of a second."""
    from scipy.special import chdtrc

    counts = counts[counts.any(1)][:, counts.any(0)]
    if min(counts.shape) < 2:
        return 0.0
    expected = np.outer(counts.sum(1), counts.sum(0) / counts.sum())
    chi2 = ((counts - expected) ** 2 / expected).sum()
    chance = chdtrc((counts.shape[0] - 1) * (counts.shape[1] - 1), chi2)
    return 0.0 if chance > 0.001 else float(np.sqrt(chi2 / counts.sum() / (min(counts.shape) - 1)))
