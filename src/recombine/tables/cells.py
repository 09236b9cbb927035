"""What a cell means: its text, its number, and where a user will find it."""

import datetime
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recombine.errors import InputError, listed, unknown

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
# How R, NumPy, SQL and spreadsheets write a blank among numbers. In a factor these are ordinary text.
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"})

# The full-width forms that East Asian keyboards type, and the typographer's minus.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}


@dataclass
class Origin:
    """The file behind a frame, kept in `frame.attrs` so that a message can name a line."""

    name: str
    first_line: int | None = None
    # How many empty lines were skipped just before each data row.
    gaps: Counter[int] = field(default_factory=Counter)
    # The levels of those columns whose order the file states.
    orders: dict[str, list[str]] = field(default_factory=dict)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Origin":
        return self  # pandas copies attrs at every operation


def place(frame: pd.DataFrame, row: int) -> str:
    """Where a data row is, as in 'assay.csv, line 7'. `row` counts from 0 in the whole table."""
    origin = frame.attrs.get("origin", Origin("The table"))
    if origin.first_line is None:
        return f"{origin.name}, row {row}"
    skipped = sum(count for before, count in origin.gaps.items() if before <= row)
    return f"{origin.name}, line {origin.first_line + row + skipped}"


def spell(value: Any) -> str:
    """A typed cell as the text that a CSV file would hold."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.decode(errors="replace").strip() if isinstance(value, bytes) else str(value)


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's position among the column's spellings, and those spellings. A blank is ''."""
    try:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # cells that hold lists
        codes, values = pd.factorize(column.map(spell))
    return codes, [spell(value) for value in values.to_numpy()]


def fold(text: str) -> str:
    """The same for spellings that differ only in case, spacing, width or the way accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_TO_ASCII).casefold().split())


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The column that the user means by `name`: case, spaces and underscores are forgiven."""
    if name in frame.columns:
        return name
    wanted = bare(name)
    found = [column for column in frame.columns if bare(column) == wanted]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"Column {name!r} could be any of {listed(map(repr, found))}. Spell it exactly.")
    origin = frame.attrs.get("origin")
    raise InputError(f"{origin.name + ': ' if origin else ''}{unknown('column', name, frame.columns)}")


def rejoined(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """A flag's list of columns, with names that hold a comma put together again."""
    columns = {bare(name): name for name in frame.columns if "," in name}
    for start in range(len(names) if columns else 0):
        for end in range(len(names), start + 1, -1):
            if whole := columns.get(bare(",".join(names[start:end]))):
                return [*names[:start], whole, *rejoined(frame, names[end:])]
    return names


def bare(name: str) -> str:
    """The same for names that differ only as `fold` allows, or in spaces, underscores and hyphens."""
    return re.sub(r"[ _-]", "", fold(name))


def number(text: str) -> float | None:
    """The finite number that `text` spells, if it does."""
    text = text.translate(_TO_ASCII)
    return float(text) if re.fullmatch(NUMBER, text) and abs(float(text)) != float("inf") else None


def to_numbers(frame: pd.DataFrame, name: str, fix: str = "") -> NDArray[np.float64]:
    """A column as numbers, NaN for a blank. Any other cell is refused by its line; `fix` adds advice."""
    column = frame[name]
    if column.dtype.kind in "iuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        blank = np.isnan(values)
    else:
        cells = pa.array(column if isinstance(column.dtype, pd.StringDtype) else list(map(spell, column)))
        cells = pc.utf8_trim_whitespace(cells.fill_null(""))
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pa.array([text.translate(_TO_ASCII) for text in cells.to_pylist()], pa.string())
        numeric = pc.match_substring_regex(cells, f"^{NUMBER}$")
        values = np.array(pc.if_else(numeric, cells, None).cast(pa.float64()))
        blank = np.array(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING)))
    if len(wrong := np.flatnonzero(~np.isfinite(values) & ~blank)):
        text = spell(column.iloc[wrong[0]])
        others = f" (the first of {len(wrong):,})" if len(wrong) > 1 else ""
        comma = " with a decimal point and no thousands separator" if "," in text else ""
        raise InputError(
            f"{place(frame, wrong[0])}: {text[:60]!r} in column {name!r} is not a number{others}. "
            f"Write a plain number{comma}, or leave the cell blank. {fix}".strip()
        )
    return values
