"""Whether a table's first row is a header."""

import numpy as np

from mvbench.readers.grid import BLANK, NUMBER, TEXT, block
from mvbench.readers.headings import ZERO_PADDED, has_digit, names_ids
from mvbench.readers.names import stem
from mvbench.readers.outline import Outline, is_words
from mvbench.readers.reading import Reading, ambiguous

MAX_ROWS_ABOVE = 1000


def short_header(outline: Outline, top: int) -> dict[int, str] | None:
    """R writes no heading above the row names, so its header is one cell short."""
    grid, rows = outline.grid, outline.rows
    # A row that ends in a delimiter can be longer than the header too, but has no more cells.
    for position in dict.fromkeys((max(top - 1, 0), top)):
        if position + 1 >= len(rows) or is_words(outline, position + 1):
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


def has_header(outline: Outline, reading: Reading) -> bool:
    return has_worded_header(outline) or _is_header_of_numbers(outline, reading)


def has_worded_header(outline: Outline) -> bool:
    kinds = outline.kind[0]
    if is_words(outline, 0) or (len(outline.rows) == 1 and NUMBER not in kinds and len(kinds) > 1):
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
