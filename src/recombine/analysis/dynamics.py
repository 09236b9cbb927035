"""How sure the groups are, and how a teacher's confidence sets its student's pace."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


def group_entropy(probabilities: ArrayLike) -> float:
    """How undecided SEM's groups are.

    Args:
        probabilities: SEM's, [rows, groups, values].

    Returns:
        The mean entropy of a group, in bits.

    Example:
        group_entropy(z.reshape(len(z), groups, values))
    """
    shares = np.asarray(probabilities, float)
    return float(-(shares * np.log2(shares.clip(1e-30))).sum(-1).mean())


def confidence_histogram(probabilities: ArrayLike, bins: int = 20) -> NDArray[np.float64]:
    """How sure SEM's groups are.

    Args:
        probabilities: SEM's, [rows, groups, values].
        bins: The number of equal parts of 0 to 1.

    Returns:
        The share of (row, group) pairs whose top probability falls in each part.

    Example:
        confidence_histogram(z.reshape(len(z), groups, values), bins=10)
    """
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

    Args:
        teacher: Its probabilities [rows, groups, values].
        curves: The student's probability for that choice over time, [moments, rows, groups].
        student: The finished student's probabilities.
        moments: The curves' times, from 0 to 1. Default: evenly spaced.

    Returns:
        Each pair's confidence and speed, whether the two disagree, and the rank correlation.

    Example:
        learning_speed(trace["taught"], trace["curves"], trace["learned"], trace["moments"]).correlation
    """
    from scipy.stats import spearmanr

    taught, learning = np.asarray(teacher, float), np.asarray(curves, float)
    times = np.linspace(0, 1, len(learning)) if moments is None else np.asarray(moments, float)
    confidence, speed = taught.max(-1), np.asarray(np.trapezoid(learning, times, axis=0))
    varies = np.ptp(confidence) > 0 and np.ptp(speed) > 0
    correlation = float(spearmanr(confidence.ravel(), speed.ravel())[0]) if varies else np.nan
    return Imitation(confidence, speed, np.asarray(student).argmax(-1) != taught.argmax(-1), correlation)
