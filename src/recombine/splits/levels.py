"""Holding out whole levels of the ordered factors (Schott et al. 2022)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from recombine.core import Dataset, Rows
from recombine.errors import InputError
from recombine.settings import SplitSettings
from recombine.splits.grid import with_validation
from recombine.splits.split import Split

TEST_SHARE = 0.4
Pick = Callable[[NDArray, int], NDArray]


def interpolation(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """Test on inner levels, each with seen levels on both sides of it."""

    def inner(levels: NDArray, count: int) -> NDArray:
        return levels[np.unique(np.linspace(0, len(levels) - 1, count + 2).round().astype(int))[1:-1]]

    return _hold_levels("interpolation", inner, dataset, rows, settings, rng)


def extrapolation(dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator) -> Split:
    """Test on the levels at both ends."""

    def outer(levels: NDArray, count: int) -> NDArray:
        return np.concatenate([levels[: count // 2], levels[count // 2 - count :]])

    return _hold_levels("extrapolation", outer, dataset, rows, settings, rng)


def _hold_levels(
    rule: str, pick: Pick, dataset: Dataset, rows: Rows, settings: SplitSettings, rng: np.random.Generator
) -> Split:
    present = {factor: np.unique(factor.codes[rows]) for factor in dataset.factors if factor.ordered}
    present = {factor: levels for factor, levels in present.items() if len(levels) >= 3}
    if not present:
        raise InputError(
            f"The {rule} rule needs an ordered factor with at least 3 levels. "
            "Numbers count as ordered; give text levels an order with --order."
        )
    share_of_levels = 1 - (1 - (settings.test_share or TEST_SHARE)) ** (1 / len(present))
    test, hard = np.zeros(len(rows), bool), {}
    for factor, levels in present.items():
        held = pick(levels, min(max(round(share_of_levels * len(levels)), 1), len(levels) - 2))
        test |= np.isin(factor.codes[rows], held)
        hard[factor.name] = [factor.levels[level] for level in held]
    return Split(with_validation(test, dataset.codes[rows], settings.valid_share, rng), rule, {"hard": hard})
