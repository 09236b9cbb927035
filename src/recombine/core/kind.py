"""What differs between images, molecules and other inputs. A kind overrides what it needs, and imports no torch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.errors import InputError
from recombine.settings import DataSettings

if TYPE_CHECKING:
    from recombine.core.dataset import Dataset, Factor, Inputs, Rows, Source

Given = Mapping[str, Any]


class InputKind:
    # What a table's column of them holds, for messages.
    cells = "inputs"
    # Found in a table only where no other kind is.
    last_resort = False
    # Whether the default is to predict the factors, and not a measurement.
    predicts_factors = True
    # Whether `predict` repeats the input's column beside the predictions.
    repeats_input = True
    # Whether a split keeps the copies of one input together.
    joins_repeats = False
    # Whether a batch is one tensor; maps [B, C, H, W] in 0..1; and whether `vectors` can make a table of it.
    dense, spatial, tabular = True, False, False
    # How many of the first `vectors` are sparse counts.
    sparse_features = 0
    # Each backbone's 'module:factory', which is offered the preparation and the sizes.
    backbones: Mapping[str, str] = {}

    def __init__(self, name: str) -> None:
        self.name = name
        self.plural = name.removesuffix("s") + "s"

    # Reading

    def read(self, path: Path, settings: DataSettings, rows: int | None) -> Iterator[Source] | None:
        """A file or folder in a format of this kind's own, else None. With `rows`, it may come in such pieces."""
        return None

    def find_columns(self, frame: pd.DataFrame) -> list[str]:
        """Those that look like this kind's."""
        return []

    def holds(self, frame: pd.DataFrame, column: str, table: Path | None) -> bool:
        """Whether the column that the user named is this kind's."""
        return bool(self.find_columns(frame[[column]]))

    def store(self, frame: pd.DataFrame, column: str, table: Path | None, cache: bool) -> Any:
        """The `Store` of a column. With `cache` off it is read once, and leaves nothing on the disk."""
        raise NotImplementedError

    def from_values(self, values: Any) -> Source:
        """Inputs that a program passes as a list or an array."""
        from recombine.core.dataset import Source

        frame = pd.DataFrame({self.name: list(values)})
        return Source("the list", frame, self.store(frame, self.name, None, cache=False))

    def portable(self, frame: pd.DataFrame, column: str) -> list[Any] | None:
        """The cells to save where a DataFrame's would mean something else in a file."""
        return None

    def input_columns(self, preparation: dict[str, Any]) -> list[str] | None:
        """Where a model reads several columns, their names. Its new rows are then left to `store_for`."""
        return None

    def store_for(self, source: Source, preparation: dict[str, Any]) -> Any:
        """The `Store` of new rows for a model with this preparation."""
        return source.store

    def factor(
        self, source: Source, name: str, rows: Rows, settings: DataSettings, notes: list[str]
    ) -> Factor | None:
        """The factor over these rows, where it is one of the inputs."""
        return None

    def levels(self, store: Any, name: str, levels: list[str]) -> NDArray[np.int64] | None:
        """Each row's position among such a factor's levels, or -1."""
        return None

    def derive_columns(self, source: Source, settings: DataSettings) -> DataSettings:
        """Add to the table the columns that the settings name and that follow from the inputs."""
        if settings.smarts:
            raise InputError(f"--smarts needs molecules, and {source.name} has no column of SMILES.")
        if settings.standardize:
            raise InputError(f"--standardize needs one column of SMILES as the only input of {source.name}.")
        return settings

    def anticipate(self, store: Any, given: Given) -> None:
        """Where the inputs are costly to read, get in the first pass all that this run is likely to need."""

    def readable(self, source: Source, settings: DataSettings) -> NDArray[np.bool_]:
        """The rows that a split may use."""
        return np.ones(len(source.frame), bool)

    def notes(self, store: Any, labels: NDArray[np.float64], readable: NDArray[np.bool_]) -> list[str]:
        """What the user should know about the inputs."""
        return []

    def replicates(self, store: Any) -> NDArray[np.int64] | None:
        """A number for each row, equal where one input was measured again; None where that is not cheap to tell."""
        return None

    def describe(self, store: Any, settings: DataSettings) -> str:
        """How they will be read, for `data show`."""
        return ""

    def copy_is(self, dataset: Dataset) -> str | None:
        """What `Store.copies` finds, for a warning. None where a copy in training is no leak."""
        return "the same input"

    def checksums(self, store: Any) -> dict[str, str]:
        """Hashes that a stored split keeps, to tell that it is given the same inputs again."""
        return {}

    # Defaults. `given` holds the user's settings, and always the `edition`.

    def default_rule(self, dataset: Dataset) -> str:
        return "orthotopic"

    def recipe(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        """The settings that fill in what is not given."""
        return {"backbone": next(iter(self.backbones))}

    def preset(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        raise InputError(f"Neither paper has settings for {self.plural}. Drop --preset.")

    def default_steps(self, batches: int) -> int:
        """A run's length, from the batches in an epoch."""
        return min(max(6 * batches, 600), 20_000)

    def fewest_steps(self, dataset: Dataset, edition: int) -> int:
        """A floor under that length, for targets that need one."""
        return 0

    def rivals(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        """What `compare` trains unless it is told. With one target, separate and ain are the monolithic wiring."""
        return [
            {"model": model} for model in ["monolithic", *["separate", "ain"] * (len(dataset.targets) > 1)]
        ]

    # Models

    def example(self, preparation: dict[str, Any]) -> Inputs:
        """Two or more made-up inputs, to learn a network's shapes by and to export it."""
        raise NotImplementedError

    def prepare(self, store: Any, preparation: dict[str, Any]) -> None:
        """Compute in one pass all that a run will ask of the store."""

    def check(self, inputs: Inputs) -> None:
        """Warn where the training inputs look wrong."""

    def vectors(self, batch: Any) -> Any:
        """A batch as [B, features], for trees. Its preparation has `vectors` set."""
        return batch

    def export(self, onnx: Any, graph: Any, preparation: dict[str, Any]) -> None:
        """Put before the traced graph, which reads a `ready` batch, what makes one of the user's own array."""

    # Beside the predictions

    def remember(self, store: Any, rows: Rows) -> dict[str, NDArray]:
        """What a run keeps of its training inputs."""
        return {}

    def familiarity(self, store: Any, rows: Rows, memory: dict[str, NDArray]) -> dict[str, NDArray]:
        """Columns that say how like the remembered inputs these are."""
        return {}

    def pictures(self, store: Any, rows: Rows, preparation: dict[str, Any]) -> list[str] | None:
        """The rows as data URIs for the page, where they can be drawn."""
        return None
