"""`--matrix`: a two-way table as a line for each of its cells."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from recombine.core.errors import InputError, listed
from recombine.core.kind import Source
from recombine.core.settings import DataSettings
from recombine.data.labels.totals import MARGIN, lines_of_totals
from recombine.data.tables import as_table, read_table
from recombine.data.tables.cells import distinct, number, origin_of, place

SAMPLED_ROWS = 20  # in which a column of totals is sought


def read_matrix(settings: DataSettings, frame: pd.DataFrame | None) -> tuple[Source, DataSettings]:
    """Also the settings, with the rows and columns as the inputs and the values as the target."""
    path, names = Path(settings.data or "the table"), settings.matrix or []
    wide = read_table(path, settings.sheet, settings.encoding) if frame is None else as_table(frame)
    source = Source(path.name, long_table(wide, names))
    return source, settings.model_copy(update={"inputs": names[:2], "targets": names[2:]})


def long_table(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The first column names the rows, and the header the columns. A blank cell is a line without a value."""
    if len(names) != 3 or len(set(names)) != 3:
        raise InputError(
            f"--matrix takes three names, for the rows, the columns and the values, not {listed(names)}. "
            "For example: --matrix genotype,place,yield."
        )
    origin, (codes, texts) = origin_of(frame), distinct(frame.iloc[:, 0])
    if frame.shape[1] < 3 or (origin.name == "The table" and any((number(text) or 0) % 1 for text in texts)):
        raise InputError(
            f"{origin} is no two-way table. Its first column should name the rows, and at least two should follow. "
            "If the names are a DataFrame's index, pass its reset_index()."
        )
    if "" in texts:
        row = int((codes == texts.index("")).argmax())
        raise InputError(f"{place(frame, row)} has no name in the first column, which --matrix needs.")
    cells = frame.iloc[:, 1:]
    margins = [name for name in (texts[codes[-1]], cells.columns[-1]) if MARGIN.fullmatch(name)]
    margins += [texts[codes[row]] for row in lines_of_totals(frame)]
    margins += [cells.columns[column] for column in lines_of_totals(cells.head(SAMPLED_ROWS).T)]
    if margins:
        raise InputError(
            f"{origin} ends in {margins[0]!r}, which sums up the other cells. Delete it, or move it if it is data."
        )
    rows, columns = np.divmod(np.arange(cells.size), cells.shape[1])
    titles = np.array([origin.repeats.get(title, title) for title in cells], object)
    parts = np.array(texts, object)[codes[rows]], titles[columns], cells.to_numpy().ravel()
    table = pd.DataFrame(dict(zip(names, parts, strict=True)))
    lines = origin.lines.iloc[rows].reset_index(drop=True) if len(origin.lines) else origin.lines
    table.attrs["origin"] = replace(origin, lines=lines, marks={}, repeats={}, orders={})
    return table
