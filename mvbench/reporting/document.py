"""What a report or a comparison says, apart from the format in which it is written."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from mvbench.errors import letter

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
Emphasis = Literal["", "best", "second", "aside"]  # aside: a figure that is not ranked

PAGE_ROWS = 45  # of a table, that a page holds
BLANK = "-"  # the text where a table has no figure


@dataclass(frozen=True)
class Item:
    """What stands in one place of a table. `mark` is the letter of a footnote."""

    text: str
    emphasis: Emphasis = ""
    mark: str = ""
    tied: bool = False  # not significantly worse than the best


@dataclass
class Table:
    """The first `n_labels` columns hold names, and the others figures."""

    title: str
    header: list[str]
    n_labels: int
    groups: list[tuple[str, int]] = field(default_factory=list)  # over the figures: name, span
    blocks: list[list[list[Item]]] = field(default_factory=list)  # each a list of rows
    legend: str = ""  # {best}, {second} and {tied} stand for the format's ways to show them
    footnotes: dict[str, str] = field(default_factory=dict)  # the mark of each text
    caption: str = ""  # for a paper, in place of the title
    name: str = ""  # for its \label, in place of the title
    disclosure: str = ""  # whose code and settings its rows are
    compact: bool = False  # LaTeX sets it tightly, to get nine columns across a page

    @property
    def rows(self) -> Iterator[list[Item]]:
        return (row for block in self.blocks for row in block)

    @property
    def names_blocks(self) -> bool:
        """Whether the first column holds only a name at the top of each block."""
        below_top = (row[0] for block in self.blocks for row in block[1:])
        return self.n_labels > 1 and not any(item.text for item in below_top)

    @property
    def flat_header(self) -> list[str]:
        """For formats in which no heading can span columns."""
        over = [""] * self.n_labels + [name for name, span in self.groups for _ in range(span)]
        over += [""] * (len(self.header) - len(over))
        return [f"{group} {name}".strip() for group, name in zip(over, self.header, strict=True)]

    @property
    def typeset_legend(self) -> str:
        """For formats that have bold and underlined type."""
        return self.legend.format(best="Bold", second="Underlined", tied="†")

    @property
    def typeset_notes(self) -> str:
        return f"{self.typeset_legend} {self.disclosure}".strip()

    def footnote(self, text: str) -> str:
        """The mark of the text. A new text gets the next letter."""
        if not text:
            return ""
        return self.footnotes.setdefault(text, letter(len(self.footnotes)))


@dataclass(frozen=True)
class Statement:
    verdict: str
    sentence: str
    evidence: str = ""


@dataclass
class Drawing:
    name: str  # of its files
    caption: str
    figure: "Figure"
    pictures: dict[str, bytes] = field(default_factory=dict)  # by format, once they are rendered


Part = str | list[str] | Table | Drawing  # of a section: a text is a paragraph, and a list bullets


@dataclass
class Document:
    title: str
    stem: str = ""  # of its files' names
    rows: list[dict[str, Any]] = field(default_factory=list)  # the data of JSON and CSV
    warnings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    citations: dict[str, list[str]] = field(default_factory=dict)  # with the names that use each
    bibtex: dict[str, str] = field(default_factory=dict)  # the whole entries, by citation
    protocol: str = ""  # a paragraph
    # For the names that hold mathematics: their text and their formulas in turn.
    formulas: dict[str, list[str]] = field(default_factory=dict)
    sections: dict[str, list[Part]] = field(default_factory=dict)  # for HTML alone, by heading
    links: dict[str, str] = field(default_factory=dict)  # for HTML alone: other pages, by name
    more_rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # further CSV files
    label: str = ""  # starts each table's \label, in place of the title
    draw: Callable[[], Iterator[Drawing]] = lambda: iter(())

    @cached_property
    def drawings(self) -> list[Drawing]:
        """Drawn on first use: most formats have none, and Matplotlib is slow."""
        named: dict[str, Drawing] = {}
        for drawing in self.draw():
            name = slug(drawing.name, named)
            named[name] = Drawing(name, drawing.caption, drawing.figure)
        return list(named.values())


def paged(parts: Iterable[T], size: Callable[[T], int], room: int) -> list[list[T]]:
    """The parts in order, as many to a page as it has room for. None is split."""
    pages: list[list[T]] = []
    for part in parts:
        if not pages or sum(map(size, pages[-1])) + size(part) > room:
            pages.append([])
        pages[-1].append(part)
    return pages


def evenly_paged(parts: Iterable[T], size: Callable[[T], int], room: int) -> list[list[T]]:
    """On as few pages as `paged`, with the fullest one as empty as can be."""
    parts = list(parts)
    ways = [paged(parts, size, less) for less in range(1, room + 1)]
    return next(pages for pages in ways if len(pages) == len(ways[-1]))


def in_legend(text: str) -> str:
    """Text that may hold users' names."""
    return text.replace("{", "{{").replace("}", "}}")


def slug(text: str, taken: Collection[str] = ()) -> str:
    """A name that is safe for a file on any system, for LaTeX and for BibTeX."""
    name = base = re.sub(r"[^a-z0-9]+", "-", text.lower())[:80].strip("-") or "unnamed"
    number = 1
    while name in taken:
        number += 1
        name = f"{base}-{number}"
    return name
