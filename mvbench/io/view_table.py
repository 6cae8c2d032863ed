"""The numbers, ids and any column of labels in one table."""

import re
from dataclasses import replace

import numpy as np

from mvbench.errors import InputError
from mvbench.io.assemble import check_cells
from mvbench.io.grid import NUMBER, TEXT
from mvbench.io.join import SampleRows, check_ids
from mvbench.io.label_table import labels_from_text
from mvbench.io.labels import LABEL_HEADING
from mvbench.io.outline import Outline, names_ids
from mvbench.io.reading import Reading, abbreviate, ambiguous
from mvbench.io.sample_axis import UNNAMED, Margins


def view_table(
    margins: Margins, in_columns: bool, reading: Reading
) -> tuple[SampleRows, SampleRows | None]:
    """The view, and the labels that stood among its features."""
    outline, grid = margins.outline, margins.outline.grid
    names = margins.column_names if in_columns else margins.row_names
    if in_columns and (grid.options.ids is False or _are_positions(margins)):
        names = []
    ids = _checked_ids(margins, names, in_columns) if names else None
    reading.note(f"{grid.source}: {_summary(margins, in_columns, ids is not None)}.")

    is_spacer = None
    if ids is None and not in_columns:
        outline = replace(outline, rows=np.union1d(outline.rows, outline.spacers()))
        is_spacer = np.isin(outline.rows, outline.spacers())
    labels = None
    if found := _labels_among_features(margins, in_columns, reading):
        at, name = found
        reading.note(f"{grid.source}: '{name}' holds labels, so it is not a feature.")
        cells = (at, outline.columns) if in_columns else (outline.rows, at)
        values = labels_from_text(grid, *cells)
        labels = SampleRows(f"{grid.source} ({name})", ids, values, is_spacer, grid.name)
        without_row = replace(outline, rows=outline.rows[outline.rows != at])
        outline = without_row if in_columns else outline.without(at)
        if not (len(outline.rows) and len(outline.columns)):
            raise InputError(
                f"{grid.source} holds only labels. Call it labels, or name it in a dataset "
                f'file: labels = "{grid.name}".'
            )
    if margins.name_column and not in_columns and _begins_with_row_numbers(outline):
        reading.note(f"{grid.source}: left out the row numbers in column 1.")
        outline = outline.without(0)
    _refuse_text(outline)
    view, features = _numbers(outline, ids, in_columns, reading)
    named = _feature_names(margins, in_columns)
    headings = [named.get(at, "") for at in features.tolist()] if named else []
    return SampleRows(grid.source, ids, view, is_spacer, grid.name, headings), labels


def _feature_names(margins: Margins, in_columns: bool) -> dict[int, str]:
    """By row or column of the grid; empty if the table names none."""
    places = margins.outline.rows if in_columns else margins.outline.columns
    names = margins.row_names if in_columns else margins.column_names
    return dict(zip(places.tolist(), names, strict=False))


def _numbers(
    outline: Outline, ids: list[str] | None, in_columns: bool, reading: Reading
) -> tuple[np.ndarray, np.ndarray]:
    """The view, and the row or column of each of its features."""
    grid, rows, columns = outline.grid, outline.rows, outline.columns
    with np.errstate(over="ignore"):  # overflow becomes infinity, which check_cells refuses
        view = grid.numbers[np.ix_(rows, columns)].astype(np.float32)
    view, samples, features = (view.T, columns, rows) if in_columns else (view, rows, columns)
    is_empty = np.isnan(view).all(axis=0)
    if is_empty.all():
        raise InputError(f"{grid.source} has no numbers. Leave it out, or check its delimiter.")
    if is_empty.any():
        empty = rows[is_empty] + 1 if in_columns else map(outline.heading, columns[is_empty])
        kind = "rows" if in_columns else "columns"
        reading.note(f"{grid.source}: left out the empty {kind} {abbreviate(empty)}.")
    view, features = np.ascontiguousarray(view[:, ~is_empty]), features[~is_empty]

    def place(sample: int, feature: int) -> str:
        cell = samples[sample], features[feature]
        where = outline.place(*(cell[::-1] if in_columns else cell))
        return where if ids is None else f"{where}, sample {ids[sample]}"

    check_cells(view, place, reading)
    return view, features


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


def _labels_among_features(
    margins: Margins, in_columns: bool, reading: Reading
) -> tuple[int, str] | None:
    """The place and name of labels that would give the answer away if read as a feature."""
    outline, stated = margins.outline, reading.description.label_column
    for at, name in _feature_names(margins, in_columns).items():
        if name == stated:
            return at, name
        if stated is None and LABEL_HEADING.fullmatch(re.sub(r"[\W_]", "", name.lower())):
            values = outline.grid.numbers[
                (at, outline.columns) if in_columns else (outline.rows, at)
            ]
            if not (values > np.floor(values)).any():
                return at, name
    return None


def _begins_with_row_numbers(outline: Outline) -> bool:
    """Whether the first column is an index, written before the real ids."""
    if not outline.header or outline.columns[:1].tolist() != [0]:
        return False
    is_index = outline.header[0] in UNNAMED or names_ids(outline.header[0])
    return is_index and all(cell.isdigit() for cell in outline.column_text(0))


def _refuse_text(outline: Outline) -> None:
    grid = outline.grid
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
    heading = outline.heading(column)
    raise ambiguous(
        f"{problem}, and nothing in that column is. Code it as numbers, or leave it out.",
        f"{grid.setting('drop', [heading])} or {grid.setting('ids', heading)}",
    )
