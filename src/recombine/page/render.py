"""The page: one HTML file with no script, which fetches nothing."""

from importlib.metadata import version
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from recombine.core.errors import listed
from recombine.page import wording
from recombine.page.blocks import Section, Table
from recombine.page.comparison import Comparison, spell
from recombine.page.held_out import held_out
from recombine.page.overview import overview
from recombine.page.paths import command_folder, without_folders
from recombine.page.published import Published
from recombine.page.sections import brief_chapter, full_chapter
from recombine.page.shown import ShownRun
from recombine.page.summary import Summary

# Figures take seconds and space, so a large study has them for a few splits, and tables for the others.
MOST_FULL_CHAPTERS = 4
MOST_CHAPTERS = 500
MOST_FAILURES = 200


def render(summary: Summary, results: pd.DataFrame, published: Published, page: Path) -> str:
    comparisons = summary.comparisons[:MOST_CHAPTERS]
    headline_first = sorted(
        comparisons, key=lambda each: (each.setting("rule"), each.setting("c")) != ("orthotopic", "1")
    )
    in_full = headline_first[:MOST_FULL_CHAPTERS]
    noted = (
        variant for each in in_full for variant in each.ranked if variant is each.ranked[0] or variant.leaks
    )
    leaders = [ShownRun(fold) for variant in noted for fold in variant.folds.values()]
    notes = list(dict.fromkeys(note for run in leaders for note in run.split.get("notes", [])))
    if len(summary.comparisons) > MOST_CHAPTERS:
        notes.append(f"Only the first {MOST_CHAPTERS} splits have a table here; summary.csv has them all.")
    unfinished = results[results["status"] != "done"] if "status" in results else results[:0]
    if len(unfinished):
        notes.insert(0, f"{len(unfinished):,} of {wording.counted(len(results), 'run')} did not finish.")
    names = dict.fromkeys(each.setting("data") for each in summary.comparisons)
    return fill(
        subject=listed(filter(None, names), 4),
        runs=wording.counted(len(results), "run"),
        answer=summary.answer,
        **(_about(comparisons[0]) if len(comparisons) == 1 else {}),
        notes=list(map(without_folders, notes)),
        opening=overview(summary.comparisons) if len(comparisons) > 1 else [],
        chapters=[
            full_chapter(each, published, command_folder(page)) if each in in_full else brief_chapter(each)
            for each in comparisons
        ],
        closing=[Section("Runs that did not finish", [_failures(unfinished)])] if len(unfinished) else [],
    )


def _about(comparison: Comparison) -> dict[str, str]:
    return {
        "held_out": held_out(comparison),
        "yardsticks": wording.yardsticks(comparison),
        "grounds": wording.grounds(comparison),
    }


def fill(**parts: object) -> str:
    """A page of `subject`, `runs`, `answer` and whichever other parts it has."""
    environment = Environment(
        loader=PackageLoader("recombine.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    absent = dict.fromkeys(
        ("held_out", "yardsticks", "grounds", "notes", "opening", "chapters", "closing"), ()
    )
    return environment.get_template("report.html").render(absent | parts, version=version("recombine"))


def _failures(unfinished: pd.DataFrame) -> Table:
    shown = unfinished[:MOST_FAILURES].reindex(columns=["run", "model", "method", "seed", "status", "error"])
    columns = {
        str(name): [without_folders(spell(value)) for value in cells.fillna("")]
        for name, cells in shown.items()
    }
    return Table(
        columns, "results.csv lists them all." * (len(unfinished) > MOST_FAILURES), words=len(columns)
    )
