"""Main effects as bars."""

from typing import Any

from recombine.page.blocks import Figure
from recombine.page.figures import canvas

MOST_COLUMNS = 4


def bars(factors: list[dict[str, Any]], target: str, selections: list[str]) -> Figure:
    """A panel a factor, all on one scale. Each level is [name, effect, rows]."""
    reach = 1.05 * max(abs(effect) for factor in factors for _, effect, _ in factor["levels"]) or 1
    most = max(len(factor["levels"]) for factor in factors)
    with canvas.panels(len(factors), min(max(len(factors), 2), MOST_COLUMNS), 0.8 + 0.17 * most) as all_axes:
        for axes, factor in zip(all_axes, factors, strict=True):
            names, effects, rows = zip(*factor["levels"], strict=True)
            colours = [canvas.SEEN if effect > 0 else canvas.UNSEEN for effect in effects]
            axes.barh(range(len(names)), effects, color=colours)
            labels = [
                f"{canvas.short(name, 16)} ({count:,})" for name, count in zip(names, rows, strict=True)
            ]
            axes.set_yticks(range(len(names)), labels)
            axes.set(xlim=(-reach, reach), ylim=(most - 0.4, -0.6), title=canvas.short(factor["factor"]))
            axes.grid(False, axis="y")
        partial = [text for text, factor in zip(selections, factors, strict=True) if text != factor["factor"]]
        caption = " ".join(
            [f"Effects on {target}, with each level's rows in brackets.", *(f"{text}." for text in partial)]
        )
        return canvas.finish(all_axes, f"Each level's effect on {target}", caption)
