"""Any table as frames of text. The file's first bytes tell its format, not its name."""

import gzip
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recombine import limits
from recombine.data.tables.cells import Origin, place, plain_numbers, spell
from recombine.data.tables.header import find_header, name_columns
from recombine.data.tables.text import SAMPLE, in_blocks, read_records
from recombine.errors import InputError, log
from recombine.files import PathLike

_COVER_CELLS = 10
_GUARDED = r"^'('*[-=+@])"


def read_table(path: PathLike) -> pd.DataFrame:
    """A CSV, TSV, Parquet or xlsx file, gzipped or not. Every cell is trimmed text; a blank is ''."""
    (frame,) = read_chunks(path, sys.maxsize)
    return frame


def read_chunks(path: PathLike, rows: int) -> Iterator[pd.DataFrame]:
    """As `read_table`, in frames of `rows` rows, each indexed by its rows' numbers in the whole table."""
    path = Path(path)
    origin, done = Origin(str(path)), 0
    with _opened(path) as stream:
        blocks, delimiter = _blocks(path, stream, origin)
        for table in _regrouped(blocks, rows):
            columns = [column.combine_chunks() for column in table.columns]
            if delimiter is not None:
                columns = [plain_numbers(column, delimiter == ";") for column in columns]
            if delimiter:
                columns = list(map(_unguarded, columns))
            frame = pa.table(columns, table.column_names).to_pandas()
            frame.index = pd.RangeIndex(done, done + len(frame))
            frame.attrs["origin"] = origin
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
                _check_expansion(path, start)
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
            else:
                yield file
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy or save it again.") from error


def _check_expansion(path: Path, start: bytes) -> None:
    inflater = zlib.decompressobj(wbits=31)
    for _ in range(limits.TABLE_EXPANSION):
        inflater.decompress(start, 2**20)
        start = inflater.unconsumed_tail
        if not start or inflater.eof:
            return
    raise _too_dense(path)


def _check_density(path: Path, expanded: int) -> None:
    if expanded > limits.TABLE_EXPANSION * max(path.stat().st_size, 2**20):
        raise _too_dense(path)


def _too_dense(path: Path) -> InputError:
    return InputError(
        f"{path} expands more than the limit of {limits.TABLE_EXPANSION} times. If it is a real table, "
        "unpack it, or save it as CSV."
    )


def _blocks(path: Path, stream: IO[bytes], origin: Origin) -> tuple[Iterator[pa.Table], str | None]:
    """The table's rows in blocks, and its delimiter: '' for a sheet, None where no person typed the cells."""
    magic = stream.read(4)
    stream.seek(0)
    if magic == b"PAR1":
        return _parquet_blocks(path, stream), None
    if magic == b"PK\x03\x04":
        return _record_blocks(in_blocks(_sheet_records(path, stream)), origin), ""
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as xlsx or CSV.")
    records, delimiter = read_records(path, stream)
    return _record_blocks(records, origin), delimiter


def _record_blocks(blocks: Iterator[pa.ListArray], origin: Origin) -> Iterator[pa.Table]:
    first = next(blocks, pa.array([], pa.list_(pa.string())))
    if len(first) and (width := pc.max(first.value_lengths()).as_py()) > limits.TABLE_COLUMNS:
        raise InputError(f"{origin.name} has {width:,} columns; the limit is {limits.TABLE_COLUMNS:,}.")
    sample = first[:SAMPLE].to_pylist()
    top = find_header(origin.name, sample)
    header = _unguarded(first[top].values).to_pylist()
    columns = name_columns(origin.name, header, sample[top + 1 :])
    origin.first_line = line = top + 2
    done = 0
    for block in chain([first[top + 1 :]], blocks):
        cells = pc.utf8_trim_whitespace(block.flatten())
        lengths = block.value_lengths().to_numpy()
        starts = np.cumsum(lengths) - lengths
        filled = np.flatnonzero(pc.binary_length(cells))
        rows = np.repeat(np.arange(len(block)), lengths)[filled]
        positions = filled - starts[rows]
        if len(beyond := np.flatnonzero(positions >= len(header))):
            raise InputError(
                f"{origin.name}, line {line + rows[beyond[0]]}: {cells[filled[beyond[0]]].as_py()[:60]!r} "
                f"lies beyond the header's {len(header)} columns. Name its column, or put quotes round a "
                "value that holds the delimiter."
            )
        kept = np.bincount(rows[np.isin(positions, list(columns))], minlength=len(block)) > 0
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


def _parquet_blocks(path: Path, stream: IO[bytes]) -> Iterator[pa.Table]:
    from pyarrow.parquet import ParquetFile

    file, columns = ParquetFile(stream), None
    _check_density(path, file.metadata.num_rows * file.metadata.num_columns)
    for batch in file.iter_batches(8192):
        cells = [_text(column) for column in batch.columns]
        if columns is None:
            sample = [list(row) for row in zip(*(text[:SAMPLE].to_pylist() for text in cells), strict=True)]
            columns = name_columns(str(path), batch.column_names, sample)
        yield pa.table({name: cells[position] for position, name in columns.items()})


def _text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    elif not (pa.types.is_integer(column.type) or column.type in (pa.string(), pa.large_string())):
        column = pa.array(map(spell, column.to_pylist()), pa.string())
    return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))


def _sheet_records(path: Path, stream: IO[bytes]) -> Iterator[list[str]]:
    """The cells of a workbook's first visible sheet that is no cover; of a formula, its stored result."""
    import openpyxl

    try:
        _check_density(path, sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers record a wrong size
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sizes = {sheet: _filled_cells(sheet) for sheet in shown}
        if sheets := [sheet for sheet in shown if sizes[sheet]]:
            chosen = next((sheet for sheet in sheets if sizes[sheet] > _COVER_CELLS), sheets[0])
            if len(sheets) > 1:
                log.warning(f"{path} has {len(sheets)} sheets; only {chosen.title!r} is read.")
            yield from (list(map(spell, row)) for row in chosen.iter_rows(values_only=True))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is damaged, or is no xlsx workbook ({error}). Save it again.") from error


def _filled_cells(sheet: Any) -> int:
    rows = islice(sheet.iter_rows(values_only=True), SAMPLE)
    return sum(cell is not None for row in rows for cell in row)
