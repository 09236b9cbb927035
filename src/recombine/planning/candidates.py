"""The combinations that a plan may choose from."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core import Factor
from recombine.errors import InputError, listed, log, unknown
from recombine.labels.levels import match_levels
from recombine.planning.design import Codes, keys
from recombine.tables.cells import bare

ANY = -1
NO_RULES = np.empty((0, 1), int)


class Exclusions:
    """Combinations that cannot exist. Each line of `rules` [lines, factors] holds levels, or `ANY`."""

    def __init__(self, rules: Codes = NO_RULES) -> None:
        named = rules != ANY
        self._by_factors = [
            (np.flatnonzero(pattern), keys(rules[(named == pattern).all(1)][:, pattern]))
            for pattern in np.unique(named[named.any(1)], axis=0)
        ]

    @classmethod
    def read(cls, table: pd.DataFrame, factors: Sequence[Factor], others: Collection[str]) -> "Exclusions":
        """A blank cell or a missing column matches every level. Columns among `others` are passed over."""
        names = [factor.name for factor in factors]
        positions = {bare(name): i for i, name in enumerate(names)} | {n: i for i, n in enumerate(names)}
        rules = np.full((len(table), len(factors)), ANY)
        found = {column: positions.get(column, positions.get(bare(column))) for column in table}
        for column, i in found.items():
            if i is not None:
                rules[:, i] = match_levels(table[column], factors[i].levels)
                if len(strange := table[column][rules[:, i] < ANY].unique()):
                    log.warning(
                        f"--exclude names {listed(map(repr, map(str, strange)))}, which the data's {names[i]!r} "
                        "never has, so those lines exclude nothing."
                    )
            elif column not in others:
                raise unknown("factor in --exclude:", column, names)
        if set(found.values()) <= {None}:
            raise InputError(f"--exclude needs a column for at least one of the factors: {listed(names)}.")
        return cls(rules[(rules >= ANY).all(1)])

    def allow(self, codes: Codes) -> NDArray[np.bool_]:
        """Which lines no rule matches. `codes` may hold only the first factors; rules on later ones then wait."""
        allowed = np.ones(len(codes), bool)
        for factors, excluded in self._by_factors:
            if factors[-1] < codes.shape[1]:
                allowed &= ~pd.Index(keys(codes[:, factors])).isin(excluded)
        return allowed


def candidates(sizes: Sequence[int], exclusions: Exclusions, most: int) -> Codes:
    """Every allowed combination, or a seeded sample where there are more than `most`.

    The grid grows a factor at a time and is cut back after each. So it is never listed whole, and the sample
    stays full where nearly all of it is excluded.
    """
    rng, codes = np.random.default_rng(0), np.empty((1, 0), np.int32)
    for size in sizes:
        grown = len(codes) * size
        chosen = (
            np.sort(rng.choice(grown, 10 * most, replace=False)) if grown > 10 * most else np.arange(grown)
        )
        codes = np.column_stack([codes[chosen // size], (chosen % size).astype(np.int32)])
        codes = codes[exclusions.allow(codes)]
        if len(codes) > most:
            codes = codes[np.sort(rng.choice(len(codes), most, replace=False))]
    if not len(codes):
        raise InputError("--exclude leaves no combination to collect.")
    return codes
