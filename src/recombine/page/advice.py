"""The section "What to do next"."""

import shlex
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recombine.analysis.evidence.advice import BUDGET
from recombine.analysis.evidence.failures import worst_first
from recombine.page import wording
from recombine.page.blocks import Block, Command, Table
from recombine.page.effects import molecules_in
from recombine.page.paths import path_from
from recombine.page.shown import ShownRun
from recombine.runs.folder import CONFIG, RUNS, is_study

BATCH, POOL_BATCH = 24, 30


def advice(run: ShownRun, rivals: bool, here: Path) -> Iterator[Block]:
    """For the leading variant's first run. The worst combinations are those of all its folds.

    The commands' paths count from the folder `here`.
    """
    variant, folder, evidence = run.variant, path_from(here, run.folder), run.evidence
    data = [] if variant.setting("data") else ["DATA"]  # a run knows its own
    trained = variant.fair and (run.folder / CONFIG).exists()
    final = folder if "refit" in run.metrics else path_from(here, final_folder(run.folder), "RUN-final")
    if trained:
        yield from model_to_use(run, rivals, folder, final)
    folds = [ShownRun(fold).evidence for fold in variant.folds.values()]
    by_fold = [fold["worst"] for fold in folds if fold.get("worst")]
    if worst := worst_first([line for each in by_fold for line in each["lines"]]):
        yield f"{run.name if rivals else 'It'} fails most on these combinations."
        yield _worst(worst, sum(each["among"] for each in by_fold), evidence)
    for sentence in evidence.get("confounds", []):
        yield f"Confound: {sentence}"
    if trained and ("shortcut" in run.metrics or "guessed" in evidence):
        yield "Labels from the rare groups help most. To find such rows among unlabelled ones:"
        yield _command("plan", "--run", folder, "--pool", "UNLABELLED", "--budget", POOL_BATCH)
    # More rows of a lone class are no plan against groups that it does not show.
    if not (plan := evidence.get("plan")) or "guessed" in evidence:
        return
    lines, spread = plan["lines"], wording.counted(plan["combinations"], "combination")
    yield f"With {BUDGET} more rows to spend, collect these first. The whole plan has {spread}."
    columns = _levels(lines, evidence) | {"reason": [line["reason"] for line in lines]}
    yield Table(columns | {"rows": [f"{line['rows']:,}" for line in lines]}, words=len(columns))
    yield _command("plan", *data, "--run", folder, "--budget", BUDGET, "--out", "collect.csv")
    if trained and (goals := plan.get("goals")):
        yield f"To look for the highest {goals[0]} instead, among the combinations that have not been measured:"
        chosen = ["--targets", goals[0]] * (len(evidence["targets"]) > 1)
        yield _command("plan", *data, "--run", final, *chosen, "--goal", "max", "--budget", BATCH)
    drawings = {
        name: ChainMap(own, *(fold.get("drawings", {}).get(name, {}) for fold in folds))
        for name, own in evidence.get("drawings", {}).items()
    }
    yield from molecules_in([*worst, *lines], drawings, "The molecules in these tables.")


def model_to_use(run: ShownRun, rivals: bool, folder: Path, final: Path) -> tuple[str, Command]:
    """The next step, and its command. That calls the run `folder`, and its refit `final`."""
    variant = run.variant
    trust = ["--trust-code"] * (":" in variant.setting("backbone"))
    take = f"{variant.label} has the best test score. " * rivals
    if refit := run.metrics.get("refit"):
        return (
            f"{take}After scoring, the model was fitted again on all {refit['rows']:,} rows. "
            "The scores here are those of the first fit. To use the second:"
        ), _command("predict", folder, "NEW_DATA", *trust)
    return (
        f"{take}The scored model has not seen the held-out rows. To train it for use, on every row:",
        _command("train", "--config", folder / CONFIG, "--refit", *trust, "--out", final),
    )


def final_folder(run: Path) -> Path:
    """Beside the run, or beside its study."""
    run = run.resolve() if run.name in ("", "..") else run
    own = run.parent.parent if run.parent.name == RUNS and is_study(run.parent.parent) else run
    return Path(f"{own if own.name not in ('', '..') else own.resolve()}-final")


def _worst(lines: list[dict[str, Any]], among: int, evidence: dict[str, Any]) -> Table:
    error_name = evidence["error_name"]

    def spell(value: float | None) -> str:
        return wording.score(value, "accuracy" if error_name.startswith("share") else "number")

    levels = _levels(lines, evidence)
    columns = levels | {
        "scored rows": [f"{line['rows']:,}" for line in lines],
        error_name: [spell(line["error"]) for line in lines],
        "95% interval": [
            wording.BLANK if None in line["interval"] else " to ".join(map(spell, line["interval"]))
            for line in lines
        ],
    }
    caption = f"On validation and test rows. As the worst of {among:,}, they owe something to luck."
    return Table(columns, caption, words=len(levels))


def _levels(lines: list[dict[str, Any]], evidence: dict[str, Any]) -> dict[str, list[str]]:
    """A column a factor. The space keeps a factor called `rows` apart from our own column."""
    factors = [factor for factor in evidence["factors"] if any(factor in line["levels"] for line in lines)]
    return {f"{factor} ": [line["levels"].get(factor, "any") for line in lines] for factor in factors}


def _command(*words: object) -> Command:
    return Command(shlex.join(["recombine", *map(str, words)]))
