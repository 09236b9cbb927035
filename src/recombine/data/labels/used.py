"""Which of a table's rows are used: no line of totals, and those that `--where` asks for."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recombine.core.errors import InputError, log, unknown
from recombine.data.labels.levels import level_keys
from recombine.data.labels.totals import lines_of_totals
from recombine.data.tables import find_column, place
from recombine.data.tables.cells import distinct


def used_rows(frame: pd.DataFrame, where: dict[str, list[str]]) -> NDArray[np.bool_]:
    """The rows of data that have, in each column, one of its values. No value at all stands for a blank."""
    chosen = np.ones(len(frame), bool)
    for row in lines_of_totals(frame):
        log.info(f"{place(frame, row)} sums up the lines above it, and is unused.")
        chosen[row] = False
    for name, values in where.items():
        codes, spellings = distinct(frame[find_column(frame, name)])
        # The flag is cut at its commas, which may also be part of a value.
        known = set(_keys(spellings))
        whole = [text for text in (",".join(values), ", ".join(values)) if _keys([text])[0] in known]
        values = whole or values or [""]
        keys = _keys([*values, *spellings])
        wanted, keys = keys[: len(values)], keys[len(values) :]
        if absent := [value for value, key in zip(values, wanted, strict=True) if key not in keys]:
            raise unknown(f"value of {name!r} for --where:", absent[0], spellings)
        chosen &= np.array([key in wanted for key in keys])[codes]
    if where and not chosen.any():
        raise InputError("No row meets every --where at once. Drop one, or give it more values.")
    return chosen


def _keys(texts: list[str]) -> list[Hashable]:
    return level_keys([text.strip("'") for text in texts])
