"""Which column of each table holds names, and whether its samples are its rows or its columns.

One table often cannot tell. Tables of the same samples can: their ids are what they share.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvbench.io.grid import TEXT
from mvbench.io.outline import (
    FEATURE_WORD,
    ID_WORD,
    SAMPLE_WORD,
    ZERO_PADDED,
    Outline,
    letters,
    names_ids,
)
from mvbench.io.reading import ambiguous, setting

UNNAMED = ("", "#", "Unnamed: 0")  # headings of the row numbers that pandas and R write
FEATURE_NAME = re.compile(r"(f|x|v|feat|feature|var|col|dim|pc|g|gene)[_ .]?\d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Margins:
    """A table with the names along its two sides."""

    outline: Outline  # without the column of names
    name_column: int | None

    @cached_property
    def row_names(self) -> list[str]:
        return [] if self.name_column is None else self.outline.column_text(self.name_column)

    @cached_property
    def column_names(self) -> list[str]:
        header = self.outline.header
        return [header.get(c, "") for c in self.outline.columns.tolist()] if header else []

    @property
    def corner(self) -> str:
        return "" if self.name_column is None else letters(self.outline.heading(self.name_column))


def find_margins(outlines: Sequence[Outline], label_names: set[str]) -> list[Margins]:
    """`label_names` is whatever could be an id in the table of labels."""
    columns = [_evident_name_column(outline) for outline in outlines]
    for number, outline in enumerate(outlines):
        if columns[number] is None and outline.grid.options.ids is not False:
            others = [
                pair for pair in zip(outlines, columns, strict=True) if pair[0] is not outline
            ]
            columns[number] = _numbered_name_column(outline, others, label_names)
    tables = [
        Margins(outline if column is None else outline.without(column), column)
        for outline, column in zip(outlines, columns, strict=True)
    ]
    _refuse_row_numbers(tables)
    return tables


def _evident_name_column(outline: Outline) -> int | None:
    """The column of names that a table shows by itself, in order of evidence."""
    stated, first = outline.grid.options.ids, int(outline.columns[0])
    if stated is not None:
        return outline.find(stated) if isinstance(stated, str) else first if stated else None
    header = outline.header or {}
    worded = outline.columns[~outline.is_numeric & (outline.kind == TEXT).any(axis=0)].tolist()
    distinct = [column for column in worded if _mostly_distinct(outline.column_text(column))]
    values = outline.grid.numbers[np.ix_(outline.rows, outline.columns)]
    whole = outline.columns[~(values > np.floor(values)).any(axis=0)].tolist()
    titled = [column for column in whole if names_ids(header.get(column, ""))]
    # "protein" is as likely to head a measurement, unless it comes first.
    numbered = [
        column
        for column in titled
        if not FEATURE_WORD.fullmatch(letters(header[column]))
        and _mostly_distinct(outline.column_text(column))
    ]
    is_unnamed = outline.header and header.get(first) in UNNAMED
    is_padded = any(map(ZERO_PADDED.fullmatch, outline.column_text(first)))
    candidates = [
        *(column for column in distinct if column in titled or column == first),
        *([first] if first in titled and not is_unnamed else []),
        *numbered[1 if is_unnamed and numbered[:1] == [first] else 0 :],
        *distinct,
        *([first] if (is_unnamed and first in whole) or is_padded or first in worded else []),
    ]
    return candidates[0] if candidates else None


def _refuse_row_numbers(tables: Sequence[Margins]) -> None:
    """Rows that pandas or R merely counted say nothing about which samples a table lacks."""
    if len({len(table.row_names) for table in tables}) > 1 and all(
        table.corner in ("", "unnamed")
        and table.outline.grid.options.ids is None
        and any(_counts_from(start, table.row_names) for start in (0, 1))
        and table.row_names
        for table in tables
    ):
        raise ambiguous(
            "The tables differ in length, and their first columns only count the rows, so they "
            "may not be sample ids. Add real ids.",
            f"{setting('ids', True)}, if equal numbers do mean the same sample,",
        )


def _mostly_distinct(names: Sequence[str]) -> bool:
    """A few repeats make duplicate ids, which are reported, not a column of something else."""
    return len(set(names)) >= min(0.8 * len(names), max(len(names) - 1, 2))


def _numbered_name_column(
    outline: Outline, others: Sequence[tuple[Outline, int | None]], label_names: set[str]
) -> int | None:
    """A first column of distinct whole numbers holds ids if another table has them too."""
    first = int(outline.columns[0])
    names = outline.column_text(first)
    if len(outline.columns) < 2 or not all(n.isdigit() for n in names):
        return None
    if not _mostly_distinct(names):
        return None
    shared = label_names.union(
        *(other.column_text(other.columns[0] if c is None else c) for other, c in others),
        *((other.header or {}).values() for other, _ in others),
    )
    rest = outline.grid.numbers[np.ix_(outline.rows, outline.columns[1:])]
    is_unlike_rest = bool((rest > np.floor(rest)).any())
    heading = outline.heading(first)
    is_common_heading = outline.header and any(
        other.header and other.heading(other.columns[0] if c is None else c) == heading
        for other, c in others
    )
    is_shared = len(shared & set(names)) > len(set(names)) / 2
    if is_shared and (
        is_unlike_rest or (is_common_heading and not FEATURE_NAME.fullmatch(heading))
    ):
        return first
    numbers = np.sort(outline.grid.numbers[outline.rows, first])
    if len(names) > 4 and (is_shared or is_unlike_rest or (np.diff(numbers) == 1).all()):
        raise ambiguous(
            f"{outline.grid.source}, column {heading} holds distinct whole numbers: they could be "
            "sample ids or a feature.",
            outline.grid.setting("ids", heading, False),
        )
    return None


def samples_in_columns(
    tables: Sequence[Margins], label_names: set[str], n_labels: int | None
) -> list[bool]:
    if any(table.row_names for table in tables) or label_names:
        return [_by_names(table, tables, label_names) for table in tables]
    return _by_sizes(tables, n_labels)


def _by_names(table: Margins, tables: Sequence[Margins], label_names: set[str]) -> bool:
    grid = table.outline.grid
    if grid.options.samples:
        return grid.options.samples == "columns"
    rows, columns = set(table.row_names), set(table.column_names)
    # Shares, because features numbered 0, 1, 2 overlap ids numbered 0 to n.
    in_rows, in_columns = (_share(names, label_names) for names in (rows, columns))
    if in_rows != in_columns and (in_rows > in_columns or in_columns > 0.3):
        return in_columns > in_rows
    if not columns or _are_feature_names(columns) or _counts_from(0, table.column_names):
        return False
    if _are_feature_names(rows):
        return True
    others = [other for other in tables if other is not table]
    elsewhere = set[str]().union(*(o.row_names + o.column_names for o in others))
    in_rows, in_columns = (_share(names, elsewhere) for names in (rows, columns))
    if FEATURE_WORD.fullmatch(table.corner):
        return bool(in_columns or not in_rows)
    if not in_columns or in_rows > 2 * in_columns:
        return False
    says_rows = SAMPLE_WORD.fullmatch(table.corner) or ID_WORD.fullmatch(table.corner)
    if in_rows and says_rows:
        return False
    # Identical headers may as well be the same features, measured on different samples.
    if not in_rows and any(other.column_names != table.column_names for other in others):
        return bool(rows) or any(columns & set(other.row_names) for other in others)
    if not rows:
        return False
    raise ambiguous(
        f"The samples of {grid.source} could be its rows ({', '.join(table.row_names[:2])}, ...) "
        f"or its columns ({', '.join(table.column_names[:2])}, ...): the other tables share "
        f"{'both' if in_rows else 'its column names, but none of its row names'}.",
        grid.setting("samples", "rows", "columns"),
    )


def _share(names: set[str], others: set[str]) -> float:
    return len(names & others) / max(len(names | others), 1)


def _are_feature_names(names: set[str]) -> bool:
    return bool(names) and all(map(FEATURE_NAME.fullmatch, names))


def _counts_from(start: int, names: list[str]) -> bool:
    return names == [str(number) for number in range(start, start + len(names))]


def _by_sizes(tables: Sequence[Margins], n_labels: int | None) -> list[bool]:
    """Tables without a column of names: the samples lie along the size that all have."""
    stated = [table.outline.grid.options.samples for table in tables]
    shapes = [table.outline.kind.shape for table in tables]
    sizes = [
        {"rows": {n}, "columns": {d}, None: {n, d}}[axis]
        for axis, (n, d) in zip(stated, shapes, strict=True)
    ]
    common = set.intersection(*sizes, *([{n_labels}] if n_labels else []))
    has_gaps = any(table.outline.spacers().size for table in tables)
    n = None if has_gaps or not common else shapes[0][0] if shapes[0][0] in common else min(common)
    return [
        axis == "columns" or (axis is None and n is not None and rows != n)
        for axis, (rows, _) in zip(stated, shapes, strict=True)
    ]
