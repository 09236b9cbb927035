"""The lines of totals and means that spreadsheets have under their data."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.errors import InputError
from recombine.data.tables.cells import number, origin_of, spell, to_numbers

MARGIN = re.compile(r"(?i)(grand |row |column )?(total|sum|mean|average|avg)s?:?")
LAST_LINES = 4
# A spreadsheet saves a number as it shows it, often rounded.
TOLERANCE = 0.005
# No measurement is the sum of all before it and also this many times the largest. In a doubling series it is twice.
DWARFS = 4


def lines_of_totals(frame: pd.DataFrame) -> list[int]:
    """The last rows that hold the sum or the mean of a column above them, and not by chance.

    That shows in a name such as 'Total', which alone could be a firm, or in a sum that dwarfs its parts.
    """
    last = np.arange(max(len(frame) - LAST_LINES, 2), len(frame))
    if not len(last):
        return []
    named = np.array([_is_named_so(frame, row) for row in last.tolist()])
    # A glance at the end spares reading most columns whole.
    end = frame.tail(2 * LAST_LINES).to_numpy(object)
    sizes = np.abs([[number(spell(cell)) or 0 for cell in line] for line in end])
    before, within = np.split(sizes, [-len(last)])
    likely = within.max(0) > (0 if named.any() else DWARFS * before.max(0))
    found = np.zeros(len(last), bool)
    for name in frame.columns[likely | frame.columns.isin(origin_of(frame).marks)]:
        with suppress(InputError):
            found |= _sum_up(to_numbers(frame, name), last, named)
    return last[found].tolist()


def _sum_up(
    values: NDArray[np.float64], last: NDArray[np.intp], named: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    found = np.zeros(len(last), bool)
    for end in last:  # the data may end before any of them
        above = values[:end][~np.isnan(values[:end])]
        if len(above) and np.ptp(above):
            below = np.where(last >= end, values[last], np.nan)
            sums, means = np.isclose(below, [[above.sum()], [above.mean()]], TOLERANCE, atol=0)
            plain = sums & (abs(above.sum()) > DWARFS * np.abs(above).max())
            found |= (sums | means) & (named | np.logical_or.accumulate(plain))
    return found


def _is_named_so(frame: pd.DataFrame, row: int) -> bool:
    return any(
        isinstance(cell, str) and MARGIN.fullmatch(cell.strip()) and cell not in set(frame[name].iloc[:row])
        for name, cell in frame.iloc[row].items()
    )
