"""Training as it went: curves by step, and the phases of each generation."""

from itertools import groupby
from typing import Any

import numpy as np

from recombine.page.blocks import Figure
from recombine.page.figures import canvas
from recombine.page.shown import ShownRun
from recombine.scoring.measures import LOWER_IS_BETTER

Line = dict[str, Any]
MOST_POINTS = 300
PHASES = {"pretrain": "#8e5aa8", "imitate": "#1b9e77", "head": "#d9a21b", "interact": canvas.SEEN}


def phases(history: list[Line]) -> list[list[Line]]:
    return [list(lines) for _, lines in groupby(history, lambda line: (line["generation"], line["phase"]))]


def curves(runs: dict[ShownRun, str], measure: str) -> Figure:
    """The task's training loss and the validation score of some runs, each in its colour."""
    with canvas.panels(2, 2, 2.9) as (left, right):
        losses: list[float] = []
        scores: list[float] = []
        for run, colour in runs.items():
            for lines in phases(run.curve):
                if lines[0]["phase"] == "interact":
                    left.plot(*(loss := _series(lines)), color=colour, marker="." * (len(lines) == 1))
                    right.plot(*(score := _series(lines, measure)), ".-", color=colour, markersize=4)
                    losses, scores = [*losses, *loss[1]], [*scores, *score[1]]
        left.set(xlabel="optimizer steps", ylabel="training loss")
        right.set(xlabel="optimizer steps", xlim=left.get_xlim())
        canvas.log_if_wide(left, "y", losses)
        if measure in LOWER_IS_BETTER:
            canvas.log_if_wide(right, "y", scores)
        canvas.score_axis(right, "y", measure, "validation")
        several = len(runs) > 1
        legend = [(run.variant.name, colour) for run, colour in runs.items()] * several
        return canvas.finish([left, right], "Learning curves", "Each model's first seed." * several, legend)


def generations(runs: list[ShownRun]) -> Figure:
    """The loss through every phase, a panel a run."""
    legend = {}
    with canvas.panels(len(runs), 1, 2.4) as all_axes:
        for axes, run in zip(all_axes, runs, strict=True):
            start = 0
            starts: dict[int, int] = {}
            for lines in phases(run.curve):
                phase, end = lines[0]["phase"], lines[-1]["step"]
                colour = legend[phase] = PHASES.get(phase, canvas.MUTED)
                axes.axvspan(start, end, color=colour, alpha=0.1, linewidth=0)
                axes.plot(*_series(lines), color=colour, marker="." * (len(lines) == 1))
                axes.plot(*_series(lines, "loss"), ".", color=canvas.UNSEEN, markersize=4)
                starts.setdefault(lines[0]["generation"], start)
                start = end
            for generation, step in list(starts.items())[:: -(-len(starts) // 12)]:
                axes.axvline(step, color=canvas.MUTED, linewidth=0.6)
                axes.text(step, 0.03, f" {generation}", transform=axes.get_xaxis_transform())
            axes.set(
                xlim=(0, start), ylabel="loss", title=canvas.short(run.variant.name, 80) * (len(runs) > 1)
            )
            axes.xaxis.grid(False)
            canvas.log_if_wide(axes, "y", _series(run.curve)[1])
        all_axes[-1].set_xlabel("optimizer steps")
        caption = "Generations are numbered. Each phase has its own loss, so compare like with like."
        keys = [*legend.items(), ("task loss on validation", canvas.UNSEEN)]
        return canvas.finish(all_axes, "Loss across generations", caption, keys)


def _series(lines: list[Line], validated: str | None = None) -> np.ndarray:
    """[steps, values] of the training loss, or of a validation measure."""
    values = [line.get("valid", {}).get(validated) if validated else line.get("loss") for line in lines]
    points = [(line["step"], value) for line, value in zip(lines, values, strict=True) if value is not None]
    return np.reshape(points[:: len(points) // MOST_POINTS + 1], (-1, 2)).T
