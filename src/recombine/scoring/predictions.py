"""What a model says about some rows, whoever trained it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays [rows, targets], with NaN where there is nothing to say.

    `values` holds a class's position among its levels, a yes/no target's probability, or the number.
    `confidence` is the probability of a predicted class; `spread`, an ensemble's standard deviation.
    """

    values: NDArray[np.float64]
    confidence: NDArray[np.float64] | None = None
    spread: NDArray[np.float64] | None = None
