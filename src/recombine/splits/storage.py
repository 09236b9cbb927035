"""split.csv, and the split.json beside it that says how it was made."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.data.dataset import Dataset
from recombine.data.tables import find_column, place, read_table, write_table
from recombine.errors import InputError, listed, unknown
from recombine.files import digest, read_json, write_json
from recombine.splits.split import PARTS, Split

SPELLINGS = {part: code for code, part in enumerate(PARTS)} | {
    "val": PARTS.index("valid"),
    "validation": PARTS.index("valid"),
    "valid_ood": PARTS.index("valid-ood"),
}


def write_split(path: Path, split: Split, dataset: Dataset, settings: dict[str, Any]) -> None:
    parts = pd.Categorical.from_codes(split.parts, pd.Index(PARTS))
    write_table(pd.DataFrame({"row": np.arange(len(parts)), "part": parts}), path)
    write_json(
        path.with_suffix(".json"),
        {
            "rule": split.rule,
            "details": split.details,
            "counts": split.counts,
            "notes": [*dataset.notes, *split.notes],
            "settings": settings,
            "fingerprint": fingerprint(dataset),
        },
    )


def read_record(path: Path) -> dict[str, Any]:
    """How the split at `path` was made, or nothing where the CSV stands alone."""
    beside = path.with_suffix(".json")
    return read_json(beside) if beside.is_file() and b'"fingerprint"' in beside.read_bytes() else {}


def read_split(path: Path, dataset: Dataset) -> Split:
    frame = read_table(path)
    rows = row_numbers(frame, path)
    if len(rows) != len(dataset) or rows.max(initial=-1) >= len(dataset):
        raise InputError(
            f"{path} has {len(rows):,} rows (up to row {rows.max(initial=0):,}), but {dataset.source.name} has "
            f"{len(dataset):,}. It was made for another table: split this one again."
        )
    codes, spellings = pd.factorize(frame[find_column(frame, "part")].fillna(""))
    for spelling in spellings:
        if spelling.strip().casefold() not in SPELLINGS:
            raise unknown(f"part in {path}:", spelling, PARTS)
    parts = np.empty(len(rows), np.int8)
    parts[rows] = np.array([SPELLINGS[spelling.strip().casefold()] for spelling in spellings])[codes]

    record = read_record(path)
    now = fingerprint(dataset)
    if changed := [
        name for name, then in record.get("fingerprint", {}).items() if now.get(name, then) != then
    ]:
        raise InputError(
            f"{path} was made for another table: both have {len(rows):,} rows, but they differ in "
            f"{listed(changed)}. Split this one again, or delete {path.with_suffix('.json').name} to use it anyway."
        )
    split = Split(parts, "file")
    if record.get("counts") == split.counts:  # else the CSV was edited, and the record no longer describes it
        split.rule, split.details = record["rule"], record["details"]
    return split


def row_numbers(frame: pd.DataFrame, path: object) -> NDArray[np.int64]:
    """The `row` column of a split or of predictions: whole numbers from 0, none of them twice."""
    cells = frame[find_column(frame, "row")]
    try:
        numbers = cells.astype("int64").to_numpy()
    except (ValueError, TypeError, OverflowError):
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~((numbers >= 0) & (numbers < 2**53) & (numbers == np.floor(numbers)))
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(f"{place(frame, at)}: {cells.iloc[at]!r} in column 'row' is not a row number.")
    rows = numbers.astype(np.int64)
    repeated = pd.Index(rows).duplicated()
    if repeated.any():
        raise InputError(
            f"{path} has {len(rows):,} lines, of which {repeated.sum():,} repeat a row: {listed(rows[repeated])}. "
            "Keep one line for each row."
        )
    return rows


def fingerprint(dataset: Dataset) -> dict[str, str]:
    """A hash for each column that a split rests on. It ignores how levels are spelt and ordered."""
    hashes = {
        f"{factor.name} ({len(factor.levels)} levels)": digest(
            pd.factorize(factor.codes)[0].astype("<i8").tobytes()
        )
        for factor in dataset.factors
    }
    if dataset.modality == "molecule":
        frame = dataset.source.frame
        for name in frame.columns[frame.columns.str.casefold() == "smiles"]:
            hashes["smiles"] = digest("\n".join(frame[name].fillna("").str.strip()).encode())
    return hashes
