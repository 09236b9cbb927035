"""Tables of components as a kind of input."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recombine.core import Dataset, Factor, Given, InputKind, Inputs, Rows, Source
from recombine.errors import InputError, listed
from recombine.inputs.columns.cells import ColumnInputs, groups
from recombine.inputs.columns.factors import component_factor
from recombine.inputs.columns.store import ColumnStore
from recombine.settings import DataSettings
from recombine.settings.layers import names_a_network
from recombine.tables import place

# Settled on combinations and levels held out inside training.
RECIPE: dict[str, Any] = {
    "backbone": "mlp",
    "batch_size": 256,
    "lr": 1e-2,
    "weight_decay": 0.1,
    "groups": 16,
    "values": 8,
    "sem_norm": True,
    "generations": 3,
}
BLEND: dict[str, Any] = {"members": 3, "trees": 60}


class Columns(InputKind):
    cells = "components"
    predicts_factors = False
    dense = False
    backbones: Mapping[str, str] = {"mlp": "recombine.models.columns.encoding:MLP"}

    def input_columns(self, preparation: dict[str, Any]) -> list[str]:
        return [each["name"] for each in (*preparation["components"], *preparation["numbers"])]

    def store_for(self, source: Source, preparation: dict[str, Any]) -> ColumnStore:
        return ColumnStore.as_prepared(source.frame, preparation)

    def copy_is(self, dataset: Dataset) -> str | None:
        """Where the inputs are the factors, a copy is just a combination that was seen, and is scored as one."""
        store, factors = dataset.source.store, {factor.name for factor in dataset.factors}
        return (
            None if isinstance(store, ColumnStore) and store.columns.keys() <= factors else "the same values"
        )

    def from_values(self, values: Any) -> Source:
        raise InputError(
            "This model reads a table of components. Pass a DataFrame or a file that has their columns."
        )

    def readable(self, source: Source, settings: DataSettings) -> NDArray[np.bool_]:
        assert isinstance(source.store, ColumnStore)
        rows = np.arange(len(source.frame))
        problems = source.store.problems(rows)
        if problems and (settings.strict or len(problems) == len(rows)):
            row, reason = next(iter(problems.items()))
            raise InputError(
                f"{place(source.frame, row)}: {reason}. {len(problems):,} rows cannot be read "
                f"(rows {listed(problems)}). Mend them{', or drop --strict' * settings.strict}."
            )
        return ~np.isin(rows, list(problems))

    def notes(
        self, store: ColumnStore, labels: NDArray[np.float64], readable: NDArray[np.bool_]
    ) -> list[str]:
        return [
            f"{len(rows):,} of {len(readable):,} rows cannot be read, and are left out as unused "
            f"(rows {listed(rows)}). Row {rows[0]}, {column.why_unreadable(rows[0])}."
            for column in store.columns.values()
            if len(rows := np.flatnonzero(~column.readable))
        ]

    def describe(self, store: ColumnStore, settings: DataSettings) -> str:
        return f": {store.summary()}"

    def factor(
        self, source: Source, name: str, rows: Rows, settings: DataSettings, notes: list[str]
    ) -> Factor | None:
        store = source.store
        assert isinstance(store, ColumnStore)
        column = store.columns.get(name)
        return component_factor(column, source.frame, rows, settings, notes) if column else None

    def levels(self, store: ColumnStore, name: str, levels: list[str]) -> NDArray[np.int64] | None:
        return store.columns[name].positions(levels) if name in store.columns else None

    def default_rule(self, dataset: Dataset) -> str:
        store = dataset.source.store
        assert isinstance(store, ColumnStore)
        return "orthotopic" if len(dataset.factors) > 1 else "scaffold" if store.has_scaffolds else "random"

    def recipe(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        model = given.get("model", "monolithic" if names_a_network(given) else "blend")
        return RECIPE | {"model": model} | {"blend": BLEND}.get(model, {})

    def default_steps(self, batches: int) -> int:
        """400 for one batch of rows, 1,000 for ten, and 6,300 for a thousand."""
        return round(400 * batches**0.4)

    def rivals(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        networks = [{"model": "monolithic", "method": method} for method in ("baseline", "sem", "sem-il")]
        return [{"model": "additive"}, {"model": "boosted"}, *networks, {"model": "blend"}]

    def example(self, preparation: dict[str, Any]) -> Inputs:
        layout = groups(preparation["components"], preparation["numbers"])
        levels = np.zeros((2, len(preparation["components"])), np.int64)
        return ColumnInputs(
            levels, np.zeros((2, 1), np.intp), [np.zeros((1, layout[-1].features.stop), np.float32)]
        )
