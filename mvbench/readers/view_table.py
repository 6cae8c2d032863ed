"""The numbers, ids and any column of labels in one table."""

import re
from dataclasses import replace

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.annotations import without_annotations
from mvbench.readers.answers import label_feature
from mvbench.readers.assemble import check_cells
from mvbench.readers.features import Features, coded_words
from mvbench.readers.grid import NUMBER
from mvbench.readers.headings import UNNAMED, names_ids
from mvbench.readers.join import SampleRows, check_ids
from mvbench.readers.label_table import labels_from_text
from mvbench.readers.margins import Margins
from mvbench.readers.outline import Outline
from mvbench.readers.precision import numbered_features, single_precision
from mvbench.readers.reading import Reading, ambiguous, setting


def table_features(
    margins: Margins, in_columns: bool, known_ids: set[str], reading: Reading
) -> Features:
    """Without the columns that are neither samples nor features."""
    outline = margins.outline
    if in_columns:
        names = dict(zip(outline.rows.tolist(), margins.row_names, strict=False))
        return Features(without_annotations(outline, known_ids, reading), True, names)
    names = dict(zip(outline.columns.tolist(), margins.column_names, strict=False))
    if margins.name_column and _begins_with_row_numbers(outline):
        reading.note(f"{outline.grid.source}: left out the row numbers in column 1.")
        outline = outline.without(0)
    return Features(outline, False, names)


def view_table(
    margins: Margins, features: Features, has_labels: bool, reading: Reading
) -> tuple[SampleRows, SampleRows | None]:
    """The view, and the labels that stood among its features."""
    outline, grid = features.outline, features.grid
    ids = _checked_ids(margins, features)
    reading.note(f"{grid.source}: {_summary(margins, features.in_columns, ids is not None)}.")
    is_spacer = None
    if ids is None and not features.in_columns:
        outline, is_spacer = outline.with_spacers()
        features = replace(features, outline=outline)
    labels = None
    if (at := label_feature(features, has_labels, reading)) is not None:
        name = features.name(at)
        place = f"{'row' if features.in_columns else 'column'} {at + 1}"
        reading.note(f"{grid.source}: '{name}' in {place} holds labels, so it is not a feature.")
        values = labels_from_text(grid, *features.cells(at))
        labels = SampleRows(f"{grid.source} ({name})", ids, values, is_spacer, grid.name)
        features = features.without([at])
        if not features.places.size:
            raise ambiguous(f"{grid.source} holds only labels.", setting("labels", grid.name))
    view, headings = _numbers(features, ids, reading)
    return SampleRows(grid.source, ids, view, is_spacer, grid.name, headings), labels


def _numbers(
    features: Features, ids: list[str] | None, reading: Reading
) -> tuple[np.ndarray, list[str]]:
    """The view, and the names of its features if the table has any or some were changed."""
    source = features.grid.source
    coded: dict[str, np.ndarray] = {}
    if features.places.size:
        features, coded = coded_words(features, reading)
    empty = features.places[features.kind.max(axis=0, initial=0) < NUMBER].tolist()
    if reading.of_new_samples and len(empty) == len(features.places) and not coded:
        empty = []  # the view is absent
    empty = [at for at in empty if features.name(at) not in reading.expected]
    if len(empty) == len(features.places) and not (coded and features.names):
        raise InputError(f"{source} has no numbers. Leave it out, or check its delimiter.")
    if empty:
        kind = "rows" if features.in_columns else "columns"
        reading.note(
            f"{source}: left out the empty {kind} {abbreviate(map(features.name, empty))}."
        )
        features = features.without(empty)
    places = features.places.tolist()
    names = [features.names.get(at, "") for at in places] if features.names else []
    view, names = single_precision(features.numbers, names, source, reading)
    if coded:
        view = np.column_stack([view, *coded.values()]).astype(np.float32)
        names = [*(names or numbered_features(len(places))), *coded]

    def place(sample: int, feature: int) -> str:
        if feature < len(places):
            where = features.place(sample, places[feature])
        else:
            where = f"{source}, {list(coded)[feature - len(places)].partition('=')[0]}"
        return f"{where}, sample {sample + 1 if ids is None else ids[sample]}"

    check_cells(view, place, reading)
    return view, names


def _checked_ids(margins: Margins, features: Features) -> list[str] | None:
    outline = features.outline
    if not features.in_columns:
        ids = margins.row_names
        check_ids(ids, lambda number: outline.place(outline.rows[number], margins.name_column or 0))
        return ids or None
    if not outline.header or outline.grid.options.ids is False or _are_positions(margins):
        return None
    ids = [outline.header.get(column, "") for column in outline.columns.tolist()]
    check_ids(ids, lambda number: outline.place(outline.header_row, outline.columns[number]))
    return ids


def _are_positions(margins: Margins) -> bool:
    """Whether the headings only count the columns, as 0, 1, 2 or V1, V2, V3 do."""
    return not margins.row_names and all(
        re.fullmatch(rf"{number}|V{number + 1}", name)
        for number, name in enumerate(margins.column_names)
    )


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


def _begins_with_row_numbers(outline: Outline) -> bool:
    """Whether the first column is an index, written before the real ids."""
    if not outline.header or outline.columns[:1].tolist() != [0]:
        return False
    is_index = outline.header[0] in UNNAMED or names_ids(outline.header[0])
    return is_index and all(cell.isdigit() for cell in outline.column_text(0))
