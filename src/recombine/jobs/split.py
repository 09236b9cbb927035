"""`split` and `audit`: holding rows out, and checking what a split really holds out."""

from pathlib import Path
from typing import Any

from recombine.core import Dataset
from recombine.errors import InputError
from recombine.files import PathLike
from recombine.jobs.folders import refuse_overwriting
from recombine.jobs.resolve import Data, open_table
from recombine.keywords import in_keywords
from recombine.settings import TableSettings
from recombine.splits.audit import audit_split
from recombine.splits.rules import make_split
from recombine.splits.split import Split
from recombine.splits.storage import read_record, write_split


@in_keywords
def split(
    data: Data | None = None,
    *,
    out: PathLike | None = None,
    seed: int | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> Split:
    """Give every row a part, and write split.csv and split.json if `out` names the first.

    `data` may be a pandas DataFrame of attributes; `seed` is the split's.

        recombine.split("labels.csv", factors=["shape", "colour"], c=1).rows("test")
    """
    if seed is not None:
        settings["split_seed"] = seed
    dataset, chosen = open_table(data, config, settings)
    made = make_split(dataset, chosen)
    if out is not None:
        if Path(out).suffix.lower() == ".json":
            raise InputError(f"--out names the table, such as split.csv; {out} is written beside that.")
        refuse_overwriting(Path(out), chosen.data)
        if (beside := Path(out).with_suffix(".json")).exists() and not read_record(Path(out)):
            raise InputError(
                f"A split's record goes beside it, where it would replace {beside}. Choose another --out."
            )
        store_split(Path(out), made, dataset, chosen)
    return made


@in_keywords
def audit(
    data: Data | None = None, *, split: PathLike, config: PathLike | None = None, **settings: Any
) -> dict[str, Any]:
    """What an existing split holds out: its effective c, the levels never seen, and what both sides share."""
    dataset, chosen = open_table(data, config, settings | {"split": split})
    return audit_split(dataset, make_split(dataset, chosen))


def store_split(path: Path, made: Split, dataset: Dataset, settings: TableSettings) -> None:
    record = settings.model_dump(include=set(TableSettings.model_fields), exclude_defaults=True)
    write_split(path, made, dataset, record)
