"""Refusing a small file that unpacks into a huge table."""

import zlib
from pathlib import Path

from recombine import limits
from recombine.errors import InputError


def check_gzip(path: Path, start: bytes) -> None:
    inflater = zlib.decompressobj(wbits=31)
    for _ in range(limits.TABLE_EXPANSION):
        inflater.decompress(start, 2**20)
        start = inflater.unconsumed_tail
        if not start or inflater.eof:
            return
    raise _too_dense(path)


def check_density(path: Path, expanded: int) -> None:
    if expanded > limits.TABLE_EXPANSION * max(path.stat().st_size, 2**20):
        raise _too_dense(path)


def _too_dense(path: Path) -> InputError:
    return InputError(
        f"{path} expands more than the limit of {limits.TABLE_EXPANSION} times. If it is a real table, "
        "unpack it, or save it as CSV."
    )
