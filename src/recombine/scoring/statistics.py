"""What runs say together: means and differences with intervals, verdicts, Pareto fronts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recombine.scoring.bootstrap import Resampled

CONFIDENCE = 0.95
Z = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A mean over `count` runs, and its interval: NaN where nothing shows the spread."""

    mean: float
    low: float
    high: float
    count: int

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


@dataclass(frozen=True)
class RunScore:
    """One run's score. Without `resampled`, only other seeds and folds can show its spread."""

    score: float
    resampled: Resampled | None = None


Runs = Mapping[tuple[int, int], RunScore]  # by fold and seed


def estimate(runs: Runs, measure: str = "") -> Estimate:
    """The mean score, with a 95% interval that covers the seeds, the folds and the draw of the units."""
    if not runs:
        return Estimate(np.nan, np.nan, np.nan, 0)
    mean, margin = _mean(runs), _margin(runs)
    if (pooled := _pooled(runs)) is None:
        return Estimate(mean, mean - margin, mean + margin, len(runs))
    if pooled.trials:
        share = min(mean / pooled.most, 1.0)
        low, high = (
            pooled.most * end for end in wilson(share, _effective_trials(share, margin / pooled.most, pooled))
        )
    elif measure == "spearman":
        low, high = _fisher(mean, margin, pooled.rows)
    elif measure == "r2":
        high, low = (1 - end for end in _on_log_scale(1 - mean, margin))
    else:
        low, high = _on_log_scale(mean, margin)
    return Estimate(mean, min(float(low), mean), max(float(high), mean), len(runs))


def difference(runs: Runs, baseline: Runs) -> Estimate:
    """`runs` less `baseline`, paired by fold, seed and resample, over the folds and seeds that both have."""
    sides = [{key: side[key] for key in runs if key in baseline} for side in (runs, baseline)]
    if not sides[0]:
        return estimate({})
    paired = {key: _less(run, baseline[key]) for key, run in sides[0].items()}
    mean, margin = _mean(paired), _margin(paired)
    if (pooled := _pooled(paired)) and pooled.trials:
        # A few disagreements understate the spread, so each side is given half a one more (Agresti and Min 2005).
        trials = max(_effective_trials(_mean(side), _margin(side), _pooled(side) or pooled) for side in sides)
        margin = min(float(np.hypot(margin, _t(pooled.units - 1) / trials)), pooled.most + abs(mean))
    return Estimate(mean, mean - margin, mean + margin, len(paired))


def verdict(difference: Estimate, lower_is_better: bool) -> str:
    """A difference in plain words."""
    if np.isnan(difference.low):
        return "too few seeds to tell"
    if difference.low <= 0 <= difference.high:
        return "no clear difference"
    return "better" if (difference.mean < 0) == lower_is_better else "worse"


def wilson(share: Any, trials: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval, which keeps its width at a share of 0 or 1."""
    centre = (share * trials + Z**2 / 2) / (trials + Z**2)
    half = Z * np.sqrt(trials * share * (1 - share) + Z**2 / 4) / (trials + Z**2)
    return np.maximum(centre - half, 0.0), np.minimum(centre + half, 1.0)


def _less(run: RunScore, other: RunScore) -> RunScore:
    a, b = run.resampled, other.resampled
    if a is None or b is None:
        return RunScore(run.score - other.score)
    counts = min(a.units, b.units), min(a.rows, b.rows), min(a.trials, b.trials)
    return RunScore(run.score - other.score, Resampled(a.by_unit - b.by_unit, a.by_row - b.by_row, *counts))


def _mean(runs: Runs) -> float:
    return float(np.mean([fold.score for fold in _averaged(runs, by=0)]))


def _averaged(runs: Runs, by: int) -> list[RunScore]:
    """One observation for each fold (by=0) or for each seed (by=1)."""
    groups = defaultdict(list)
    for key, run in runs.items():
        groups[key[by]].append(run)
    return [_average(group, separate=by == 1) for group in groups.values()]


def _average(runs: Sequence[RunScore], separate: bool) -> RunScore:
    resampled = [run.resampled for run in runs if run.resampled]
    pooled = Resampled.mean(resampled, separate) if len(resampled) == len(runs) else None
    return RunScore(float(np.mean([run.score for run in runs])), pooled)


def _pooled(runs: Runs) -> Resampled | None:
    return _average(_averaged(runs, by=0), separate=True).resampled


def _margin(runs: Runs) -> float:
    """The widest of the margins over folds and over seeds, by whole units and by single rows."""
    repeats = [_averaged(runs, by) for by in (0, 1)]
    if (pooled := _pooled(runs)) is None:
        spreads = [[each.score for each in same] for same in repeats if len(same) > 1]
        return max(
            (_t(len(s) - 1) * float(np.std(s, ddof=1) / np.sqrt(len(s))) for s in spreads), default=np.nan
        )
    return max(
        _two_way(
            np.array([each.score for each in same]),
            np.array([getattr(each.resampled, by) for each in same]),
            count,
        )
        for same in repeats
        for by, count in (("by_unit", pooled.units), ("by_row", pooled.rows))
    )


def _two_way(scores: NDArray, moves: NDArray, units: float) -> float:
    """The margin of the mean of `scores` [repeats], which each resample `moves` [repeats, resamples].

    Repeats also differ by erring on other units. The bootstrap holds that already, so only the excess is added.
    """
    margin = _t(units - 1) * moves.mean(0).std()
    if (repeats := len(scores)) == 1:
        return float(margin)
    excess = max(scores.var(ddof=1) - moves.var(0, ddof=1).mean(), 0) / repeats
    # Each part keeps its own t (Banerjee 1961): with three seeds, pooled degrees of freedom cover too little.
    return float(np.hypot(margin, _t(repeats - 1) * np.sqrt(excess)))


def _effective_trials(share: float, margin: float, pooled: Resampled) -> float:
    """How many independent rows would give this margin (Korn and Graubard 1998), and never more than there are.

    A share of 0 or 1 does not show whether errors come in whole units, so one that does is assumed beside those seen.
    """
    seen = pooled.trials * min(share, 1 - share)
    effect = pooled.trials * (margin / Z) ** 2 / (share * (1 - share)) if seen > 0 else 0.0
    return pooled.trials / max((seen * effect + pooled.rows / pooled.units) / (seen + 1), 1.0)


def _on_log_scale(value: float, margin: float) -> tuple[float, float]:
    factor = np.exp(min(margin / value, 20)) if value > 0 else 1.0
    return value / factor, value * factor


def _fisher(correlation: float, margin: float, rows: float) -> tuple[float, float]:
    inner = np.clip(correlation, -1 + 1 / rows**2, 1 - 1 / rows**2)
    half = max(margin / (1 - inner**2), Z / np.sqrt(max(rows - 3, 1e-6)))
    return np.tanh(np.arctanh(inner) - half), np.tanh(np.arctanh(inner) + half)


def _t(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def pareto_front(costs: ArrayLike, gains: ArrayLike) -> NDArray[np.bool_]:
    """Which points no other beats on one count while matching it on the other. Blanks are never on it."""
    cost, gain = np.asarray(costs, float), np.asarray(gains, float)
    front = np.zeros(len(cost), bool)
    known = np.flatnonzero(np.isfinite(cost) & np.isfinite(gain))
    best_gain, its_cost = -np.inf, np.nan
    for point in known[np.lexsort((-gain[known], cost[known]))]:
        if gain[point] > best_gain:
            best_gain, its_cost = gain[point], cost[point]
        front[point] = gain[point] == best_gain and cost[point] == its_cost
    return front
