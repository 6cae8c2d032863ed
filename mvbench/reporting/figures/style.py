"""The look that all figures share. Nothing here touches pyplot or changes global settings."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from mvbench.reporting.figures.colours import PALETTE, colour
from mvbench.reporting.text import printable

COLUMN_WIDTH = 3.25  # inches, in a two-column paper
PAGE_WIDTH = 6.75
DPI = 200

MARKERS = "osD^vPX<>*hp"  # so that neighbours differ in grey too
COLOUR_MAP = "cividis"

_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
    "axes.titlesize": 8,
    "figure.titlesize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.unicode_minus": False,  # it costs a PDF a second font, and 0.1 s
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "image.cmap": COLOUR_MAP,
    "text.usetex": False,
    "text.parse_math": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw inside this, as `with styled():` or under `@styled()`, to get the fonts and lines."""
    with matplotlib.rc_context(_SETTINGS):
        yield


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = COLUMN_WIDTH,
    height: float = 2.3,
    **subplots: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure of that size in inches, and its panels row by row."""
    with styled():
        figure = Figure((width, height), dpi=DPI, layout="constrained")
        return figure, list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)


def look(number: int) -> dict[str, Any]:
    """The colour and marker of a series, as keywords of `plot`."""
    return {"color": colour(number), "marker": MARKERS[number % len(MARKERS)]}


def logarithmic_x(axes: Axes) -> None:
    """For seconds, once they are plotted."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.5, high * 1.5)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def literal(text: str, width: int | None = None) -> str:
    """Users' text as Matplotlib must be given it, wrapped at `width` characters.

    Between two dollar signs it would be a formula; after a leading underscore, no legend entry.
    """
    text = printable(text)
    if width is not None:
        text = textwrap.fill(text, width, break_on_hyphens=False)
    if text.startswith("_"):
        text = f" {text}"
    return text.replace("$", r"\$")


def rendered(figure: Figure, format: str) -> bytes:
    """The figure as "png" or "pdf". Without a date inside, equal figures are equal files."""
    file = io.BytesIO()
    metadata = {"CreationDate": None} if format == "pdf" else None
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # drawn as a box
        # Laid out once and for all: with an engine, every saving draws the figure twice.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(file, format=format, dpi=DPI, metadata=metadata)
    return file.getvalue()
