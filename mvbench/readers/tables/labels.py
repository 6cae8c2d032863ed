"""The labels: in a table of their own, or among the views, where they would give the answer."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mvbench.errors import abbreviate
from mvbench.readers.assemble import is_fraction, one_hot_labels, one_spelling, tidy_labels
from mvbench.readers.formats.cells import BLANK, NUMBER, TEXT, Grid
from mvbench.readers.join import SampleRows, check_ids
from mvbench.readers.reading import Reading, ambiguous, setting
from mvbench.readers.tables.columns import Features
from mvbench.readers.tables.outline import Outline
from mvbench.readers.vocabulary import (
    CLASS_WORD,
    LABEL_HEADING,
    ZERO_PADDED,
    counts_from,
    letters,
    loose_ids,
    names_classes,
    names_ids,
    plain,
)

# The table of labels


def upright(grid: Grid) -> Grid:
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


def label_table(
    outline: Outline, view_ids: set[str], reading: Reading
) -> tuple[SampleRows, list[SampleRows]]:
    """The labels, and the table's other columns as covariates."""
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
    headings, others = [], {}
    if is_one_hot and not reading.description.label_column:
        reading.note(f"Labels: {grid.source}, one-hot; classes are numbered from 0.")
        labels = one_hot_labels(marks, grid.source)
    else:
        column = _label_column(rest, reading)
        reading.note(f"Labels: {grid.source}, column {rest.heading(column)}.")
        labels = labels_from_text(grid, rest.rows, column)
        headings = [rest.heading(column)] if rest.header else []
        others = {c: h for c in rest.without(column).columns if (h := (rest.header or {}).get(c))}
    rows = SampleRows(grid.source, ids, labels, is_spacer, grid.name, headings)
    return rows, as_covariates(Features(rest, False, others), list(others), rows, reading)


def as_covariates(
    features: Features, places: list[int], like: SampleRows, reading: Reading
) -> list[SampleRows]:
    """These features of the samples of `like`: numbers if all of a feature's cells are, or text."""
    grid, covariates = features.grid, []
    for at in places:
        cells, name = features.cells(at), features.names.get(at)
        name = name or (grid.name if len(features.places) == 1 else f"{grid.name} column {at + 1}")
        values = grid.numbers[cells]
        if TEXT in grid.kind[cells]:
            words = labels_from_text(grid, *cells)
            values = one_spelling(words, f"In {grid.source}, values of {name}", reading, asks=False)
        covariates.append(replace(like, values=values, headings=[name]))
    return covariates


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
    for pattern in (LABEL_HEADING, CLASS_WORD):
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


def labels_from_text(grid: Grid, rows: Any, columns: Any) -> np.ndarray:
    """One row or column: numbers if all are, so that 1 and 1.0 are one class; else the text."""
    cells, kinds = grid.text(rows, columns), grid.kind[rows, columns]
    if NUMBER in kinds and TEXT not in kinds and not any(map(ZERO_PADDED.fullmatch, cells)):
        return tidy_labels(grid.numbers[rows, columns], grid.source)
    cells = ["" if cell in grid.options.missing else cell for cell in cells]
    return tidy_labels(np.array(cells, dtype=object), grid.source)


# Labels among the views

MOST_CLASS_COLUMNS = 30
_MENTIONS_LABELS = re.compile(
    "label|class|target|truth|type|diagnosis|cluster|group|assign|member|condition|categor|answer"
    "|partition|annotation|outcome|phenotype|species|pam50|^y$"
)


def is_table_of_classes(features: Features) -> bool:
    """Whether its name or its one heading says so, and its values agree."""
    places = features.places.tolist()
    if len(places) > MOST_CLASS_COLUMNS:
        return False
    headed = [at for at in places if names_classes(features.name(at))]
    is_named = names_classes(features.grid.name)
    if len(places) == 1:
        return bool(headed or is_named) and features.is_like_classes(places[0])
    marks = features.numbers
    is_one_hot = np.isin(marks, (0, 1)).all() and (marks.sum(axis=1) == 1).all()
    return is_named and bool(is_one_hot or any(map(features.is_like_classes, headed)))


def label_feature(features: Features, has_labels: bool, reading: Reading) -> int | None:
    """The feature that holds labels. Beside a table of labels, numbers need a usual heading."""
    stated = reading.description.label_column
    names = {at: features.names[at] for at in features.places.tolist() if at in features.names}
    if stated is not None:
        return next((at for at in features.places.tolist() if features.name(at) == stated), None)
    mentioned = {
        at: plain(name)
        for at, name in names.items()
        if _MENTIONS_LABELS.search(name.lower())
        and not reading.is_measurement(name)
        and not reading.is_covariate(name)
    }
    for at, word in mentioned.items():
        values = features.grid.numbers[features.cells(at)]
        if LABEL_HEADING.fullmatch(word) and not is_fraction(values).any():
            return at
    candidates = [at for at, word in mentioned.items() if CLASS_WORD.fullmatch(word)]
    if has_labels or reading.description.labels is False:
        candidates = [at for at in candidates if TEXT in features.grid.kind[features.cells(at)]]
    if reading.expected and names:  # too few new samples may be here for any value to recur
        return next(iter(candidates), None)
    found = next(filter(features.is_like_classes, [*_counted_apart(names), *candidates]), None)
    return _last_column(features, has_labels, reading) if found is None else found


def _last_column(features: Features, has_labels: bool, reading: Reading) -> int | None:
    """Unnamed measurements often end in their classes. Words surely are those; numbers may be."""
    *others, last = features.places.tolist() or [0]
    if not others or (features.names and not counts_from(0, list(features.names.values()))):
        return None
    if (
        features.in_columns
        or features.name(last) in reading.coded
        or features.outline.is_whole(others[-1])
        or not features.is_like_classes(last)
    ):
        return None
    if TEXT in features.kind[:, -1]:
        return last
    if not has_labels:
        reading.note(
            f"{features.grid.source}: the last column is read as a feature, though it looks like "
            f"classes; {setting('label_column', features.name(last))} makes it the labels."
        )
    return None


def _counted_apart(names: dict[int, str]) -> list[int]:
    """The last or first column of 0,1,2,0 or 0,0,1,2, as pandas heads features beside labels."""
    places, headings = list(names), list(names.values())
    if len(headings) < 3 or headings[0] != "0":
        return []
    counted = [str(number) for number in range(len(headings) - 1)]
    if headings[:-1] == counted and headings[-1] in ("0", "0.1"):
        return places[-1:]
    return places[:1] if headings[1] in ("0", "0.1") and headings[2:] == counted[1:] else []
