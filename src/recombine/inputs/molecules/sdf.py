"""SD files, as a table: each record's SMILES, its title and its data fields, all as text."""

import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from recombine.core import Source
from recombine.errors import InputError
from recombine.inputs.molecules.store import MoleculeStore

_FIELD = re.compile(r"^>[^<\n]*<([^\n]+)>[^\n]*\n((?:[^\n]+\n?)*)", re.MULTILINE)


def read_sdf(path: Path) -> Source:
    frame = pd.concat(sdf_chunks(path, 10_000), ignore_index=True)
    return Source(path.name, frame, MoleculeStore(frame["smiles"]), defaults={"input": "smiles"})


def sdf_chunks(path: Path, rows: int) -> Iterator[pd.DataFrame]:
    """The table in pieces, all with the same columns. A record that cannot be read has no SMILES."""
    # Any record may bring a new field, so the names take a quick pass of their own.
    names = dict.fromkeys(name for record in _records(path) for name in ["smiles", "title", *_fields(record)])
    if not names:
        raise InputError(f"{path} holds no molecule: no record has the line 'M  END'.")
    records = _records(path)
    while piece := list(islice(records, rows)):
        lines = [
            {"title": text.partition("\n")[0].strip(), **_fields(text), "smiles": _smiles(text)}
            for text in piece
        ]
        yield pd.DataFrame(lines, columns=list(names), dtype=object).fillna("")


def _records(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    lines: list[str] = []
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for line in file:
                if line.startswith("$$$$"):
                    yield "".join(lines)
                    lines = []
                else:
                    lines.append(line)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: it is missing or damaged ({error}).") from None
    # The last record may lack its closing line, but one cut off inside its structure means half a file.
    if "M  END" in (rest := "".join(lines)):
        yield rest
    elif rest.strip():
        raise InputError(f"{path} is damaged or no SD file: it ends in the middle of a molecule.")


def _fields(record: str) -> dict[str, str]:
    found = {name.strip(): value.strip() for name, value in _FIELD.findall(record.partition("M  END")[2])}
    return {
        f"{name} (field)" if name.casefold() == "smiles" else name: value for name, value in found.items()
    }


def _smiles(record: str) -> str:
    from rdkit import Chem, rdBase

    from recombine.inputs.molecules.parsing import sanitized

    with rdBase.BlockLogs():
        try:
            molecule = Chem.MolFromMolBlock(record)
            if molecule is None and (raw := Chem.MolFromMolBlock(record, sanitize=False)) is not None:
                molecule = sanitized(raw)
        except (ValueError, RuntimeError):
            return ""
        return "" if molecule is None else Chem.MolToSmiles(molecule)
