"""Numbers as people write them: 0,5 and 1,234.5 and 1 234,5."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from recombine.errors import log

Mark = Literal[".", ","]

_SIGN = "[-+\u2212]?"
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_SPACES = "[ '\u00a0\u202f\u2019]"
_POINT_STYLE = rf"^{_SIGN}(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,|{_SPACES})[0-9]{{3}})+)(?:\.[0-9]+)?{_EXPONENT}$"
_COMMA_STYLE = rf"^{_SIGN}(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:\.|{_SPACES})[0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT}$"
_STYLES: dict[Mark, str] = {".": _POINT_STYLE, ",": _COMMA_STYLE}


def plain_numbers(table: pa.Table, name: str, semicolons: bool) -> pa.Table:
    """With its columns of such numbers respelt as 0.5 and 1234.5, and the others unchanged.

    Where 1,234 could be either and the file gives no sign, it stays text, and is refused as a number.
    """
    columns = dict(zip(table.column_names, table.columns, strict=True))
    # Only between semicolons does a lone 1.234 need a second look.
    marks = "[,.]" if semicolons else ","
    possible = {title: _decimal_marks(cells, marks) for title, cells in columns.items()}
    certain = {fits[0] for fits in possible.values() if len(fits) == 1}
    for title, fits in possible.items():
        cells = columns[title]
        if len(fits) == 2:
            fits = _settled(cells, certain if semicolons else {"."}, f"{name}, column {title!r}")
        if fits:
            columns[title] = _respelt(cells, fits[0])
    return pa.table(columns)


def _decimal_marks(cells: pa.ChunkedArray, marks: str) -> list[Mark]:
    """The decimal marks under which every cell that has a separator is a number."""
    marked = pc.match_substring_regex(cells, rf"[0-9](?:{marks}|{_SPACES})[0-9]")
    if not pc.any(marked).as_py():
        return []
    styles = {mark: pc.match_substring_regex(cells, style) for mark, style in _STYLES.items()}
    numeric = pc.or_(*styles.values())
    if not pc.all(pc.filter(numeric, marked)).as_py():
        return []
    return [mark for mark, fits in styles.items() if pc.all(pc.filter(fits, numeric)).as_py()]


def _settled(cells: pa.ChunkedArray, others: set[Mark], where: str) -> list[Mark]:
    """For a column that reads both ways, as 1.234 does: by the decimal marks of the other columns."""
    if pc.any(pc.match_substring(cells, ",")).as_py():
        return [] if "." in others else [","]
    if others == {","} and pc.any(pc.match_substring(cells, ".")).as_py():
        log.warning(
            f"{where}: points are read as thousands separators, since other columns have decimal commas."
        )
        return [","]
    return ["."]


def _respelt(cells: pa.ChunkedArray, mark: Mark) -> pa.ChunkedArray:
    thousands = "," if mark == "." else r"\."
    plain = pc.replace_substring(pc.replace_substring_regex(cells, f"{thousands}|{_SPACES}", ""), mark, ".")
    return pc.if_else(pc.match_substring_regex(cells, _STYLES[mark]), plain, cells)
