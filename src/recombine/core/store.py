"""A store hands out a table's inputs by row number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.settings import DataSettings

Rows = NDArray[np.int64]
BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Factor:
    """A column to split on. `codes` holds each row's position in `levels`, or -1 for a blank."""

    name: str
    levels: tuple[str, ...]
    ordered: bool
    codes: NDArray[np.int32]
    # Where the levels are SMILES, what a page calls each.
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Members:
    """Each row's set, which the table's `columns` hold. Mutations have `sites`, one for each of the `names`.

    `codes` [rows, most] holds 1 + each member's position in `names`, ascending, and then 0 for each empty place.
    """

    columns: tuple[str, ...]
    names: tuple[str, ...]
    codes: NDArray[np.int32]
    sites: NDArray[np.int64] | None = None

    @property
    def name(self) -> str:
        return "+".join(self.columns)

    def stand_in(self, column: str) -> bool:
        return column.casefold() in map(str.casefold, (*self.columns, self.name))

    @cached_property
    def orders(self) -> NDArray[np.int64]:
        return (self.codes > 0).sum(1)

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        """A number for each row, equal where the set is."""
        return np.unique(self.codes, axis=0, return_inverse=True)[1]

    @property
    def families(self) -> NDArray[np.integer]:
        """As `codes`, with a mutation's site in its place."""
        if self.sites is None:
            return self.codes
        return np.append(0, np.unique(self.sites, return_inverse=True)[1] + 1)[self.codes]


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
    # Where each row has a set.
    members: Members | None = None
    # The most rows that are read at once, where they are streamed.
    block_rows = BLOCK_ROWS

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

    def sample_hash(self) -> str | None:
        """A hash of a few inputs, where the table does not spell them out. It is the same for a copy."""
        return None

    def prefetch(self, preparation: dict[str, Any]) -> None:  # noqa: B027 - optional
        """Compute in one pass all that a model with this preparation will ask for."""

    def replicates(self) -> NDArray[np.int64] | None:
        """A number for each row, equal where one input was measured again; None where that is not cheap to tell."""
        return None

    def describe(self, settings: DataSettings) -> str:
        """How the inputs will be read, for `data show`."""
        return ""

    def factor(
        self, frame: pd.DataFrame, name: str, rows: Rows, settings: DataSettings, notes: list[str]
    ) -> Factor | None:
        """The factor over these rows, where it is one of the inputs."""
        return None

    def levels(self, name: str, levels: list[str]) -> NDArray[np.int64] | None:
        """Each row's position among such a factor's levels, or -1."""
        return None

    def member_codes(self, names: list[str]) -> NDArray[np.int64]:
        """As `members.codes`, among other `names`. A member that is none of them is -1."""
        raise NotImplementedError
