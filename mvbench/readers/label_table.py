"""The table of labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mvbench.errors import abbreviate
from mvbench.readers.grid import BLANK, NUMBER, TEXT, RawTable
from mvbench.readers.headings import (
    ANSWER_WORD,
    LABEL_HEADING,
    ZERO_PADDED,
    letters,
    names_ids,
    plain,
)
from mvbench.readers.join import SampleRows, check_ids
from mvbench.readers.outline import Outline
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.spellings import loose_ids
from mvbench.readers.values import one_hot_labels, tidy_labels


def upright(grid: RawTable) -> RawTable:
    """A grid of labels with one sample a row: one or two long rows are turned."""
    filled = (grid.kind != BLANK).sum(axis=1)
    rows = np.flatnonzero(filled > 1)
    is_flat = len(rows) in (1, 2) and filled[rows].min() > 2
    if grid.options.samples == "rows" or not is_flat:
        return grid
    columns = np.arange(grid.kind.shape[1])
    cells = grid.text(np.tile(rows, len(columns)), columns.repeat(len(rows)))
    return replace(
        grid,
        source=f"{grid.source} (transposed)",
        options=grid.options.model_copy(update={"skip_rows": 0}),
        texts=pa.array(cells, pa.large_string()),
        text_places=np.arange(len(cells)),
        kind=grid.kind[rows].T,
        numbers=grid.numbers[rows].T,
        lengths=np.full(len(columns), len(rows)),
    )


def possible_ids(outline: Outline) -> set[str]:
    """The names in the column that most looks like ids, if there is one."""
    if len(outline.columns) < 2 or outline.grid.options.ids is False:
        return set()
    names = max((set(outline.column_text(column)) for column in outline.columns[:20]), key=len)
    return names if len(names) > max(len(outline.rows) / 2, 2) else set()


def label_table(outline: Outline, view_ids: set[str], reading: Reading) -> SampleRows:
    grid = outline.grid
    if (
        not outline.header
        and grid.options.header is None
        and _begins_with_header(outline, view_ids)
    ):
        outline = outline.with_header()
    id_column = _id_column(outline, view_ids)
    ids, is_spacer = None, None
    if id_column is None:
        outline, is_spacer = outline.with_spacers()
    else:
        ids = outline.column_text(id_column)
        check_ids(ids, lambda number: outline.place(outline.rows[number], id_column))
    rest = outline if id_column is None else outline.without(id_column)
    marks = grid.numbers[np.ix_(rest.rows, rest.columns)]
    is_one_hot = (
        marks.shape[1] > 1 and np.isin(marks, (0, 1)).all() and marks.sum(axis=1).max() == 1
    )
    headings = []
    if is_one_hot and not reading.description.label_column:
        reading.note(f"Labels: {grid.source}, one-hot; classes are numbered from 0.")
        labels = one_hot_labels(marks, grid.source)
    else:
        column = _label_column(rest, reading)
        reading.note(f"Labels: {grid.source}, column {rest.heading(column)}.")
        labels = labels_from_text(grid, rest.rows, column)
        headings = [rest.heading(column)] if rest.header else []
    return SampleRows(grid.source, ids, labels, is_spacer, grid.name, headings)


def _begins_with_header(outline: Outline, view_ids: set[str]) -> bool:
    """Above labels that are words, a header is a row whose words never occur again."""
    first = outline.grid.text(outline.rows[0], outline.columns)
    if len(outline.rows) < 2 or view_ids & set(first) or TEXT not in outline.kind[0]:
        return False
    return all(
        outline.column_text(column).count(cell) == 1
        for column, cell in zip(outline.columns, first, strict=True)
    )


def _id_column(outline: Outline, view_ids: set[str]) -> int | None:
    if outline.grid.options.ids is not None:
        return outline.stated_ids()
    if len(outline.columns) < 2:
        return None
    ids = set(loose_ids(list(view_ids)))
    known = {
        c: len(ids.intersection(loose_ids(outline.column_text(c))))
        for c in outline.columns.tolist()
    }
    named = [c for c in known if names_ids(outline.heading(c))]
    best = max(known, key=lambda column: (column in named and known[column] > 0, known[column]))
    if known[best] and (possible_ids(outline) or named or len(outline.columns) == 2):
        return best
    return named[0] if named else int(outline.columns[0]) if possible_ids(outline) else None


def _label_column(outline: Outline, reading: Reading) -> int:
    if reading.description.label_column:
        return outline.find(reading.description.label_column)
    columns = outline.columns.tolist()
    columns = [c for c in columns if not outline.header or outline.header.get(c)] or columns
    for pattern in (LABEL_HEADING, ANSWER_WORD):
        if usual := [
            c
            for c in columns
            if any(pattern.fullmatch(word(outline.heading(c))) for word in (letters, plain))
        ]:
            break
    usual = usual or columns
    if len(usual) != 1:
        headings = [outline.heading(column) for column in usual]
        raise ambiguous(
            f"The labels in {outline.grid.source} could be any of: "
            f"{abbreviate(headings) or 'nothing'}.",
            " or ".join(
                [*(setting("label_column", h) for h in headings[:6]), setting("labels", False)]
            ),
        )
    return usual[0]


def labels_from_text(grid: RawTable, rows: Any, columns: Any) -> np.ndarray:
    """One row or column: numbers if all are, so that 1 and 1.0 are one class; else the text."""
    cells, kinds = grid.text(rows, columns), grid.kind[rows, columns]
    if NUMBER in kinds and TEXT not in kinds and not any(map(ZERO_PADDED.fullmatch, cells)):
        return tidy_labels(grid.numbers[rows, columns], grid.source)
    cells = ["" if cell in grid.options.missing else cell for cell in cells]
    return tidy_labels(np.array(cells, dtype=object), grid.source)
