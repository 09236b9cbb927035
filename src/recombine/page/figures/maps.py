"""Pairs of factors as grids: where the test rows lie, and where the errors do."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_hex
from numpy.typing import NDArray

from recombine.page import plot_data
from recombine.page.blocks import Figure
from recombine.page.figures import canvas

Grid = dict[str, Any]
MOST_PANELS = 6
EMPTY = "#ffffff"
SIDES = LinearSegmentedColormap.from_list("sides", ["#8fb4d8", "#efebe6", "#e58a5c"]).with_extremes(bad=EMPTY)
ERRORS = LinearSegmentedColormap.from_list(
    "errors", ["#f1efec", "#f5c48e", "#e57a45", "#a8321c"]
).with_extremes(bad=EMPTY)


def split_map(grids: list[Grid], most: int) -> Figure:
    shares = [np.array(grid["tested"], float) for grid in grids]
    shown = _clearest(shares, most)
    with canvas.panels(len(shown), 3, 2.3) as all_axes:
        for axes, index in zip(all_axes, shown, strict=True):
            heat(axes, shares[index], grids[index]["down"], grids[index]["across"], SIDES, 1)
        legend = _key(SIDES, {0: "no row in the test", 0.5: "half", 1: "every row in the test"})
        caption = (
            "Each cell holds the rows with those two levels, whatever their other factors. White has none."
        )
        return canvas.finish(all_axes, "Share of test rows for each pair of levels", caption, legend)


def error_map(grids: list[Grid], errors: dict[str, list[NDArray]], error_name: str) -> Figure:
    """`errors` holds each model's mean error on each grid. Several models get a row each."""
    several = len(errors) > 1
    shown = _clearest(next(iter(errors.values())), 3 if several else MOST_PANELS)
    in_shares = error_name.startswith("share")
    largest = max(np.nan_to_num(each[index]).max() for each in errors.values() for index in shown)
    top = 1.0 if in_shares else largest or 1.0
    cells = [(name, index) for name in errors for index in shown]
    # With one pair of factors, the models stand side by side.
    columns = len(shown) if several and len(shown) > 1 else 3
    with canvas.panels(len(cells), columns, 2.3) as all_axes:
        for axes, (name, index) in zip(all_axes, cells, strict=True):
            heat(axes, errors[name][index], grids[index]["down"], grids[index]["across"], ERRORS, top)
            if several and index == shown[0]:
                axes.set_title(canvas.short(name), fontweight="bold")
        marks = {at: f"{at:.0%}" if in_shares else f"{at * top:.2g}" for at in (0, 0.25, 0.5, 0.75, 1)}
        caption = f"The {error_name} among validation and test rows. White has no such row."
        return canvas.finish(all_axes, "Error for each pair of levels", caption, _key(ERRORS, marks))


def heat(axes: Axes, values: NDArray, down: list, across: list, colours: Colormap, top: float) -> None:
    """`down` and `across` are each a name and its labels."""
    axes.imshow(values, colours, vmin=0, vmax=top, aspect="auto", interpolation="none")
    for axis, (name, labels) in ((axes.yaxis, down), (axes.xaxis, across)):
        labels = [canvas.short(label, 10) for label in labels]
        room = 10 if axis is axes.yaxis else 32 // (max(map(len, labels)) + 2)
        step = -(-len(labels) // room)
        axis.set_ticks(range(0, len(labels), step), labels[::step])
        axis.set_label_text(canvas.short(name))
    axes.grid(False)
    axes.spines[:].set(visible=True, color=canvas.FAINT)


def _clearest(grids: list[NDArray], most: int) -> list[int]:
    return sorted(np.argsort([-plot_data.contrast(grid) for grid in grids], kind="stable")[:most].tolist())


def _key(colours: Colormap, marks: dict[float, str]) -> list[tuple[str, str]]:
    return [(label, to_hex(colours(float(at)))) for at, label in marks.items()]
