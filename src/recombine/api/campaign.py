"""`plan`, with a goal: the next batch of experiments."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from recombine.api.resolve import Data
from recombine.core.errors import InputError, unknown
from recombine.core.files import PathLike, write_text
from recombine.core.settings import DataSettings
from recombine.core.settings.base import as_list
from recombine.core.settings.layers import read_toml
from recombine.data.labels.used import used_rows
from recombine.data.matrix import long_table
from recombine.data.tables import as_table, read_table, write_table
from recombine.data.tables.reading import NoRows
from recombine.planning.campaigns.campaign import Learner, Model, Round, next_round
from recombine.planning.campaigns.declared import read_space
from recombine.planning.campaigns.goals import Aim, Goal, parse_goal
from recombine.planning.campaigns.parameters import Values
from recombine.planning.campaigns.problem import pose
from recombine.planning.campaigns.request import LIFTS, Request
from recombine.planning.campaigns.sheet import Sheet
from recombine.runs.guard import Guard

# From so many measured rows on, the default model takes over from the Gaussian process.
MANY_ROWS = 1000
# The largest plate.
MOST_PICKS = 1536


def request_of(
    goal: str | Mapping[str, Aim],
    budget: int,
    settings: DataSettings,
    space: PathLike | Mapping[str, Any] | None,
    constraint: str | Sequence[str],
    lift: str | Sequence[str],
    exclude: pd.DataFrame | None,
    seed: int,
) -> Request:
    if budget > MOST_PICKS:
        raise InputError(
            f"With a goal, --budget is at most {MOST_PICKS:,}, not {budget:,}. Plan in several rounds."
        )
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"--seed is a whole number from 0, not {seed!r}.")
    for name in (name for name in as_list(lift) if name not in LIFTS):
        raise unknown("rule for --lift:", name, LIFTS)
    entries, where = (
        (read_toml(Path(space)), str(space))
        if isinstance(space, str | os.PathLike)
        else (dict(space or {}), "The space")
    )
    constraints = [constraint] if isinstance(constraint, str) else list(constraint)
    declared, stated = read_space(entries, where)
    constraints += stated
    return Request(parse_goal(goal), budget, settings, declared, constraints, as_list(lift), exclude, seed)


def plan_round(
    data: Sequence[Data], candidates: Data | None, request: Request, run: PathLike | None, trust_code: bool
) -> Round:
    settings = request.settings
    if not (data or request.space or candidates is not None):
        raise InputError(
            "Name the table of experiments so far. To start from none, give a --space or --candidates."
        )
    tables = [_table(each, settings) for each in data]
    tables = [long_table(each, settings.matrix) for each in tables] if settings.matrix else tables
    tables = [each[used_rows(each, settings.where or {})] if len(each) else each for each in tables]
    offered = None if candidates is None else _table(candidates, settings.model_copy(update={"sheet": None}))
    if offered is not None and offered.empty:
        raise InputError("--candidates has no rows. List the experiments to choose from, or leave it out.")
    learner: Learner = partial(_by_size, request)
    if run is not None:
        from recombine.api.forecast import Forecaster

        learner = forecaster = Forecaster(Path(run), trust_code)
        tables = list(map(forecaster.with_components, tables))
        offered = None if offered is None else forecaster.with_components(offered)
        request = replace(request, settings=settings.model_copy(update={"inputs": forecaster.inputs}))
    # A misspelt target must not pass for one that is yet to be measured.
    goals = (settings.targets or []) if isinstance(request.goal, str) else request.goal
    is_new = not any(len(table.columns) for table in tables)
    sheet = Sheet.of(tables, offered, [*request.space, *(goals if is_new else [])])
    return next_round(pose(sheet, request), request, learner)


def write_round(made: Round, out: Path, guard: Guard, data: Sequence[Data]) -> None:
    from recombine.page.campaign import campaign_page

    page = campaign_page(made, out, [Path(each).name for each in data if not isinstance(each, pd.DataFrame)])
    with guard.writing(out, out.with_suffix(".html")):
        write_table(made.plan, out)
        write_text(out.with_suffix(".html"), page)


def _table(data: Data, settings: DataSettings) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return as_table(data) if len(data) else data.rename(columns=str)
    try:
        return read_table(Path(data).expanduser(), settings.sheet, settings.encoding)
    except NoRows as empty:
        return pd.DataFrame(columns=empty.columns)


def _by_size(request: Request, goal: Goal, rows: pd.DataFrame, values: Values) -> Model | None:
    if len(rows) < MANY_ROWS:
        return None
    from recombine.api.forecast import default_model

    return default_model(goal.name, rows, values, request.settings, request.seed)
