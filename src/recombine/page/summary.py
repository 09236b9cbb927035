"""A results table summed up over seeds: for the terminal, and as CSV, Markdown and LaTeX."""

import math
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from recombine.page import wording
from recombine.page.comparison import Comparison, compare_runs
from recombine.page.held_out import held_out
from recombine.runs.results import COSTS
from recombine.scoring.statistics import verdict

Table = dict[str, list[str]]
FRONTS = {"parameters": "parameters", "seconds": "time"}
LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "²": r"$^2$", "\n": " ",
    "[": "{[}", "*": "{*}",
} | {character: "\\" + character for character in "&%$#_{}"}  # fmt: skip


@dataclass(eq=False)
class Summary:
    """One comparison for each table and split among the runs. `str()` gives it for the terminal."""

    comparisons: list[Comparison]

    @property
    def answer(self) -> str:
        """The finding in a sentence."""
        if not self.comparisons:
            return "No run has finished."
        if len(self.comparisons) == 1:
            return wording.answer(self.comparisons[0])
        contests = [comparison for comparison in self.comparisons if len(comparison.variants) > 1]
        if not contests:
            first = self.comparisons[0]
            which = f"the first of {len(self.comparisons):,} splits ({first.title})"
            return f"On {which}, {wording.answer(first)}"
        wins = pd.Series([comparison.ranked[0].name for comparison in contests]).value_counts()
        leaders = wins.index[wins == wins.iloc[0]]
        who = f"{leaders[0]} has" if len(leaders) == 1 else f"{' and '.join(leaders[:3])} each have"
        clear = sum(each.ranked[0].name in leaders and not wording.too_close(each) for each in contests)
        splits = f"{wins.iloc[0]:,} of {wording.counted(len(contests), 'split')}"
        doubt = f", though by a clear margin on {clear or 'none'}" if clear < wins[leaders].sum() else ""
        return f"{who} the best test score on {splits}{doubt}."

    def __str__(self) -> str:
        blocks = [
            [c.title, opening(c), "", _aligned(table(c)), wording.caption(c), wording.grounds(c, "\n")]
            for c in self.comparisons
        ]
        return "\n\n".join("\n".join(block).strip("\n") for block in blocks) or self.answer

    def markdown(self) -> str:
        blocks = []
        for comparison in self.comparisons:
            columns = table(comparison)
            head, *body = (" | ".join(map(_markdown, row)) for row in _rows(columns))
            rule = " | ".join(["---"] + ["---:"] * (len(columns) - 1))
            blocks += [f"### {_markdown(comparison.title)}"] if comparison.title else []
            blocks.append("\n".join(f"| {line} |" for line in (head, rule, *body)))
            blocks.append(_markdown(_caption(comparison)))
        return "\n\n".join(blocks) + "\n"

    def latex(self) -> str:
        """Tables that need the `booktabs` package."""
        lines = []
        for comparison in self.comparisons:
            columns = table(comparison)
            head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in _rows(columns))
            caption = ". ".join(filter(None, [comparison.title, _caption(comparison)]))
            lines += [r"\begin{table}", r"\centering", rf"\caption{{{_latex(caption)}}}"]
            lines += [rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}", r"\toprule", head, r"\midrule"]
            lines += [*body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
        return "\n".join(lines)

    def frame(self) -> pd.DataFrame:
        """The unrounded figures, one line a variant."""
        return pd.DataFrame([line for comparison in self.comparisons for line in _figures(comparison)])


def summarize(results: pd.DataFrame, baseline: str | None = None) -> Summary:
    """Sum up a results table, one line a run. `baseline` is a variant's label, or settings: 'method=sem'."""
    return Summary(compare_runs(results, baseline))


def opening(comparison: Comparison) -> str:
    """What was held out, and how good the best model is there, and what that is worth."""
    lines = held_out(comparison), wording.answer(comparison), wording.yardsticks(comparison)
    return "\n".join(filter(None, lines))


def table(comparison: Comparison) -> Table:
    """A comparison's cells by heading, best variant first. Columns with nothing to say are left out."""
    variants, measure, baseline = comparison.ranked, comparison.measure, comparison.baseline
    columns = {"model": [variant.name for variant in variants]}
    for part, name in wording.part_names(comparison).items():
        found = [variant[f"{part}_{measure}"] for variant in variants]
        columns[name] = [
            wording.interval(each, measure) if part == "test" else wording.number(each.mean, measure)
            for each in found
        ]
    if measure != (overall := comparison.overall_measure):
        columns[f"{wording.measure_name(overall)} of all rows"] = [
            wording.number(variant[f"test_{overall}"].mean, overall) for variant in variants
        ]
    # The RMSE of several targets would mix their units.
    for other in {"mse": ("rmse", "spearman"), "r2": ("spearman",)}.get(measure, ()):
        columns[wording.measure_name(other)] = [
            wording.number(v[f"test_{other}"].mean, other) for v in variants
        ]
    if len(variants) > 1:
        differences = [comparison.difference(variant) for variant in variants]
        columns[f"against {baseline.label}"] = [
            f"{wording.interval(difference, measure, '+')}, {verdict(difference, comparison.lower_is_better)}"
            if variant is not baseline and not math.isnan(difference.low)
            else wording.BLANK if variant is baseline else wording.interval(difference, measure, "+")
            for variant, difference in zip(variants, differences, strict=True)
        ]  # fmt: skip
    if len({variant.seeds for variant in variants}) > 1:
        columns["seeds"] = [str(variant.seeds) for variant in variants]
    if len({variant.setting("selection") for variant in variants if variant["steps"].mean}) > 1:
        columns["selection"] = [variant.setting("selection") or wording.BLANK for variant in variants]
    columns["parameters"] = [wording.whole(variant["parameters"].mean) for variant in variants]
    columns["steps"] = [wording.whole(variant["steps"].mean or math.nan) for variant in variants]
    columns["time"] = [wording.duration(variant["seconds"].mean) for variant in variants]
    return {heading: cells for heading, cells in columns.items() if set(cells) != {wording.BLANK}}


def _figures(comparison: Comparison) -> list[dict[str, Any]]:
    fronts = {name: comparison.front(cost) for cost, name in FRONTS.items()}
    lines = []
    for variant in comparison.ranked:
        line = {"split": comparison.title, "variant": variant.label, "oracle": variant.oracle}
        line |= {"selection": variant.setting("selection"), "seeds": variant.seeds}
        line["measure"] = comparison.measure
        estimates = {part: variant[f"{part}_{comparison.measure}"] for part in ("valid", "test")}
        for name, value in (estimates | {"difference": comparison.difference(variant)}).items():
            line |= {name: value.mean, f"{name}_low": value.low, f"{name}_high": value.high}
        line["baseline"] = comparison.baseline.label
        is_rival = variant is not comparison.baseline
        line["verdict"] = verdict(comparison.difference(variant), comparison.lower_is_better) * is_rival
        line |= {cost: variant[cost].mean for cost in COSTS}
        line |= {f"pareto_{name}": variant in front for name, front in fronts.items()}
        lines.append(
            line | {"folds": len(variant.folds), "leak": variant.leaks, "trivial": comparison.trivial()}
        )
    return lines


def _caption(comparison: Comparison) -> str:
    return " ".join(say(comparison) for say in (wording.caption, wording.context, wording.yardsticks)).strip()


def _rows(columns: Table) -> list[tuple[str, ...]]:
    return [tuple(columns), *zip(*columns.values(), strict=True)]


def _aligned(columns: Table) -> str:
    widths = [max(map(len, [heading, *cells])) for heading, cells in columns.items()]
    head, *body = _rows(columns)
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in (head, tuple("-" * width for width in widths), *body)
    )


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def _latex(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in text)
