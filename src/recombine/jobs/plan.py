"""`plan`: which combinations to collect next."""

import operator
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from recombine.core import Dataset
from recombine.errors import InputError, blaming, log
from recombine.files import PathLike, read_json
from recombine.jobs.folders import refuse_overwriting
from recombine.jobs.resolve import Data, ask, open_table
from recombine.keywords import in_keywords
from recombine.planning.candidates import Exclusions
from recombine.planning.cover import cover
from recombine.planning.design import Design
from recombine.planning.difficulty import Difficulty
from recombine.settings import DataSettings
from recombine.settings.typed import DataKeywords
from recombine.splits.grid import require_factors
from recombine.splits.storage import read_record
from recombine.tables import as_table, read_table, write_table
from recombine.tables.writing import check_ending

MOST_ROWS = 10**9


@in_keywords
def plan(
    data: Data | None = None,
    *,
    budget: int,
    run: PathLike | None = None,
    exclude: Data | None = None,
    out: PathLike | None = None,
    config: PathLike | None = None,
    **settings: Unpack[DataKeywords],
) -> pd.DataFrame:
    """Say which combinations to collect next.

    Args:
        data: What has been collected so far: a DataFrame, a path, or a set's name.
        budget: How many rows can be collected.
        run: A finished run. More rows go where it fails or is unsure, and its factors are the default.
        exclude: A table of combinations that cannot exist. A blank matches every level.
        out: Where to write the plan.
        config: A TOML file of settings. Keywords win over it.
        **settings: What the columns mean, such as `factors`.

    Returns:
        A line for each combination, best first: its levels, `rows`, which sum to `budget`, and `reason`.

    Example:
        recombine.plan("labels.csv", factors=["shape", "colour"], budget=100)
    """
    if isinstance(budget, bool) or not hasattr(budget, "__index__") or not 1 <= budget <= MOST_ROWS:
        raise InputError(f"--budget is a whole number of rows from 1 to {MOST_ROWS:,}, not {budget!r}.")
    if out is not None:
        check_ending(Path(out))
        refuse_overwriting(Path(out), data, exclude)
    DataSettings.parse(settings)
    inherited = (
        {} if run is None else _meaning_of_columns(Path(run), ask(config, {**settings}, trust_code=True))
    )
    dataset, chosen = open_table(data, config, {**settings, **inherited})
    if out is not None:
        refuse_overwriting(Path(out), chosen.data)
    require_factors(dataset, "A plan")
    design = Design.of(dataset)
    difficulty = None if run is None else _difficulty(Path(run), dataset)
    lines, ours = cover(design, operator.index(budget), _exclusions(exclude, dataset), difficulty)
    levels = design.frame(lines).rename(columns={name: f"input_{name}" for name in ours})
    table = pd.concat([levels, ours], axis=1)
    if out is not None:
        write_table(table, out)
    return table


def _meaning_of_columns(run: Path, given: dict[str, Any]) -> dict[str, Any]:
    """The run's factors, targets and so on, where the user gives none."""
    if not (run / "metrics.json").exists():
        if (run / "results.csv").exists():
            raise InputError(f"{run} holds a whole study. Name one of its runs, in {run / 'runs'}.")
        raise InputError(f"{run} is not a finished run: there is no {run / 'metrics.json'}.")
    stored = read_record(run / "split.csv").get("settings", {})
    names = stored.keys() & DataSettings.model_fields.keys() - {"data", *given}
    return {name: stored[name] for name in names}


def _difficulty(run: Path, dataset: Dataset) -> Difficulty | None:
    stored = read_json(run / "evidence.json").get("difficulty")
    if not stored:
        log.warning(f"{run} holds no errors by level, so the plan is made from the table alone.")
        return None
    with blaming(f"{run / 'evidence.json'} is damaged"):
        if not any(factor.name in stored["levels"] for factor in dataset.factors):
            raise InputError(f"{run} was scored on other factors: {', '.join(stored['levels'])}.")
        return Difficulty.from_json(stored, dataset.factors)


def _exclusions(exclude: Data | None, dataset: Dataset) -> Exclusions:
    if exclude is None:
        return Exclusions()
    table = as_table(exclude) if isinstance(exclude, pd.DataFrame) else read_table(exclude)
    # An earlier plan, or rows of the data itself, can be excluded as they are.
    return Exclusions.read(table, dataset.factors, {"rows", "reason", *dataset.source.frame.columns})
