"""Exact nearest neighbours by Tanimoto similarity of Morgan fingerprints."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recombine.data.dataset import Rows
from recombine.data.molecules.kinds import FINGERPRINT_BITS
from recombine.data.molecules.packed import Packed

# Molecules compared at a time, a multiple of 8: 32 MB when unpacked.
BLOCK = 16_384


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Fingerprints stored bit by bit, so that a query reads only the few bits that it has set.

    `bits` [2048, molecules / 8] is packed along the molecules; `sizes` counts each one's bits, ascending.
    """

    bits: NDArray[np.uint8]
    sizes: NDArray[np.int32]

    @classmethod
    def among(cls, fingerprints: Packed, rows: Rows) -> Self:
        rows = by_size(fingerprints, rows)
        bits = np.zeros((FINGERPRINT_BITS, -(-len(rows) // 8)), np.uint8)
        for start in range(0, len(rows), BLOCK):
            set_bits, counts = fingerprints.take(rows[start : start + BLOCK])
            block = np.zeros((FINGERPRINT_BITS, len(counts)), bool)
            block[set_bits[:, 0], np.repeat(np.arange(len(counts)), counts)] = True
            bits[:, start // 8 : (start + BLOCK) // 8] = np.packbits(block, axis=1)
        return cls(bits, fingerprints.counts(rows).astype(np.int32))

    def nearest(self, fingerprints: Packed, rows: Rows) -> NDArray[np.float32]:
        """Each row's similarity to its nearest neighbour, from 0 to 1; NaN for an unreadable row."""
        queries = [fingerprints[row][:, 0].astype(np.intp) for row in rows]
        query_sizes = fingerprints.counts(rows)[:, None]
        best = np.zeros(len(rows), np.float32)
        for start in range(0, len(self.sizes), BLOCK):
            sizes = self.sizes[start : start + BLOCK]
            block = np.unpackbits(self.bits[:, start // 8 : (start + BLOCK) // 8], axis=1, count=len(sizes))
            # Among neighbours of one size the nearest shares the most bits, so few divisions are needed.
            sizes, firsts = np.unique(sizes, return_index=True)
            shared = np.empty((len(rows), len(sizes)), np.float32)
            for most, query in zip(shared, queries, strict=True):
                most[:] = np.maximum.reduceat(shared_bits(block, query), firsts)
            best = np.maximum(best, (shared / np.maximum(query_sizes + sizes - shared, 1)).max(axis=1))
        return np.where(query_sizes[:, 0] > 0, best, np.nan).astype(np.float32)


def by_size(fingerprints: Packed, rows: Rows) -> Rows:
    return rows[np.argsort(fingerprints.counts(rows), kind="stable")]


def shared_bits(block: NDArray[np.uint8], query: NDArray[np.intp]) -> NDArray[np.unsignedinteger]:
    """How many of the query's bits each column of `block` [2048, molecules] has."""
    return np.add.reduce(block[query], axis=0, dtype=np.min_scalar_type(len(query)))
