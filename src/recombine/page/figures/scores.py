"""Scores over seeds: by model, against cost, and along a ladder of splits."""

import numpy as np

from recombine.page import wording
from recombine.page.blocks import Figure
from recombine.page.comparison import Comparison, Variant
from recombine.page.figures import canvas
from recombine.page.figures.canvas import MUTED, PALETTE, SEEN, UNSEEN

MOST_BARS = 16
COST_NAMES = {"parameters": "parameters", "seconds": "training time, seconds"}


def gaps(comparison: Comparison) -> Figure:
    """Each variant's validation score beside its test score."""
    variants, measure = comparison.ranked[:MOST_BARS], comparison.measure
    names = wording.part_names(comparison)
    colours = {"valid": SEEN, "test": UNSEEN}
    with canvas.panels(1, 1, 0.6 + 0.36 * len(variants)) as (axes,):
        for place, variant in enumerate(variants):
            means = [variant[f"{part}_{measure}"].mean for part in colours]
            axes.plot(means, [place] * 2, color="#c9cfd6", linewidth=3, solid_capstyle="butt")
            test = variant[f"test_{measure}"]
            axes.plot(
                [test.low, test.high],
                [place] * 2,
                color=UNSEEN,
                alpha=0.25,
                linewidth=11,
                solid_capstyle="butt",
            )
            for (part, colour), mean in zip(colours.items(), means, strict=True):
                seeds = [run.score for run in variant.scores(f"{part}_{measure}").values()]
                axes.plot(seeds, [place] * len(seeds), "|", color=colour, markersize=15, alpha=0.55)
                axes.plot(mean, place, "o", color=colour, markersize=9, markeredgecolor="white")
        axes.axvline(comparison.trivial(), color=MUTED, linestyle=":", linewidth=1)
        axes.set_yticks(range(len(variants)), [canvas.short(v.name, 44) for v in variants], color=canvas.INK)
        axes.set_ylim(len(variants) - 0.4, -0.6)
        axes.yaxis.grid(False)
        axes.spines["left"].set_visible(False)
        if comparison.lower_is_better:
            canvas.log_if_wide(axes, "x", (v[f"{part}_{measure}"].mean for v in variants for part in colours))
        canvas.score_axis(axes, "x", measure)
        caption = "Dots are means, ticks single runs, and bands the test's 95% intervals."
        caption += " The dotted line is the trivial score." * (not np.isnan(comparison.trivial()))
        caption += f" The best {MOST_BARS} are shown." * (len(comparison.variants) > MOST_BARS)
        legend = [(names[part], colour) for part, colour in colours.items()]
        return canvas.finish([axes], "Validation and test score of each model", caption, legend)


def costs(comparison: Comparison, colours: dict[Variant, str]) -> Figure | None:
    """The test score against parameters and against time, with the Pareto fronts."""
    column = f"test_{comparison.measure}"
    known = [cost for cost in COST_NAMES if sum(v[cost].count > 0 for v in comparison.variants) > 1]
    if not known:
        return None
    variants = comparison.ranked[::-1]
    with canvas.panels(len(known), 2, 2.9) as all_axes:
        for axes, cost in zip(all_axes, known, strict=True):
            front = sorted((variant[cost].mean, variant[column].mean) for variant in comparison.front(cost))
            axes.plot(*np.reshape(front, (-1, 2)).T, drawstyle="steps-post", color=MUTED, ls=":", linewidth=1)
            spent, scores = ([variant[name].mean for variant in variants] for name in (cost, column))
            axes.scatter(
                spent,
                scores,
                [70 if variant in colours else 14 for variant in variants],
                [colours.get(variant, "#b9c0c8") for variant in variants],
                edgecolors="white",
                linewidths=0.6,
                zorder=3,
            )
            axes.set_xlabel(COST_NAMES[cost])
            axes.margins(0.1)
            canvas.log_if_wide(axes, "x", spent)
            canvas.score_axis(axes, "y", comparison.measure, "test")
        caption = "The dotted line is the Pareto front: nothing else is both cheaper and better."
        legend = [(variant.name, colour) for variant, colour in colours.items()]
        return canvas.finish(all_axes, "Test score against cost", caption, legend)


def ladder(rungs: dict[str, Comparison], axis_name: str, caption: str) -> Figure:
    """Each variant's test score on splits that differ in one setting."""
    first = next(iter(rungs.values()))
    by_name = [{variant.name: variant for variant in rung.ranked} for rung in rungs.values()]
    names = dict.fromkeys(name for variants in by_name for name in variants)
    legend = list(zip(names, PALETTE, strict=False))
    with canvas.panels(1, 1, 3.3) as (axes,):
        everything = []
        for name, colour in legend:
            places = [place for place, variants in enumerate(by_name) if name in variants]
            found = [by_name[place][name] for place in places]
            axes.plot(
                places, [variant[f"test_{first.measure}"].mean for variant in found], "o-", color=colour
            )
            for place, variant in zip(places, found, strict=True):
                seeds = [run.score for run in variant.scores(f"test_{first.measure}").values()]
                axes.plot([place] * len(seeds), seeds, "_", color=colour, markersize=11, alpha=0.5)
                everything += seeds
        axes.set_xticks(range(len(rungs)), list(rungs))
        axes.set_xlabel(axis_name)
        if first.lower_is_better:
            canvas.log_if_wide(axes, "y", everything)
        canvas.score_axis(axes, "y", first.measure, "test")
        return canvas.finish(
            [axes], f"Test score by {axis_name}", f"{caption} Ticks are single seeds.", legend
        )
