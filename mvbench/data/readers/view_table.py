"""The numbers, ids and any column of labels in one table."""

import re
from dataclasses import replace

import numpy as np

from mvbench.data.readers.assemble import check_cells
from mvbench.data.readers.grid import NUMBER, TEXT
from mvbench.data.readers.join import Table, check_ids
from mvbench.data.readers.label_table import labels_from_text
from mvbench.data.readers.labels import LABEL_HEADING
from mvbench.data.readers.outline import letters
from mvbench.data.readers.reading import Reading, ambiguous, some
from mvbench.data.readers.sample_axis import Margins
from mvbench.errors import InputError


def view_table(margins: Margins, in_columns: bool, reading: Reading) -> tuple[Table, Table | None]:
    """The view, and the labels that stood among its columns."""
    outline, grid = margins.outline, margins.outline.grid
    names = margins.column_names if in_columns else margins.row_names
    if in_columns and (grid.options.ids is False or _are_positions(margins)):
        names = []
    ids = _checked_ids(margins, names, in_columns) if names else None
    reading.note(f"{grid.source}: {_summary(margins, in_columns, ids is not None)}.")

    labels = None
    if not in_columns:
        if ids is None:
            outline = replace(outline, rows=np.union1d(outline.rows, outline.spacers()))
        if (column := _label_column(margins, reading)) is not None:
            reading.note(f"{grid.source}: column {outline.heading(column)} is not a feature.")
            values = labels_from_text(outline, column)
            labels = Table(f"{grid.source}, column {outline.heading(column)}", ids, values)
            outline = outline.without(column)
        if margins.name_column not in (None, 0) and _is_row_count(margins):
            reading.note(f"{grid.source}: left out the row numbers in column 1.")
            outline = outline.without(0)
    rows, columns = outline.rows, outline.columns
    _refuse_text(replace(margins, outline=outline))
    with np.errstate(over="ignore"):  # overflow becomes infinity, which check_cells refuses
        view = grid.numbers[np.ix_(rows, columns)].astype(np.float32)
    view = np.ascontiguousarray(view.T) if in_columns else view
    has_values = ~np.isnan(view).all(axis=0)
    if not has_values.any():
        raise InputError(f"{grid.source} has no numbers. Leave it out, or check its delimiter.")
    if not has_values.all():
        empty = rows[~has_values] + 1 if in_columns else map(outline.heading, columns[~has_values])
        kind = "rows" if in_columns else "columns"
        reading.note(f"{grid.source}: left out the empty {kind} {some(empty)}.")
        view = np.ascontiguousarray(view[:, has_values])

    features = (rows if in_columns else columns)[has_values]

    def place(sample: int, feature: int) -> str:
        cell = (
            (features[feature], columns[sample])
            if in_columns
            else (rows[sample], features[feature])
        )
        return outline.place(*cell) + ("" if ids is None else f", sample {ids[sample]}")

    check_cells(view, place, reading)
    is_spacer = None if in_columns else np.isin(rows, outline.spacers())
    labels = labels and replace(labels, is_spacer=is_spacer)
    return Table(grid.source, ids, view, is_spacer, grid.name), labels


def _are_positions(margins: Margins) -> bool:
    """Whether the headings only count the columns, as 0, 1, 2 or V1, V2, V3 do."""
    return not margins.row_names and all(
        re.fullmatch(rf"{number}|V{number + 1}", name)
        for number, name in enumerate(margins.column_names)
    )


def _checked_ids(margins: Margins, names: list[str], in_columns: bool) -> list[str]:
    outline = margins.outline

    def place(number: int) -> str:
        if in_columns:
            return outline.place(outline.header_row, outline.columns[number])
        return outline.place(outline.rows[number], margins.name_column or 0)

    check_ids(names, place)
    return names


def _summary(margins: Margins, in_columns: bool, has_ids: bool) -> str:
    parts = [f"samples in {'columns' if in_columns else 'rows'}"]
    if not margins.outline.header:
        parts.append("no header")
    if not has_ids:
        parts.append("no ids")
    elif in_columns:
        parts.append("ids in the header")
    else:
        parts.append(f"ids in column {margins.outline.heading(margins.name_column or 0)}")
    return ", ".join(parts)


def _label_column(margins: Margins, reading: Reading) -> int | None:
    """Labels left among the features would give the answer away."""
    stated = reading.description.label_column
    for column, name in zip(margins.outline.columns.tolist(), margins.column_names, strict=False):
        if name == stated or (stated is None and LABEL_HEADING.fullmatch(letters(name))):
            is_measured = (margins.outline.grid.numbers[margins.outline.rows, column] % 1 > 0).any()
            if stated or not (is_measured or re.search(r"\d", name)):
                return column
    return None


def _is_row_count(margins: Margins) -> bool:
    """Whether the first column is the unnamed index that pandas and R write before the ids."""
    outline = margins.outline
    if not outline.header or outline.columns[:1].tolist() != [0]:
        return False
    is_unnamed = outline.header[0] in ("", "Unnamed: 0")
    return is_unnamed and all(cell.isdigit() for cell in outline.column_text(0))


def _refuse_text(margins: Margins) -> None:
    outline, grid = margins.outline, margins.outline.grid
    is_text = outline.kind == TEXT
    if not is_text.any():
        return
    i, j = divmod(int(is_text.argmax()), is_text.shape[1])
    row, column = outline.rows[i], outline.columns[j]
    (cell,) = grid.text(row, column)
    shown = cell if len(cell) <= 40 else cell[:40] + "..."
    problem = f"{outline.place(row, column)}: '{shown}' is not a number"
    if NUMBER in outline.kind[:, j]:
        raise InputError(
            f"{problem}. Correct it or, if it means a missing value, put "
            f"{grid.setting('missing', [shown])} in a dataset file."
        )
    raise ambiguous(
        f"{problem}, and nothing in that column is. Code it as numbers, or leave it out.",
        grid.setting("drop", [outline.heading(column)]),
    )
