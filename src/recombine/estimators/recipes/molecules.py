"""The defaults for molecules."""

from typing import Any

import numpy as np

from recombine.core.dataset import Dataset
from recombine.core.kind import Given
from recombine.core.registry import ESTIMATORS
from recombine.core.settings import presets
from recombine.core.settings.layers import names_a_network
from recombine.core.store import Inputs
from recombine.data.inputs.molecules.graphs import ATOM, BOND, GraphInputs
from recombine.data.inputs.molecules.ogb import StoredGraphs
from recombine.data.inputs.molecules.packed import Packed
from recombine.data.inputs.molecules.store import MoleculeStore, needed_by, with_structures
from recombine.estimators.recipes.base import Recipe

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


def _default_model(given: Given) -> str:
    return "monolithic" if names_a_network(given) or given.get("preset") else "ensemble"


class MoleculeRecipe(Recipe):
    def model(self, dataset: Dataset, given: Given) -> str:
        return _default_model(given) if with_structures(dataset.source.store) else "monolithic"

    def network(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        own_code = ":" in given.get("backbone", "")
        return RECIPE | ({} if own_code else SMALL_GRAPHS)

    def preset(self, dataset: Dataset, given: Given) -> dict[str, Any]:
        return presets.for_molecules(dataset.source.preset or "", given)

    def steps(self, batches: int) -> int:
        """35 epochs of 500 rows, 10 of 6,000, and 4 from 40,000 on."""
        return max(round(100 * batches**0.5), 4 * batches)

    def baselines(self, dataset: Dataset, given: Given) -> list[dict[str, Any]]:
        networks = [{"model": "monolithic", "method": method} for method in ("baseline", "sem-il")]
        return [{"model": "forest"}, *networks, {"model": "ensemble"}]

    def early_model(self, preparation: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        return 2500, {"model": "forest", "trees": 100}

    def example(self, preparation: dict[str, Any]) -> Inputs:
        """Two molecules of two atoms each."""
        atoms = Packed(np.zeros(4, ATOM), np.array([0, 2, 4]))
        return GraphInputs(atoms, Packed(np.array([[0, 1, 0]] * 2, BOND.base), np.arange(3)), np.arange(2))

    def prefetch(self, store: MoleculeStore, given: Given) -> None:
        if not isinstance(store, StoredGraphs):
            model = given.get("model") or _default_model(given)
            by_scaffold = not given.keys() & {"split", "factors"} and "scaffold" in given.get(
                "rule", "scaffold"
            )
            needed = needed_by(ESTIMATORS[model].preparation({}))
            store.prepare("identity", "parent", "fingerprint", *needed, *["scaffold"] * by_scaffold)
