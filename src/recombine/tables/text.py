"""Delimited text, in whatever encoding and dialect a spreadsheet or a person left it."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from recombine import limits
from recombine.errors import InputError

SAMPLE = 200  # lines that the dialect and the header are judged by
_BLOCK = 2000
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


def read_records(path: Path, stream: IO[bytes]) -> tuple[Iterator[pa.ListArray], str]:
    """The file's records in blocks, and its delimiter.

    An empty line is a blank record. A lone "", which is how pandas writes a blank row, is a null.
    """
    texts = _whole_lines(path, _decoded(path, stream))
    first = next(texts, "")
    if path.name.lower().removesuffix(".gz").endswith(".smi") and first[:6].lower() != "smiles":
        delimiter, first = _NO_DELIMITER, f"smiles\n{first}"  # a molecule a line, and no header
    elif declared := re.match(r'"?sep=([^"\n])"?[,;\t ]*(?=\n)', first, re.IGNORECASE):
        delimiter, first = declared[1], first[declared.end() :]
    else:
        delimiter = _delimiter(first.split("\n", SAMPLE)[:SAMPLE])
    return _blocks(path, chain([first], texts), delimiter), delimiter


def in_blocks(records: Iterator[Sequence[str | None]]) -> Iterator[pa.ListArray]:
    while block := list(islice(records, _BLOCK)):
        yield pa.array(block, pa.list_(pa.string()))


def _decoded(path: Path, stream: IO[bytes]) -> IO[str]:
    start = stream.read(4096)
    stream.seek(0)
    encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    if encoding is None and start.count(0) * 50 > len(start):
        even, odd = start[::2].count(0), start[1::2].count(0)
        if max(even, odd) < len(start) / 4 or min(even, odd) > len(start) / 20:
            raise InputError(f"{path} is not a table of text. Save it as CSV, TSV, Parquet or xlsx.")
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    return io.TextIOWrapper(stream, encoding or "utf-8-sig", "strict" if encoding else "recombine-windows")


def _whole_lines(path: Path, text: IO[str]) -> Iterator[str]:
    """The text a block at a time, so that an endless line cannot fill the memory."""
    with text:
        while block := text.read(2**18):
            rest = text.readline(limits.LINE_CHARACTERS)
            if len(rest) == limits.LINE_CHARACTERS:
                raise InputError(f"{path} has a line longer than the limit of {len(rest):,} characters.")
            block += rest
            if "\0" in block:
                raise InputError(f"{path} is damaged: it holds zero bytes among its text. Save it again.")
            if "```" in block:  # pasted from Markdown
                block = re.sub(r"(?m)^```\w*$", "", block)
            yield block.replace("\ufeff", "").replace("\u200b", "").removesuffix("\x1a")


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
    # RDKit writes its tables with spaces. Any other line with a space is a SMILES and its name.
    spaced = (
        lines and lines[0].lower().startswith("smiles ") and len({line.count(" ") for line in lines}) == 1
    )
    return " " if spaced and not most else best


def _blocks(path: Path, texts: Iterator[str], delimiter: str) -> Iterator[pa.ListArray]:
    """Until the first quote, a plain split is right, and many times faster than a parser."""
    done = 0
    for text in texts:
        if '"' in text:
            lines = chain.from_iterable(map(io.StringIO, chain([text], texts)))
            yield from in_blocks(_quoted_records(path, lines, delimiter, done))
            return
        split = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
        done += len(split)
        yield pc.split_pattern(split, delimiter)


def _quoted_records(
    path: Path, lines: Iterator[str], delimiter: str, done: int
) -> Iterator[Sequence[str | None]]:
    latest = ""

    def watched() -> Iterator[str]:
        nonlocal latest
        for line in chain(lines, ["\0"]):
            yield (latest := line)

    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    try:
        # A last line of our own shows whether a quote was left open: that cell would swallow it.
        reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True)
        for record in reader:
            if latest != "\0":
                yield [None] if record == [""] and '"' in latest else record
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}. Is a quote left open?") from error
    if record != ["\0"]:
        line = done + max(reader.line_num - record[-1].count("\n"), 1)
        raise InputError(f'{path}, line {line}: a quote (") is opened and never closed. Close or remove it.')
