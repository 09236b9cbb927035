"""Choosing hard levels freely, where a threshold will not do: to reach a share, and from fold to fold.

A choice is a mask over each factor's levels.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from recombine.splits.grid import Codes, Mask, combination_ids

Choice = list[Mask]
ORDERS = 8
# The search for folds looks at a sample of the combinations, and ends after so many sweeps or so much work.
MOST_COMBINATIONS = 4000
MOST_SUBSETS = 100
MOST_SWEEPS = 150
MOST_WORK = 2e7


def hardness(codes: Codes, choice: Choice) -> NDArray[np.int16]:
    return np.sum(
        [hard[column] for hard, column in zip(choice, codes.T, strict=True)], axis=0, dtype=np.int16
    )


def reaching(codes: Codes, start: Choice, c: int, share: float, fixed: Sequence[int]) -> Iterator[Choice]:
    """Choices that hold out about `share` of the rows: from the last levels on, the commonest, then at random."""
    _, firsts, rows = np.unique(combination_ids(codes), return_index=True, return_counts=True)
    codes, goal, rng = codes[firsts], share * rows.sum(), np.random.default_rng(0)
    counts = [np.bincount(column, rows, len(hard)) for column, hard in zip(codes.T, start, strict=True)]
    for attempt in range(ORDERS):
        training = _Training(codes, start, c)
        queues = {
            factor: [level for level in _order(count, attempt, rng) if count[level]]
            for factor, count in enumerate(counts)
            if factor not in fixed
        }
        lacking = goal - rows[training.hardness > c].sum()
        while queues := {factor: queue for factor, queue in queues.items() if queue}:
            factor = min(queues, key=lambda each: counts[each] @ training.choice[each])
            level = queues[factor].pop()
            leaving = rows[training.leaving(factor, level)].sum()
            # The last attempt holds something out even where the least that can be is far too much.
            forced = attempt == ORDERS - 1 and lacking == goal
            if (leaving < 2 * lacking or forced) and training.harden(factor, level):
                lacking -= leaving
        yield training.choice


def _order(counts: NDArray, attempt: int, rng: np.random.Generator) -> NDArray:
    if attempt > 1:
        return rng.permutation(len(counts))
    return np.argsort(counts, kind="stable") if attempt else np.arange(len(counts))


class _Training:
    """The combinations that train under a choice. At c > 0, no level may lose its last one."""

    def __init__(self, codes: Codes, choice: Choice, c: int) -> None:
        self.codes, self.choice, self.c = codes, [hard.copy() for hard in choice], c
        self.hardness = hardness(codes, choice)
        self.sizes = [len(hard) for hard in choice]
        self.trained = self._count(self.hardness <= c)

    def _count(self, chosen: NDArray) -> NDArray:
        """How often each level of each factor stands among these combinations."""
        starts = np.cumsum([0, *self.sizes])
        return np.bincount((self.codes[chosen] + starts[:-1]).ravel(), minlength=starts[-1])

    def leaving(self, factor: int, level: int) -> NDArray:
        return np.flatnonzero((self.codes[:, factor] == level) & (self.hardness == self.c))

    def harden(self, factor: int, level: int) -> bool:
        left = self.trained - self._count(self.leaving(factor, level))
        if not left.any() or (self.c and self.trained[left == 0].any()):
            return False
        self.hardness += self.codes[:, factor] == level
        self.trained, self.choice[factor][level] = left, True
        return True


def rotated(
    codes: Codes, first: Choice, ordered: Sequence[bool], c: int, folds: int, rng: np.random.Generator
) -> list[Choice]:
    """`first`, and further choices as hard as it, which between them hold out as much of the grid as they can.

    Coordinate ascent: one factor of one fold at a time takes the levels that hold out most of what the other folds
    do not. Noise carries it over plateaus, and the best state is kept.
    """
    masses = [
        np.bincount(column, minlength=len(hard)) / len(codes)
        for column, hard in zip(codes.T, first, strict=True)
    ]
    budgets = np.array([mass @ hard for mass, hard in zip(masses, first, strict=True)])
    sample = _sample(codes, rng)
    cells, worth = _cells(sample, c, rng)
    # A cell's -1, for a factor that it does not name, finds the False at the end.
    tested = lambda choice: hardness(cells, [np.append(hard, False) for hard in choice])  # noqa: E731
    choices = [first, *([np.zeros_like(hard) for hard in first] for _ in range(folds - 1))]
    counts = np.array([tested(choice) for choice in choices])
    best, best_score = choices, (-1.0, 0)
    for _ in range(
        int(
            np.clip(
                MOST_WORK / (folds * cells.size + folds * len(sample) * sum(map(np.sum, first))),
                2,
                MOST_SWEEPS,
            )
        )
    ):
        for fold in range(1, folds):
            wanted = worth * 0.1 ** (np.delete(counts, fold, axis=0) > c).sum(0)
            # Where only some factors have hard levels, the factors take turns too.
            own = np.roll(budgets, fold * np.count_nonzero(budgets)).tolist()
            for factor in rng.permutation(np.flatnonzero(own)):
                choice = list(choices[fold])
                others = counts[fold] - np.append(choice[factor], False)[cells[:, factor]]
                choice[factor] = np.zeros_like(first[factor])
                gains = np.bincount(cells[:, factor] + 1, wanted * (others == c), len(first[factor]) + 1)[1:]
                gains = (gains + 1e-12) * rng.lognormal(0, 0.2, len(gains))
                training = _Training(sample, choice, c)
                _fill(
                    training,
                    factor,
                    _by_gain(gains, masses[factor], own[factor], ordered[factor]),
                    masses[factor],
                    own[factor],
                )
                choices[fold] = training.choice
                counts[fold] = others + np.append(training.choice[factor], False)[cells[:, factor]]
        held = counts > c
        score = (float(worth @ held.any(0)), len({each.tobytes() for each in held if each.any()}))
        if score > best_score:
            best, best_score = list(choices), score
        if held.any(0).all() and score[1] == folds:
            break
    return best


def _sample(codes: Codes, rng: np.random.Generator) -> Codes:
    """Distinct combinations, with every level among them."""
    codes = rng.permutation(codes[np.unique(combination_ids(codes), return_index=True)[1]])
    firsts = (np.unique(column, return_index=True)[1] for column in codes.T)
    return codes[np.unique(np.concatenate([np.arange(len(codes))[:MOST_COMBINATIONS], *firsts]))]


def _cells(sample: Codes, c: int, rng: np.random.Generator) -> tuple[Codes, NDArray]:
    """What folds should test, each with its worth: whole combinations, and for less, sets of c+1 levels."""
    factors, found = sample.shape[1], []
    for subset in islice(
        combinations(rng.permutation(factors), c + 1), MOST_SUBSETS if factors > c + 1 else 0
    ):
        cells = np.where(np.isin(np.arange(factors), subset), sample, -1)
        found.append(cells[np.unique(combination_ids(cells), return_index=True)[1]])
    kinds = [sample, *([np.concatenate(found)] if found else [])]
    return np.concatenate(kinds), np.concatenate(
        [np.full(len(kind), worth / len(kind)) for kind, worth in zip(kinds, (5, 1), strict=False)]
    )


def _by_gain(gains: NDArray, mass: NDArray, budget: float, ordered: bool) -> NDArray:
    """The levels that have rows, best first. Ordered ones stay in a run, or the test would only interpolate."""
    present = np.flatnonzero(mass)
    gains, mass = gains[present], mass[present]
    if not ordered:
        return present[np.argsort(-gains / mass)]
    window = np.ones(max(round(budget * len(present)), 1))
    gain, size = (
        np.convolve(np.r_[each, each[: len(window) - 1]], window, "valid") for each in (gains, mass)
    )
    return np.roll(present, -np.argmax(gain / size))


def _fill(training: _Training, factor: int, levels: NDArray, mass: NDArray, budget: float) -> None:
    """Harden levels in turn until they hold about `budget` of the rows."""
    lacking = budget
    for level in levels:
        if (lacking == budget or mass[level] < 2 * lacking) and training.harden(factor, level):
            lacking -= mass[level]
