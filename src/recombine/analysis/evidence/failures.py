"""The combinations that a run gets most wrong, and the names of the rows that it does."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from recombine.analysis.evidence.plot_data import plain
from recombine.core.dataset import Dataset
from recombine.core.store import Factor, Rows
from recombine.data.design import keys
from recombine.data.inputs.molecules import MoleculeStore
from recombine.data.inputs.text.store import TextStore
from recombine.data.tables.cells import spell
from recombine.scoring.statistics import wilson

MOST_WORST = 5
MOST_PAIRED_FACTORS = 12
FEWEST_ROWS = 3
# A column that names a molecule or a file. Any other name may be a person's, and is not stored.
_NAMING = re.compile(
    r"((compound|molecule|mol|drug|ligand|chembl|pubchem|file|image|item)[ _.-]*)+(id|cid|name|title)|cid|sku|file",
    re.IGNORECASE,
)
_PLAIN_NAMING = re.compile(r"id|name|title|identifier", re.IGNORECASE)


def worst_combinations(dataset: Dataset, scored: Rows, errors: NDArray, shares: bool) -> dict[str, Any]:
    """Ranked by the low end of their 95% interval, so that one unlucky row does not lead.

    Where whole combinations have too few rows to judge, pairs of levels stand in for them.
    """
    codes, errors = dataset.codes[scored], errors[scored]
    factors = range(len(dataset.factors))
    whole = len(factors) < 3 or np.median(np.unique(keys(codes), return_counts=True)[1]) >= FEWEST_ROWS
    groups = [tuple(factors)] if whole else list(combinations(factors[:MOST_PAIRED_FACTORS], 2))
    found: list[dict[str, Any]] = []
    among = 0
    for group in groups:
        _, first, ids, rows = np.unique(
            keys(codes[:, group]), return_index=True, return_inverse=True, return_counts=True
        )
        means = np.bincount(ids, errors) / rows
        squares = np.bincount(ids, (errors - means[ids]) ** 2)
        low, high = np.vectorize(wilson)(means, rows) if shares else _student(means, squares, rows)
        among += len(rows)
        for i in np.lexsort((-means, -np.nan_to_num(low)))[:MOST_WORST]:
            levels = shown_levels([dataset.factors[f] for f in group], codes[first[i], group])
            line = {"levels": levels, "rows": int(rows[i]), "error": plain(means[i])}
            found.append(line | {"interval": plain([low[i], high[i]])})
    return {"among": among, "lines": worst_first(found)}


def worst_first(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The few worst that have any error. Of a combination that several folds score, the worst line."""
    found: dict[str, dict[str, Any]] = {}
    for line in sorted(lines, key=lambda line: (-(line["interval"][0] or 0), -line["error"])):
        found.setdefault(str(line["levels"]), line)
    return [line for line in found.values() if line["error"]][:MOST_WORST]


def shown_levels(factors: Sequence[Factor], line: NDArray) -> dict[str, str]:
    return {f.name: f.levels[level] for f, level in zip(factors, line, strict=True)}


def _student(means: NDArray, squares: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
    """Blank for too few rows, which may agree by chance. An error is never below 0."""
    freedom = np.where(rows >= FEWEST_ROWS, rows - 1, np.nan)
    margin = stdtrit(freedom, 0.975) * np.sqrt(squares / freedom / rows)
    return np.maximum(means - margin, 0), means + margin


def row_names(dataset: Dataset, rows: Rows) -> list[str]:
    """What the user knows these rows by: an identifier, a file or a SMILES, or else their number and given levels."""
    frame, source = dataset.source.frame, dataset.source
    roles = {factor.name for factor in dataset.factors} | {target.name for target in dataset.targets}
    patterns = [_NAMING, *[_PLAIN_NAMING] * isinstance(source.store, MoleculeStore)]
    named = [name for name in frame if name not in roles and any(each.fullmatch(name) for each in patterns)]
    named = [name for name in named if _tells(frame[name])]
    spelt = dataset.kind.repeats_input and not isinstance(source.store, TextStore)
    paths = [source.defaults.get("input"), "path"] if spelt else []
    for name in (*named, *paths):
        if name in frame:
            return [spell(cell) for cell in frame[name].iloc[rows]]
    given = [each for each in dataset.factors if each.name not in {target.name for target in dataset.targets}]
    return [
        ", ".join([f"row {row}", *(f"{f.name} {f.levels[f.codes[row]]}" for f in given if f.codes[row] >= 0)])
        * bool(given)
        for row in rows
    ]


def _tells(column: pd.Series) -> bool:
    """Whether it tells most rows apart, unlike the name of a batch or of a component."""
    return column.nunique() * 2 > len(column)
