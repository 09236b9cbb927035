"""A data set is a table of factors and targets, and a store that hands out inputs by row number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.kind import InputKind
from recombine.files import digest
from recombine.registry import INPUT_KINDS
from recombine.settings import DataSettings

Rows = NDArray[np.int64]
# 1 where the truth lies above a label, as with >10000; -1 where it lies below; 0 where the label is exact.
Bounds = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class Factor:
    """A column to split on. `codes` holds each row's position in `levels`, or -1 for a blank."""

    name: str
    levels: tuple[str, ...]
    ordered: bool
    codes: NDArray[np.int32]
    # Where the levels are SMILES, what a page calls each.
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Target:
    """A column to predict. A yes/no target's `levels` are its (negative, positive) spellings."""

    name: str
    kind: Literal["class", "binary", "number"]
    levels: tuple[str, ...] = ()
    ordered: bool = False
    # Whether it is learnt and scored on log10.
    log: bool = False

    def in_units(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Labels or predictions in the user's own units."""
        with np.errstate(over="ignore"):
            return 10**values if self.log else values


class Inputs(ABC):
    """Some rows' inputs, ready for batching."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, positions: Rows) -> Any:
        """One batch, by position among these rows, in its most compact form: an array, or a named tuple of some."""

    def ready(self, batch: Any) -> Any:
        """What a model reads, from such a batch as tensors on the device."""
        return batch


class Store(ABC):
    """Where a table's inputs come from. Making one is cheap: nothing is decoded until it is asked for."""

    # Its kind's name in `INPUT_KINDS`.
    modality: str

    @abstractmethod
    def stamp(self) -> str:
        """A hash that changes when the inputs do."""

    @abstractmethod
    def preparation(self, settings: DataSettings, rows: Rows) -> dict[str, Any]:
        """How to feed a new model that trains on `rows`, as JSON: for images {"side": 64, "channels": 3}."""

    def detailed_preparation(self, settings: DataSettings, rows: Rows) -> dict[str, Any]:
        """The same for a frozen encoder, which reads each input once and can afford more of it."""
        return self.preparation(settings, rows)

    @abstractmethod
    def open(self, rows: Rows, preparation: dict[str, Any]) -> Inputs:
        """These rows' inputs, in this order. Unreadable ones are all named in one `InputError`."""

    @abstractmethod
    def identities(self, rows: Rows) -> NDArray[np.int64]:
        """A number for each row, equal where the inputs are the same."""

    def copies(self, rows: Rows, other: "Store", among: Rows) -> NDArray[np.bool_]:
        """Which of `rows` also stand among those rows of `other`, in whatever form this kind can recognize."""
        return np.isin(self.identities(rows), other.identities(among))

    def problems(self, rows: Rows) -> dict[int, str]:
        """Those of the rows that cannot be read, each with the reason."""
        return {}

    def checksum(self) -> str:
        """As `stamp`, but the same for a copy, and it may take longer."""
        return self.stamp()

    def glimpse(self) -> str | None:
        """A hash of a few inputs, where the table does not spell them out. It is the same for a copy."""
        return None


@dataclass(eq=False)
class Source:
    """What a reader finds, before the user's settings give the columns their roles."""

    name: str
    frame: pd.DataFrame
    store: Store | None = None
    # Settings that a named set or a layout brings along, such as its factors. The user's own win.
    defaults: dict[str, Any] = field(default_factory=dict)
    # Published orthotopic thresholds: by c, then by factor.
    thresholds: dict[int, dict[str, int]] = field(default_factory=dict)
    # The makers' split: rows by part.
    official: dict[str, Rows] | None = None
    # The published set that this one is or stands in for; `--preset paper` looks its settings up here.
    preset: str | None = None

    @property
    def kind(self) -> InputKind:
        """A table without inputs has the base class, whose defaults suit it."""
        return INPUT_KINDS[self.store.modality] if self.store else InputKind("")


@dataclass(eq=False)
class Dataset:
    """`labels` [rows, targets] holds a level's position, 0 or 1, or the number; NaN is a blank.

    `usable` is false for rows that no split may use: a blank factor, an unreadable molecule.
    """

    source: Source
    factors: list[Factor]
    targets: list[Target]
    labels: NDArray[np.float64]
    usable: NDArray[np.bool_]
    # What the user was warned of while reading, for the page.
    notes: list[str] = field(default_factory=list)
    # Shaped like `labels`, unless all are exact.
    bounds: Bounds | None = None

    def bounds_of(self, rows: Any) -> Bounds | None:
        return None if self.bounds is None else self.bounds[rows]

    def __len__(self) -> int:
        return len(self.usable)

    @property
    def kind(self) -> InputKind:
        return self.source.kind

    @cached_property
    def codes(self) -> NDArray[np.int32]:
        """Level positions [rows, factors]."""
        columns = [factor.codes for factor in self.factors]
        return np.stack(columns, axis=1) if columns else np.empty((len(self), 0), np.int32)

    @cached_property
    def fingerprint(self) -> str:
        """Changes when anything that a run depends on does: factors, targets or inputs."""
        return self._digest(self.source.store.checksum() if self.source.store else None)

    def fingerprint_in(self, edition: int) -> str:
        """The first edition knew files by their size and time, so that a copy was other data."""
        store = self.source.store
        return self._digest(store.stamp()) if edition == 1 and store else self.fingerprint

    def _digest(self, inputs: str | None) -> str:
        names = [(f.name, f.levels) for f in self.factors] + [(t.name, t.levels) for t in self.targets]
        labels = self.labels.tobytes() + (b"" if self.bounds is None else self.bounds.tobytes())
        return digest(names, self.codes.tobytes(), labels, inputs)
