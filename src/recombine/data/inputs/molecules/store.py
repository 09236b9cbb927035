"""A table's molecules. Each feature is computed when first asked for, on all cores, and then kept."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice, product
from operator import itemgetter
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.cache import cached_records, content_key
from recombine.core.errors import InputError, listed
from recombine.core.files import digest
from recombine.core.progress import Bar
from recombine.core.settings import DataSettings
from recombine.core.store import Rows, Store
from recombine.data.inputs.molecules import layout
from recombine.data.inputs.molecules.graphs import GraphInputs
from recombine.data.inputs.molecules.packed import Packed

# The most molecules in a chunk, and the chunks that are sought in the cache at once.
CHUNK, CHUNKS_AT_ONCE = 512, 256
# Fewer molecules than this do not repay starting other processes.
PARALLEL_FROM = 3000

GRAPH = ("atoms", "bonds")
VECTOR = ("fingerprint", "keys", "descriptors")


class MoleculeStore(Store):
    """Molecules given as SMILES. With `cache` off, nothing is written."""

    modality = "molecule"

    def __init__(self, smiles: Sequence[str] | pd.Series, cache: bool = True) -> None:
        self.texts = pd.Series(smiles, dtype="string").fillna("").str.strip().reset_index(drop=True)
        self.cache = cache
        self._packed: dict[str, Packed] = {}

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def has_structures(self) -> bool:
        """Whether RDKit can be asked about these molecules, which all but `open` needs."""
        return True

    def stamp(self) -> str:
        return self._stamp

    def preparation(self, settings: DataSettings, rows: Rows) -> dict[str, Any]:
        return {}

    def open(self, rows: Rows, preparation: dict[str, Any]) -> GraphInputs:
        """With {"vectors": True} as the preparation, batches also carry what a forest reads."""
        self.prepare(*needed_by(preparation))
        if problems := self.problems(rows):
            reasons = listed(f"row {row}: {reason}" for row, reason in problems.items())
            raise InputError(f"Some molecules cannot be read ({reasons}). Mend them, or leave them unused.")
        return GraphInputs(
            self.packed("atoms"),
            self.packed("bonds"),
            rows,
            self.vectors if preparation.get("vectors") else None,
        )

    def identities(self, rows: Rows) -> NDArray[np.int64]:
        """A hash of the canonical SMILES. An unreadable row is like no other."""
        identities = self.packed("identity")
        return np.where(identities.counts(rows) > 0, identities.single(rows), rows)

    def copies(self, rows: Rows, other: Store, among: Rows) -> NDArray[np.bool_]:
        if not (isinstance(other, MoleculeStore) and self.has_structures and other.has_structures):
            return np.zeros(len(rows), bool)
        return np.isin(self._parents[rows], other._parents[among])

    @cached_property
    def _parents(self) -> NDArray[np.int64]:
        """Each row's identity without its salts and charges."""
        self.prepare("identity", "parent")
        rows, parents = np.arange(len(self)), self.packed("parent")
        return np.where(parents.counts(rows) > 0, parents.single(rows), self.identities(rows))

    def problems(self, rows: Rows) -> dict[int, str]:
        unreadable = rows[self.packed("lenient").counts(rows) == 0]
        if not len(unreadable):
            return {}
        from recombine.data.inputs.molecules.parsing import why_unreadable

        return {int(row): why_unreadable(self.texts.iloc[row]) or "unreadable" for row in unreadable}

    def prefetch(self, preparation: dict[str, Any]) -> None:
        if self.has_structures:
            self.prepare(*needed_by(preparation), "fingerprint")

    def replicates(self) -> NDArray[np.int64] | None:
        return self.identities(np.arange(len(self)))

    def smiles(self, rows: Rows) -> list[str]:
        return self.texts.iloc[rows].tolist()

    def scaffolds(self, rows: Rows) -> NDArray[np.int64]:
        """A number for each row, equal where the Bemis-Murcko scaffolds are."""
        return self.packed("scaffold").single(rows)

    def substructures(self, rows: Rows, names: Sequence[str] = layout.SUBSTRUCTURES) -> NDArray[np.bool_]:
        """Which rows have which substructures, [rows, names]."""
        self.prepare(*names)
        return np.stack([self.packed(name).single(rows) for name in names], axis=1)

    def vectors(self, rows: Rows) -> NDArray[np.float32]:
        """What a forest reads: Morgan counts, MACCS keys and descriptors side by side, [rows, 2309]."""
        self.prepare(*VECTOR)
        vectors = np.zeros(
            (len(rows), layout.FINGERPRINT_BITS + layout.KEYS + layout.DESCRIPTORS), np.float32
        )
        set_bits, counts = self.packed("fingerprint").take(rows)
        vectors[np.repeat(np.arange(len(rows)), counts), set_bits[:, 0]] = set_bits[:, 1]
        vectors[:, layout.FINGERPRINT_BITS :] = np.hstack(
            [self.packed(name).single(rows) for name in VECTOR[1:]]
        )
        return vectors

    def drawing(self, row: int) -> str:
        """The molecule as an <svg> element."""
        from rdkit import rdBase
        from rdkit.Chem.Draw import rdMolDraw2D

        from recombine.data.inputs.molecules.parsing import parse

        canvas = rdMolDraw2D.MolDraw2DSVG(240, 180)
        with rdBase.BlockLogs():
            canvas.DrawMolecule(parse(self.texts.iloc[row]))
        canvas.FinishDrawing()
        document = canvas.GetDrawingText()
        return document[document.index("<svg") :]

    def packed(self, feature: str) -> Packed:
        self.prepare(feature)
        return self._packed[feature]

    def prepare(self, *features: str) -> None:
        """Compute those of the features that are missing, parsing each molecule once for all of them."""
        if all(feature in self._packed for feature in features):
            return
        if not self.has_structures:
            raise InputError(
                "This needs RDKit and the molecules' SMILES (in an OGB folder, mapping/mol.csv.gz). "
                "The stored graphs alone allow --model monolithic on the official split."
            )
        # Every pass learns which rows are readable, so that `problems` never costs one of its own.
        missing = [name for name in dict.fromkeys(["lenient", *features]) if name not in self._packed]
        chunks, found = _chunks(self.texts.tolist()), list[bytes]()
        with Bar("reading molecules", len(self)) as bar:
            done = 0
            while some := list(islice(chunks, CHUNKS_AT_ONCE)):
                found += _features_of(some, missing, self.cache, bar)
                bar.advance(done := done + sum(map(len, some)))  # past those that were cached
        for position, name in enumerate(missing):
            self._packed[name] = Packed.of(found[position :: len(missing)], layout.item_of(name))

    @cached_property
    def _stamp(self) -> str:
        return digest(len(self), self.texts.str.cat(sep="\n").encode(errors="replace"))


def _chunks(texts: list[str]) -> Iterator[list[str]]:
    """The molecules themselves decide where one ends, so that a row more or less leaves the others in the cache."""
    chunk: list[str] = []
    for text in texts:
        chunk.append(text)
        if len(chunk) == CHUNK or (len(chunk) > CHUNK // 4 and crc32(ascii(text).encode()) % 64 == 0):
            yield chunk
            chunk = []
    yield chunk


def _features_of(chunks: list[list[str]], features: list[str], cache: bool, bar: Bar) -> Iterable[bytes]:
    """Each feature of the first chunk, then of the second, and so on."""
    if not cache:
        return _computed([(chunk, features) for chunk in chunks], bar)
    import rdkit

    def compute(missing: list[int]) -> Iterable[bytes]:
        wanted = groupby((divmod(position, len(features)) for position in missing), itemgetter(0))
        return _computed([(chunks[i], [features[j] for _, j in pairs]) for i, pairs in wanted], bar)

    contents = [json.dumps([layout.VERSION, rdkit.__version__, chunk]).encode() for chunk in chunks]
    return cached_records([content_key(name, each) for each, name in product(contents, features)], compute)


def _computed(jobs: list[tuple[list[str], list[str]]], bar: Bar) -> Iterator[bytes]:
    from joblib import Parallel, delayed, parallel_config

    from recombine.data.inputs.molecules.features import featurize

    count = sum(len(chunk) for chunk, _ in jobs)
    with parallel_config("loky", idle_worker_timeout=10):
        parallel = Parallel(cores() if count >= PARALLEL_FROM else 1, return_as="generator")
    for (chunk, _), features in zip(jobs, parallel(delayed(featurize)(*job) for job in jobs), strict=True):
        bar.add(len(chunk))
        yield from features


def with_structures(store: Store | None) -> MoleculeStore | None:
    """The store, if it holds molecules that RDKit can be asked about."""
    return store if isinstance(store, MoleculeStore) and store.has_structures else None


def needed_by(preparation: dict[str, Any]) -> tuple[str, ...]:
    return GRAPH + VECTOR if preparation.get("vectors") else GRAPH


def cores() -> int:
    """How many cores to use: all, unless OMP_NUM_THREADS asks for fewer."""
    from joblib import cpu_count

    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(asked)) if asked.isdigit() and int(asked) else cpu_count()
