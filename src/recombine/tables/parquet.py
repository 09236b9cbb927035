"""A Parquet file's columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from recombine.tables.cells import Origin, spell
from recombine.tables.expansion import check_density
from recombine.tables.header import name_columns
from recombine.tables.text import SAMPLE

_PLAIN_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_temporal)


def parquet_blocks(path: Path, stream: IO[bytes], origin: Origin, verbatim: bool) -> Iterator[pa.Table]:
    """As text, but for lists of numbers, which are vectors. If `verbatim`, numbers and dates keep their types."""
    from pyarrow.parquet import ParquetFile

    file, columns = ParquetFile(stream), None
    check_density(path, file.metadata.num_rows * file.metadata.num_columns)
    for batch in file.iter_batches(8192):
        if columns is None:
            sample = zip(*(_text(cells[:SAMPLE]).to_pylist() for cells in batch.columns), strict=True)
            columns = name_columns(str(path), batch.column_names, list(map(list, sample)), verbatim)
        block = {}
        for position, name in columns.items():
            cells = batch.column(position)
            if pa.types.is_dictionary(cells.type) and cells.type.ordered:
                levels = [*origin.orders.get(name, []), *_text(cells.dictionary).to_pylist()]
                origin.orders[name] = list(dict.fromkeys(levels))
            keep = verbatim and any(is_plain(cells.type) for is_plain in _PLAIN_TYPES)
            block[name] = cells if keep or _holds_vectors(cells.type) else _text(cells)
        yield pa.table(block)


def _holds_vectors(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))


def _text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    elif not (pa.types.is_integer(column.type) or column.type in (pa.string(), pa.large_string())):
        column = pa.array(map(spell, column.to_pylist()), pa.string())
    return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
