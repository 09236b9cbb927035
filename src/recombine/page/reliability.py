"""The test rows by novelty: their scores, and how the prediction intervals fare on them."""

from collections.abc import Iterator

from recombine.page import wording
from recombine.page.blocks import Block, Table
from recombine.page.shown import ShownRun

ROWS = {
    "seen": "seen combinations",
    "new-combination": "new combinations of seen levels",
    "new-level": "with a level that training lacks",
    "all": "all",
}
SHOWN = ("exact_match", "roc_auc", "r2", "rmse", "spearman")


def novelty_blocks(runs: list[ShownRun]) -> Iterator[Block]:
    lines = [
        (run, rows, each)
        for rows in ROWS
        for run in runs
        if (each := run.metrics.get("novelty", {}).get(rows))
    ]
    if len({rows for _, rows, _ in lines}) > 1:
        columns = {
            "test rows": [ROWS[rows] for _, rows, _ in lines],
            "model": [run.name for run, *_ in lines],
        }
        columns["rows"] = [f"{each['rows']:,}" for *_, each in lines]
        for name in (name for name in SHOWN if any(name in each for *_, each in lines)):
            columns[wording.measure_name(name)] = [wording.number(each.get(name), name) for *_, each in lines]
        yield Table(
            columns, "The test score mixes these questions. Few rows make a score uncertain.", words=2
        )


def interval_blocks(run: ShownRun) -> Iterator[Block]:
    lines = [
        (target, rows, each)
        for target, kinds in run.metrics.get("prediction_intervals", {}).items()
        for rows, each in kinds.items()
        if rows != "all" or len(kinds) != 2
    ]
    if lines:
        columns = {
            "target": [target for target, _, _ in lines],
            "test rows": [ROWS[rows] for _, rows, _ in lines],
            "rows": [f"{each['rows']:,}" for *_, each in lines],
            "covered": [f"{each['coverage']:.0%}" for *_, each in lines],
            "mean width": [wording.number(each["width"], "number") for *_, each in lines],
        }
        yield Table(columns, f"The 90% prediction intervals of {run.name}.", words=2)
