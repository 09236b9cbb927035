"""A model's scores on a split, with what it takes to read them: intervals, the trivial score, the counts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.dataset import Dataset
from recombine.core.files import read_json, remove, write_json
from recombine.core.store import Rows
from recombine.data.tables import write_table
from recombine.scoring.additive import additive_scores
from recombine.scoring.bootstrap import Bootstrap, Resampled
from recombine.scoring.censored import with_censoring
from recombine.scoring.groups import group_measure, group_scores, in_group
from recombine.scoring.measures import Measures, Values, correct, criterion, headline, measure
from recombine.scoring.novelty import NAMES, seen_in
from recombine.scoring.shortcuts import shortcut
from recombine.scoring.statistics import RunScore, estimate
from recombine.splits.grid import combination_ids
from recombine.splits.sets import new_member_counts
from recombine.splits.split import Split
from recombine.splits.units import held_out_units

SCORED = ("valid", "valid-ood", "test")
RESAMPLES_FILE, GROUPS_FILE = "resamples.json", "groups.csv"
MOST_CLASSES = 20
# Higher orders are scored together.
MOST_ORDERS = 8
FEW_GROUPS, FEWEST_ROWS = 8, 5


@dataclass(frozen=True)
class Scorecard:
    """`metrics` goes into metrics.json. `resamples` holds, by results column, what lets runs be compared."""

    metrics: dict[str, Any]
    resamples: dict[str, Resampled]
    # For each scored part, a line for each combination of the factors.
    groups: list[pd.DataFrame]

    def store(self, folder: Path) -> None:
        """All but the metrics, which the caller adds to."""
        if self.groups:
            write_table(pd.concat(self.groups), folder / GROUPS_FILE)
        else:
            remove(folder / GROUPS_FILE)
        write_json(folder / RESAMPLES_FILE, {name: each.stored() for name, each in self.resamples.items()})


def read_resamples(folder: Path) -> dict[str, Resampled]:
    """A run may have stored none."""
    path = folder / RESAMPLES_FILE
    return {name: Resampled.read(each) for name, each in read_json(path).items()} if path.exists() else {}


def scorecard(
    dataset: Dataset, split: Split, predicted: Values, by: str | None = None, places: Rows | None = None
) -> Scorecard:
    """`predicted` [rows, targets] has a line for every row of the table. `by` names a column of groups.

    Resamples go by the rows' numbers, or by their `places` in an order that several tables share.
    """
    targets, train = dataset.targets, split.rows("train")
    trivial = _trivial_answer(dataset, train if len(train) else split.rows("test"))
    scores: dict[str, Measures] = {}
    beside: dict[str, dict[str, Any]] = {"intervals": {}, "trivial": {}, "units": {}}
    beside["balance"] = {"train": _balance(dataset, train)} if len(train) else {}
    resamples, groups, test = {}, [], split.rows("test")
    if found := shortcut(dataset, train if len(train) else test, test, predicted):
        beside["shortcut"] = found
    for part in SCORED:
        rows, key = split.rows(part), part.replace("-", "_")
        if part != "test" and np.isnan(predicted[rows]).all():  # predictions for the test rows are enough
            rows = rows[:0]
        labels, censored = dataset.labels[rows], dataset.censored_at(rows)
        if len(rows) or part != "valid-ood":
            scores[key] = with_censoring(measure, targets, labels, predicted[rows], censored)
        if not len(rows):
            continue
        noun, units = held_out_units(dataset, split, part, by)
        if places is not None:
            units = pd.Series(places[rows]).groupby(units).transform("min").to_numpy()
        bootstrap = Bootstrap(rows if places is None else places[rows], units)
        resampled = with_censoring(bootstrap, targets, labels, predicted[rows], censored)
        beside["intervals"][key] = intervals(scores[key], resampled)
        if len(targets) == 1 and {"mse", "rmse"} <= (ends := beside["intervals"][key]).keys():
            ends["rmse"] = np.sqrt(ends["mse"]).tolist()  # so that one error has one interval
        beside["trivial"][key] = with_censoring(
            measure, targets, labels, np.broadcast_to(trivial, labels.shape), censored
        )
        beside["units"][key] = {"unit": noun, "count": len(np.unique(units))}
        if len(dataset.factors) > 1:
            beside["units"][key]["combinations"] = (
                int(combination_ids(dataset.codes[rows[dataset.usable[rows]]]).max(initial=-1)) + 1
            )
        beside["balance"][key] = _balance(dataset, rows)
        if dataset.factors and len(table := group_scores(dataset, part, rows, predicted)):
            groups.append(table)
            _, *levels, count, score, low, high = table.iloc[0]
            scores[key]["worst_group"] = float(score)
            beside["intervals"][key]["worst_group"] = [float(low), float(high)]
            beside["units"][key]["worst_group"] = {
                "levels": {factor.name: level for factor, level in zip(dataset.factors, levels, strict=True)},
                "rows": int(count),
                "measure": group_measure(dataset),
            }
            # Of many small groups, one is all wrong under any model.
            if found and (len(table) <= FEW_GROUPS or table["rows"].min() >= FEWEST_ROWS):
                right = ~(correct(targets, labels, predicted[rows]) == 0).any(axis=1)
                hits = np.where(in_group(dataset, rows, levels), right, np.nan)
                resamples[f"{key}_worst_group"], found["leads"] = bootstrap.share(hits), True
                # As the headline, the same interval as a study of this one run would give it.
                beside["intervals"][key] |= intervals(
                    scores[key], {"worst_group": resamples[f"{key}_worst_group"]}
                )
            elif found:
                found["leads"] = False
        for name in {headline(scores[key]), criterion(scores[key])} & resampled.keys():
            resamples[f"{key}_{name}"] = resampled[name]
    if dataset.factors and len(train):
        beside["novelty"] = _by_novelty(dataset, train, split.rows("test"), predicted)
    if additive := additive_scores(dataset, train, test := split.rows("test"), predicted):
        beside["additive"] = additive
    if members := dataset.members:
        beside["order"] = _by_count(dataset, test, members.orders[test], MOST_ORDERS, predicted)
        beside["new_members"] = _by_count(
            dataset, test, new_member_counts(members, train, test), 2, predicted
        )
    return Scorecard(scores | beside, dict(sorted(resamples.items())), groups)


def _by_novelty(dataset: Dataset, train: Rows, test: Rows, predicted: Values) -> dict[str, Measures]:
    """The test's measures, apart for seen combinations, new ones of seen levels, and new levels."""
    test = test[dataset.usable[test]]
    names = NAMES[seen_in(dataset, dataset.slots[train]).novelty(dataset.slots[test])]
    return {
        name: with_censoring(
            measure, dataset.targets, dataset.labels[rows], predicted[rows], dataset.censored_at(rows)
        )
        for name in dict.fromkeys(NAMES)
        if len(rows := test[names == name])
    }


def count_names(counts: Rows, most: int = MOST_ORDERS) -> dict[str, NDArray[np.bool_]]:
    """The rows of each count, by its name: 1, 2, and at last such as 8+."""
    return {
        f"{count}{'+' * bool(count == most < counts.max())}": counts.clip(max=most) == count
        for count in np.unique(counts.clip(max=most)).tolist()
    }


def _by_count(
    dataset: Dataset, test: Rows, counts: Rows, most: int, predicted: Values
) -> dict[str, Measures]:
    parts = {name: test[chosen] for name, chosen in count_names(counts, most).items()}
    return {
        name: with_censoring(
            measure, dataset.targets, dataset.labels[rows], predicted[rows], dataset.censored_at(rows)
        )
        for name, rows in parts.items()
    }


def intervals(scores: Measures, resampled: dict[str, Any]) -> dict[str, Any]:
    """`[low, high]` in the place of each score."""
    found: dict[str, Any] = {}
    for name, each in resampled.items():
        if isinstance(each, dict):
            found[name] = intervals(scores[name], each)
        else:
            interval = estimate({(0, 0): RunScore(scores[name], each)}, name)
            found[name] = [interval.low, interval.high]
    return found


def _trivial_answer(dataset: Dataset, rows: Rows) -> Values:
    """For each target the commonest class, else the mean: the best answer that ignores the input."""
    answers = []
    for target, labels in zip(dataset.targets, dataset.labels[rows].T, strict=True):
        known = labels[~np.isnan(labels)] if np.isfinite(labels).any() else np.zeros(1)
        answers.append(np.bincount(known.astype(int)).argmax() if target.kind == "class" else known.mean())
    return np.array(answers, float)


def _balance(dataset: Dataset, rows: Rows) -> dict[str, dict[str, int]]:
    """By target, the rows of each class; of many, the commonest."""
    balance = {}
    for target, labels in zip(dataset.targets, dataset.labels[rows].T, strict=True):
        if target.kind != "number":
            counts = np.bincount(labels[~np.isnan(labels)].astype(int), minlength=len(target.levels))
            kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASSES])
            balance[target.name] = {target.levels[level]: int(counts[level]) for level in kept}
    return balance
