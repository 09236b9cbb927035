"""Pairs of factors as grids: where the test rows lie, and where the errors do."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, to_hex
from numpy.typing import NDArray

from recombine.page.blocks import Figure
from recombine.page.figures import canvas
from recombine.page.wording import shortened

Grid = dict[str, Any]
MOST_PANELS = 6
# In inches: a cell with room for a number over its count, and the labels beside a panel.
CELL_WIDTH, CELL_HEIGHT, MARGIN = 0.4, 0.34, 1.1
MOST_NUMBERED_LINES = 24
# Both are grey and no value is, so that a cell without one cannot pass for a good one.
NO_ROWS, UNSCORED = "#59626d", "#c3c8ce"
SIDES = LinearSegmentedColormap.from_list("sides", ["#8fb4d8", "#efebe6", "#e58a5c"])
ERRORS = LinearSegmentedColormap.from_list("errors", ["#fff8dc", "#f9cd82", "#e57a45", "#a8321c"])


def split_map(grids: list[Grid], most: int) -> Figure:
    shown = [grids[index] for index in _clearest([_array(grid, "tested") for grid in grids], most)]
    columns, height = _layout(shown, len(shown))
    with canvas.panels(len(shown), columns, height) as all_axes:
        for axes, grid in zip(all_axes, shown, strict=True):
            shares = _array(grid, "tested")
            _draw(axes, grid, shares, SIDES, 1)
            if "rows" in grid and _has_room(grid, columns, height):
                _write(axes, _array(grid, "rows"), shares * 0, _count, 0)
        legend = _key(SIDES, {0: "no row in the test", 0.5: "half", 1: "every row in the test"})
        legend.append(("no data", NO_ROWS))
        caption = "Each cell holds the rows with those two levels, whatever their other factors."
        caption += " Its colour is that of the fold that tests most of them." * ("folds" in shown[0])
        caption += " The numbers count them." * any(axes.texts for axes in all_axes) + _merging(shown)
        return canvas.finish(all_axes, "Share of test rows for each pair of levels", caption, legend)


def error_maps(grids: list[Grid], errors: dict[str, list[NDArray]], error_name: str) -> Iterator[Figure]:
    """`errors` holds each model's mean error on each grid, the best model's first."""
    best, its_errors = next(iter(errors.items()))
    shown = _clearest(its_errors, 3 if len(errors) > 1 else MOST_PANELS)
    maps = [(name, grids[index], errors[name][index]) for name in errors for index in shown]
    yield _error_map(maps, error_name, titled=len(errors) > 1)
    # The pair that differs most is drawn again where that makes room for its numbers.
    (index,) = _clearest(its_errors, 1)
    grid, beside = grids[index], [grids[index] for index in shown]
    if _has_room(grid, *_layout([grid], 1)) and not _has_room(grid, *_layout(beside, len(maps))):
        yield _error_map([(best, grid, its_errors[index])], error_name, titled=len(errors) > 1)


def _error_map(maps: list[tuple[str, Grid, NDArray]], error_name: str, titled: bool) -> Figure:
    in_shares = error_name.startswith("share")
    top = 1.0 if in_shares else max(np.nan_to_num(values).max() for *_, values in maps) or 1.0
    spell = (lambda value: f"{value:.0%}") if in_shares else _amount
    grids = list({id(grid): grid for _, grid, _ in maps}.values())
    columns, height = _layout(grids, len(maps))
    with canvas.panels(len(maps), columns, height + 0.2 * titled) as all_axes:
        for axes, (name, grid, values) in zip(all_axes, maps, strict=True):
            _draw(axes, grid, values, ERRORS, top)
            if _has_room(grid, columns, height):
                _write(axes, values, values / top, spell, -0.17 * ("scored" in grid))
                if "scored" in grid:
                    _write(axes, _array(grid, "scored"), values / top, _count, 0.23, size=6.5)
            if titled and grid is grids[0]:
                axes.set_title(canvas.short(name), fontweight="bold")
        legend = _key(ERRORS, {at: spell(at * top) for at in (0, 0.25, 0.5, 0.75, 1)})
        legend += [
            ("never tested" if "folds" in grids[0] else "training rows only", UNSCORED),
            ("no data", NO_ROWS),
        ]
        counted = "scored" in grids[0] and any(axes.texts for axes in all_axes)
        among = (
            f"the test rows of all {grids[0]['folds']} folds"
            if "folds" in grids[0]
            else "validation and test rows"
        )
        caption = f"The {error_name} among {among}."
        caption += " The small numbers count those rows." * counted + _merging(grids)
        return canvas.finish(all_axes, "Error for each pair of levels", caption, legend)


def heat(axes: Axes, values: NDArray, down: list, across: list, colours: Colormap, top: float) -> None:
    """`down` and `across` are each a name and its labels. Labels slant, or are left out, where room is short."""
    axes.imshow(values, colours, vmin=0, vmax=top, aspect="auto", interpolation="none")
    figure: Any = axes.figure
    lines, columns = axes.get_gridspec().get_geometry()  # type: ignore[union-attr]
    width, height = figure.get_size_inches() / (columns, lines) - (MARGIN, 0.8)
    for axis, (name, labels), inches in ((axes.yaxis, down, height), (axes.xaxis, across, width)):
        labels = list(map(canvas.short, shortened(labels, 14)))
        longest = max(map(len, labels))
        upright = 0.07 * (longest + 1) + 0.04 if axis is axes.xaxis else 0.14
        slanted = axis is axes.xaxis and longest > 3 and upright * len(labels) > inches
        each = 0.2 if slanted else upright
        step = max(1, int(np.ceil(len(labels) * each / inches)))
        style: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axis.set_ticks(range(0, len(labels), step), labels[::step], **style)
        axis.set_label_text(canvas.short(name))
    axes.grid(False)
    axes.spines[:].set(visible=True, color=canvas.FAINT)


def _layout(grids: list[Grid], panels: int) -> tuple[int, float]:
    """The panels in a row, and their height. Several pairs stand three abreast; one gets the room it needs."""
    if len(grids) > 1:
        return 3, 2.6
    down, across = np.shape(grids[0]["tested"])
    fitting = int(canvas.WIDTH // (MARGIN + CELL_WIDTH * across))
    height = CELL_HEIGHT * down if fitting and down <= MOST_NUMBERED_LINES else min(0.15 * down, 6.5)
    return min(max(fitting, 1), 3 if panels == 3 else 2), MARGIN + max(height, 1.2)


def _has_room(grid: Grid, columns: int, height: float) -> bool:
    down, across = np.shape(grid["tested"])
    return MARGIN + CELL_WIDTH * across <= canvas.WIDTH / columns and MARGIN + CELL_HEIGHT * down <= height


def _draw(axes: Axes, grid: Grid, values: NDArray, colours: Colormap, top: float) -> None:
    """The values, over a ground that shows through where there is none."""
    has_rows = np.isfinite(_array(grid, "tested"))
    ground = ListedColormap([NO_ROWS, UNSCORED])
    axes.imshow(has_rows, ground, vmin=0, vmax=1, aspect="auto", interpolation="none")
    heat(axes, values, grid["down"], grid["across"], colours, top)


def _write(
    axes: Axes, values: NDArray, shade: NDArray, spell: Callable[[float], str], shift: float, size: float = 8
) -> None:
    """A number in each cell that has a shade, in white where that is dark."""
    for line, column in np.argwhere(np.isfinite(shade)):
        ink = "white" if shade[line, column] > 0.72 else canvas.INK
        text = spell(values[line, column])
        axes.text(column, line + shift, text, ha="center", va="center", size=size, color=ink, in_layout=False)


def _count(rows: float) -> str:
    return f"{rows:.0f}" if rows < 10_000 else f"{rows / 1000:.0f}k"


def _amount(value: float) -> str:
    return f"{value:.0f}" if 10 <= value < 10_000 else f"{value:.2g}"


def _merging(grids: list[Grid]) -> str:
    merged = any(grid.get("merged") for grid in grids)
    return " Of many levels, neighbours share a cell, which is named by the first." * merged


def _array(grid: Grid, key: str) -> NDArray:
    return np.array(grid[key], float)


def _clearest(grids: list[NDArray], most: int) -> list[int]:
    """Those that vary most. They share one scale, so the pair with the worst cell is not passed over."""
    spreads = [np.ma.masked_invalid(grid).std() or 0.0 for grid in grids]
    return sorted(np.argsort(-np.array(spreads), kind="stable")[:most].tolist())


def _key(colours: Colormap, marks: dict[float, str]) -> list[tuple[str, str]]:
    return [(label, to_hex(colours(float(at)))) for at, label in marks.items()]
