"""Molecules as a kind of input."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core import Dataset, Given, InputKind, Inputs, Rows, Source
from recombine.errors import InputError
from recombine.files import digest
from recombine.inputs.molecules.familiarity import compare, remember
from recombine.inputs.molecules.graphs import ATOM, BOND, GraphInputs
from recombine.inputs.molecules.layout import FINGERPRINT_BITS
from recombine.inputs.molecules.ogb import StoredGraphs, is_ogb, read_ogb
from recombine.inputs.molecules.packed import Packed
from recombine.inputs.molecules.sdf import is_sdf, read_sdf, sdf_chunks
from recombine.inputs.molecules.smiles import find_smiles_columns, readable_rows, unusual_rows
from recombine.inputs.molecules.standardizing import StandardizedStore
from recombine.inputs.molecules.store import MoleculeStore, needed_by, with_structures
from recombine.inputs.molecules.substructures import with_substructures
from recombine.pictures import data_uri
from recombine.registry import ESTIMATORS
from recombine.settings import DataSettings, presets
from recombine.settings.layers import names_a_network

# Settled on validation rows.
RECIPE: dict[str, Any] = {
    "backbone": "gin-virtual",
    "dropout": 0.1,
    "batch_size": 64,
    "lr": 3e-3,
    "groups": 30,
    "generations": 3,
    "sem_norm": True,
}
SMALL_GRAPHS: dict[str, Any] = {"width": 64, "depth": 3}


class Molecules(InputKind):
    cells = "SMILES"
    predicts_factors = False
    joins_repeats = True
    dense, tabular = False, True
    sparse_features = FINGERPRINT_BITS
    backbones: Mapping[str, str] = dict.fromkeys(
        ["gcn", "gin", "gcn-virtual", "gin-virtual"], "recombine.models.graphs:graph_backbone"
    )

    def read(self, path: Path, settings: DataSettings, rows: int | None) -> Iterator[Source] | None:
        if path.is_dir():
            return iter([read_ogb(path)]) if is_ogb(path) else None
        if not is_sdf(path):
            return None
        encoding = settings.encoding
        return map(_read_once, sdf_chunks(path, rows, encoding)) if rows else iter([read_sdf(path, encoding)])

    def find_columns(self, frame: pd.DataFrame) -> list[str]:
        return find_smiles_columns(frame)

    def store(self, frame: pd.DataFrame, column: str, table: Path | None, cache: bool) -> MoleculeStore:
        return MoleculeStore(frame[column], cache)

    def from_values(self, values: Any) -> Source:
        return _read_once(pd.DataFrame({"smiles": list(values)}))

    def store_for(self, source: Source, preparation: dict[str, Any]) -> Any:
        if preparation.get("standardize") and isinstance(source.store, MoleculeStore):
            return StandardizedStore(source.store)
        return source.store

    def derive_columns(self, source: Source, settings: DataSettings) -> DataSettings:
        if settings.standardize:
            if not isinstance(source.store, MoleculeStore) or isinstance(source.store, StoredGraphs):
                raise InputError("--standardize needs a table of SMILES; an OGB folder has stored graphs.")
            source.store = StandardizedStore(source.store)
        factors = settings.factors or list(settings.smarts)
        source.frame = with_substructures(source, [*factors, *(settings.targets or [])], settings.smarts)
        return settings.model_copy(update={"factors": factors})

    def anticipate(self, store: MoleculeStore, given: Given) -> None:
        if not isinstance(store, StoredGraphs):
            model = given.get("model") or _default_model(given)
            by_scaffold = not given.keys() & {"split", "factors"} and "scaffold" in given.get(
                "rule", "scaffold"
            )
            needed = needed_by(ESTIMATORS[model].preparation({}))
            store.prepare("identity", "parent", "fingerprint", *needed, *["scaffold"] * by_scaffold)

    def readable(self, source: Source, settings: DataSettings) -> NDArray[np.bool_]:
        return readable_rows(source, settings.strict)

    def notes(
        self, store: MoleculeStore, labels: NDArray[np.float64], readable: NDArray[np.bool_]
    ) -> list[str]:
        return unusual_rows(store, labels, readable)

    def replicates(self, store: MoleculeStore) -> NDArray[np.int64] | None:
        return None if isinstance(store, StoredGraphs) else store.identities(np.arange(len(store)))

    def copy_is(self, dataset: Dataset) -> str:
        return "the same molecule, perhaps in another spelling or as a salt"

    def checksums(self, store: MoleculeStore) -> dict[str, str]:
        store = getattr(store, "written", store)  # a split holds with --standardize and without
        return {"smiles": digest("\n".join(store.texts).encode(errors="replace"))}

    def default_rule(self, dataset: Dataset) -> str:
        return "orthotopic" if dataset.factors else "official" if dataset.source.official else "scaffold"

    def recipe(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        has_fingerprints = with_structures(dataset.source.store) is not None
        model = _default_model(given) if has_fingerprints else "monolithic"
        own_code = ":" in given.get("backbone", "")
        return RECIPE | {"model": model} | ({} if own_code else SMALL_GRAPHS)

    def preset(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        return presets.for_molecules(dataset.source.preset or "", given)

    def default_steps(self, batches: int) -> int:
        """35 epochs of 500 rows, 10 of 6,000, and 4 from 40,000 on."""
        return max(round(100 * batches**0.5), 4 * batches)

    def rivals(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        networks = [{"model": "monolithic", "method": method} for method in ("baseline", "sem-il")]
        return [{"model": "forest"}, *networks, {"model": "ensemble"}]

    def example(self, preparation: dict[str, Any]) -> Inputs:
        """Two molecules of two atoms each."""
        atoms = Packed(np.zeros(4, ATOM), np.array([0, 2, 4]))
        return GraphInputs(atoms, Packed(np.array([[0, 1, 0]] * 2, BOND.base), np.arange(3)), np.arange(2))

    def prepare(self, store: MoleculeStore, preparation: dict[str, Any]) -> None:
        if store.has_structures:
            store.prepare(*needed_by(preparation), "fingerprint")

    def vectors(self, batch: Any) -> Any:
        return batch.vectors

    def remember(self, store: MoleculeStore, rows: Rows) -> dict[str, NDArray]:
        return remember(store, rows) if store.has_structures else {}

    def familiarity(self, store: MoleculeStore, rows: Rows, memory: dict[str, NDArray]) -> dict[str, NDArray]:
        return compare(store, rows, memory) if memory else {}

    def pictures(self, store: MoleculeStore, rows: Rows, preparation: dict[str, Any]) -> list[str] | None:
        return (
            [data_uri(store.drawing(row).encode(), "svg+xml") for row in rows]
            if store.has_structures
            else None
        )


def _default_model(given: Given) -> str:
    return "monolithic" if names_a_network(given) or given.get("preset") else "ensemble"


def _read_once(frame: pd.DataFrame) -> Source:
    return Source("the table", frame, MoleculeStore(frame["smiles"], cache=False), {"input": "smiles"})
