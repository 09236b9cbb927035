"""How sure the groups are, and how a teacher's confidence sets its student's pace."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


def group_entropy(probabilities: ArrayLike) -> float:
    """The mean entropy, in bits, of SEM's probabilities [rows, groups, values]."""
    shares = np.asarray(probabilities, float)
    return float(-(shares * np.log2(shares.clip(1e-30))).sum(-1).mean())


def confidence_histogram(probabilities: ArrayLike, bins: int = 20) -> NDArray[np.float64]:
    """The share of (row, group) pairs whose top probability falls in each equal part of 0 to 1."""
    confidence = np.asarray(probabilities, float).max(-1).clip(0, 1)
    return np.histogram(confidence, bins, (0, 1))[0] / confidence.size


@dataclass(frozen=True, eq=False)
class Imitation:
    """Arrays [rows, groups], and the rank correlation of `confidence` with `speed`."""

    confidence: NDArray[np.float64]
    speed: NDArray[np.float64]
    disagrees: NDArray[np.bool_]
    correlation: float


def learning_speed(
    teacher: ArrayLike, curves: ArrayLike, student: ArrayLike, moments: ArrayLike | None = None
) -> Imitation:
    """Set the teacher's confidence against the area under the student's probability for the teacher's choice.

    `teacher` and the finished `student` are probabilities [rows, groups, values]. `curves` holds the
    student's probability over time [moments, rows, groups]. `moments` run from 0 to 1, by default evenly.
    """
    from scipy.stats import spearmanr

    taught, learning = np.asarray(teacher, float), np.asarray(curves, float)
    times = np.linspace(0, 1, len(learning)) if moments is None else np.asarray(moments, float)
    confidence, speed = taught.max(-1), np.asarray(np.trapezoid(learning, times, axis=0))
    varies = np.ptp(confidence) > 0 and np.ptp(speed) > 0
    correlation = float(spearmanr(confidence.ravel(), speed.ravel())[0]) if varies else np.nan
    return Imitation(confidence, speed, np.asarray(student).argmax(-1) != taught.argmax(-1), correlation)
