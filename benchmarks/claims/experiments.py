"""The studies behind the claims, at each size, and the arms that their runs fall into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.claims import measures

STUDIES = Path(__file__).parents[2] / "studies"
SIZES = ("quick", "manual", "published")
MOLECULES = "molecules.csv"  # made up for the quick size, under --out
Given = dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    """`studies/claims/NAME.toml`, and what stands in for it at the other sizes.

    A run belongs to the first of `arms` whose settings it has. `quick` overrules the file's settings. The published
    size takes those runs of `studies/published/PUBLISHED.toml` that match `where`.
    """

    name: str
    measure: Callable[[pd.DataFrame], pd.DataFrame]
    arms: dict[str, Given]
    quick: Given
    published: str | None = None
    where: Given = field(default_factory=dict)

    def file(self, size: str) -> Path | None:
        if size != "published":
            return STUDIES / "claims" / f"{self.name}.toml"
        return STUDIES / "published" / f"{self.published}.toml" if self.published else None

    def flags(self, size: str, out: Path) -> Given:
        if size != "quick":
            return {}
        made_up = {"data": str(out / MOLECULES)} if self.quick["data"] == MOLECULES else {}
        return self.quick | made_up | {"seed": 0, "split_seed": 0}

    def figures(self, results: pd.DataFrame, size: str) -> pd.DataFrame:
        """A line for each finished run of an arm."""
        runs = results[_has(results, {"status": "done"} | (self.where if size == "published" else {}))]
        arm = pd.Series(None, runs.index, object)
        for name, given in self.arms.items():
            arm[arm.isna() & _has(runs, given)] = name
        runs = runs.assign(arm=pd.Categorical(arm, list(self.arms))).dropna(subset="arm")
        costs = runs[["arm", "seed", "parameters", "steps", "cpu_seconds"]]
        return costs.join(self.measure(runs)).sort_values(["arm", "seed"]).round({"cpu_seconds": 0}).round(3)


def _has(runs: pd.DataFrame, given: Given) -> pd.Series:
    return runs.reindex(columns=list(given)).eq(pd.Series(given, dtype=object)).all(axis=1)


def _each(setting: str, *values: str) -> dict[str, Given]:
    return {value: {setting: value} for value in values}


WIRINGS = _each("model", "monolithic", "ain", "separate", "factored")
METHODS = {"argmax": {"imitation_labels": "argmax"}} | _each(
    "method", "baseline", "baseline-plus", "beta-vae", "given-g", "il", "sem", "sem-il"
)
RUNGS = {f"c={c}, nested": {"c": c, "ladder": "fixed"} for c in (2, 3)} | {
    f"c={c}": {"c": c, "rule": "orthotopic"} for c in range(4)
}
TINY_SCENES = {"data": "sprites", "max_rows": 400, "image_size": 16, "width": 4, "steps": 4, "batch_size": 16}
TINY_TASK = {"max_rows": 400, "width": 4, "generations": 2, "head_epochs": 0, "imitation_steps": 2}
TINY_GRAPHS = {"data": MOLECULES, "width": 8, "depth": 2, "groups": 4, "batch_size": 256}

EXPERIMENTS = [
    Experiment(
        "cars3d",
        measures.attributes,
        WIRINGS,
        {"data": "rooms", "factors": "floor,wall,shape", "max_rows": 200, "image_size": 16, "steps": 2},
        "wirings",
        {"data": "cars3d"},
    ),
    Experiment("wirings", measures.attributes, WIRINGS, TINY_SCENES, "wirings", {"data": "dsprites"}),
    Experiment(
        "ladder",
        measures.ladder,
        RUNGS | _each("rule", "random"),
        TINY_SCENES,
        "orthotopic",
        {"data": "dsprites", "backbone": "resnet18", "model": "monolithic"},
    ),
    Experiment(
        "adamw",
        measures.regression,
        {"tuned baseline": {"method": "baseline", "lr": 0.03}} | METHODS,
        TINY_TASK | {"data": "sprites", "steps": 8},
    ),
    Experiment(
        "sgd",
        measures.regression,
        METHODS,
        TINY_TASK | {"data": "sprites", "steps": 8},
        "tasks-and-ablations",
        {"task": "linear"},
    ),
    Experiment("rooms", measures.regression, METHODS, TINY_TASK | {"data": "rooms", "steps": 8}),
    Experiment(
        "molhiv",
        measures.activity,
        {"baseline, longer": {"interaction_epochs": 90}} | METHODS,
        TINY_GRAPHS | {"targets": "active", "rule": "random", "imitation_steps": 2},
        "molecules",
        {"data": "molhiv", "backbone": "gcn", "rule": "official"},
    ),
    Experiment(
        "gap",
        measures.absolute_error,
        {"baseline, longer": {"interaction_epochs": 80}} | METHODS,
        TINY_GRAPHS,
        "molecules",
        {"data": "pcqm4mv2", "backbone": "gin"},
    ),
]
