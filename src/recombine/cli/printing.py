"""Results as plain text."""

import sys
from typing import TYPE_CHECKING, Any

from recombine.runs.folder import PAGE

if TYPE_CHECKING:
    from recombine.page.comparison import Comparison
    from recombine.studies.sweep import Study

PART_NAMES = {"valid": "valid", "valid_ood": "valid-ood", "test": "test"}


def print_study(study: "Study") -> None:
    """The table and the answer; exit 1 if any run failed."""
    summary = study.summary()
    comparisons = summary.comparisons
    advice = f"\n{next_step(comparisons[0])}" if len(comparisons) == 1 else ""
    print(f"{summary}\n{advice}\nPage: {study.folder / PAGE}")
    errors = study.results["error"][study.results["status"] != "done"]
    if len(errors):
        print(
            f"{len(errors):,} of {len(study.results):,} runs failed. The first: {errors.iloc[0]}",
            file=sys.stderr,
        )
        sys.exit(1)


def next_step(comparison: "Comparison") -> str:
    from recombine.page.advice import final_folder, model_to_use
    from recombine.page.shown import ShownRun

    if not (best := comparison.ranked[0]).fair:
        return ""
    run = ShownRun(best)
    sentence, block = model_to_use(run, len(comparison.variants) > 1, run.folder, final_folder(run.folder))
    return f"{sentence}\n  {block.command}"


def measures_table(metrics: dict[str, Any], opened: bool = False) -> str:
    """A line for each measure; a column for each part, for the test's interval and for the trivial score.

    If the answer has been `opened` in words, those are not repeated.
    """
    from recombine.page import wording

    parts = {title: metrics.get(part, {}) for part, title in PART_NAMES.items()}
    columns = {title: _flat(measures) for title, measures in parts.items() if measures.get("rows")}
    names = list(dict.fromkeys(name for measures in columns.values() for name in measures))
    unit = metrics.get("units", {}).get("test", {})
    # The worst of groups that are single rows is only the worst row.
    worst = unit.get("worst_group") if 2 * unit.get("combinations", 0) <= metrics["test"]["rows"] else None
    names = [name for name in names if name != "tasks_scored" and (worst or name != "worst_group")]
    notes = []
    if unit:
        columns["95% interval"] = _flat(metrics["intervals"]["test"])
        columns["trivial"] = {
            name: _flat(metrics["trivial"]["test"]).get(name) for name in columns["95% interval"]
        }
        notes = [
            f"The test has {wording.size_of_test([metrics])}. {wording.class_balance([metrics])}".strip(),
            f"The interval covers which {unit['unit']}s were tested. Trivial is the commonest class, or the mean.",
        ]
        if additive := wording.against_additive([metrics], "this model"):
            columns["additive"] = {name: metrics["additive"].get(name) for name in columns["95% interval"]}
            notes += [additive] * (not opened)
        if worst:
            levels = ", ".join(f"{name}={level}" for name, level in worst["levels"].items())
            measure = wording.measure_name(worst["measure"])
            notes.append(
                f"The test's worst group by {measure} is {levels}, with {wording.counted(worst['rows'], 'row')}."
            )
    if shortcut := metrics.get("shortcut"):
        from recombine.page.shortcuts import leaning, offered

        notes.append(f"{offered(shortcut)} {leaning(shortcut)}")
    if len(kinds := metrics.get("novelty", {})) > 1:
        columns |= {kind: _flat(measures) for kind, measures in kinds.items()}
        notes.append(f"The last {len(kinds)} columns divide the test by how new its rows are to training.")
    for key, words in (("order", "order"), ("new_members", "new members")):
        if len(parts := metrics.get(key, {})) > 1:
            shown = next(
                (name for name in ("r2", "roc_auc", "exact_match") if name in metrics["test"]), "mse"
            )
            scores = ", ".join(
                f"{count}: {wording.score(each.get(shown), shown)}" for count, each in parts.items()
            )
            notes.append(f"The test's {wording.measure_name(shown)} by {words}: {scores}.")
    cells = [
        ["", *columns],
        *([name, *(_number(each.get(name)) for each in columns.values())] for name in names),
    ]
    width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = [
        name.ljust(width)
        + "".join(cell.rjust(max(each + 2, 12)) for cell, each in zip(rest, widths, strict=True))
        for name, *rest in cells
    ]
    return "\n".join([*lines, *notes])


def _flat(measures: dict[str, Any]) -> dict[str, Any]:
    plain = {name: value for name, value in measures.items() if not isinstance(value, dict)}
    return plain | {f"accuracy: {target}": share for target, share in measures.get("accuracy", {}).items()}


def _number(value: float | list[float] | None) -> str:
    if isinstance(value, list):
        return " to ".join(map(_number, value))
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:#.4g}"
