"""A round's problem: the space, the goals, and what has been measured or is pending."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import default_rng

from recombine.core.dataset import Target
from recombine.core.errors import InputError, listed
from recombine.core.settings import DataSettings
from recombine.data.inputs.columns.column import NONE
from recombine.data.roles.evidence import names_a_condition
from recombine.data.roles.guessing import numbers_in
from recombine.data.tables import find_column, read_table
from recombine.data.tables.cells import distinct, rejoined, to_numbers
from recombine.planning.campaigns.constraints import MUTATIONS, constraint, found_rules, linear
from recombine.planning.campaigns.excluded import Excluded
from recombine.planning.campaigns.formulas import Inequality, parse_condition, parse_formula
from recombine.planning.campaigns.goals import Aim, Goal
from recombine.planning.campaigns.layout import Layout, lay_out
from recombine.planning.campaigns.objectives import aims_of, read_goal
from recombine.planning.campaigns.parameters import Amount, Mask, Parameter, Points, Values
from recombine.planning.campaigns.reading import MOST_SETTINGS, Follower, described_by
from recombine.planning.campaigns.request import Request
from recombine.planning.campaigns.rules import Rule
from recombine.planning.campaigns.sheet import Sheet
from recombine.planning.campaigns.space import Space


@dataclass(frozen=True)
class Problem:
    """The masks are of the sheet's rows. `values` is [goals, measured rows]. `known` computes some of the goals."""

    sheet: Sheet
    settings: DataSettings
    layout: Layout
    space: Space
    goals: list[Goal]
    values: Values
    known: dict[str, Callable[[Points], Values]]
    measured: Mask
    pending: Mask
    offered: Mask
    found: list[Rule]
    constraints: Sequence[str]

    def notes(self) -> Iterator[str]:
        """What was found out, for the user to check."""
        layout, is_listed = self.layout, self.space.listed is not None
        used = {*layout.packed, *layout.followers, *(each.name for each in (*layout.parameters, *self.goals))}
        passed = listed(name for name in self.sheet.columns if name not in used)
        yield (
            f"Inputs: {_summary(layout, is_listed)}."
            + f" Passed over: {passed}. To choose, use --inputs." * bool(passed)
        )
        yield from (f"{name} follows from {each.leader}." for name, each in layout.followers.items())
        for each in (each for each in layout.alike if each.unordered and each.columns[0] in self.sheet.frame):
            yield f"{' and '.join(each.columns)} can be swapped (--unordered none)."
        yield from (f"Every pick meets {text}." for text in self.constraints)
        yield from (f"Picks keep to a rule that no row breaks: {rule.text}." for rule in self.found)
        yield from (f"{name} is known beforehand, and is not predicted." for name in self.known)
        if len(learnt := [goal.name for goal in self.goals if goal.name not in self.known]) > 1:
            yield f"To be measured: {listed(learnt)}. If you set one yourself, name it in --inputs or --space."
        if self.pending.any():
            yield f"Rows without a result that count as pending, and are not planned again: {self.pending.sum():,}."
        if is_listed:
            how = " They are those without a result; to plan beyond them, take them out of the data."
            yield f"Listed rows to choose from: {self.offered.sum():,}." + how * (
                not self.sheet.offered_columns
            )


def pose(sheet: Sheet, request: Request) -> Problem:
    frame, settings = sheet.frame, _spelt(request.settings, sheet.frame)
    aims = aims_of(request.goal, sheet, settings.targets)
    entries = {find_column(frame, name): entry for name, entry in request.space.items()}
    formulas = {name: entry for name, entry in entries.items() if isinstance(entry, str)}
    declared = {name: entry for name, entry in entries.items() if name not in formulas}
    for name in formulas.keys() - aims.keys():
        raise InputError(
            f"In --space, {name!r} is text, as only a cost's formula is, and --goal does not name it. For a single "
            f"level, write [{formulas[name]!r}]. For a condition that picks must meet, call it constraints."
        )
    chosen = [find_column(frame, name) for name in settings.inputs or settings.factors or []]
    named = [*chosen, *declared, *(name for name in aims if _is_set(sheet, name, aims))]
    computed = [name for name in aims if name in named or name in formulas]
    beforehand = sheet.listed_beforehand([name for name in aims if name not in computed])
    if not (learnt := [name for name in aims if name not in {*computed, *beforehand}]):
        raise InputError(
            f"{listed(aims)}: known beforehand, so nothing is left to measure. Add a goal that is."
        )
    measured = sheet.is_own & np.any([sheet.filled(name) for name in learnt], axis=0)
    inputs = (
        [name for name in frame if name in named]
        if chosen
        else sheet.guess_inputs(list(aims), measured, named)
    )
    sheet, inputs = sheet.with_inputs(inputs, named)

    tables = {name: read_table(path) for name, path in settings.describe.items()}
    names = [*sheet.columns, MUTATIONS, *(name for table in tables.values() for name in table)]
    conditions = {text: parse_condition(text, names) for text in request.constraints}
    most, results = _most_mutations(conditions), np.where(measured, numbers_in(frame[learnt[0]]), np.nan)
    times = 2 if "mutations" in request.lift else 1
    layout = lay_out(sheet, inputs, declared, settings, results, lambda had: max(times * had, most, 1))
    sheet.require([name for name in inputs if name not in layout.followers])
    described: dict[str, Follower] = {}
    for name, table in tables.items() if conditions or formulas else ():
        (i,) = layout.positions(layout.packed[name].parts[:1] if name in layout.packed else [name])
        described |= described_by(layout.choices[i], table)
    found = list(found_rules(layout, request, declared, most))
    swapped = [each for each in layout.alike if each.unordered]
    unordered = [list(map(layout.positions, (each.columns, *each.companions))) for each in swapped]
    asked: list[Rule] = [constraint(layout, described, text, each) for text, each in conditions.items()]
    if request.exclude is not None:
        asked.append(Excluded.read(request.exclude, layout, unordered, list(frame)))

    space = Space(layout.parameters, unordered, [*asked, *found])
    pending, offered = _pending_and_offered(sheet, layout, space, measured, bool(declared), request.budget)
    if offered.any():
        within = [
            each.contains(layout.points[:, i])
            for i, each in enumerate(space.parameters)
            if each.name in declared
        ]
        if not (offered := np.all([offered, *within], axis=0)).any():
            raise InputError("No candidate lies within --space. Widen it, or leave it out.")
        space = Space(layout.parameters, unordered, asked, layout.points[offered])

    known = {name: _computed(layout, described, formulas.get(name), name, names) for name in computed}
    for name in beforehand if offered.any() else ():
        known[name] = lookup(space, layout.points, to_numbers(frame, name))
    read = [
        (Goal(Target(name, "number"), aim), known[name](layout.points[measured]))
        if name in known
        else read_goal(sheet, name, aim, measured, settings)
        for name, aim in aims.items()
    ]
    goals, values = [goal for goal, _ in read], np.array([own for _, own in read])
    rules = [] if offered.any() else found
    return Problem(
        sheet,
        settings,
        layout,
        space,
        goals,
        values,
        known,
        measured,
        pending,
        offered,
        rules,
        request.constraints,
    )


def _spelt(settings: DataSettings, frame: pd.DataFrame) -> DataSettings:
    """With columns spelt as the table spells them."""

    def column(name: str) -> str:
        return name if name == "none" else find_column(frame, name)

    lists = {key: rejoined(frame, getattr(settings, key) or []) for key in ("targets", "inputs", "factors")}
    for key in ("nominal", "unordered", "log_targets"):
        lists[key] = list(map(column, getattr(settings, key) or []))
    tables = {
        key: {column(name): own for name, own in getattr(settings, key).items()}
        for key in ("order", "positive", "describe")
    }
    return settings.model_copy(update={key: own for key, own in (lists | tables).items() if own})


def lookup(space: Space, points: Points, values: Values) -> Callable[[Points], Values]:
    """The mean of the values that a point has, or NaN."""
    means = pd.Series(values).groupby(space.keys(points)).mean()
    return lambda asked: np.array(means.reindex(space.keys(asked)), float)


def _is_set(sheet: Sheet, name: str, aims: Mapping[str, Aim]) -> bool:
    """Whether a goal is a condition with a few settings, such as a temperature that is better low."""
    count = len(distinct(sheet.frame[name])[1])
    is_condition = len(aims) > 1 and isinstance(aims[name], str) and names_a_condition(name)
    return bool(is_condition and 1 < count <= min(MOST_SETTINGS, sheet.own / 2) and sheet.filled(name).all())


def _most_mutations(conditions: Mapping[str, list[Inequality]]) -> int:
    terms = [
        each.terms for own in conditions.values() for each in own if each.terms.keys() == {MUTATIONS, ""}
    ]
    return int(min(max((-each[""] / each[MUTATIONS] for each in terms if each[MUTATIONS]), default=0), 100))


def _computed(
    layout: Layout, described: Mapping[str, Follower], formula: str | None, name: str, names: list[str]
) -> Callable[[Points], Values]:
    sums = linear(layout, described, parse_formula(formula, names) if formula else {name: 1}, formula or name)
    return lambda points: sums(points)[:, 0]


def _pending_and_offered(
    sheet: Sheet, layout: Layout, space: Space, measured: Mask, declared: bool, budget: int
) -> tuple[Mask, Mask]:
    """A row without a result is pending if it came from a plan, and else a candidate, unless such rows are few.

    A few at the end, with levels that were on offer, are a plan that was pasted without its own columns. A few
    among the results have failed or were skipped, and only offer their levels.
    """
    pending, idle = sheet.planned & ~measured, sheet.is_own & ~measured & ~sheet.planned
    elsewhere, points = declared or bool(sheet.offered_columns), layout.points
    last = idle.any() and not measured[idle.argmax() :].any()
    few = max(budget, elsewhere * measured.sum() / (1 if last else 4))
    if 0 < idle.sum() <= few and (measured.any() or elsewhere):
        if elsewhere:
            return pending | (idle & last), ~sheet.is_own
        unlisted = (
            1.0 if space.whole is None else 1 - space.among(space.points(default_rng(0)), points).mean()
        )
        new = any(not np.isin(points[idle, i], points[measured | pending, i]).all() for i in layout.choices)
        if last and unlisted and not new:
            return pending | idle, ~sheet.is_own
        # A table that lists most of its grid has left out the rest on purpose.
        if idle.sum() < budget and unlisted > (0 if last else 0.5):
            return pending, ~sheet.is_own
    return pending, ~sheet.is_own if sheet.offered_columns else idle


def _summary(layout: Layout, is_listed: bool) -> str:
    parts = {part for packed in layout.packed.values() for part in packed.parts}
    own = [
        f"{each.name} ({_domain(each, is_listed)})" for each in layout.parameters if each.name not in parts
    ]
    return listed([*(f"{name} ({packed.summary})" for name, packed in layout.packed.items()), *own], 20)


def _domain(parameter: Parameter, is_listed: bool) -> str:
    if not isinstance(parameter, Amount):
        levels = [parameter.levels[int(i)] for i in parameter.offered]
        return f"{len(levels):,} level" + "s" * (len(levels) > 1) + f", with {NONE}" * (NONE in levels)
    if parameter.values is not None:
        return listed((f"{value:g}" for value in parameter.values), 6)
    step = f" by {parameter.step:g}" if parameter.step and not is_listed else ""
    return f"{parameter.low:g} to {parameter.high:g}{step}"
