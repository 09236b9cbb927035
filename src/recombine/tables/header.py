"""Finding the header among titles and empty rows, and the columns that it names."""

import re
from collections import Counter
from statistics import median_high

from recombine.errors import InputError


def find_header(name: str, sample: list[list[str]]) -> int:
    """The position of the header in the first records of a table."""
    filled = [[i for i, cell in enumerate(record) if cell.strip()] for record in sample]
    rows = [i for i, cells in enumerate(filled) if cells]
    if not rows:
        raise InputError(f"{name} is empty. A table needs a header and at least one row.")
    for position, row in enumerate(rows[:-1]):
        below = [filled[later] for later in rows[position + 1 :]]
        cells, usual = len(filled[row]), median_high(map(len, below))
        reaches_the_edge = filled[row][-1] >= max(later[-1] for later in below)
        set_apart = not filled[row + 1] or sample[row][0].startswith("#")
        title = cells == 1 or cells * 2 <= usual or (cells < usual and set_apart)
        groups_columns = cells * 2 <= usual > 2  # merged cells above the names
        if not title or (reaches_the_edge and not groups_columns):
            return row
    return rows[-1]


def lacks_a_cell_for_row_numbers(header: list[str], sample: list[list[str]]) -> bool:
    """As R's write.table leaves it."""
    rows = [record for record in sample if any(record)]
    numbers = {record[0] for record in rows if len(record) == len(header) + 1 and record[0].isdigit()}
    return len(numbers) == len(rows) and any(record[-1] for record in rows)


def name_columns(
    name: str, header: list[str], sample: list[list[str]], keep_ids: bool = False
) -> dict[int, str]:
    """The columns worth keeping, by position: not an unnamed index, nor an unnamed empty one.

    With `keep_ids`, an index goes only if it merely counts the rows.
    """
    columns = {}
    for position, cell in enumerate(header):
        title = " ".join(cell.split())
        if title and not re.fullmatch(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__", title):
            columns[position] = title
            continue
        cells = [record[position].strip() for record in sample if position < len(record)]
        is_index = (position == 0 or bool(title)) and all(cell.isdigit() for cell in cells if cell)
        if is_index and keep_ids:
            numbers = list(filter(None, cells))
            is_index = any(numbers == [str(first + i) for i in range(len(numbers))] for first in (0, 1))
        if any(cells) and not is_index:
            columns[position] = f"column_{position + 1}"
    if not columns:
        raise InputError(f"{name} has no named column. Put the columns' names on its first line.")
    for title, count in Counter(columns.values()).items():
        if count > 1:
            raise InputError(f"{name} has {count} columns called {title!r}. Rename or remove all but one.")
    return columns
