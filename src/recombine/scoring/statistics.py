"""What several seeds say together: means with intervals, paired differences, Pareto fronts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A mean over `count` seeds, and the half width of its interval. One seed gives no interval: NaN."""

    mean: float
    margin: float
    count: int

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin


def estimate(values: ArrayLike) -> Estimate:
    """The mean with Student's 95% interval. Blanks are left out."""
    from scipy.special import stdtrit

    sample = np.asarray(values, float)
    sample = sample[np.isfinite(sample)]
    count = len(sample)
    if count < 2:
        return Estimate(float(sample[0]) if count else np.nan, np.nan, count)
    margin = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * sample.std(ddof=1) / np.sqrt(count)
    return Estimate(float(sample.mean()), float(margin), count)


def paired_difference(scores: dict[int, float], baseline: dict[int, float]) -> Estimate:
    """`scores` minus `baseline`, seed by seed, over the seeds that both have."""
    return estimate([score - baseline[seed] for seed, score in scores.items() if seed in baseline])


def verdict(difference: Estimate, lower_is_better: bool) -> str:
    """A difference in plain words."""
    if difference.count < 2:
        return "too few seeds to tell"
    if difference.low <= 0 <= difference.high:
        return "no clear difference"
    return "better" if (difference.mean < 0) == lower_is_better else "worse"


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
