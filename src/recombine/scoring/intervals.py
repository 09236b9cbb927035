"""Prediction intervals by split conformal prediction (Lei et al. 2018), calibrated apart for each novelty.

A held-out row's error is divided by the size expected of it, so that an interval widens where the model is unsure.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from recombine.scoring.novelty import Novelty

Values = NDArray[np.float64]
COVERAGE = 0.9
# To calibrate one novelty by itself; and to learn what an error's size depends on.
FEWEST_ROWS = 30
FEWEST_TO_SCALE = 150
MOST_SCORES = 1000
# Where so large a share of the labels lies so near an end of their range, that end is a bound, as a yield's 0 is.
PILE_SHARE, PILE_WIDTH = 0.05, 0.01


class Rated(NamedTuple):
    """One target's predictions on some rows, and what tells how hard each row is. `spread` may be NaN."""

    predicted: Values
    spread: Values
    novelty: NDArray[np.int64]


@dataclass(frozen=True)
class Calibration:
    """For one target. `scores` holds the sorted, scaled errors of each novelty, and may be short or empty."""

    scores: list[list[float]]
    bounds: list[float | None]
    knots: list[float]
    usual_spread: float
    coefficients: list[float]

    @classmethod
    def fit(cls, held_out: Rated, truth: Values, trained: Values) -> Self:
        known = np.isfinite(truth + held_out.predicted)
        rows, errors = (
            Rated._make(part[known] for part in held_out),
            np.abs(truth - held_out.predicted)[known],
        )
        knots, usual, coefficients = [], 0.0, []
        if len(errors) >= FEWEST_TO_SCALE and errors.any():
            from sklearn.linear_model import GammaRegressor

            knots = np.unique(np.quantile(rows.predicted, [0.02, 0.25, 0.5, 0.75, 0.98])).tolist()
            usual = float(np.median(np.nan_to_num(rows.spread)))
            # Shrunk, so that the rows which fit the sizes do not flatter them.
            sizes = GammaRegressor(alpha=5 / len(errors), max_iter=500)
            coefficients = sizes.fit(
                _features(rows, knots, usual), errors / errors.mean() + 0.02
            ).coef_.tolist()
        sizes = cls([], [], knots, usual, coefficients).sizes(rows)
        scores = [_thinned(np.sort((errors / sizes)[rows.novelty == novelty])) for novelty in Novelty]
        low, high = bounds(trained)
        if low is None and (trained >= 0).sum() == np.isfinite(trained).sum() >= FEWEST_TO_SCALE / 2:
            low = 0.0  # the next label is negative no more often than one in so many
        return cls(scores, [low, high], knots, usual, coefficients)

    def sizes(self, rows: Rated) -> Values:
        if not self.coefficients:
            return np.ones(len(rows.predicted))
        return np.exp(_features(rows, self.knots, self.usual_spread) @ self.coefficients)

    def interval(self, rows: Rated, coverage: float) -> tuple[Values, Values]:
        quantiles = np.array([_quantile(self.like(novelty), coverage) for novelty in Novelty])
        reach = quantiles[rows.novelty] * self.sizes(rows)
        # An interval holds its prediction, even one beyond a bound.
        least, most = (np.nan if bound is None else bound for bound in self.bounds)
        low = np.fmin(np.fmax(rows.predicted - reach, least), rows.predicted)
        high = np.fmax(np.fmin(rows.predicted + reach, most), rows.predicted)
        blank = np.isnan(reach + rows.predicted)
        return np.where(blank, np.nan, low), np.where(blank, np.nan, high)

    def like(self, novelty: int) -> list[float]:
        """Its own scores; where they are few, also those of harder rows, and then of easier ones."""
        scores: list[float] = []
        for each in (*self.scores[novelty:], *self.scores[:novelty][::-1]):
            scores += each if len(scores) < FEWEST_ROWS else []
        return scores

    def vouches_for(self, novelty: int, coverage: float) -> bool:
        """Whether enough rows this hard, or harder, were held out."""
        return sum(map(len, self.scores[novelty:])) >= coverage / (1 - coverage) - 1e-9


def bounds(labels: Values) -> tuple[float | None, float | None]:
    """The ends of the labels' range at which they pile up."""
    labels = labels[np.isfinite(labels)]
    ends, width = (float(labels.min()), float(labels.max())), PILE_WIDTH * np.ptp(labels)
    fewest = max(PILE_SHARE * len(labels), 5)
    low, high = (end if width and (np.abs(labels - end) <= width).sum() >= fewest else None for end in ends)
    return low, high


def _features(rows: Rated, knots: list[float], usual_spread: float) -> Values:
    """A piecewise linear function of the prediction, the novelty, and the logarithm of the spread."""
    hats = [np.interp(rows.predicted, knots, unit) for unit in np.eye(len(knots))]
    harder = [rows.novelty >= novelty for novelty in list(Novelty)[1:]]
    spread = np.log(np.nan_to_num(rows.spread) / (usual_spread or np.inf) + 0.5)
    return np.column_stack([*hats, *harder, spread])


def _thinned(scores: Values) -> list[float]:
    kept = np.ceil(np.linspace(0, len(scores), min(len(scores), MOST_SCORES) + 1)[1:]).astype(int) - 1
    return [float(f"{score:.5g}") for score in scores[kept]]


def _quantile(scores: list[float], coverage: float) -> float:
    rank = min(int(np.ceil(coverage * (len(scores) + 1) - 1e-9)), len(scores))
    return sorted(scores)[rank - 1] if scores else np.nan
