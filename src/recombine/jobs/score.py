"""`score`: anyone's predictions against a table and a split."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from recombine.core import Dataset, Rows, Source, Target
from recombine.errors import InputError, listed, log
from recombine.files import PathLike, write_json
from recombine.jobs.arguments import split_file
from recombine.jobs.folders import refuse_strangers
from recombine.jobs.resolve import Data, open_table
from recombine.jobs.split import store_split
from recombine.keywords import in_keywords
from recombine.labels.levels import match_levels
from recombine.labels.targets import as_answers
from recombine.scoring.measures import Measures, measure
from recombine.scoring.predictions import Prediction
from recombine.settings.typed import TableKeywords
from recombine.splits.rules import make_split
from recombine.splits.split import Split
from recombine.splits.storage import row_numbers
from recombine.tables import as_table, find_column, place, read_table, to_numbers
from recombine.tables.cells import spell

PREDICTED = re.compile(r"pred[ _-](.+)", re.IGNORECASE | re.DOTALL)
MOST_MOVED = 0.05  # standardizing SMILES may turn a few into their duplicates
SCORED = ("valid", "valid-ood", "test")


@in_keywords
def score(
    data: Data | None = None,
    *,
    split: PathLike | Split,
    predictions: Data,
    out: PathLike | None = None,
    config: PathLike | None = None,
    **settings: Unpack[TableKeywords],
) -> dict[str, Measures]:
    """Score anyone's predictions.

    Args:
        data: The labels: a DataFrame, a path, or a set's name.
        split: A `Split`, or a table with the columns `row` and `part`.
        predictions: A table with the columns `row` and `pred_<target>`, and a line for every row that is scored.
        out: A folder for the scores and a page, which `report` can set beside runs.
        config: A TOML file of settings. Keywords win over it.
        **settings: What the columns mean.

    Returns:
        The measures on `valid` and on `test`.

    Example:
        recombine.score(table, split=split, predictions=run.predict(table))["test"]
    """
    if isinstance(predictions, str | os.PathLike):
        name, frame = str(predictions), read_table(predictions)
    else:
        name, frame = "The predictions", as_table(predictions)
    targets = [found[1] for column in frame if (found := PREDICTED.fullmatch(column))]
    if not targets:
        raise InputError(
            f"{name} has no column named pred_<target>; its columns are {listed(frame.columns)}."
        )
    try:
        with split_file(split) as path:
            dataset, chosen = open_table(data, config, {"targets": targets, "split": path} | _given(settings))
            made = make_split(dataset, chosen)
    except InputError as error:
        if settings.get("targets") or not any(
            f"Unknown column {target!r}" in str(error) for target in targets
        ):
            raise
        raise InputError(
            f"{error} Each pred_ column of {name} names a target; to score fewer, use --targets."
        ) from None
    predicted = _align(frame, name, dataset, made)
    measures = measure_parts(dataset, made, predicted)
    factors, scored = ({column.name for column in group} for group in (dataset.factors, dataset.targets))
    if factors & scored and factors - scored:
        log.warning(
            f"There are no predictions of {listed(sorted(factors - scored))}, so exact match leaves that out."
        )
    if out is not None:
        from recombine.jobs.report import report
        from recombine.page.evidence import gather

        folder, store = Path(out), dataset.source.store
        if (folder / "config.toml").exists() or (folder / "results.csv").exists():
            raise InputError(f"{folder} holds a run or a study. Choose another --out.")
        if not (folder / "evidence.json").exists():  # else an earlier score is there, which this one replaces
            refuse_strangers(folder, chosen.split)
        preparation = store.preparation(chosen, made.rows("train")) if store else None
        write_json(folder / "evidence.json", gather(dataset, made, predicted, preparation=preparation))
        store_split(folder / "split.csv", made, dataset, chosen)
        write_json(folder / "metrics.json", measures)
        report(folder)
    return measures


def measure_parts(dataset: Dataset, split: Split, predictions: Prediction) -> dict[str, Measures]:
    return {
        part.replace("-", "_"): measure(dataset.targets, dataset.labels[rows], predictions.values[rows])
        for part in SCORED
        if len(rows := split.rows(part)) or part != "valid-ood"
    }


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _align(frame: pd.DataFrame, name: object, dataset: Dataset, split: Split) -> Prediction:
    """The predictions in the table's row order. A row that is scored must have them."""
    rows = row_numbers(frame, name)
    if rows.max(initial=0) >= len(dataset):
        raise InputError(
            f"{name} go up to row {rows.max():,}, but {dataset.source.name} has {len(dataset):,} rows, counted from 0."
        )
    _refuse_other_order(frame, rows, name, dataset.source)
    values = np.full(dataset.labels.shape, np.nan)
    for position, target in enumerate(dataset.targets):
        values[rows, position] = _values(frame, find_column(frame, f"pred_{target.name}"), target)
    scored = np.concatenate([split.rows(part) for part in SCORED])
    lacking = scored[(np.isnan(values[scored]) & ~np.isnan(dataset.labels[scored])).any(axis=1)]
    if len(lacking):
        raise InputError(
            f"{name}: {len(lacking):,} of the {len(scored):,} validation and test rows have no prediction "
            f"(rows {listed(np.sort(lacking))}). Leaving hard rows out would flatter the score."
        )
    return Prediction(values)


def _refuse_other_order(frame: pd.DataFrame, rows: Rows, name: object, source: Source) -> None:
    """Predictions that carry the inputs, or identifiers, show whether `row` counts the data's own rows."""
    for column in [column for column in frame if column in source.frame and column != "row"]:
        if column == source.defaults.get("input") or source.frame[column].nunique() == len(source.frame):
            theirs, ours = (table[column].map(spell) for table in (frame, source.frame))
            # A cell that is only spelt differently is found nowhere else.
            moved = (theirs.to_numpy() != ours.to_numpy()[rows]) & theirs.isin(ours).to_numpy()
            if moved.mean() > MOST_MOVED:
                at = int(moved.argmax())
                raise InputError(
                    f"{name}: row {rows[at]} has the {column} {theirs.iloc[at][:60]!r}, but in {source.name} it has "
                    f"{ours.iloc[rows[at]][:60]!r}; {moved.sum():,} of {len(rows):,} rows differ so. `row` must count "
                    "the rows of that table: predict all of it, in its own order. "
                    f"If the two columns called {column} are unrelated, rename one."
                )


def _values(frame: pd.DataFrame, column: str, target: Target) -> np.ndarray:
    if target.kind == "number":
        return to_numbers(frame, column)
    levels = match_levels(frame[column], target.levels)
    strange = levels < -1
    if target.kind == "binary" and strange.any():
        if (answers := as_answers(frame[column], target)) is not None:
            return answers
        return to_numbers(frame, column, "Give a probability, or one of the target's two labels.")
    if target.kind == "binary" and target.levels[1] == "0":
        raise InputError(
            f"{column!r} holds only zeros and ones, and with --positive {target.name}=0 those mean the opposite as "
            "labels and as probabilities. Give probabilities of the label 0, such as 0.01 and 0.99."
        )
    if strange.any():
        row = int(strange.argmax())
        raise InputError(
            f"{place(frame, row)}: {frame[column].iloc[row]!r} in {column!r} is not a level of {target.name}. "
            f"Its levels are {listed(target.levels)}."
        )
    return np.where(levels < 0, np.nan, levels)
