"""One look for every figure, without touching Matplotlib's global state."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure as Drawing
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from recombine.core.pictures import data_uri
from recombine.page import wording
from recombine.page.blocks import Figure

INK, MUTED, FAINT = "#1d2733", "#66717e", "#e6e9ed"
SEEN, UNSEEN = "#3b76af", "#d9531e"
# Told apart with any kind of colour vision.
PALETTE = ("#3b76af", "#d9531e", "#1b9e77", "#8e5aa8", "#d9a21b", "#56b4e9", "#cc79a7", "#55606c")
BLUES = LinearSegmentedColormap.from_list("blues", ["#f3f7fb", SEEN, "#16324f"])
WIDTH = 9.6
STYLE: Any = {
    "text.parse_math": False,  # A dollar sign in a user's label is a dollar sign.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "recombine",
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": "#b9c0c8",
    "axes.labelcolor": MUTED,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
}


@contextmanager
def panels(count: int, columns: int, height: float, width: float = WIDTH) -> Iterator[list[Axes]]:
    """So many axes in rows of `columns`, each row `height` inches tall. Call `finish` inside the block."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)
        # The browser sets the text, in fonts that have the glyph.
        warnings.filterwarnings("ignore", "Glyph .* missing|.*constrained_layout not applied")
        rows = -(-count // columns)
        drawing = Drawing((width, height * rows), layout="constrained")
        grid = drawing.add_gridspec(rows, columns, wspace=0.06, hspace=0.06)
        yield [drawing.add_subplot(grid[index]) for index in range(count)]


def finish(
    axes: Sequence[Axes], description: str, caption: str = "", legend: Iterable[tuple[str, str]] = ()
) -> Figure:
    drawing: Any = axes[0].figure
    drawing.savefig(buffer := io.StringIO(), format="svg", transparent=True, metadata={"Date": None})
    picture = buffer.getvalue().replace("'DejaVu Sans'", "system-ui, sans-serif")
    return Figure(data_uri(picture.encode(), "svg+xml"), description, caption, list(legend))


def short(label: str, most: int = 28) -> str:
    """A user's text, cut to fit and without the control characters that SVG forbids."""
    label = "".join(character if character.isprintable() else " " for character in label)
    return wording.shortened([label], most)[0]


def score_axis(axes: Axes, which: str, measure: str, prefix: str = "") -> None:
    axis = getattr(axes, f"{which}axis")
    axis.set_label_text(f"{prefix} {wording.measure_name(measure)}".strip())
    if wording.is_share(measure):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set(**{f"{which}lim": (-0.03, 1.03)})


def log_if_wide(axes: Axes, which: str, values: Iterable[float]) -> None:
    """Give values that span more than a decade a logarithmic axis; large ones read as 20k or 3M."""
    known = [value for value in values if value == value]
    axis = getattr(axes, f"{which}axis")
    if known and min(known) > 0 and (span := max(known) / min(known)) > 10:
        axes.set(**{f"{which}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
        axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(_compact))


def _compact(value: float, _position: int) -> str:
    size, suffix = next((pair for pair in ((1e6, "M"), (1e3, "k")) if abs(value) >= pair[0]), (1, ""))
    return f"{value / size:g}{suffix}"
