"""From a study's finished runs to the figures that are kept. `score` is what most claims are about."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import recombine
from recombine.core.files import read_json


def attributes(runs: pd.DataFrame) -> pd.DataFrame:
    """In percent: exact match on unseen and on seen combinations, each attribute, and the validation curve."""
    accuracies = runs.filter(regex="^test_accuracy_").dropna(axis=1, how="all")
    curves = [
        " ".join(f"{100 * line['valid']['exact_match']:.0f}" for line in _validations(folder))
        for folder in runs["folder"]
    ]
    scores = pd.DataFrame({"score": runs["test_exact_match"], "seen": runs["valid_exact_match"]})
    each = accuracies.rename(columns=lambda name: name.split("_", 2)[2])
    return (100 * scores.join([_interval(runs, "exact_match"), each])).assign(curve=curves)


def ladder(runs: pd.DataFrame) -> pd.DataFrame:
    """Also what each rung trains on, and the nested rungs' scores on the combinations that they all test."""
    parts = [pd.read_csv(Path(folder) / "split.csv")["part"] for folder in runs["folder"]]
    groups = {index: _test_groups(folder) for index, folder in runs["folder"].items()}
    nested = runs.index[runs["arm"].isin(["c=1", "c=2, nested", "c=3, nested"])]
    common = min((groups[index].index for index in nested), key=len, default=[])
    corner = {
        index: 100 * np.average(tested["score"], weights=tested["rows"])
        for index in nested
        if len(tested := groups[index].loc[groups[index].index.intersection(common)])
    }
    figures = attributes(runs).drop(columns="curve")
    return figures.assign(
        train_rows=[(part == "train").sum() for part in parts],
        test_combinations=[len(each) for each in groups.values()],
        corner=pd.Series(corner, dtype=float),
    )


def regression(runs: pd.DataFrame) -> pd.DataFrame:
    """MSE x 1000, and the topographic similarity of the last generation's code."""
    figures = pd.DataFrame({"score": 1000 * runs["test_mse"], "seen": 1000 * runs["valid_mse"]})
    for index, folder in runs.loc[runs["arm"].isin(["sem", "sem-il"]), "folder"].items():
        figures.loc[index, "similarity"] = _inspection(folder)["topography"]["by_generation"][-1]
    return figures


def activity(runs: pd.DataFrame) -> pd.DataFrame:
    """ROC-AUC in percent: of the task, and the mean of the ten substructure probes."""
    probes = [_inspection(folder)["probing"]["mean"] for folder in runs["folder"]]
    scores = pd.DataFrame({"score": runs["test_roc_auc"], "seen": runs["valid_roc_auc"], "probes": probes})
    return 100 * scores.join(_interval(runs, "roc_auc"))


def absolute_error(runs: pd.DataFrame) -> pd.DataFrame:
    """MAE x 1000. PCQM4Mv2's test has no labels, so there it is validation's."""
    errors = runs.reindex(columns=["test_mae", "valid_mae"])
    return 1000 * pd.DataFrame(
        {"score": errors["test_mae"].fillna(errors["valid_mae"]), "seen": errors["valid_mae"]}
    )


def made_up_molecules() -> pd.DataFrame:
    """Rings with two substituents, for the quick size."""
    rings = ["c1ccc({})cc1", "c1ccc({})nc1", "C1CCC({})CC1", "c1ccc2cc({})ccc2c1"]
    ends = ["C", "N", "O", "F", "OC", "C(C)=O", "CC", "Cl"]
    table = pd.DataFrame(
        {"smiles": [first + ring.format(end) for first, ring, end in product("CNOF", rings, ends)]}
    )
    return table.assign(
        active=table["smiles"].str.contains("N").astype(int), gap=table["smiles"].str.len() / 100
    )


def _interval(runs: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The test's 95% interval, which is all the spread that a lone seed has."""
    ends = [recombine.Run(folder).metrics["intervals"]["test"][measure] for folder in runs["folder"]]
    return pd.DataFrame(ends, runs.index, ["score_low", "score_high"], float)


def _validations(folder: str) -> list[dict]:
    return [line for line in recombine.Run(folder).history if "valid" in line]


def _test_groups(folder: str) -> pd.DataFrame:
    groups = pd.read_csv(Path(folder) / "groups.csv").query("part == 'test'")
    return groups.set_index(recombine.Run(folder).settings["factors"])


def _inspection(folder: str) -> dict:
    stored = Path(folder) / "inspection.json"
    return read_json(stored) if stored.exists() else recombine.inspect(folder)
