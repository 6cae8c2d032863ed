"""Rows that are no part of the table: titles, comments, footnotes, units and totals."""

import re
from dataclasses import replace

import numpy as np

from mvbench.errors import abbreviate
from mvbench.readers.grid import BLANK, MISSING, NUMBER, TEXT, RawTable, block
from mvbench.readers.header import MAX_ROWS_ABOVE, has_worded_header
from mvbench.readers.headings import TOTAL_WORD, names_ids, plain
from mvbench.readers.outline import (
    Outline,
    filled_outline,
    is_words,
    usual_width,
)
from mvbench.readers.reading import Reading, ambiguous

MAX_TITLE_ROWS = 30
UNIT = re.compile(
    r"units?|%|\(.+\)|\[.+\]|°?[cf]|[kmnpuµμ]?(g|l|m|s|mol)|cm|mmhg|i?u|bpm|a\.?u\.?|h|min"
    r"|years?|months?|days?|counts?|[\w^µ]+(/[\w^²]+)+",
    re.IGNORECASE,
)


def without_comments(grid: RawTable, rows: np.ndarray, reading: Reading) -> np.ndarray:
    """A row that begins with # or ! may also be the header, or the sample #3."""
    marked = grid.rows_marked_as_comments()
    marked = marked[np.isin(marked, rows) & (grid.kind[marked, 0] == TEXT)]
    if not 0 < len(marked) < len(rows) - 1:
        return rows
    body = np.setdiff1d(rows, marked)
    table = filled_outline(grid, body, usual_width(grid, body))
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
    if has_worded_header(table) and grid.options.header is not False:
        is_comment |= is_above
    if grid.options.skip_rows is not None or grid.options.header:
        is_comment &= ~is_above | (grid.lengths[marked] <= table.columns[-1])
    if is_comment.any():
        reading.note(
            f"{grid.source}: skipped the comments in row {abbreviate(marked[is_comment] + 1)}."
        )
    return np.setdiff1d(rows, marked[is_comment])


def without_footnotes(grid: RawTable, rows: np.ndarray, reading: Reading) -> np.ndarray:
    """Without sentences that stand alone below a table of several columns."""
    while len(rows) > 2 and usual_width(grid, rows) > 1 and not grid.kind[rows[-1], 1:].any():
        if len(grid.text(rows[-1], 0)[0].split()) < 4:
            break
        reading.note(f"{grid.source}: skipped the footnote in row {rows[-1] + 1}.")
        rows = rows[:-1]
    return rows


def without_units(outline: Outline, reading: Reading) -> Outline:
    """Without a row of units directly below the header."""
    grid, rows = outline.grid, outline.rows
    if grid.options.units is not None or grid.options.header is False:
        return outline
    for position in range(1, min(len(rows) - 1, MAX_TITLE_ROWS)):
        if rows[position] > rows[position - 1] + 1 or not is_words(outline, position - 1):
            continue
        upper, lower = (grid.text(rows[p], outline.columns) for p in (position - 1, position))
        units = [cell for cell in lower[1:] if cell.strip("-")]
        if not all(upper[1:]) or not units or (outline.kind[position, 1:] == NUMBER).any():
            continue
        n_known = sum(bool(UNIT.fullmatch(cell)) for cell in units)
        is_unnamed = outline.kind[position, 0] in (BLANK, MISSING)
        if is_words(outline, position) and (
            plain(lower[0]) in ("unit", "units")
            or (is_unnamed and (names_ids(upper[0]) or 2 * n_known >= len(units)))
            or (n_known == len(units) > 1 and not names_ids(lower[0]) and UNIT.fullmatch(lower[0]))
        ):
            reading.note(f"{grid.source}: left out the units in row {rows[position] + 1}.")
            return replace(outline, rows=np.delete(rows, position))
    return outline


def count_titles(outline: Outline) -> int:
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
    while is_words(outline, top) and is_words(outline, top + 1):
        if grid.options.units or _holds_categories(outline, top):
            break
        end = top + 1
        while end < top + MAX_TITLE_ROWS and is_words(outline, end + 1):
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
    return int(is_data.argmax()) if is_data.any() and not is_words(outline, top) else top


def _holds_categories(outline: Outline, top: int) -> bool:
    """Whether the row below `top` gives a recurring word, such as a group, for each column."""
    upper, lower = (outline.grid.text(outline.rows[p], outline.columns) for p in (top, top + 1))
    is_header = len(set(upper)) == len(upper)
    return is_header and all(lower) and 1 < len(set(lower[1:])) <= (len(lower) - 1) / 2


def drop_totals(outline: Outline, reading: Reading) -> Outline:
    last = outline.rows[-1]
    (name,) = outline.grid.text(last, outline.columns[0])
    if len(outline.rows) < 3 or not TOTAL_WORD.fullmatch(re.sub(r"\W", "", name.lower())):
        return outline
    if outline.column_text(outline.columns[0]).count(name) > 1:
        return outline
    reading.note(f"{outline.grid.source}: left out row {last + 1}, '{name}'.")
    return replace(outline, rows=outline.rows[:-1])
