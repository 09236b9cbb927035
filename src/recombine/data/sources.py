"""What DATA is: a set's name, a table, a file of arrays, or a folder."""

import difflib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from recombine.core import Source
from recombine.datasets.official.benchmarks import DSPRITES
from recombine.datasets.official.catalog import OFFICIAL, find_official
from recombine.datasets.official.dsprites import dsprites_labels, is_dsprites
from recombine.datasets.official.fetch import read_official
from recombine.datasets.scenes import SCENES
from recombine.errors import InputError, listed, unknown
from recombine.inputs import molecules
from recombine.inputs.arrays import ARRAY_ENDINGS, list_arrays
from recombine.inputs.images.files import IMAGE_ENDINGS, is_path_column, read_files, table_store
from recombine.inputs.images.pixels import FOREIGN_ENDINGS
from recombine.inputs.images.stacks import StackStore, read_stack
from recombine.settings import DataSettings
from recombine.tables import find_column, read_chunks, read_table
from recombine.tables.cells import spell

_ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz")


def read_source(settings: DataSettings) -> Source:
    """The table and the inputs that `settings.data` names. Only `data`, `input` and `pattern` matter here."""
    (source,) = _sources(settings, None, None)
    return source


def stream_source(settings: DataSettings, rows: int, usual: str | None = None) -> Iterator[Source]:
    """As `read_source`, for one pass in constant memory that leaves no copy of the user's files in the cache.

    A table or an SD file comes in pieces of `rows` rows; each store counts its own rows from 0.
    `usual` is the input column to take where the table has it, and the settings name none.
    """
    return _sources(settings, rows, usual)


def _sources(settings: DataSettings, rows: int | None, usual: str | None) -> Iterator[Source]:
    if not settings.data:
        raise InputError("No data was given. Name a file, a folder, or a set from `recombine data list`.")
    if is_set_name(settings.data):
        official = find_official(settings.data)
        yield read_official(official) if official else SCENES[settings.data]()
        return
    path = _existing(settings.data)
    name, cache = path.name.lower(), rows is None
    if path.is_dir() and molecules.is_ogb(path):
        yield molecules.read_ogb(path)
    elif path.is_dir() or name.endswith(IMAGE_ENDINGS + FOREIGN_ENDINGS):
        yield read_files(path, settings.pattern, cache)
    elif name.endswith(ARRAY_ENDINGS):
        yield _read_arrays(path)
    elif name.endswith(_ARCHIVE_ENDINGS):
        raise InputError(f"{path} is an archive. Unpack it, or use `recombine data fetch NAME --from`.")
    elif name.removesuffix(".gz").endswith(".sdf"):
        if rows is None:
            yield molecules.read_sdf(path)
        else:
            yield from (
                table_source(frame, path, "smiles", cache) for frame in molecules.sdf_chunks(path, rows)
            )
    else:
        column = settings.input
        for frame in read_chunks(path, rows) if rows else [read_table(path)]:
            source = table_source(frame, path, column or (usual if usual in frame else None), cache)
            column = source.defaults.get("input")
            yield source


def is_set_name(data: str) -> bool:
    """Whether `data` names a built-in or official set. A path wins over any spelling but the exact one."""
    return data in SCENES or data in OFFICIAL or (bool(find_official(data)) and not Path(data).exists())


def _read_arrays(path: Path) -> Source:
    arrays = list_arrays(path)
    if is_dsprites(arrays):
        return DSPRITES.source(path.name, dsprites_labels(arrays), StackStore(arrays["imgs"]))
    return read_stack(path, arrays)


def table_source(frame: pd.DataFrame, path: Path | None, column: str | None, cache: bool = True) -> Source:
    """A table with the images or molecules in its `column`, which is sought if it is not named."""
    name = path.name if path else "the table"
    guessed = not column
    column = find_column(frame, column) if column else _input_column(frame)
    if column is None:
        return Source(name, frame)
    if _input_column(pd.DataFrame({"header": [column]})) or (
        guessed and molecules.is_spelt_as_smiles(column)
    ):
        raise InputError(
            f"{name} has no header: {column!r} is a value. Add a first line that names the columns."
        )
    if is_path_column(frame[column]) or _names_a_file(frame, column, path):
        return Source(name, frame, table_store(frame, column, path, cache), {"input": column})
    return Source(name, frame, molecules.MoleculeStore(frame[column], cache), {"input": column})


def _input_column(frame: pd.DataFrame) -> str | None:
    found = [name for name in frame.columns if is_path_column(frame[name])]
    if smiles := molecules.find_smiles_column(frame.drop(columns=found)):
        found.append(smiles)
    if len(found) > 1:
        raise InputError(f"Several columns could be the input: {listed(found)}. Name one with --input.")
    return found[0] if found else None


def _names_a_file(frame: pd.DataFrame, column: str, path: Path | None) -> bool:
    """For images whose names have no ending."""
    first = spell(frame[column].iloc[0])
    return bool(first) and os.access((path.parent if path else Path()) / first[:1000], os.F_OK)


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
