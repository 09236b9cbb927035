"""Holding out new chemistry: whole scaffolds, or whole clusters of similar molecules."""

import numpy as np
from numpy.typing import NDArray

from recombine.core import Dataset, Rows
from recombine.errors import InputError
from recombine.inputs.molecules import MoleculeStore
from recombine.inputs.molecules.similarity import clusters
from recombine.settings import SplitSettings
from recombine.splits.split import Part, Parts, Split

TEST_SHARE = 0.1
# A molecule joins the first cluster whose founder is at least this similar to it.
CLUSTER_SIMILARITY = 0.4


def scaffold(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """The common Bemis-Murcko scaffolds train and the rare ones test. This gives OGB's own splits."""
    scaffolds = _store(dataset, "scaffold").scaffolds(rows)
    return Split(_largest_first(scaffolds, settings), "scaffold", {"groups": len(np.unique(scaffolds))})


def scaffold_half(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """As `scaffold`, less the half of training whose substructures are commonest outside (Ren et al.)."""
    present = _store(dataset, "scaffold-half").substructures(rows)
    codes = present @ (1 << np.arange(present.shape[1]))
    split = scaffold(dataset, rows, settings, rng)
    train = rng.permutation(np.flatnonzero(split.parts == Part.TRAIN))
    overlap = np.bincount(codes[split.parts != Part.TRAIN], minlength=codes.max() + 1)[codes[train]]
    split.parts[train[np.argsort(-overlap, kind="stable")[: len(train) // 2]]] = Part.UNUSED
    return Split(split.parts, "scaffold-half", split.details)


def cluster(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """The large clusters of similar fingerprints train and the small ones test."""
    order = rng.permutation(len(rows))
    groups = clusters(_store(dataset, "cluster").packed("fingerprint"), rows[order], CLUSTER_SIMILARITY)
    parts = _largest_first(groups, settings)[np.argsort(order)]
    return Split(parts, "cluster", {"groups": int(groups.max()) + 1, "similarity": CLUSTER_SIMILARITY})


def _largest_first(groups: NDArray[np.int64], settings: SplitSettings) -> Parts:
    """Each group goes to the first part that has room for it. Of two equal groups, the later one goes first."""
    _, firsts, members, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    # As in OGB, both shares are of all the rows.
    seen = 1 - (settings.test_share or TEST_SHARE)
    train_room, seen_room = (seen - settings.valid_share) * len(groups), seen * len(groups)
    if sizes.max() > train_room > 0:
        raise InputError(
            f"{sizes.max():,} of the {len(groups):,} molecules share one scaffold or cluster, too many to train on "
            "while others are held out. (All molecules without a ring share a scaffold.) "
            f"Use --rule {'random' if settings.rule == 'cluster' else 'cluster or random'}."
        )
    parts = np.full(len(sizes), Part.TEST, np.int8)
    train = valid = 0
    for group in np.lexsort((firsts, sizes))[::-1]:
        if train + sizes[group] <= train_room:
            parts[group], train = Part.TRAIN, train + sizes[group]
        elif train + valid + sizes[group] <= seen_room:
            parts[group], valid = Part.VALID, valid + sizes[group]
    return parts[members]


def _store(dataset: Dataset, rule: str) -> MoleculeStore:
    if not isinstance(store := dataset.source.store, MoleculeStore):
        raise InputError(f"The {rule} rule needs molecules. Name the column of SMILES with --input.")
    return store
