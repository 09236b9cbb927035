"""An xlsx workbook's cells."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

from recombine.data.tables.cells import spell
from recombine.data.tables.expansion import check_density
from recombine.data.tables.text import SAMPLE
from recombine.errors import InputError, log

_COVER_CELLS = 10
_COVER_TITLE = re.compile(r"read ?me|about|cover|info|notes?|legend|metadata|instructions", re.IGNORECASE)


def sheet_records(path: Path, stream: IO[bytes]) -> Iterator[list[str]]:
    """The cells of a workbook's first visible sheet that is no cover; of a formula, its stored result."""
    import openpyxl

    try:
        check_density(path, sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers record a wrong size
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sizes = {sheet: _filled_cells(sheet) for sheet in shown}
        if sheets := [sheet for sheet in shown if sizes[sheet]]:
            chosen = min(
                sheets, key=lambda s: (bool(_COVER_TITLE.fullmatch(s.title)), sizes[s] <= _COVER_CELLS)
            )
            if len(sheets) > 1:
                log.warning(
                    f"{path} has {len(sheets)} sheets; only {chosen.title!r} is read. For another, save it as CSV."
                )
            yield from (list(map(spell, row)) for row in chosen.iter_rows(values_only=True))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is damaged, or is no xlsx workbook ({error}). Save it again.") from error


def _filled_cells(sheet: Any) -> int:
    rows = islice(sheet.iter_rows(values_only=True), SAMPLE)
    return sum(cell is not None for row in rows for cell in row)
