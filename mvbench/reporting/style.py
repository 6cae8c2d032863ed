"""The look that all figures share: colour-blind safe, and legible at the width of a column.

Nothing here touches pyplot or changes global settings. Matplotlib is loaded on first use, as a run
needs only the colours.
"""

import colorsys
import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mvbench.reporting.document import Drawing
from mvbench.reporting.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, without its yellow, which is too faint on white.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#777777"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK)
# Wine, olive, indigo, purple and teal from Paul Tol's muted scheme; then brown, lime and pink.
_FURTHER = ("#882255", "#999933", "#332288", "#AA4499", "#44AA99", "#7A4A1E", "#66CC00", "#FF3377")
_LUMINANCE = (0.2126, 0.7152, 0.0722)  # of red, green and blue
_GOLDEN_ANGLE = 0.381966  # in turns
MARKERS = "osD^vPX<>*hp"  # so that neighbours differ in grey too

COLUMN_WIDTH = 3.25  # inches, in a two-column paper
PAGE_WIDTH = 6.75
DPI = 200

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
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "image.cmap": "cividis",
    "text.usetex": False,
    "text.parse_math": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


def colour(number: int) -> str:
    if number < len(listed := PALETTE + _FURTHER):
        return listed[number]
    lightness = (0.3, 0.45, 0.62)[number % 3]
    return _hex(*colorsys.hls_to_rgb(number * _GOLDEN_ANGLE % 1, lightness, 0.65))


def paler(text: str) -> str:
    return _hex(*(0.55 + 0.45 * part / 255 for part in bytes.fromhex(text[1:])))


def on_light_and_dark(text: str) -> str:
    """The colour, mixed with as much white as it needs to show on a dark page too."""
    parts = [part / 255 for part in bytes.fromhex(text[1:])]
    while sum(weight * part**2.2 for weight, part in zip(_LUMINANCE, parts, strict=True)) < 0.14:
        parts = [part + 0.05 * (1 - part) for part in parts]
    return _hex(*parts)


def _hex(*parts: float) -> str:
    return "#" + bytes(round(255 * part) for part in parts).hex().upper()


def look(number: int) -> dict[str, Any]:
    """The colour and marker of a series, as keywords of `plot`."""
    return {"color": colour(number), "marker": MARKERS[number % len(MARKERS)]}


@contextmanager
def styled() -> Iterator[None]:
    """Draw inside this, as `with styled():` or under `@styled()`, to get the fonts and lines."""
    from matplotlib import rc_context

    with rc_context(_SETTINGS):
        yield


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = COLUMN_WIDTH,
    height: float = 2.3,
    **subplots: Any,
) -> "tuple[Figure, list[Axes]]":
    """A figure of that size in inches, and its panels row by row."""
    from matplotlib.figure import Figure

    with styled():
        figure = Figure((width, height), dpi=DPI, layout="constrained")
        return figure, list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)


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


@dataclass(frozen=True)
class Naming:
    """How a report's tables order and name things, for its figures to do the same."""

    order: Sequence[str] = ()  # the titles of the rows
    metrics: Mapping[str, str] = field(default_factory=dict)
    formulas: Mapping[str, list[str]] = field(default_factory=dict)  # as in `Document`

    def place(self, title: str) -> int:
        return self.order.index(title) if title in self.order else len(self.order)

    def metric(self, name: str) -> str:
        return self.metrics.get(name, name)

    def label(self, text: str, width: int | None = None) -> str:
        """As `literal`, but a row's formulas are typeset, if Matplotlib knows their commands."""
        from matplotlib.mathtext import MathTextParser

        shown = literal(text, width)
        for title in (title for title in self.formulas if title in text):
            for formula in (f"${piece}$" for piece in self.formulas[title][1::2]):
                with suppress(ValueError):
                    MathTextParser("path").parse(formula)
                    shown = shown.replace(literal(formula), formula)
        return shown


AS_THEY_ARE = Naming()


def rendered(figure: "Figure", format: str) -> bytes:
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


def picture(drawing: Drawing, format: str) -> bytes:
    """Rendered once, though a page and a folder both need it."""
    if format not in drawing.pictures:
        drawing.pictures[format] = rendered(drawing.figure, format)
    return drawing.pictures[format]
