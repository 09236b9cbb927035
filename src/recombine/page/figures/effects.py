"""Main effects as bars, and those of mutations as a map."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from recombine.analysis.evidence.members import RESIDUES
from recombine.page.blocks import Figure
from recombine.page.figures import canvas
from recombine.page.wording import shortened

MOST_COLUMNS = 4
# Of a map: the sites in one strip, unless that would take more strips than these.
STRIP, MOST_STRIPS = 120, 6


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
                f"{canvas.short(name)} ({count:,})"
                for name, count in zip(shortened(names, 16), rows, strict=True)
            ]
            axes.set_yticks(range(len(names)), labels)
            axes.set(xlim=(-reach, reach), ylim=(most - 0.4, -0.6), title=canvas.short(factor["factor"]))
            axes.grid(False, axis="y")
        partial = [text for text, factor in zip(selections, factors, strict=True) if text != factor["factor"]]
        caption = " ".join(
            [f"Effects on {target}, with each level's rows in brackets.", *(f"{text}." for text in partial)]
        )
        return canvas.finish(all_axes, f"Each level's effect on {target}", caption)


def site_map(found: dict[str, Any], target: str) -> Figure:
    sites, effects = found["sites"], np.array(found["effects"], float)
    strips = np.array_split(np.arange(len(sites)), min(-(-len(sites) // STRIP), MOST_STRIPS))
    reach = np.quantile(np.append(abs(effects[np.isfinite(effects)]), 0), 0.98) or 1
    colours = LinearSegmentedColormap.from_list("effects", [canvas.UNSEEN, "#ffffff", canvas.SEEN])
    with canvas.panels(len(strips), 1, 2.9) as all_axes:
        for axes, strip in zip(all_axes, strips, strict=True):
            drawn = axes.imshow(
                effects[:, strip],
                colours.with_extremes(bad="#d5d9de"),
                vmin=-reach,
                vmax=reach,
                aspect="auto",
                interpolation="nearest",
            )
            ticks = range(0, len(strip), len(strip) // 20 + 1)
            axes.set_xticks(ticks, [sites[strip[at]] for at in ticks])
            axes.set_yticks(range(len(RESIDUES)), list(RESIDUES), fontsize=7)
            axes.grid(False)
        all_axes[0].figure.colorbar(drawn, ax=all_axes, shrink=0.8 / len(strips), pad=0.01)
        caption = f"Each substitution's effect on {target}, by site and new residue. Grey was not measured."
        return canvas.finish(all_axes, f"A map of the mutations' effects on {target}", caption)
