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
_SIGN = "[-+\u2212]?"
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_SPACES = "[ '\u00a0\u202f\u2019]"
_POINT_STYLE = rf"^{_SIGN}(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,|{_SPACES})[0-9]{{3}})+)(?:\.[0-9]+)?{_EXPONENT}$"
_COMMA_STYLE = rf"^{_SIGN}(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:\.|{_SPACES})[0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT}$"


@dataclass
class Origin:
    """The file behind a frame, kept in `frame.attrs` so that a message can name a line."""

    name: str
    first_line: int | None = None
    # How many empty lines were skipped just before each data row.
    gaps: Counter[int] = field(default_factory=Counter)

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


def plain_numbers(column: pa.Array, comma_is_decimal: bool) -> pa.Array:
    """A column of numbers such as 0,5 or 1,234.5 respelt as 0.5 and 1234.5; any other, unchanged.

    Where 1,234 could be either and the file gives no sign, it stays text, and is refused as a number.
    """
    marked = pc.match_substring_regex(column, rf"[0-9](?:,|{_SPACES})[0-9]")
    if not pc.any(marked).as_py():
        return column
    point, comma = (pc.match_substring_regex(column, style) for style in (_POINT_STYLE, _COMMA_STYLE))
    numeric = pc.or_(point, comma)
    if not pc.all(pc.filter(numeric, marked)).as_py():
        return column
    point_fits, comma_fits = (pc.all(pc.filter(fits, numeric)).as_py() for fits in (point, comma))
    if point_fits and comma_fits and not comma_is_decimal:
        comma_fits, point_fits = False, not pc.any(pc.match_substring(column, ",")).as_py()
    if comma_fits:
        plain = pc.replace_substring(pc.replace_substring_regex(column, rf"\.|{_SPACES}", ""), ",", ".")
    elif point_fits:
        plain = pc.replace_substring_regex(column, f",|{_SPACES}", "")
    else:
        return column
    return pc.if_else(numeric, plain, column)
