"""`--labelled`: plans with labels typed in, or any other tables of further training rows."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.dataset import Dataset, Target
from recombine.core.errors import InputError, listed, log, unknown
from recombine.core.kind import InputKind
from recombine.core.settings import DataSettings
from recombine.core.store import Rows, Store
from recombine.data import read_source
from recombine.data.labels.levels import match_levels
from recombine.data.sources import stream_source, table_source
from recombine.data.tables import read_table
from recombine.data.tables.cells import bare, distinct, spell, to_numbers
from recombine.splits.storage import row_numbers

# In a plan: where its pool is; and, where no column holds the input, a hash of that.
POOL, KEY = "pool", "key"
OURS, GLANCE = {"row", "reason", POOL, KEY}, 8192


class StoreRows(NamedTuple):
    store: Store
    rows: Rows


def keys(store: Store, rows: Rows) -> np.ndarray:
    """Begun with a letter, so that no spreadsheet takes one for a number."""
    return np.array([f"k{identity % 2**40:010x}" for identity in store.identities(rows).tolist()], object)


def labelled_files(pattern: str) -> list[Path]:
    path = Path(pattern)
    if not (files := [path] if path.exists() else sorted(path.parent.glob(path.name))):
        raise InputError(f"There is no file {pattern} for --labelled. Check the path.")
    return files


def labelled_rows(
    pattern: str, targets: Sequence[str], kind: InputKind, preparation: dict[str, Any], usual: str | None
) -> Iterator[tuple[pd.DataFrame, StoreRows]]:
    """Of each file, the lines in which some target is filled in, and their inputs."""
    files, blank = labelled_files(pattern), 0
    for path in files:
        plan = read_table(path)
        ours = OURS - {*plan, *map(bare, targets)} if {POOL, "row"} <= set(map(bare, plan)) else ()
        plan = plan.rename(columns={name: bare(name) for name in plan if bare(name) in ours})
        filled = np.zeros(len(plan), bool)
        for name in (name for name in plan if bare(name) in map(bare, targets)):
            codes, spellings = distinct(plan[name])
            filled |= np.array(list(map(bool, spellings)))[codes]
        if not filled.any():  # among several, it is the next round's plan
            if (blank := blank + 1) == len(files):
                raise InputError(f"{path} has no labels yet. Type them into its column {listed(targets)}.")
            log.warning(f"{path.name} has no labels yet, and is passed over.")
            continue
        store, rows = inputs_of(
            plan.drop(columns=[*targets], errors="ignore"), path, kind, preparation, usual
        )
        if problems := store.problems(rows[filled]):
            raise InputError(f"Some inputs of {path} cannot be read: {listed(problems.values(), 3)}.")
        yield plan[filled], StoreRows(store, rows[filled])


def inputs_of(
    plan: pd.DataFrame, path: Path, kind: InputKind, preparation: dict[str, Any], usual: str | None
) -> StoreRows:
    """A plan's file names count from its pool. Inputs that no cell holds are found there by their `row`.

    `usual` is the run's column of inputs.
    """
    pool, inputs, rows = _pool_of(plan, path), kind.input_columns(preparation), np.arange(len(plan))
    if by_row := pool != path and KEY in plan:
        source, rows = read_source(DataSettings(data=str(pool))), row_numbers(plan, path)
    else:
        if (
            pool != path and kind.repeats_input and not inputs
        ):  # a few picks may be too few to tell their column by
            whole = next(stream_source(DataSettings(data=str(pool)), GLANCE, usual))
            usual = whole.defaults.get("input")
        column = next((name for name in (f"input_{usual}", usual) if name in plan), None)
        source = table_source(plan, pool, column, False, bool(inputs))
    store = kind.store_for(source, preparation)
    if store is None or store.modality != kind.name:
        raise InputError(f"{path} holds no {kind.plural}.")
    if by_row and (rows.max() >= len(source.frame) or (keys(store, rows) != plan[KEY]).any()):
        raise InputError(
            f"{pool} has changed since {path} was planned, so its rows are no longer those labelled."
        )
    return StoreRows(store, rows)


def _pool_of(plan: pd.DataFrame, path: Path) -> Path:
    """Of a table that is no plan, its own path."""
    places = sorted(set(map(spell, plan[POOL])) - {""}) if {POOL, "row"} <= set(plan) else []
    if not places or not ("reason" in plan or (path.parent / places[0]).exists()):
        return path
    if len(places) > 1:
        raise InputError(f"{path} joins plans of several pools: {listed(places)}. Keep each in its own file.")
    if not (pool := path.parent / places[0]).exists():
        raise InputError(
            f"{path} was planned on {pool}, which is gone. Put its new place in the column {POOL!r}."
        )
    return pool


def read_labels(lines: pd.DataFrame, dataset: Dataset, binned: Collection[str]) -> tuple[NDArray, NDArray]:
    """The lines' labels [rows, targets] and levels [rows, factors], as the data set holds its own."""
    columns = {bare(name): name for name in lines}

    def positions(name: str, levels: Sequence[str]) -> NDArray:
        if bare(name) not in columns:
            return np.full(len(lines), -1)
        found = match_levels(cells := lines[columns[bare(name)]], levels)
        if (found < -1).any() and name not in binned:
            error = unknown(f"{name!r} in a --labelled table:", spell(cells[found < -1].iloc[0]), levels)
            raise InputError(f"{error} A new level belongs in {dataset.source.name} itself.")
        return found.clip(-1)

    def labels(target: Target) -> NDArray:
        if bare(target.name) in columns and target.kind == "number":
            return target.from_units(to_numbers(lines, columns[bare(target.name)]))
        found = positions(target.name, target.levels)
        return np.where(found < 0, np.nan, found)

    codes = np.array([positions(factor.name, factor.levels) for factor in dataset.factors], np.int32)
    return np.column_stack(list(map(labels, dataset.targets))), codes.reshape(-1, len(lines)).T
