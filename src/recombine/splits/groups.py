"""Holding out rows at random: alone, by combination, or by a column's groups; and the latest rows."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core import Dataset, Rows
from recombine.errors import InputError
from recombine.labels.levels import blank_note, level_key
from recombine.settings import SplitSettings
from recombine.splits.grid import combination_ids, require_factors, share_of, with_validation
from recombine.splits.split import Part, Parts, Split
from recombine.tables import find_column
from recombine.tables.cells import distinct
from recombine.tables.dates import to_moments

TEST_SHARE = 0.2


def random(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """The in-distribution control."""
    test = rng.permutation(len(rows)) < share_of(len(rows), settings.test_share or TEST_SHARE)
    return Split(with_validation(test, dataset.codes[rows], settings.valid_share, rng), "random")


def combinations(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """See a random share of the combinations (Ren et al. 2023); validate on whole ones of those."""
    require_factors(dataset, "The combinations rule")
    ids = combination_ids(dataset.codes[rows])
    count = int(ids.max()) + 1
    share = 1 - settings.test_share if settings.test_share else settings.train_share
    seen = share_of(count, share)
    trained = seen - share_of(seen, settings.valid_share)
    parts = np.digitize(rng.permutation(count)[ids], [trained, seen])
    details = {"train_share": share, "combinations": count}
    return Split(np.array([Part.TRAIN, Part.VALID, Part.TEST], np.int8)[parts], "combinations", details)


def group(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """Keep each group of a column, such as one object or one video, on one side."""
    cells = _cells(dataset, rows, settings, "group")
    codes, spellings = distinct(cells)
    ids, names = pd.factorize(np.array([level_key(text) if text else None for text in spellings], object))
    ranks = np.where(ids < 0, np.nan, rng.permutation(len(names) + 1)[ids])[codes]
    details = {"by": cells.name, "groups": len(names)}
    return Split(_in_order(ranks, settings), "group", details, _blanks(cells))


def time(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """Test on the latest rows and validate on those just before. Equal times stay together."""
    cells = _cells(dataset, rows, settings, "time")
    ranks = to_moments(dataset.source.frame, cells)
    return Split(_in_order(ranks, settings), "time", {"by": cells.name}, _blanks(cells))


def _cells(dataset: Dataset, rows: Rows, settings: SplitSettings, rule: str) -> pd.Series:
    if settings.by is None:
        raise InputError(f"The {rule} rule needs a column: name it with --by.")
    frame = dataset.source.frame
    return frame[find_column(frame, settings.by)].iloc[rows].astype("string").fillna("").str.strip()


def _blanks(cells: pd.Series) -> list[str]:
    blank = cells.index[cells == ""].to_numpy()
    return [blank_note(str(cells.name), blank, len(cells))] if len(blank) else []


def _in_order(ranks: NDArray[np.float64], settings: SplitSettings) -> Parts:
    """Cut the rows, by rank, into train, valid and test; never between equal ranks. NaN is unused."""
    known = ~np.isnan(ranks)
    _, position, sizes = np.unique(ranks[known], return_inverse=True, return_counts=True)
    if len(sizes) < 3:
        raise InputError(
            f"Column {settings.by!r} has {len(sizes)} different values; train, valid and test need one each."
        )
    filled = np.cumsum(sizes) / sizes.sum()
    seen = 1 - (settings.test_share or TEST_SHARE)
    first_test = np.clip(np.abs(filled - seen).argmin() + 1, 2, len(sizes) - 1)
    first_valid = np.clip(np.abs(filled - seen * (1 - settings.valid_share)).argmin() + 1, 1, first_test - 1)
    parts = np.full(len(ranks), Part.UNUSED, np.int8)
    parts[known] = np.array([Part.TRAIN, Part.VALID, Part.TEST])[
        np.digitize(position, [first_valid, first_test])
    ]
    return parts
