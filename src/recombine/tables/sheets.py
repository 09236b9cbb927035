"""An xlsx workbook's cells."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import IO, Any

import openpyxl
import pyarrow as pa
from openpyxl.cell.read_only import EMPTY_CELL

from recombine.errors import InputError, listed, log, unknown
from recombine.tables.cells import Origin, spell
from recombine.tables.header import SAMPLE

_COVER = re.compile(r"read ?me|about|cover|info|notes?|legend|metadata|instructions", re.IGNORECASE)


def sheet_records(stream: IO[bytes], origin: Origin, title: str | None) -> Iterator[pa.Table]:
    """The sheet `title`, else the first visible one that is no cover. Of a formula, its stored result."""
    try:
        origin.check_expansion(sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
        sheets = _sheets(stream, results=True)
        if title is None:
            sizes = {name: sum(c.value is not None for c in _first(sheet)) for name, sheet in sheets.items()}
            shown = [name for name in sheets if sizes[name] and sheets[name].sheet_state == "visible"]
            title = min(shown or sheets, key=lambda name: (bool(_COVER.fullmatch(name)), sizes[name] <= 10))
            if len(shown) > 1:
                log.warning(f"{origin} has {len(shown)} sheets; only {title!r} is read. Choose with --sheet.")
        if title not in sheets:
            raise InputError(f"{origin}: {unknown('sheet', title, sheets)}")
        # A script leaves its formulas without results. A result of "" has the type of text.
        empty = [
            c for c in _first(sheets[title]) if c is not EMPTY_CELL and (c.value, c.data_type) == (None, "n")
        ]
        formulas = (
            {c.coordinate for c in _first(_sheets(stream, False)[title]) if c.data_type == "f"}
            if empty
            else ()
        )
        if cells := [cell.coordinate for cell in empty if cell.coordinate in formulas]:
            log.warning(
                f"{origin} has formulas that were never calculated, and are read as blanks ({listed(cells, 3)}). "
                "Open it in a spreadsheet, and save it."
            )
        rows = sheets[title].iter_rows(values_only=True)
        while block := [[spell(value) or " " for value in row or [""]] for row in islice(rows, 2000)]:
            yield pa.table({str(i): pa.array(cells) for i, cells in enumerate(zip_longest(*block))})
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{origin} is damaged, or is no xlsx workbook ({error}). Save it again.") from error


def _sheets(stream: IO[bytes], results: bool) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
        sheets = openpyxl.load_workbook(stream, read_only=True, data_only=results).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # some writers record a wrong size
    return {sheet.title: sheet for sheet in sheets}


def _first(sheet: Any) -> Iterator[Any]:
    return chain.from_iterable(islice(sheet.iter_rows(), SAMPLE))
