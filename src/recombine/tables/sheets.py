"""An xlsx workbook's cells."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from recombine.errors import InputError, listed, log
from recombine.tables.cells import spell
from recombine.tables.expansion import check_density
from recombine.tables.text import SAMPLE

_COVER_CELLS = 10
_COVER_TITLE = re.compile(r"read ?me|about|cover|info|notes?|legend|metadata|instructions", re.IGNORECASE)


def sheet_records(path: Path, stream: IO[bytes]) -> Iterator[list[str]]:
    """The cells of a workbook's first visible sheet that is no cover; of a formula, its stored result."""
    try:
        check_density(path, sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
        shown = [sheet for sheet in _book(stream, results=True).worksheets if sheet.sheet_state == "visible"]
        sizes = {sheet: sum(cell.value is not None for cell in _first_cells(sheet)) for sheet in shown}
        if sheets := [sheet for sheet in shown if sizes[sheet]]:
            chosen = min(
                sheets, key=lambda s: (bool(_COVER_TITLE.fullmatch(s.title)), sizes[s] <= _COVER_CELLS)
            )
            if len(sheets) > 1:
                log.warning(
                    f"{path} has {len(sheets)} sheets; only {chosen.title!r} is read. For another, save it as CSV."
                )
            if cells := _uncalculated(chosen, stream):
                log.warning(
                    f"{path} has formulas that were never calculated, and are read as blanks ({listed(cells, 3)}). "
                    "Open it in a spreadsheet, and save it."
                )
            yield from (list(map(spell, row)) for row in chosen.iter_rows(values_only=True))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is damaged, or is no xlsx workbook ({error}). Save it again.") from error


def _book(stream: IO[bytes], results: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
        book = openpyxl.load_workbook(stream, read_only=True, data_only=results)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some writers record a wrong size
    return book


def _uncalculated(sheet: Any, stream: IO[bytes]) -> list[str]:
    """Formulas in the first rows without a result, as a script leaves them. A result of "" has the type of text."""
    from openpyxl.cell.read_only import EMPTY_CELL

    stored = [cell for cell in _first_cells(sheet) if cell is not EMPTY_CELL]
    empty = {cell.coordinate for cell in stored if cell.value is None and cell.data_type == "n"}
    if not empty:
        return []
    written = _first_cells(_book(stream, results=False)[sheet.title])
    return [cell.coordinate for cell in written if cell.data_type == "f" and cell.coordinate in empty]


def _first_cells(sheet: Any) -> Iterator[Any]:
    return chain.from_iterable(islice(sheet.iter_rows(), SAMPLE))
