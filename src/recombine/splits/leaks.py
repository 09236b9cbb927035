"""The one check of what a test shares with training, for `audit`, `train`, `compare` and `score`."""

import numpy as np

from recombine.core import Dataset, Rows
from recombine.errors import listed
from recombine.splits.groups import group_cells, group_ids
from recombine.splits.split import Split


def copied_rows(dataset: Dataset, split: Split) -> Rows:
    """The test rows whose input also stands in training, perhaps in another form."""
    train, test, store = split.rows("train"), split.rows("test"), dataset.source.store
    return test[store.copies(test, store, train)] if store and len(train) and len(test) else test[:0]


def crossing_rows(dataset: Dataset, split: Split, by: str) -> Rows:
    """The test rows whose group also stands in training."""
    ids, test = group_ids(group_cells(dataset, by)), split.rows("test")
    return test[np.isin(ids[test], ids[split.rows("train")]) & (ids[test] >= 0)]


def leak_notes(dataset: Dataset, split: Split, by: str | None) -> list[str]:
    total, notes = split.counts["test"], []
    if (copy := dataset.kind.copy_is(dataset)) and len(rows := copied_rows(dataset, split)):
        notes.append(
            f"Leak: {len(rows):,} of {total:,} test rows have a copy in training ({copy}), "
            f"which flatters the score (rows {listed(rows)}). Remove the copies, or group them with --by."
        )
    if by and split.rule != "time" and len(rows := crossing_rows(dataset, split, by)):
        notes.append(f"Leak: {len(rows):,} of {total:,} test rows share their {by} with a training row.")
    return notes
