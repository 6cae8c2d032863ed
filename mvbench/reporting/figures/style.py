"""The look that all figures share. Nothing here touches pyplot or changes global settings."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLUMN_WIDTH = 3.25  # inches, in a two-column paper
PAGE_WIDTH = 6.75
DPI = 200

# Okabe and Ito's palette, without its yellow, which is too faint on white.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#777777"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK)
MARKERS = "osD^vPX<>*hp"  # 12 is coprime to 7: 84 series differ, and neighbours do in grey too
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
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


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
    return {"color": PALETTE[number % len(PALETTE)], "marker": MARKERS[number % len(MARKERS)]}


def literal(text: str, width: int | None = None) -> str:
    """Users' text as Matplotlib must be given it, wrapped at `width` characters.

    Between two dollar signs it would be a formula; after a leading underscore, no legend entry.
    """
    text = _CONTROL.sub(" ", text)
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
