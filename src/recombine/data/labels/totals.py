"""The lines of totals and means that spreadsheets have under their data."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.errors import InputError, log
from recombine.data.tables import place, to_numbers

MARGIN = re.compile(r"(?i)(grand |row |column )?(total|sum|mean|average|avg)s?:?")
LAST_LINES = 4
# A spreadsheet saves a number as it shows it, often rounded.
TOLERANCE = 0.005


def lines_of_totals(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """'Total' can be a firm, and 'Average' a grade. So a line must also sum up a column above it."""
    found, start = np.zeros(len(frame), bool), max(len(frame) - LAST_LINES, 2)
    named = [row for row in range(start, len(frame)) if _is_named_so(frame, row)]
    for name in frame if named else ():
        with suppress(InputError):
            values = to_numbers(frame, name)
            above = values[: named[0]][~np.isnan(values[: named[0]])]
            if len(set(above)) > 1:
                fits = np.isclose(values[named, None], [above.sum(), above.mean()], TOLERANCE, atol=0)
                found[named] |= fits.any(1)
    for row in np.flatnonzero(found).tolist():
        log.info(f"{place(frame, row)} sums up the lines above it, and is unused.")
    return found


def _is_named_so(frame: pd.DataFrame, row: int) -> bool:
    return any(
        isinstance(cell, str) and MARGIN.fullmatch(cell.strip()) and cell not in set(frame[name].iloc[:row])
        for name, cell in frame.iloc[row].items()
    )
