"""A split gives every row of a table one part."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

PARTS = ("train", "valid", "valid-ood", "test", "unused")
Parts = NDArray[np.int8]


class Part(IntEnum):
    TRAIN = 0
    VALID = 1
    VALID_OOD = 2
    TEST = 3
    UNUSED = 4


@dataclass(eq=False)
class Split:
    """`parts` holds each row's position in `PARTS`.

    `details` is what the rule settled on, such as {"c": 1, "hard": {"shape": ["heart"]}};
    `notes` is what the user was warned of.
    """

    parts: Parts
    rule: str
    details: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def rows(self, part: str) -> NDArray[np.int64]:
        """The row numbers in `train`, `valid`, `valid-ood`, `test` or `unused`."""
        return np.flatnonzero(self.parts == PARTS.index(part))

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(PARTS, np.bincount(self.parts, minlength=len(PARTS)).tolist(), strict=True))
