"""From what the user gave to a `Dataset`: read the source, then give its columns their roles."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from recombine.core.dataset import Censoring, Dataset, Target
from recombine.core.errors import InputError, listed, log
from recombine.core.kind import Source
from recombine.core.settings import DataSettings
from recombine.core.store import Factor
from recombine.data.inputs.columns.column import Column
from recombine.data.inputs.columns.factors import component_factor
from recombine.data.inputs.images.boxes import box_columns
from recombine.data.labels.levels import blank_note, make_factor
from recombine.data.labels.measurements import (
    NO_LOG,
    companions,
    read_numbers,
    replicate_notes,
    spans_powers_of_ten,
)
from recombine.data.labels.parts import with_named_parts
from recombine.data.labels.tags import with_tags
from recombine.data.labels.targets import Labelled, class_target, is_number, kind_of, make_target
from recombine.data.labels.tasks import synthetic_targets
from recombine.data.labels.used import used_rows
from recombine.data.matrix import read_matrix
from recombine.data.roles.components import with_components
from recombine.data.roles.guessing import (
    guess_factors,
    guess_inputs,
    guess_targets,
    measured_rows,
    outcome_columns,
)
from recombine.data.sources import read_source, table_source
from recombine.data.tables import as_table, find_column
from recombine.data.tables.cells import bare, origin_of, rejoined

_LISTS = ("factors", "targets", "nominal", "log_targets", "inputs", "unordered")
_BY_COLUMN = ("order", "bins", "positive")
# Finds the factors where none are named, as `guess_factors` does.
Guess = Callable[[pd.DataFrame, DataSettings, set[str | None]], list[str]]
Prefetch = Callable[[Source], None]


def load(
    given: Mapping[str, Any],
    frame: pd.DataFrame | None = None,
    guess: Guess | None = None,
    prefetch: Prefetch | None = None,
) -> tuple[Dataset, dict[str, Any]]:
    """The data set that `given["data"]` names, or that `frame` holds, and the settings this settles.

    Those are the data settings, with factors and targets filled in and spelt as their columns are,
    and whatever other defaults the source brings that `given` does not overrule.
    Only a job that trains gives `prefetch`: for it, a table without other inputs has its factors as inputs.
    """
    given = {name: value for name, value in given.items() if value is not None}
    asked = DataSettings.parse({name: given[name] for name in given.keys() & DataSettings.model_fields})
    if asked.matrix:
        source, asked = read_matrix(asked, frame)
    elif frame is None:
        source = read_source(asked)
    else:
        source = table_source(as_table(frame), None, asked.input, bare=bool(asked.inputs), root=asked.root)
    lists = {name: rejoined(source.frame, names) for name in _LISTS if (names := getattr(asked, name))}
    asked, by = asked.model_copy(update=lists), given.get("by")
    chosen = used_rows(source.frame, asked.where or {})
    named = {*(asked.factors or []), *(asked.targets or []), *(asked.inputs or []), by or ""}
    source.frame = with_named_parts(source.frame, but=named)
    if not (source.store or "targets" in source.defaults or asked.targets or asked.task or asked.positive):
        asked = _with_outcome(source.frame, asked, named)
    asked, tags = with_tags(source, asked)
    asked = with_components(source, asked, by, chosen, prefetch is not None)
    kind = source.kind
    asked = kind.derive_columns(source, asked)
    selection = source if chosen.all() else replace(source, frame=source.frame[chosen].reset_index(drop=True))
    settings = _with_roles(selection, _over_defaults(asked, source), by, guess, tags)
    settings, _ = with_tags(source, settings)  # a target that was guessed
    if tags and source.kind.predicts_factors and len(settings.factors or []) == 1:  # a line has no corner
        source.defaults.setdefault("rule", "stratified")
    for name in filter(
        None, [settings.input, *(settings.inputs or []), *(settings.factors or []), *(settings.targets or [])]
    ):
        if name in source.frame:
            find_column(source.frame, name)  # refuses a name that two columns have
    if prefetch:
        prefetch(source)
    readable = kind.readable(source, settings)
    if asked.where and not chosen.all():
        log.info(f"--where keeps {chosen.sum():,} of {len(chosen):,} rows; the others are unused.")
    rows = readable & chosen
    # A target that is a factor is in every usable row.
    own = not settings.task and {*(settings.targets or [])}.isdisjoint(settings.factors or [])
    measured = measured_rows(source.frame, (own and settings.targets) or [])
    if not (rows & measured).any():
        measured = rows
    dataset = _dataset(source, settings, rows & measured)
    if unmeasured := (rows & ~measured).sum():
        dataset.with_unmeasured = _dataset(source, settings, rows)
        dataset.notes.append(f"{unmeasured:,} of {len(rows):,} rows have no target, and are unused.")
    targets, labels, censored = dataset.targets, dataset.labels, dataset.censored
    dataset.notes += kind.notes(source.store, labels, readable)
    if (
        any(target.kind == "number" for target in targets)
        and source.store
        and (same := source.store.replicates()) is not None
    ):
        exact = labels if censored is None else np.where(censored, np.nan, labels)
        dataset.notes += replicate_notes(same, targets, exact)
    for note in dataset.notes:
        log.warning(note)
    _say_positives(targets)

    others = {name: value for name, value in source.defaults.items() if name not in given}
    return dataset, others | settings.given() | {"targets": [target.name for target in targets]} | _scales(
        dataset
    )


def _with_outcome(frame: pd.DataFrame, settings: DataSettings, named: set[str]) -> DataSettings:
    """A table of experiments with one column such as 'yield' has its target, in every command."""
    outcomes = [name for name in outcome_columns(frame) if bare(name) not in map(bare, named)]
    if len(outcomes) != 1:
        return settings
    log.info(f"To predict: {outcomes[0]}. To choose, use --targets.")
    return settings.model_copy(update={"targets": outcomes})


def _dataset(source: Source, settings: DataSettings, rows: np.ndarray) -> Dataset:
    """Of these rows alone: the others decide no level, kind or scale."""
    factors, usable, partial, notes = _factors(source, settings, rows)
    frame = _only(usable | partial, source.frame, settings.targets)
    labelled, censored = _targets(frame, factors, settings, notes)
    labels = np.column_stack([values for _, values in labelled] or [np.empty((len(usable), 0))])
    targets = [target for target, _ in labelled]
    style = origin_of(source.frame).style
    return Dataset(source, factors, targets, labels, usable, notes, censored, style, partial=partial)


def _scales(dataset: Dataset) -> dict[str, Any]:
    """The `log_targets` that read these targets in the same way again."""
    columns = zip(dataset.targets, dataset.labels.T, strict=True)
    wide = any(target.kind == "number" and spans_powers_of_ten(target.name, y) for target, y in columns)
    return {"log_targets": [t.name for t in dataset.targets if t.log] or ([NO_LOG] if wide else None)}


def _over_defaults(asked: DataSettings, source: Source) -> DataSettings:
    """The user's settings over the source's own, with every column spelt as the table spells it."""
    frame, defaults = source.frame, source.defaults

    def columns(names: list[str] | None) -> list[str]:
        found = [find_column(frame, name) for name in names or []]
        if len(set(found)) < len(found):
            raise InputError(f"A column is named twice in {listed(names or [])}. Name each once.")
        return found

    settled = {name: defaults[name] for name in defaults.keys() & DataSettings.model_fields} | asked.given()
    for name in _BY_COLUMN:
        mine = getattr(asked, name)
        settled[name] = defaults.get(name, {}) | dict(zip(columns(list(mine)), mine.values(), strict=True))
    # Giving an order makes a factor ordered, unless that only repeats the source's own.
    reordered = [
        name for name, order in settled["order"].items() if order != defaults.get("order", {}).get(name)
    ]
    nominal = [name for name in defaults.get("nominal", []) if name not in reordered]
    settled["nominal"] = list(dict.fromkeys(nominal + columns(asked.nominal)))
    settled["factors"] = columns(asked.factors or defaults.get("factors"))
    if not asked.task:
        settled["targets"] = columns(asked.targets or defaults.get("targets"))
    if asked.log_targets:
        settled["log_targets"] = columns([name for name in asked.log_targets if name != NO_LOG])
    if "input" in defaults:
        settled["input"] = defaults["input"]
    return DataSettings.parse(settled)


def _with_roles(
    source: Source, settings: DataSettings, by: str | None, guess: Guess | None, tags: list[str]
) -> DataSettings:
    frame, factors, targets = source.frame, settings.factors or [], settings.targets or []
    if settings.input in (*factors, *targets):
        raise InputError(f"Column {settings.input!r} is the input, so it cannot be a factor or a target too.")
    taken = {settings.input, *(settings.inputs or []), by and find_column(frame, by)}
    taken |= {*tags, *(box_columns(frame) if source.kind.spatial else ())}
    if not source.kind.predicts_factors:
        if not targets and not settings.task:
            targets = [*settings.positive, *(settings.log_targets or [])] or guess_targets(
                frame, taken | set(factors)
            )
            if targets:
                log.info(f"To predict: {listed(targets, 12)}. To choose, use --targets.")
    elif not factors:
        taken |= set(settings.log_targets or [])
        if source.store or guess or not targets:
            factors = (guess or guess_factors)(frame, settings, taken)
        else:  # as training would choose them
            factors = guess_inputs(frame, settings, taken, [], trains=False)
        if (
            factors
            and not guess
            and (others := [name for name in frame if name not in {*factors, *targets, *taken}])
        ):
            log.info(
                f"Factors: {listed(factors, 12)}. Passed over: {listed(others)}. To choose, use --factors."
            )
        if not (factors or targets or by or tags):
            if list(frame.columns) == ["path"]:
                fix = "Take them from the paths with --pattern, as in 'obj{object}__{pose}.png'."
            else:
                fix = f"Name them with --factors; the columns are {listed(frame.columns) or 'none'}."
            raise InputError(f"Found no attributes in {source.name}. {fix}")
    if not settings.task:
        targets = targets or [
            name for name in dict.fromkeys(factors + tags) if name not in (settings.inputs or [])
        ]
    return settings.model_copy(update={"factors": factors, "targets": targets})


def _factors(
    source: Source, settings: DataSettings, readable: np.ndarray
) -> tuple[list[Factor], np.ndarray, np.ndarray, list[str]]:
    """The factors, which rows have them all, which others have a target, and what the user should know."""

    def among(rows: np.ndarray) -> tuple[list[Factor], list[str]]:
        frame, notes = _only(rows, source.frame, settings.factors), list[str]()
        inside = np.flatnonzero(rows)
        return [
            (source.store and source.store.factor(source.frame, name, inside, settings, notes))
            or (
                component_factor(_component(frame, name), frame, inside, settings, notes)
                if components and name not in (settings.targets or [])
                else make_factor(frame, name, settings, notes)
            )
            for name in settings.factors or []
        ], notes

    # Where a table has no other input, a factor that is not predicted is a component, as it is in training.
    components = source.store is None and not settings.task
    factors, notes = among(readable)
    usable, blanks = readable.copy(), []
    partial = readable & bool(source.store and source.kind.predicts_factors and not settings.task)
    if partial.any() and any((factor.codes[readable] < 0).any() for factor in factors):
        partial &= measured_rows(source.frame, settings.targets or [])
    for factor in factors:
        if not factor.levels:
            raise InputError(f"Column {factor.name!r} of {source.name} is blank in every row. Leave it out.")
        if len(blank := np.flatnonzero((factor.codes < 0) & readable)):
            if len(lost := blank[~partial[blank]]):
                blanks.append(blank_note(factor.name, lost, len(usable)))
            if kept := partial[blank].sum():
                log.info(
                    f"{kept:,} rows have no {factor.name!r}. They teach their targets, and count in no group."
                )
            usable[blank] = False
    if not usable.any():
        raise InputError(
            f"No row of {source.name} has all of {listed(settings.factors or [])}. Leave some out."
        )
    if blanks:
        factors, notes = among(usable | partial)
    return factors, usable, partial & ~usable, notes + blanks


def _component(frame: pd.DataFrame, name: str) -> Column:
    return Column.read(frame, name, "number" if kind_of(frame[name]) == "number" else "name")


def _only(rows: np.ndarray, frame: pd.DataFrame, columns: list[str] | None) -> pd.DataFrame:
    """With these columns blank in all other rows, so that a line of totals decides no level, bin or kind."""
    if rows.all():
        return frame
    names = [name for name in columns or [] if name in frame]
    # As objects, long whole numbers keep their digits beside a blank.
    cells = {
        name: frame[name].astype(object) if frame[name].dtype.kind in "iub" else frame[name] for name in names
    }
    return frame.assign(**{name: column.where(rows) for name, column in cells.items()})


def _targets(
    frame: pd.DataFrame, factors: list[Factor], settings: DataSettings, notes: list[str]
) -> tuple[list[Labelled], Censoring | None]:
    if settings.task:
        labelled = synthetic_targets(factors, settings)
        if settings.targets and settings.targets != [target.name for target, _ in labelled]:
            raise InputError("--task makes its own targets. Drop either it or --targets.")
        return labelled, None
    by_name = {factor.name: factor for factor in factors}
    beside = cache(lambda: companions(frame, settings))  # sought once, and only for numbers
    labelled, logged = [], settings.log_targets or []
    censored = np.zeros((len(frame), len(settings.targets or [])), np.int8)
    for position, name in enumerate(settings.targets or []):
        if name in by_name:
            labelled.append(class_target(by_name[name]))
        elif is_number(frame, name, settings):
            target, values, censored[:, position] = read_numbers(frame, name, settings, beside(), notes)
            labelled.append((target, values))
        else:
            labelled.append(make_target(frame, name, settings, notes))
    if idle := set(logged) - {target.name for target, _ in labelled if target.log}:
        raise InputError(
            f"--log-targets names {min(idle)!r}, which is no numeric target. Name it in --targets too."
        )
    if settings.relation and not any(target.kind == "number" for target, _ in labelled):
        raise InputError("--relation needs a numeric target. Name one with --targets.")
    if blank := [target.name for target, values in labelled if np.isnan(values).all()]:
        notes.append(f"No row has a label for {listed(map(repr, blank))}.")
    return labelled, censored if censored.any() else None


def _say_positives(targets: list[Target]) -> None:
    binary = [target for target in targets if target.kind == "binary"]
    for positive in dict.fromkeys(target.levels[1] for target in binary):
        names = listed((target.name for target in binary if target.levels[1] == positive), 3)
        log.info(f"Yes/no: {positive!r} is positive in {names}.")
