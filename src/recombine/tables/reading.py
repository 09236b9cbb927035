"""Any table as frames of text. The file's first bytes tell its format, not its name."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recombine import limits
from recombine.errors import InputError
from recombine.files import PathLike
from recombine.tables.cells import Origin, place, spell
from recombine.tables.expansion import check_gzip
from recombine.tables.header import find_header, lacks_a_cell_for_row_numbers, name_columns
from recombine.tables.parquet import parquet_blocks
from recombine.tables.separators import plain_numbers
from recombine.tables.sheets import sheet_records
from recombine.tables.text import SAMPLE, in_blocks, read_records

_GUARDED = r"^'('*[-=+@])"


def read_table(path: PathLike) -> pd.DataFrame:
    """A CSV, TSV, Parquet or xlsx file, gzipped or not. Every cell is trimmed text; a blank is ''."""
    (frame,) = _frames(Path(path), sys.maxsize, verbatim=False)
    return frame


def read_chunks(path: PathLike, rows: int) -> Iterator[pd.DataFrame]:
    """For passing a table on: frames of `rows` rows, each indexed by its rows' numbers in the whole table.

    Numbers keep their spelling, Parquet its types, and identifiers their column though it has no name.
    """
    return _frames(Path(path), rows, verbatim=True)


def _frames(path: Path, rows: int, verbatim: bool) -> Iterator[pd.DataFrame]:
    origin, done = Origin(str(path)), 0
    with _opened(path) as stream:
        blocks, delimiter = _blocks(path, stream, origin, verbatim)
        for table in _regrouped(blocks, rows):
            if delimiter is not None and not verbatim:
                table = plain_numbers(table, origin.name, semicolons=delimiter == ";")
            if delimiter:
                table = pa.table(list(map(_unguarded, table.columns)), table.column_names)
            frame = table.combine_chunks().to_pandas(
                types_mapper=lambda kind: None if kind == pa.string() else pd.ArrowDtype(kind)
            )
            frame.index = pd.RangeIndex(done, done + len(frame))
            frame.attrs["origin"] = origin
            if delimiter is not None:
                _refuse_repeated_header(frame)
            done += len(frame)
            yield frame
    if not done:
        raise InputError(f"{path} has a header but no rows.")


def as_table(frame: pd.DataFrame) -> pd.DataFrame:
    """A user's own frame, with rows counted from 0 and columns named as a file's would be."""
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise InputError("The table has no rows. Give a path, or a pandas DataFrame with some.")
    sample = [list(map(spell, row)) for row in frame.head(SAMPLE).itertuples(index=False)]
    columns = name_columns("The table", list(map(spell, frame.columns)), sample)
    return frame.iloc[:, list(columns)].set_axis(list(columns.values()), axis=1).reset_index(drop=True)


def _refuse_repeated_header(frame: pd.DataFrame) -> None:
    repeats = frame
    for name in frame.columns:
        if (repeats := repeats[repeats[name] == name]).empty:
            return
    if len(frame.columns) > 1:
        raise InputError(
            f"{place(frame, repeats.index[0])} repeats the header. If files were joined, remove that line; "
            "if the table has no header, add one; if these are real values, rename a column."
        )


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            start = file.read(2**20)
            file.seek(0)
            if start.startswith(b"\x1f\x8b"):
                check_gzip(path, start)
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
            else:
                yield file
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy or save it again.") from error


def _blocks(
    path: Path, stream: IO[bytes], origin: Origin, verbatim: bool
) -> tuple[Iterator[pa.Table], str | None]:
    """The table's rows in blocks, and its delimiter: '' for a sheet, None where no person typed the cells."""
    magic = stream.read(4)
    stream.seek(0)
    if magic == b"PAR1":
        return parquet_blocks(path, stream, origin, verbatim), None
    if magic == b"PK\x03\x04":
        return _record_blocks(in_blocks(sheet_records(path, stream)), origin, "", verbatim), ""
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as xlsx or CSV.")
    records, delimiter = read_records(path, stream)
    return _record_blocks(records, origin, delimiter, verbatim), delimiter


def _record_blocks(
    blocks: Iterator[pa.ListArray], origin: Origin, delimiter: str, verbatim: bool
) -> Iterator[pa.Table]:
    first = next(blocks, pa.array([], pa.list_(pa.string())))
    if len(first) and (width := pc.max(first.value_lengths()).as_py()) > limits.TABLE_COLUMNS:
        raise InputError(f"{origin.name} has {width:,} columns; the limit is {limits.TABLE_COLUMNS:,}.")
    sample = [[cell or "" for cell in record] for record in first[:SAMPLE].to_pylist()]
    top = find_header(origin.name, sample)
    header, below = _unguarded(first[top].values).to_pylist(), sample[top + 1 :]
    if delimiter in ("\t", ";") and lacks_a_cell_for_row_numbers(header, below):
        header.insert(0, "")
    columns = name_columns(origin.name, header, below, verbatim)
    origin.first_line = line = top + 2
    done = 0
    for block in chain([first[top + 1 :]], blocks):
        cells = pc.utf8_trim_whitespace(block.flatten())
        lengths = block.value_lengths().to_numpy()
        starts = np.cumsum(lengths) - lengths
        filled = np.flatnonzero(pc.binary_length(cells).fill_null(1))
        rows = np.repeat(np.arange(len(block)), lengths)[filled]
        positions = filled - starts[rows]
        if len(beyond := np.flatnonzero(positions >= len(header))):
            raise InputError(
                f"{origin.name}, line {line + rows[beyond[0]]}: {cells[filled[beyond[0]]].as_py()[:60]!r} "
                f"lies beyond the header's {len(header)} columns. Name its column, or put quotes round a "
                "value that holds the delimiter."
            )
        kept = np.bincount(rows, minlength=len(block)) > 0
        origin.gaps.update((done + np.cumsum(kept)[~kept]).tolist())
        starts, lengths = starts[kept], lengths[kept]
        # Blanks may be left off a record's end.
        picks = {name: pa.array(starts + i, mask=lengths <= i) for i, name in columns.items()}
        yield pa.table({name: cells.take(pick).fill_null("") for name, pick in picks.items()})
        line, done = line + len(block), done + len(starts)


def _unguarded(column: pa.Array) -> pa.Array:
    """Without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, _GUARDED, r"\1")


def _regrouped(blocks: Iterator[pa.Table], rows: int) -> Iterator[pa.Table]:
    held, count = [], 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count >= rows:
            table = pa.concat_tables(held)
            yield table.slice(0, rows)
            held, count = [table.slice(rows)], count - rows
    if count:
        yield pa.concat_tables(held)
