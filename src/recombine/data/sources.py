"""What DATA is: a set's name, a table, a file of arrays, or a folder."""

import difflib
import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from recombine.data import molecules
from recombine.data.dataset import Source
from recombine.data.images.arrays import ARRAY_ENDINGS, list_arrays
from recombine.data.images.files import IMAGE_ENDINGS, is_path_column, read_files, table_store
from recombine.data.images.stacks import StackStore, read_stack
from recombine.data.official.benchmarks import DSPRITES
from recombine.data.official.catalog import OFFICIAL, OfficialSet, find_official
from recombine.data.official.dsprites import dsprites_labels, is_dsprites
from recombine.data.official.shelf import read_official
from recombine.data.scenes import SCENES
from recombine.data.tables import find_column, read_table
from recombine.data.tables.cells import spell
from recombine.errors import InputError, listed, unknown
from recombine.settings import DataSettings

_ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz")


def read_source(settings: DataSettings) -> Source:
    """The table and the inputs that `settings.data` names. Only `data`, `input` and `pattern` matter here."""
    if not settings.data:
        raise InputError("No data was given. Name a file, a folder, or a set from `recombine data list`.")
    if settings.data in SCENES:
        return SCENES[settings.data]()
    if official := named_official(settings.data):
        return read_official(official)
    path = _existing(settings.data)
    name = path.name.lower()
    if path.is_dir() and molecules.is_ogb(path):
        return molecules.read_ogb(path)
    if path.is_dir() or name.endswith(IMAGE_ENDINGS):
        return read_files(path, settings.pattern)
    if name.endswith(ARRAY_ENDINGS):
        arrays = list_arrays(path)
        if is_dsprites(arrays):
            return DSPRITES.source(path.name, dsprites_labels(arrays), StackStore(arrays["imgs"]))
        return read_stack(path, arrays)
    if name.removesuffix(".gz").endswith(".sdf"):
        return molecules.read_sdf(path)
    if name.endswith(_ARCHIVE_ENDINGS):
        raise InputError(
            f"{path} is an archive. Unpack it, or give it to `recombine data fetch NAME --from`."
        )
    return table_source(read_table(path), path, settings.input)


def named_official(data: str) -> OfficialSet | None:
    """The official set that `data` names. A path wins over any spelling but the set's exact name."""
    official = find_official(data)
    return official if official and (data == official.name or not Path(data).exists()) else None


def table_source(frame: pd.DataFrame, path: Path | None, column: str | None) -> Source:
    """A table with the images or molecules in its `column`, which is sought if not named and may be absent."""
    name = path.name if path else "the table"
    column = find_column(frame, column) if column else _input_column(frame)
    if column is None:
        return Source(name, frame)
    if is_path_column(frame[column]) or _names_a_file(frame, column, path):
        return Source(name, frame, table_store(frame, column, path), {"input": column})
    return Source(name, frame, molecules.smiles_store(frame, column), {"input": column})


def _input_column(frame: pd.DataFrame) -> str | None:
    found = [name for name in frame.columns if is_path_column(frame[name])]
    if smiles := molecules.find_smiles_column(frame.drop(columns=found)):
        found.append(smiles)
    if len(found) > 1:
        raise InputError(f"Several columns could be the input: {listed(found)}. Name one with --input.")
    return found[0] if found else None


def _names_a_file(frame: pd.DataFrame, column: str, path: Path | None) -> bool:
    """For images whose names have no ending."""
    return os.access((path.parent if path else Path()) / (spell(frame[column].iloc[0]) or "?"), os.F_OK)


def _existing(data: str) -> Path:
    path = Path(data).expanduser() if data.startswith("~/") else Path(data)
    if "\0" not in data and os.access(path, os.F_OK):
        return path
    if len(path.parts) == 1 and not path.suffix:
        raise InputError(
            f"There is no file or folder {data}. {unknown('data set', data, [*SCENES, *OFFICIAL])}"
        )
    beside = []
    with suppress(OSError, ValueError):
        beside = [entry.name for entry in path.parent.iterdir()]
    nearest = difflib.get_close_matches(path.name, beside, n=1, cutoff=0.8)
    hint = f"Did you mean {path.with_name(nearest[0])}?" if nearest else "Check the path."
    raise InputError(f"There is no file or folder {path}. {hint}")
