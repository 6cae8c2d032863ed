"""Finding the table within a grid."""

from dataclasses import replace

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.asides import (
    count_titles,
    drop_totals,
    without_comments,
    without_footnotes,
    without_units,
)
from mvbench.readers.grid import BLANK, RawTable, no_data
from mvbench.readers.header import has_header, short_header
from mvbench.readers.outline import Outline, filled_outline, usual_width
from mvbench.readers.reading import Reading


def find_outline(grid: RawTable, reading: Reading) -> Outline:
    options = grid.options
    rows = np.flatnonzero(grid.kind.max(axis=1, initial=BLANK))
    rows = rows[rows >= (options.skip_rows or 0)]
    if not rows.size:
        raise no_data(grid.source)
    rows = without_footnotes(grid, without_comments(grid, rows, reading), reading)
    width = usual_width(grid, rows)
    outline = without_units(filled_outline(grid, rows, width), reading)
    rows = outline.rows
    top = 0 if options.skip_rows is not None else count_titles(outline)
    header = None if options.header is False else short_header(outline, top)
    if header:
        top = max(top, 1)
    if titles := rows[: top - bool(header)].tolist():
        reading.note(
            f"{grid.source}: skipped the title in row {abbreviate(r + 1 for r in titles)}."
        )
    outline = filled_outline(grid, rows[top:], width)
    outline = replace(outline, header=header, header_row=int(rows[max(top - 1, 0)]))
    if not outline.rows.size or not outline.columns.size:
        raise no_data(grid.source)
    _check_lengths(outline, width)
    if not header and (has_header(outline, reading) if options.header is None else options.header):
        outline = outline.with_header()
    if options.units:
        outline = replace(outline, rows=outline.rows[1:])
    if not outline.rows.size:
        raise no_data(grid.source)
    return _drop_listed(drop_totals(outline, reading), reading)


def _check_lengths(outline: Outline, width: int) -> None:
    grid, rows = outline.grid, outline.rows
    wrong = (grid.lengths[rows] <= outline.columns[-1]) | grid.kind[rows, width:].any(axis=1)
    if wrong.any():
        row = rows[wrong.argmax()]
        raise InputError(
            f"{grid.source}, row {row + 1} has {grid.lengths[row]} cells where others have "
            f"{width}. The file is truncated or damaged, or a cell needs quotes. Correct the row."
        )


def _drop_listed(outline: Outline, reading: Reading) -> Outline:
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
