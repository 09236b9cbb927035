"""`split` and `audit`: holding rows out, and checking what a split really holds out."""

from pathlib import Path
from typing import Any, Unpack

from recombine.core import Dataset
from recombine.errors import InputError
from recombine.files import PathLike
from recombine.jobs.arguments import split_file
from recombine.jobs.folders import refuse_overwriting
from recombine.jobs.resolve import Data, open_table
from recombine.keywords import in_keywords
from recombine.settings import TableSettings
from recombine.settings.typed import PartKeywords, TableKeywords
from recombine.splits.audit import audit_split
from recombine.splits.rules import make_split
from recombine.splits.split import Split
from recombine.splits.storage import make_record, read_record, write_parts, write_split


@in_keywords
def split(
    data: Data | None = None,
    *,
    out: PathLike | None = None,
    seed: int | None = None,
    config: PathLike | None = None,
    **settings: Unpack[PartKeywords],
) -> Split:
    """Hold rows out, without reading an input.

    Args:
        data: A DataFrame, a path, or a set's name.
        out: Where to write split.csv, with split.json beside it.
        seed: The split's seed.
        config: A TOML file of settings. Keywords win over it.
        **settings: What the columns mean (`factors`), and what to hold out (`rule`, `c`, `hard`).

    Returns:
        The split, whose `rows(part)` are positions in the table.

    Example:
        recombine.split("labels.csv", factors=["shape", "colour"], c=1).rows("test")
    """
    if seed is not None:
        settings["split_seed"] = seed
    with split_file(settings.get("split")) as path:
        dataset, chosen = open_table(data, config, {**settings, "split": path})
        made = make_split(dataset, chosen)
    made.record = make_record(made, dataset, _stated(chosen))
    if out is not None:
        if Path(out).suffix.lower() == ".json":
            raise InputError(f"--out names the table, such as split.csv; {out} is written beside that.")
        refuse_overwriting(Path(out), chosen.data)
        if (beside := Path(out).with_suffix(".json")).exists() and not read_record(Path(out)):
            raise InputError(
                f"A split's record goes beside it, where it would replace {beside}. Choose another --out."
            )
        write_parts(Path(out), made, made.record)
    return made


@in_keywords
def audit(
    data: Data | None = None,
    *,
    split: PathLike | Split,
    config: PathLike | None = None,
    **settings: Unpack[TableKeywords],
) -> dict[str, Any]:
    """Tell what an existing split really holds out.

    Args:
        data: A DataFrame, a path, or a set's name.
        split: A `Split`, or a table with the columns `row` and `part`.
        config: A TOML file of settings. Keywords win over it.
        **settings: What the columns mean.

    Returns:
        The findings: its effective c, the levels never seen, and what both sides share.

    Example:
        recombine.audit(table, split="split.csv", factors=["shape", "colour"])["effective_c"]
    """
    with split_file(split) as path:
        dataset, chosen = open_table(data, config, {**settings, "split": path})
        return audit_split(dataset, make_split(dataset, chosen))


def store_split(path: Path, made: Split, dataset: Dataset, settings: TableSettings) -> None:
    write_split(path, made, dataset, _stated(settings))


def _stated(settings: TableSettings) -> dict[str, Any]:
    return settings.model_dump(include=set(TableSettings.model_fields), exclude_defaults=True)
