"""A figure for each finding in inspection.json."""

from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator, PercentFormatter

from recombine.page.blocks import Figure
from recombine.page.figures import canvas
from recombine.page.figures.canvas import BLUES, PALETTE, SEEN, UNSEEN
from recombine.page.figures.maps import heat

Finding = dict[str, Any]


def topography(finding: Finding) -> Figure:
    values = np.array(finding["by_generation"], float)
    with canvas.panels(1, 1, 2.4) as (axes,):
        axes.plot(range(1, len(values) + 1), values, "o-", color=SEEN)
        axes.set(xlabel="generation", ylabel="topographic similarity", xlim=(0.5, len(values) + 0.5))
        axes.update_datalim([(1, 0)])
        axes.margins(y=0.15)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        caption = "1 is a perfectly compositional code. Hamming and cosine figures cannot be compared."
        return canvas.finish([axes], "Topographic similarity by generation", caption)


def ladder(finding: Finding) -> Figure:
    information = np.array(finding["information"], float)
    groups = [str(number) for number in range(1, information.shape[1] + 1)]
    top = information.max() or 1.0
    with canvas.panels(2, 2, 2.5) as (bars, grid):
        entropies = [finding["factors_given_code"], finding["code_given_factors"]]
        drawn = bars.barh(["H(G|z): missed", "H(z|G): surplus"], entropies, 0.45, color=SEEN)
        bars.bar_label(drawn, fmt="%.2f", padding=4)
        bars.axvline(finding["tolerance"], color=UNSEEN, linewidth=1, ls=":")
        bars.set(title=f"Stage {finding['stage']}", xlabel="bits", ylim=(1.6, -0.6))
        bars.set_xlim(0, 1.2 * max(*entropies, 1))
        bars.yaxis.grid(False)
        heat(grid, information, ["factor", finding["factors"]], ["group", groups], BLUES, top)
        grid.set_title("What each group tells of each factor")
        legend = [(f"{share * top:.2g} bits", to_hex(BLUES(share))) for share in (0.0, 0.5, 1.0)]
        caption = "The dotted line is the tolerance. In a compositional code each factor has one dark cell."
        return canvas.finish([bars], "Conditional entropies and mutual information", caption, legend)


def confidence(finding: Finding) -> Figure:
    histograms = np.array(finding["histograms"], float)
    count = len(histograms)
    shown = np.unique(np.linspace(0, count - 1, 5).round().astype(int))
    colours = [to_hex(BLUES(0.25 + 0.75 * (index + 1) / count)) for index in shown]
    with canvas.panels(2, 2, 2.7) as (entropy, spread):
        entropy.plot(range(1, count + 1), finding["entropy"], "o-", color=SEEN)
        entropy.set(xlabel="generation", ylabel="mean entropy of a group, bits", xlim=(0.5, count + 0.5))
        entropy.set_ylim(0, finding["most_entropy"])
        entropy.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        for index, colour in zip(shown, colours, strict=True):
            spread.stairs(
                histograms[index], np.linspace(0, 1, histograms.shape[1] + 1), color=colour, linewidth=1.6
            )
        spread.set(xlabel="probability of a group's top value", ylabel="share of (row, group) pairs")
        spread.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        legend = [(f"generation {index + 1}", colour) for index, colour in zip(shown, colours, strict=True)]
        return canvas.finish([entropy], "Entropy and confidence by generation", legend=legend)


def imitation(finding: Finding) -> Figure:
    points = np.array([finding["confidence"], finding["speed"]], float)
    disagrees = np.array(finding["disagrees"], bool)
    colours = dict(zip(finding["curves"], PALETTE[2:], strict=False))
    with canvas.panels(2, 2, 3) as (scatter, curves):
        scatter.plot(*points[:, ~disagrees], "o", color=SEEN, markersize=3, alpha=0.5, markeredgewidth=0)
        scatter.plot(*points[:, disagrees], "x", color=UNSEEN, markersize=3.5, alpha=0.7, markeredgewidth=0.8)
        scatter.set(xlabel="teacher's confidence", ylabel="student's learning speed")
        for band, samples in finding["curves"].items():
            for curve in samples:
                curves.plot(finding["moments"], curve, color=colours[band], linewidth=1.1)
        curves.set(
            xlabel="share of the imitation", ylabel="probability of the teacher's choice", ylim=(0, 1.02)
        )
        legend = [("student ends up agreeing", SEEN), ("disagreeing", UNSEEN)]
        legend += [(f"{band} confidence", colour) for band, colour in colours.items()]
        caption = (
            "Each point is one group of one row. Speed is the area under a curve such as those on the right."
        )
        return canvas.finish(
            [scatter], "Teacher's confidence against student's learning speed", caption, legend
        )


def description(finding: Finding) -> Figure:
    bits = {
        "any one-to-one code": finding["any_bijection"],
        "a compositional code": finding["compositional"],
        "the same, with words shared": finding["shared_words"],
    }
    with canvas.panels(1, 1, 1.6) as (axes,):
        axes.bar_label(axes.barh(list(bits), list(bits.values()), 0.55, color=SEEN), fmt="{:,.0f}", padding=4)
        canvas.log_if_wide(axes, "x", bits.values())
        axes.set(xlabel="bits, at most", ylim=(2.6, -0.6))
        axes.margins(x=0.12)
        axes.yaxis.grid(False)
        return canvas.finish([axes], "Bounds on description length", "These follow from the factors alone.")


def probing(finding: Finding) -> Figure:
    scores = dict(sorted(finding["roc_auc"].items(), key=lambda item: item[1]))
    with canvas.panels(1, 1, 0.6 + 0.26 * len(scores)) as (axes,):
        axes.hlines(list(scores), 0.5, list(scores.values()), "#c9cfd6", linewidth=3)
        axes.plot(list(scores.values()), list(scores), "o", color=SEEN, markersize=8, clip_on=False)
        axes.set(xlabel="ROC-AUC of a linear probe", xlim=(min([0.5, *scores.values()]), 1))
        axes.yaxis.grid(False)
        caption = (
            "Probes are fitted on the validation molecules and scored on the test molecules. Chance is 0.5."
        )
        return canvas.finish([axes], "Substructure probes", caption)


FIGURES = {
    "topography": topography,
    "ladder": ladder,
    "confidence": confidence,
    "imitation": imitation,
    "description": description,
    "probing": probing,
}
