"""Formats whose columns have names and types: Parquet and JSON Lines. A list of numbers stays one."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from recombine.errors import InputError
from recombine.tables.cells import Origin, spell
from recombine.tables.header import SAMPLE, name_columns

REMARK = r"(?:\s*$|#|//|```)"


def parquet_blocks(stream: IO[bytes], origin: Origin, verbatim: bool) -> Iterator[pa.Table]:
    from pyarrow.parquet import ParquetFile

    file, columns = ParquetFile(stream), dict[int, str]()
    origin.check_expansion(file.metadata.num_rows * file.metadata.num_columns)
    for batch in file.iter_batches(8192):
        columns = columns or name_columns(origin, batch.column_names, partial(_first_cells, batch), verbatim)
        for position, name in columns.items():
            if getattr(batch[position].type, "ordered", False):
                levels = [*origin.orders.get(name, []), *_as_text(batch[position].dictionary).to_pylist()]
                origin.orders[name] = list(dict.fromkeys(levels))
        yield pa.table({name: _as_text(batch[position], verbatim) for position, name in columns.items()})


def json_blocks(texts: Iterator[str], origin: Origin) -> Iterator[pa.Table]:
    """One block, since any line may bring a new key. The keys of an inner object are joined by a point."""
    tables, number = [], 0
    for text in texts:
        rows = []
        for line in text.removesuffix("\n").split("\n"):
            number += 1
            try:
                rows += [dict(_flat(json.loads(line)))] if not re.match(REMARK, line) else []
            except (ValueError, AttributeError, RecursionError) as error:
                raise InputError(
                    f"{origin}, line {number} is no whole JSON object. Write one a line."
                ) from error
        keys = dict.fromkeys(key for row in rows for key in row)
        tables.append(pa.table({key: _column([row.get(key) for row in rows]) for key in keys}))
    table = pa.concat_tables(tables, promote_options="default")
    columns = name_columns(origin, table.column_names, partial(_first_cells, table))
    yield pa.table({name: _as_text(table[position]) for position, name in columns.items()})


def _first_cells(table: pa.Table, position: int) -> list[Any]:
    return table[position][:SAMPLE].to_pylist()


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _column(values: list[Any]) -> pa.Array:
    if all(v is None or (isinstance(v, list) and set(map(type, v)) <= {int, float}) for v in values):
        return pa.array(values, pa.list_(pa.float64()) if any(values) else None)
    return pa.array(map(spell, values), pa.string())


def _as_text(column: pa.Array, keep_numbers: bool = False) -> pa.Array:
    kind = column.type
    items = kind.value_type if "list" in type(kind).__name__.lower() else pa.null()
    if pa.types.is_floating(items) or pa.types.is_integer(items):
        return column
    if keep_numbers and pa.types.is_primitive(kind) and kind != pa.null():
        return column
    if pa.types.is_floating(kind):
        column = pc.if_else(pc.is_nan(column), None, column)
    elif not (pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string())):
        column = pa.array(map(spell, column.to_pylist()), pa.string())
    return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
