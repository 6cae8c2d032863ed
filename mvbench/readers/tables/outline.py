"""Where a table's header and data lie in its grid.

`find_outline` leaves out the rows that are no part of the table (comments, footnotes, units,
titles and totals), and decides whether the first of the others is a header.
"""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.assemble import is_fraction, tidy_labels
from mvbench.readers.formats.cells import BLANK, MISSING, NUMBER, TEXT, Grid, block, no_data
from mvbench.readers.reading import Reading, ambiguous
from mvbench.readers.vocabulary import TOTAL_WORD, ZERO_PADDED, has_digit, names_ids, plain, stem


@dataclass(frozen=True, eq=False)
class Outline:
    """Some rows and columns of a grid, and their header."""

    grid: Grid
    rows: np.ndarray  # of data
    columns: np.ndarray
    header: dict[int, str] | None = None  # by column
    header_row: int = 0

    @cached_property
    def kind(self) -> np.ndarray:
        return block(self.grid.kind, self.rows, self.columns)

    @property
    def numbers(self) -> np.ndarray:
        return block(self.grid.numbers, self.rows, self.columns)

    @cached_property
    def is_numeric(self) -> np.ndarray:
        return _more_numbers_than_words(self.kind)

    @cached_property
    def names(self) -> list[str]:
        """Of the columns; none without a header."""
        return [self.header.get(c, "") for c in self.columns.tolist()] if self.header else []

    @property
    def worded_columns(self) -> list[int]:
        return self.columns[~self.is_numeric & (self.kind.max(axis=0) == TEXT)].tolist()

    def column_text(self, column: int) -> list[str]:
        return self.grid.text(self.rows, column)

    def words(self, column: int) -> np.ndarray:
        """Its text, with None where it is missing."""
        missing = self.grid.options.missing
        cells = ["" if cell in missing else cell for cell in self.column_text(column)]
        return tidy_labels(np.array(cells, object), self.grid.source)

    def has(self, kind: int, column: int) -> bool:
        return kind in self.grid.kind[self.rows, column]

    def is_whole(self, column: int) -> bool:
        """Whether the column has no fraction."""
        return not is_fraction(self.grid.numbers[self.rows, column]).any()

    def is_like_classes(self, column: int) -> bool:
        """Whether it has a few recurring words or whole numbers."""
        if not self.is_whole(column):
            return False
        known = self.grid.text(self.rows[self.grid.kind[self.rows, column] > MISSING], column)
        return 2 <= len(set(known)) <= (len(known) + 1) / 2

    def heading(self, column: int) -> str:
        """What a dataset file calls the column: its name, or else its number."""
        return (self.header or {}).get(column) or str(column + 1)

    def find(self, name: str) -> int:
        """The column with this name or number."""
        known = {str(c + 1): c for c in self.columns.tolist()}
        known |= {self.heading(c): c for c in self.columns.tolist()}
        if name not in known:
            headings = [self.heading(c) for c in self.columns]
            nearest = get_close_matches(name.lower(), sorted(headings), n=1)
            hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
            raise InputError(
                f"{self.grid.source}: Unknown column '{name}'.{hint} It has {abbreviate(headings)}."
            )
        return known[name]

    def stated_ids(self) -> int | None:
        """The column that `ids` in the dataset file stands for."""
        stated = self.grid.options.ids
        if isinstance(stated, str):
            return self.find(stated)
        return int(self.columns[0]) if stated else None

    def place(self, row: int, column: int) -> str:
        """As it is in the file."""
        name = f" ({heading})" if (heading := (self.header or {}).get(column)) else ""
        if self.grid.is_turned:
            return f"{self.grid.source}, row {column + 1}{name}, column {row + 1}"
        return f"{self.grid.source}, row {row + 1}, column {column + 1}{name}"

    def without(self, *columns: int) -> Self:
        return replace(self, columns=self.columns[~np.isin(self.columns, columns)])

    def turned(self, names: list[str]) -> "Outline":
        """With its rows as columns, under these names if there are any."""
        header = dict(zip(self.rows.tolist(), names, strict=False))
        return Outline(self.grid.turned(), self.columns, self.rows, header or None)

    def with_header(self) -> Self:
        """This outline with its first row as the header."""
        row = int(self.rows[0])
        header = dict(zip(self.columns.tolist(), self.grid.text(row, self.columns), strict=True))
        return replace(self, rows=self.rows[1:], header=header, header_row=row)

    def with_spacers(self) -> tuple[Self, np.ndarray]:
        """With the rows of bare delimiters, which may be absent samples; and which those are."""
        grid = self.grid
        bare = (grid.kind.max(axis=1) == BLANK) & (grid.lengths > self.columns.max())
        bare[: self.header_row + 1 if self.header else grid.options.skip_rows or 0] = False
        rows = np.union1d(self.rows, np.flatnonzero(bare))
        return replace(self, rows=rows), bare[rows]


def _more_numbers_than_words(kind: np.ndarray) -> np.ndarray:
    """For each column."""
    is_numeric = np.zeros(kind.shape[1], bool)
    if len(kind):
        largest = kind.max(axis=0)
        is_numeric, worded = largest == NUMBER, kind[:, largest == TEXT]
        is_numeric[largest == TEXT] = (worded == NUMBER).sum(axis=0) > (worded == TEXT).sum(axis=0)
    return is_numeric


def find_outline(grid: Grid, reading: Reading) -> Outline:
    options = grid.options
    rows = np.flatnonzero(grid.kind.max(axis=1, initial=BLANK))
    rows = rows[rows >= (options.skip_rows or 0)]
    if not rows.size:
        raise no_data(grid.source)
    rows = _without_footnotes(grid, _without_comments(grid, rows, reading), reading)
    width = _usual_width(grid, rows)
    outline = _without_units(_filled_outline(grid, rows, width), reading)
    rows = outline.rows
    top = 0 if options.skip_rows is not None else _count_titles(outline)
    header = None if options.header is False else _short_header(outline, top)
    if header:
        top = max(top, 1)
    if titles := rows[: top - bool(header)].tolist():
        reading.note(
            f"{grid.source}: skipped the title in row {abbreviate(r + 1 for r in titles)}."
        )
    outline = _filled_outline(grid, rows[top:], width)
    outline = replace(outline, header=header, header_row=int(rows[max(top - 1, 0)]))
    if not outline.rows.size or not outline.columns.size:
        raise no_data(grid.source)
    _check_lengths(outline, width)
    if not header and (_has_header(outline, reading) if options.header is None else options.header):
        outline = outline.with_header()
    if options.units:
        outline = replace(outline, rows=outline.rows[1:])
    if not outline.rows.size:
        raise no_data(grid.source)
    return _without_listed(_without_totals(outline, reading), reading)


def _check_lengths(outline: Outline, width: int) -> None:
    grid, rows = outline.grid, outline.rows
    wrong = (grid.lengths[rows] <= outline.columns[-1]) | grid.kind[rows, width:].any(axis=1)
    if wrong.any():
        if 4 * wrong.sum() > len(rows) and 2 * (grid.kind == NUMBER).sum() < len(rows):
            raise InputError(f"{grid.source} holds text, not a table of numbers. Leave it out.")
        row = rows[wrong.argmax()]
        raise InputError(
            f"{grid.source}, row {row + 1} has {grid.lengths[row]} cells where others have "
            f"{width}. The file is truncated or damaged, or a cell needs quotes. Correct the row."
        )


def _without_listed(outline: Outline, reading: Reading) -> Outline:
    """Without the columns that `drop` names, and the rows that begin with such a name."""
    names = outline.grid.options.drop
    if not names:
        return outline
    row_names = np.array(outline.column_text(outline.columns[0]), dtype=object)
    headings = set((outline.header or {}).values())
    if reading.inherits:  # new samples need not have what the data left out
        names = [n for n in names if n in headings or n.isdigit() or n in row_names]
    of_rows = {n for n in names if n not in headings and not n.isdigit() and n in row_names}
    outline = replace(outline, rows=outline.rows[[name not in of_rows for name in row_names]])
    outline = outline.without(*(outline.find(name) for name in names if name not in of_rows))
    if not outline.rows.size or not outline.columns.size:
        raise InputError(f"`drop` leaves nothing of {outline.grid.source}. Drop less.")
    return outline


def _filled_outline(grid: Grid, rows: np.ndarray, width: int) -> Outline:
    kind = block(grid.kind, rows, np.arange(width))
    return Outline(grid, rows, np.flatnonzero(kind.max(axis=0, initial=BLANK)))


def _usual_width(grid: Grid, rows: np.ndarray) -> int:
    """The commonest length among the rows of the lower half; the larger one in a tie."""
    counts = np.bincount(grid.lengths[rows[(len(rows) - 1) // 2 :]])
    return len(counts) - 1 - int(counts[::-1].argmax())


def _is_words(outline: Outline, position: int) -> bool:
    """Whether a row has words above the columns of numbers, as a header does."""
    if position >= len(outline.rows):
        return False
    kinds = outline.kind[position]
    lower = outline.kind[max(position + 1, len(outline.rows) // 2) :]
    if not (kinds == TEXT).any():
        return False
    kinds = kinds[_more_numbers_than_words(lower)]
    return bool((kinds == TEXT).sum() > (kinds == NUMBER).sum())


# Rows that are no part of the table

MAX_ROWS_ABOVE = 1000

MAX_TITLE_ROWS = 30
UNIT = re.compile(
    r"units?|%|\(.+\)|\[.+\]|°?[cf]|[kmnpuµμ]?(g|l|m|s|mol)|cm|mmhg|i?u|bpm|a\.?u\.?|h|min"
    r"|years?|months?|days?|counts?|[\w^µ]+(/[\w^²]+)+",
    re.IGNORECASE,
)


def _without_comments(grid: Grid, rows: np.ndarray, reading: Reading) -> np.ndarray:
    """A row that begins with # or ! may also be the header, or the sample #3."""
    marked = grid.rows_marked_as_comments()
    marked = marked[np.isin(marked, rows) & (grid.kind[marked, 0] == TEXT)]
    if not 0 < len(marked) < len(rows) - 1:
        return rows
    body = np.setdiff1d(rows, marked)
    table = _filled_outline(grid, body, _usual_width(grid, body))
    if not table.columns.size:
        return rows
    kind = block(grid.kind, marked, table.columns)
    is_comment = (grid.lengths[marked] <= table.columns[-1]) | ~kind[:, 1:].any(axis=1)
    is_comment |= grid.kind[marked, table.columns[-1] + 1 :].any(axis=1)
    is_above = marked < body[0]
    if table.is_numeric.any():
        is_comment |= ~is_above & np.isin(kind[:, table.is_numeric], (BLANK, TEXT)).all(axis=1)
    if len(table.columns) == 1 and not table.is_numeric[0]:
        is_comment &= is_above.all()
    if _has_worded_header(table) and grid.options.header is not False:
        is_comment |= is_above
    if grid.options.skip_rows is not None or grid.options.header:
        is_comment &= ~is_above | (grid.lengths[marked] <= table.columns[-1])
    if is_comment.any():
        reading.note(
            f"{grid.source}: skipped the comments in row {abbreviate(marked[is_comment] + 1)}."
        )
    return np.setdiff1d(rows, marked[is_comment])


def _without_footnotes(grid: Grid, rows: np.ndarray, reading: Reading) -> np.ndarray:
    """Without sentences that stand alone below a table of several columns."""
    while len(rows) > 2 and _usual_width(grid, rows) > 1 and not grid.kind[rows[-1], 1:].any():
        if len(grid.text(rows[-1], 0)[0].split()) < 4:
            break
        reading.note(f"{grid.source}: skipped the footnote in row {rows[-1] + 1}.")
        rows = rows[:-1]
    return rows


def _without_units(outline: Outline, reading: Reading) -> Outline:
    """Without a row of units directly below the header."""
    grid, rows = outline.grid, outline.rows
    if grid.options.units is not None or grid.options.header is False:
        return outline
    for position in range(1, min(len(rows) - 1, MAX_TITLE_ROWS)):
        if rows[position] > rows[position - 1] + 1 or not _is_words(outline, position - 1):
            continue
        upper, lower = (grid.text(rows[p], outline.columns) for p in (position - 1, position))
        units = [cell for cell in lower[1:] if cell.strip("-")]
        is_dashes = set(lower) == {"", "-"} and not lower[0] and not outline.is_numeric[0]
        if not all(upper[1:]) or not (units or is_dashes):
            continue
        n_known = sum(bool(UNIT.fullmatch(cell)) for cell in units)
        is_unnamed = outline.kind[position, 0] in (BLANK, MISSING)
        is_no_header = bool(upper[0]) or len(set(lower)) < len(lower)
        if (is_dashes or _is_words(outline, position)) and (
            plain(lower[0]) in ("unit", "units")
            or (is_unnamed and (is_no_header or 2 * n_known >= len(units)))
            or (n_known == len(units) > 1 and not names_ids(lower[0]) and UNIT.fullmatch(lower[0]))
        ):
            reading.note(f"{grid.source}: left out the units in row {rows[position] + 1}.")
            return replace(outline, rows=np.delete(rows, position))
    return outline


def _count_titles(outline: Outline) -> int:
    grid, rows, kind = outline.grid, outline.rows, outline.kind
    width = len(outline.columns)
    if not width:
        return 0
    kind, rows = kind[:MAX_ROWS_ABOVE], rows[:MAX_ROWS_ABOVE]
    filled = (kind != BLANK).sum(axis=1)
    is_full = (filled >= width - 1) & ((kind[:, 1:] != BLANK).any(axis=1) | (width == 1))
    is_full &= grid.lengths[rows] > outline.columns[-1]
    has_values = np.isin(kind, (NUMBER, MISSING)).sum(axis=1)
    top = int((is_full | (has_values > 2)).argmax())
    while _is_words(outline, top) and _is_words(outline, top + 1):
        if grid.options.units or _holds_categories(outline, top):
            break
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
                f"{grid.setting('skip_rows', int(rows[top + 1]))} if the lower one is the header, "
                f"or {grid.setting('units', True)} if the upper one is,",
            )
        top += 1
    # Without a header beneath them, incomplete rows of numbers are data.
    is_data = (has_values[:top] > 0) & (grid.lengths[rows[:top]] > outline.columns[-1])
    return int(is_data.argmax()) if is_data.any() and not _is_words(outline, top) else top


def _holds_categories(outline: Outline, top: int) -> bool:
    """Whether the row below `top` gives a recurring word, such as a group, for each column."""
    upper, lower = (outline.grid.text(outline.rows[p], outline.columns) for p in (top, top + 1))
    is_header = len(set(upper)) == len(upper)
    return is_header and all(lower) and 1 < len(set(lower[1:])) <= (len(lower) - 1) / 2


def _without_totals(outline: Outline, reading: Reading) -> Outline:
    last = outline.rows[-1]
    (name,) = outline.grid.text(last, outline.columns[0])
    if len(outline.rows) < 3 or not TOTAL_WORD.fullmatch(re.sub(r"\W", "", name.lower())):
        return outline
    if outline.column_text(outline.columns[0]).count(name) > 1:
        return outline
    reading.note(f"{outline.grid.source}: left out row {last + 1}, '{name}'.")
    return replace(outline, rows=outline.rows[:-1])


# The header


def _short_header(outline: Outline, top: int) -> dict[int, str] | None:
    """R writes no heading above the row names, so its header is one cell short."""
    grid, rows = outline.grid, outline.rows
    # A row that ends in a delimiter can be longer than the header too, but has no more cells.
    for position in dict.fromkeys((max(top - 1, 0), top)):
        if position + 1 >= len(rows) or _is_words(outline, position + 1):
            continue
        row, below = rows[position], rows[position + 1 :]
        names = grid.text(row, np.arange(grid.lengths[row]))
        names = names[:-1] if names[-1:] == [""] else names
        if not names or not all(names) or (grid.kind[row] == NUMBER).any():
            continue
        if grid.lengths[row] + 1 > grid.lengths[below[0]]:
            continue
        if len(names) == 1 and " " in names[0]:  # rather a title
            continue
        n_filled = 1 + np.flatnonzero(grid.kind[below].any(axis=0))[-1]
        ends_blank = n_filled == len(names) == grid.lengths[below[0]] - 1
        if len(names) + 1 in (n_filled, grid.lengths[below[0]]) and not ends_blank:
            return dict(enumerate(["", *names]))
        if ends_blank and _lacks_corner(names) and grid.kind[below[0], 0] == TEXT:
            return dict(enumerate(["", *names]))
    return None


def _lacks_corner(headings: list[str]) -> bool:
    """Whether the first heading is an id like the others, as in s1, s2, s3."""
    first, *others = map(stem, headings[:200])
    if len(set(others)) <= len(others) / 2 or len(others) < 4:
        return first in others and has_digit(first)
    return all(has_digit(name) and len(name) == len(headings[0]) for name in headings[:200])


def _has_header(outline: Outline, reading: Reading) -> bool:
    return _has_worded_header(outline) or _is_header_of_numbers(outline, reading)


def _has_worded_header(outline: Outline) -> bool:
    kinds = outline.kind[0]
    if _is_words(outline, 0) or (len(outline.rows) == 1 and NUMBER not in kinds and len(kinds) > 1):
        return True
    worded = outline.columns[kinds == TEXT]
    for column, cell in zip(worded, outline.grid.text(outline.rows[0], worded), strict=True):
        if names_ids(cell) and outline.column_text(column).count(cell) == 1:  # "case" may recur
            return True
    return bool(kinds[0] == BLANK and BLANK not in kinds[1:] and _are_names(outline))


def _is_header_of_numbers(outline: Outline, reading: Reading) -> bool:
    """Whether the first row counts the columns, or holds ids such as 007."""
    grid = outline.grid
    columns = outline.columns[outline.kind[0] != TEXT]
    values = block(grid.numbers, outline.rows[:MAX_ROWS_ABOVE], columns)
    if len(values) < 3 or len(columns) < 2 or (values[0] != np.round(values[0])).any():
        return False
    is_wide = len(set(values[0])) > 4  # too wide for a coincidence
    has_marks = any("." in cell for cell in grid.text(outline.rows[0], columns))
    stands_out = not (values[1:] == np.round(values[1:])).all(axis=1).any() and not has_marks
    # pandas counts from 0 again for each frame that was put beside the first.
    counts_up = values[0, 0] in (0, 1) and ((np.diff(values[0]) == 1) | (values[0, 1:] == 0)).all()
    counts_up &= 2 * (np.diff(values[0]) == 1).sum() >= len(columns) - 1
    is_distinct = len(set(values[0])) == len(columns)
    padded = [any(map(ZERO_PADDED.fullmatch, grid.text(r, columns[1:]))) for r in outline.rows[:2]]
    if (is_distinct and padded == [True, False]) or (counts_up and (is_wide or stands_out)):
        reading.note(f"{grid.source}: the numbers in row {outline.rows[0] + 1} are a header.")
        return True
    if is_distinct and stands_out and is_wide and values[0].min() >= 0:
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
