"""Finding the table within a grid: below any title, with or without a header."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mvbench.errors import InputError, unknown
from mvbench.io.grid import BLANK, MISSING, NUMBER, TEXT, RawTable, no_data
from mvbench.io.reading import Reading, abbreviate, ambiguous

SAMPLE_WORD = re.compile(
    r"(sample|patient|subject|participant|individual|specimen|donor|case|cell|obs|person|animal)"
    r"s?(id|name|no|nr|number|code|barcode)?|barcode|eid|pid"
)
ID_WORD = re.compile(r"ids?|identifier|names?|index|rownames?|unnamed|key")
FEATURE_WORD = re.compile(
    r"(feature|gene|probe|protein|variable|metabolite|transcript|mirna|marker|analyte|otu|taxon)"
    r"s?(id|name|symbol)?|idref|(hugo)?symbol"
)
TOTAL_WORD = re.compile(r"(grand)?totals?|sum|mean|average")
MAX_TITLE_ROWS = 30
ZERO_PADDED = re.compile(r"0\d+")


def letters(text: str) -> str:
    return re.sub(r"[\W\d_]", "", text.lower())


def names_ids(heading: str) -> bool:
    """Whether a heading is one that stands above names, not above measurements."""
    word = re.sub(r"[\W_]", "", heading.lower().removesuffix(": 0"))
    return any(pattern.fullmatch(word) for pattern in (SAMPLE_WORD, ID_WORD, FEATURE_WORD))


@dataclass(frozen=True, eq=False)
class Outline:
    """Where a table's parts lie in its grid."""

    grid: RawTable
    rows: np.ndarray  # of data
    columns: np.ndarray
    header: dict[int, str] | None = None  # by column
    header_row: int = 0

    @cached_property
    def kind(self) -> np.ndarray:
        return self.grid.kind[np.ix_(self.rows, self.columns)]

    @cached_property
    def is_numeric(self) -> np.ndarray:
        """For each column, whether it has more numbers than words."""
        return (self.kind == NUMBER).sum(axis=0) > (self.kind == TEXT).sum(axis=0)

    def column_text(self, column: int) -> list[str]:
        return self.grid.text(self.rows, column)

    def heading(self, column: int) -> str:
        """What a dataset file calls the column: its name, or else its number."""
        return (self.header or {}).get(column) or str(column + 1)

    def find(self, name: str) -> int:
        """The column with this name or number."""
        known = {str(c + 1): c for c in self.columns.tolist()}
        known |= {self.heading(c): c for c in self.columns.tolist()}
        if name not in known:
            headings = [self.heading(c) for c in self.columns]
            message = str(unknown("column", name, headings)).partition(" Choose from")[0]
            raise InputError(f"{self.grid.source}: {message} It has {abbreviate(headings)}.")
        return known[name]

    def place(self, row: int, column: int) -> str:
        name = (self.header or {}).get(column)
        return f"{self.grid.source}, row {row + 1}, column {column + 1}" + (
            f" ({name})" if name else ""
        )

    def without(self, *columns: int) -> Self:
        return replace(self, columns=self.columns[~np.isin(self.columns, columns)])

    def with_header(self) -> Self:
        """This outline with its first row as the header."""
        row = int(self.rows[0])
        header = dict(zip(self.columns.tolist(), self.grid.text(row, self.columns), strict=True))
        return replace(self, rows=self.rows[1:], header=header, header_row=row)

    def spacers(self) -> np.ndarray:
        """Rows of bare delimiters: without ids, they may stand for absent samples."""
        grid = self.grid
        bare = (grid.kind == BLANK).all(axis=1) & (grid.lengths > self.columns.max())
        bare[: self.header_row + 1 if self.header else grid.options.skip_rows or 0] = False
        return np.flatnonzero(bare)


def find_outline(grid: RawTable, reading: Reading) -> Outline:
    options = grid.options
    rows = np.flatnonzero((grid.kind != BLANK).any(axis=1))
    rows = rows[rows >= (options.skip_rows or 0)]
    if not rows.size:
        raise no_data(grid.source)
    width = _usual_width(grid, rows)
    outline = Outline(grid, rows, np.flatnonzero((grid.kind[rows, :width] != BLANK).any(axis=0)))
    top = 0 if options.skip_rows is not None else _count_titles(outline)
    header = None if options.header is False else _short_header(outline, top)
    if header:
        top = max(top, 1)
    if titles := rows[: top - bool(header)].tolist():
        reading.note(
            f"{grid.source}: skipped the title in row {abbreviate(r + 1 for r in titles)}."
        )
    columns = np.flatnonzero((grid.kind[rows[top:], :width] != BLANK).any(axis=0))
    outline = Outline(grid, rows[top:], columns, header, int(rows[max(top - 1, 0)]))
    if not outline.rows.size or not columns.size:
        raise no_data(grid.source)
    _check_lengths(outline, width)
    if not header and (_has_header(outline, reading) if options.header is None else options.header):
        outline = outline.with_header()
    if not outline.rows.size:
        raise no_data(grid.source)
    return _drop_listed(_drop_totals(outline, reading))


def _usual_width(grid: RawTable, rows: np.ndarray) -> int:
    """The commonest length among the rows of the lower half; the larger one in a tie."""
    counts = np.bincount(grid.lengths[rows[(len(rows) - 1) // 2 :]])
    return len(counts) - 1 - int(counts[::-1].argmax())


def _is_words(outline: Outline, position: int) -> bool:
    """Whether a row has words above the columns of numbers, as a header does."""
    if position >= len(outline.rows):
        return False
    kinds = outline.kind[position]
    lower = outline.kind[max(position + 1, len(outline.rows) // 2) :]
    kinds = kinds[(lower == NUMBER).sum(axis=0) > (lower == TEXT).sum(axis=0)]
    return bool((kinds == TEXT).sum() > (kinds == NUMBER).sum())


def _count_titles(outline: Outline) -> int:
    grid, rows, kind = outline.grid, outline.rows, outline.kind
    width = len(outline.columns)
    if not width:
        return 0
    filled = (kind != BLANK).sum(axis=1)
    is_full = (filled >= width - 1) & ((kind[:, 1:] != BLANK).any(axis=1) | (width == 1))
    is_full &= grid.lengths[rows] > outline.columns[-1]
    has_values = np.isin(kind, (NUMBER, MISSING)).sum(axis=1)
    top = int((is_full | (has_values > 2)).argmax())
    while _is_words(outline, top) and _is_words(outline, top + 1):
        end = top + 1
        while end < top + MAX_TITLE_ROWS and _is_words(outline, end + 1):
            end += 1
        is_apart = top < MAX_TITLE_ROWS and rows[end] > rows[end - 1] + 1
        if not is_apart and grid.lengths[rows[top]] == grid.lengths[rows[top + 1]]:
            column = outline.columns[np.flatnonzero(kind[top + 1] == TEXT)[-1]]
            raise ambiguous(
                f"{outline.place(rows[top + 1], column)}: '{grid.text(rows[top + 1], column)[0]}' "
                f"is not a number. Rows {rows[top] + 1} and {rows[top + 1] + 1} both look like "
                "headers.",
                f"{grid.setting('skip_rows', int(rows[top + 1]))}, if the lower one is the header,",
            )
        top += 1
    # Without a header beneath them, incomplete rows of numbers are data.
    is_data = (has_values[:top] > 0) & (grid.lengths[rows[:top]] > outline.columns[-1])
    return int(is_data.argmax()) if is_data.any() and not _is_words(outline, top) else top


def _short_header(outline: Outline, top: int) -> dict[int, str] | None:
    """R writes no heading above the row names, so its header is one cell short."""
    grid, rows = outline.grid, outline.rows
    position = max(top - 1, 0)
    if position + 1 >= len(rows) or _is_words(outline, position + 1):
        return None
    length = grid.lengths[rows[position]]
    is_filled = (grid.kind[rows[position], :length] != BLANK).all()
    if length + 1 != grid.lengths[rows[position + 1]] or not is_filled:
        return None
    if length == 1 and " " in grid.text(rows[position], 0)[0]:  # rather a title
        return None
    if (grid.kind[rows[position], :length] == NUMBER).any():
        return None
    return dict(enumerate(["", *grid.text(rows[position], np.arange(length))]))


def _check_lengths(outline: Outline, width: int) -> None:
    grid, rows = outline.grid, outline.rows
    wrong = (grid.lengths[rows] <= outline.columns[-1]) | grid.kind[rows, width:].any(axis=1)
    if wrong.any():
        row = rows[wrong.argmax()]
        raise InputError(
            f"{grid.source}, row {row + 1} has {grid.lengths[row]} cells where others have "
            f"{width}. The file is truncated or damaged, or a cell needs quotes. Correct the row."
        )


def _has_header(outline: Outline, reading: Reading) -> bool:
    grid, kinds = outline.grid, outline.kind[0]
    if _is_words(outline, 0) or (len(outline.rows) == 1 and NUMBER not in kinds and len(kinds) > 1):
        return True
    first = grid.text(outline.rows[0], outline.columns)
    for column, cell in zip(outline.columns, first, strict=True):
        if (
            names_ids(cell) and outline.column_text(column).count(cell) == 1
        ):  # "case" may be a label
            return True
    if kinds[0] == BLANK and BLANK not in kinds[1:] and _are_names(outline):
        return True
    return _is_header_of_numbers(outline, first, reading)


def _is_header_of_numbers(outline: Outline, first: list[str], reading: Reading) -> bool:
    """Whether the first row counts the columns, or holds ids such as 007."""
    grid = outline.grid
    columns = outline.columns[1:] if outline.kind[0, 0] == TEXT else outline.columns
    values = grid.numbers[np.ix_(outline.rows, columns)]
    is_whole = (values == np.round(values)).all(axis=1)
    if len(values) < 3 or len(columns) < 2 or not is_whole[0] or len(set(values[0])) < len(columns):
        return False
    is_wide = len(columns) > 4  # too wide for a coincidence
    counts_up = values[0, 0] in (0, 1) and (np.diff(values[0]) == 1).all()
    stands_out = not is_whole[1:].any() and not any("." in cell for cell in first)
    padded = [any(map(ZERO_PADDED.fullmatch, grid.text(r, columns[1:]))) for r in outline.rows[:2]]
    if padded == [True, False] or (counts_up and (is_wide or stands_out)):
        reading.note(f"{grid.source}: the numbers in row {outline.rows[0] + 1} are a header.")
        return True
    if stands_out and is_wide and values[0].min() >= 0:
        raise ambiguous(
            f"{grid.source}, row {outline.rows[0] + 1} alone has only whole numbers: it could be "
            "a header or a sample.",
            grid.setting("header", True, False),
        )
    return False


def _are_names(outline: Outline) -> bool:
    """Whether the first column, below the first row, is words or distinct whole numbers."""
    first_column = outline.grid.numbers[outline.rows[1:], outline.columns[0]]
    is_whole = (first_column == np.round(first_column)).all()
    return not outline.is_numeric[0] or (is_whole and len(set(first_column)) == len(first_column))


def _drop_totals(outline: Outline, reading: Reading) -> Outline:
    last = outline.rows[-1]
    (name,) = outline.grid.text(last, outline.columns[0])
    if len(outline.rows) < 3 or not TOTAL_WORD.fullmatch(re.sub(r"\W", "", name.lower())):
        return outline
    if outline.column_text(outline.columns[0]).count(name) > 1:
        return outline
    reading.note(f"{outline.grid.source}: left out row {last + 1}, '{name}'.")
    return replace(outline, rows=outline.rows[:-1])


def _drop_listed(outline: Outline) -> Outline:
    """Without the columns that `drop` names, and the rows that begin with such a name."""
    names = outline.grid.options.drop
    if not names:
        return outline
    row_names = np.array(outline.column_text(outline.columns[0]), dtype=object)
    headings = set((outline.header or {}).values())
    of_rows = {n for n in names if n not in headings and not n.isdigit() and n in row_names}
    outline = replace(outline, rows=outline.rows[[name not in of_rows for name in row_names]])
    outline = outline.without(*(outline.find(name) for name in names if name not in of_rows))
    if not outline.rows.size or not outline.columns.size:
        raise InputError(f"`drop` leaves nothing of {outline.grid.source}. Drop less.")
    return outline
