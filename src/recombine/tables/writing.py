"""Tables written whole or not at all, and safe to open in a spreadsheet."""

import gzip
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recombine.errors import InputError
from recombine.files import PathLike, atomic
from recombine.tables.cells import NUMBER, number, spell

_SHEET_ROWS = 2**20


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a frame, or frames one after another, as the name's ending says."""
    check_ending(path := Path(path))
    frames = iter([table] if isinstance(table, pd.DataFrame) else table)
    name = path.name.lower()
    with atomic(path) as draft:
        if name.endswith((".parquet", ".pq")):
            _write_parquet(frames, draft)
        elif name.endswith(".xlsx"):
            _write_sheet(frames, draft)
        else:
            delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
            _write_text(frames, draft, delimiter, name.endswith(".gz"))


def check_ending(path: Path) -> None:
    if not re.search(r"\.((csv|tsv|txt)(\.gz)?|parquet|pq|xlsx)$", path.name.lower()):
        raise InputError(
            f"Cannot write a table as {path}. Name a file that ends in .csv, .csv.gz, .tsv, .parquet or .xlsx."
        )


def _write_text(frames: Iterator[pd.DataFrame], path: Path, delimiter: str, compress: bool) -> None:
    with gzip.open(path, "wb") if compress else path.open("wb") as file:
        for position, frame in enumerate(frames):
            names = _guarded(pd.Series(frame.columns)).tolist()
            safe = pd.DataFrame({i: _guarded(column) for i, (_, column) in enumerate(frame.items())})
            header = names if position == 0 else False
            file.write(_lines(safe[:0], delimiter, header))
            file.write(_plain_lines(safe, delimiter) or _lines(safe, delimiter, False))


def _lines(frame: pd.DataFrame, delimiter: str, header: list[str] | bool) -> bytes:
    return frame.to_csv(sep=delimiter, index=False, header=header, lineterminator="\n").encode()


def _plain_lines(frame: pd.DataFrame, delimiter: str) -> bytes | None:
    """Arrow writes whole numbers and simple words, as a split has, alike and many times faster."""
    from pyarrow import csv

    def is_plain(column: pd.Series) -> bool:
        if isinstance(column.dtype, pd.CategoricalDtype):
            return all(
                isinstance(word, str) and re.fullmatch(r"[\w-]+", word) for word in column.cat.categories
            )
        return column.dtype.kind in "iu"

    if len(frame.columns) < 2 or not all(is_plain(column) for _, column in frame.items()):
        return None
    options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    csv.write_csv(
        pa.table({str(name): column for name, column in frame.items()}), text := io.BytesIO(), options
    )
    return text.getvalue()


def _guarded(column: pd.Series) -> pd.Series:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        words = column.cat.categories.to_series()
        if _guarded(words) is words:
            return column
    text = pa.array(column.astype("string"), pa.string())
    formula = pc.match_substring_regex(text, r"^\s*'*[-=+@]")
    if not pc.any(formula).as_py():
        return column
    formula = pc.and_not(formula, pc.match_substring_regex(text, f"^(?:{NUMBER}|[-+])$"))
    guarded = pc.binary_join_element_wise("'", pc.utf8_ltrim_whitespace(text), "")
    return pd.Series(pc.if_else(formula, guarded, text).to_pylist(), column.index)


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    def as_arrow(frame: pd.DataFrame) -> pa.Table:
        # A text column that is all blank in the first frame must still be text in the next.
        text = {name: "string" for name, kind in frame.dtypes.items() if _is_untyped(kind)}
        return pa.Table.from_pandas(frame.astype(text), preserve_index=False).replace_schema_metadata()

    first = as_arrow(next(frames, pd.DataFrame()))
    with ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(as_arrow(frame).cast(first.schema))


def _is_untyped(kind: Any) -> bool:
    return kind.kind == "O" and not isinstance(kind, pd.ArrowDtype)


def _write_sheet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        text = spell(value)
        if not text or spell(number(text)) == text:  # 007 is not the number 7
            return number(text)
        written = WriteOnlyCell(sheet, re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", text))
        written.data_type = "s"
        return written

    rows = 1
    try:
        for position, frame in enumerate(frames):
            if (rows := rows + len(frame)) > _SHEET_ROWS:
                raise InputError(f"An xlsx sheet holds {_SHEET_ROWS:,} rows at most. Write CSV or Parquet.")
            if position == 0:
                sheet.append([cell(name) for name in frame.columns])
            for row in frame.itertuples(index=False):
                sheet.append([cell(value) for value in row])
    finally:
        book.save(path)  # also releases the temporary file that holds the rows
