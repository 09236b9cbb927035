"""Choosing each factor's first hard level, on the rows that are really there."""

from collections.abc import Sequence

import numpy as np

from recombine.splits.grid import Codes


def balanced(
    codes: Codes, start: Sequence[int], c: int, share: float, fixed: Sequence[int] = ()
) -> list[int]:
    """Lower the thresholds from `start` until about `share` of the rows are hard in more than c factors.

    Levels turn hard one at a time, always in the factor that stays the least hard, so that no factor
    carries the split alone. A factor stops where its next level would overshoot the share, or would take
    some level out of training altogether. Factors whose index is in `fixed` stay as they are.
    """
    for keep_levels in (c > 0, False):
        thresholds = _descend(codes, list(start), c, share, fixed, keep_levels)
        if ((codes >= thresholds).sum(axis=1) > c).any():
            break
    return thresholds


def _descend(
    codes: Codes, thresholds: list[int], c: int, share: float, fixed: Sequence[int], keep_levels: bool
) -> list[int]:
    counts = [np.bincount(column, minlength=top + 1) for column, top in zip(codes.T, thresholds, strict=True)]
    hardness = (codes >= thresholds).sum(axis=1)
    trained = [
        np.bincount(column[hardness <= c], minlength=len(n))
        for column, n in zip(codes.T, counts, strict=True)
    ]
    held, goal = int((hardness > c).sum()), share * len(codes)
    moves = sorted(
        (counts[factor][level + 1 :].any(), counts[factor][level:].sum(), factor, level)
        for factor, top in enumerate(thresholds)
        for level in range(top)
        if factor not in fixed and counts[factor][level] and counts[factor][:level].any()
    )
    stopped = set()
    for has_hard_level, _, factor, level in moves:
        if factor in stopped:
            continue
        rows = np.flatnonzero(codes[:, factor] == level)
        leaving = codes[rows[hardness[rows] == c]]
        left = [
            n - np.bincount(column, minlength=len(n)) for column, n in zip(leaving.T, trained, strict=True)
        ]
        overshoots = has_hard_level and held > 0 and held + len(leaving) - goal >= goal - held
        loses_level = any(
            ((before > 0) & (after == 0)).any() for before, after in zip(trained, left, strict=True)
        )
        if overshoots or (keep_levels and loses_level):
            stopped.add(factor)
            continue
        hardness[rows] += 1
        thresholds[factor], trained, held = level, left, held + len(leaving)
    return thresholds


def corner(sizes: Sequence[int]) -> list[int]:
    """The published pairwise corner: a tenth of the largest one that leaves every level seen."""
    first, second = (size - 1 for size in sizes)
    area = first * second / 10
    rows = min(max(round(first / 10**0.5), 1), first)
    columns = min(max(round(area / max(rows, 1)), 1), second)
    return [sizes[0] - rows, sizes[1] - columns]
