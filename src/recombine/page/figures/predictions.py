"""Numbers and probabilities against the truth."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from recombine.page.blocks import Figure
from recombine.page.figures import canvas
from recombine.page.figures.canvas import SEEN, UNSEEN

MOST_PANELS = 6


def parity(targets: dict[str, dict[str, list]], name: str) -> Figure:
    """`targets` holds, for validation and test, [truths, predictions]."""
    shown = list(targets.items())[:MOST_PANELS]
    colours = {"test": UNSEEN, "valid": SEEN}
    alone = len(shown) == 1
    with canvas.panels(
        len(shown), 1 if alone else 3, 4 if alone else 3, 4.4 if alone else canvas.WIDTH
    ) as all_axes:
        for axes, (target, parts) in zip(all_axes, shown, strict=True):
            for part, colour in colours.items():
                axes.plot(*parts[part], "o", color=colour, markersize=3.5, alpha=0.55, markeredgewidth=0)
            ends = (*axes.get_xlim(), *axes.get_ylim())
            _diagonal(axes, min(ends), max(ends))
            axes.set(title=canvas.short(target), xlabel="true", ylabel="predicted")
        caption = f"{name}, on a sample of the rows. A perfect prediction lies on the line."
        caption += f" The first {MOST_PANELS} targets are shown." * (len(targets) > MOST_PANELS)
        return canvas.finish(all_axes, "Predicted against true values", caption, colours.items())


def ranking(lines: list[tuple[str, str, dict[str, Any]]], caption: str) -> Figure:
    """ROC, enrichment and calibration on the test rows. Each line is a label, a colour and its curves."""
    with canvas.panels(3, 3, 3.2) as (roc, enrichment, calibration):
        for axes in (roc, enrichment, calibration):
            _diagonal(axes, -0.02, 1.02)
        for _, colour, curves in lines:
            roc.plot(*curves["roc"], color=colour)
            enrichment.plot(*curves["enrichment"], color=colour)
            calibration.plot(*curves["calibration"], color=colour, linewidth=0.8)
            rows = np.array(curves["calibration_rows"])
            predicted, positive = curves["calibration"]
            calibration.scatter(
                predicted, positive, 6 + 90 * np.sqrt(rows / rows.sum()), colour, linewidths=0
            )
        roc.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
        enrichment.set(title="Enrichment", xlabel="share of rows taken, best first", ylabel="positives found")
        calibration.set(title="Calibration", xlabel="predicted probability", ylabel="share that is positive")
        legend = [(label, colour) for label, colour, _ in lines]
        return canvas.finish(
            [roc], "ROC, enrichment and calibration", f"{caption} Larger dots hold more rows.", legend
        )


def similarity(lines: list[tuple[str, str, dict[str, Any]]]) -> Figure:
    """The test score in bands of similarity to the training set."""
    bands = lines[0][2]
    with canvas.panels(1, 1, 2.8) as (axes,):
        for _, colour, each in lines:
            axes.plot(np.array(each["scores"], float), "o-", color=colour)
        ranges = zip(pairwise(bands["edges"]), bands["rows"], strict=True)
        labels = [f"{low:.2f} to {high:.2f}\n{rows:,} molecules" for (low, high), rows in ranges]
        axes.set_xticks(range(len(labels)), labels)
        axes.set(
            xlabel="Tanimoto similarity to the nearest training molecule", xlim=(-0.4, len(labels) - 0.6)
        )
        canvas.score_axis(axes, "y", bands["measure"], "test")
        caption = "Small bands are noisy, and one that holds a single class has no ROC-AUC."
        legend = [(label, colour) for label, colour, _ in lines] * (len(lines) > 1)
        return canvas.finish([axes], "Score by similarity to the training set", caption, legend)


def _diagonal(axes: Axes, low: float, high: float) -> None:
    axes.plot([low, high], [low, high], color=canvas.MUTED, linewidth=0.8, ls=":")
    axes.set(xlim=(low, high), ylim=(low, high))
