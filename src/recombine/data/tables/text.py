"""Delimited text, in whatever encoding and dialect a spreadsheet or a person left it."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from recombine import limits
from recombine.errors import InputError

SAMPLE = 200
_DELIMITERS = "\t;,|"  # in the order that breaks ties: a comma may be a decimal one
_NO_DELIMITER = "\x1f"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _as_windows(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Falling back byte by byte needs no second pass, wherever in a long file the first accent comes.
codecs.register_error("recombine-windows", _as_windows)


def read_records(path: Path, stream: IO[bytes]) -> tuple[Iterator[list[str]], str]:
    """The file's records, an empty one for each empty line, and its delimiter."""
    lines = chain.from_iterable(_blocks_of_lines(path, _decoded(path, stream)))
    sample = list(islice(lines, SAMPLE))
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', sample[0], re.IGNORECASE)):
        delimiter, sample[0] = declared[1], ""
    else:
        delimiter = _delimiter(sample)
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    return _records(path, chain(sample, lines), delimiter), delimiter


def _decoded(path: Path, stream: IO[bytes]) -> IO[str]:
    start = stream.read(4096)
    stream.seek(0)
    encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    if encoding is None and b"\0" in start:
        even, odd = start[::2].count(0), start[1::2].count(0)
        if max(even, odd) < len(start) / 4 or min(even, odd) > len(start) / 20:
            raise InputError(f"{path} is not a table of text. Save it as CSV, TSV, Parquet or xlsx.")
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    return io.TextIOWrapper(stream, encoding or "utf-8-sig", "strict" if encoding else "recombine-windows")


def _blocks_of_lines(path: Path, text: IO[str]) -> Iterator[IO[str]]:
    """Whole lines, a block at a time, so that an endless line cannot fill the memory."""
    while block := text.read(2**18):
        rest = text.readline(limits.LINE_CHARACTERS)
        if len(rest) == limits.LINE_CHARACTERS:
            raise InputError(f"{path} has a line longer than the limit of {len(rest):,} characters.")
        block += rest
        if "\0" in block:
            raise InputError(f"{path} is damaged: it holds zero bytes among its text. Save it again.")
        yield io.StringIO(block.replace("\ufeff", "").replace("\u200b", "").removesuffix("\x1a"))


def _delimiter(sample: list[str]) -> str:
    """The character that cuts the most lines into equally many cells."""
    lines = [line for line in sample if line.strip()]
    best, most = _NO_DELIMITER, 0
    for delimiter in _DELIMITERS:
        widths = [re.sub(r'"[^"]*"', "", line).count(delimiter) for line in lines]
        agreeing = max(Counter(filter(None, widths)).values(), default=0)
        # A bar also opens a SMILES's suffix, so it counts only if the first line has one.
        plausible = agreeing and (widths[0] or (delimiter != "|" and agreeing * 2 >= len(lines) > 2))
        if plausible and agreeing > most:
            best, most = delimiter, agreeing
    return best


def _records(path: Path, lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    # A last line of our own shows whether a quote was left open: it would be swallowed by that cell.
    try:
        reader = csv.reader(chain(lines, ["\0"]), delimiter=delimiter, skipinitialspace=True)
        previous = next(reader)
        for record in reader:
            yield previous
            previous = record
    except (csv.Error, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path} cannot be read as a table: {error}. Save it again as CSV.") from error
    if previous != ["\0"]:
        line = reader.line_num - sum(cell.count("\n") for cell in previous)
        raise InputError(f'{path}, line {line}: a quote (") is opened and never closed. Close or remove it.')
