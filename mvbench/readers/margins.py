"""Which column of each table holds names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvbench.readers.grid import block
from mvbench.readers.headings import (
    FEATURE_WORD,
    REMARK_WORD,
    UNNAMED,
    ZERO_PADDED,
    letters,
    names_ids,
    plain,
)
from mvbench.readers.names import NUMBERED_FEATURE, counts_from
from mvbench.readers.outline import Outline
from mvbench.readers.reading import ambiguous, setting
from mvbench.readers.values import is_fraction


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


def find_margins(
    outlines: Sequence[Outline], label_names: set[str], coded: frozenset[str]
) -> list[Margins]:
    """`label_names` is whatever could be an id in the table of labels.

    `coded` heads known categories, which need not recur among a few new samples.
    """
    columns = [_evident_name_column(outline, coded) for outline in outlines]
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


def _evident_name_column(outline: Outline, coded: frozenset[str]) -> int | None:
    """The column of names that a table shows by itself, in order of evidence."""
    if outline.grid.options.ids is not None:
        return outline.stated_ids()
    header, first = outline.header or {}, int(outline.columns[0])
    worded = [c for c in outline.worded_columns if outline.heading(c) not in coded]
    distinct = [
        column
        for column in worded
        if _mostly_distinct(outline.column_text(column))
        and not REMARK_WORD.fullmatch(plain(header.get(column, "")))
    ]
    titled = [
        column
        for column in outline.columns.tolist()
        if names_ids(header.get(column, "")) and outline.is_whole(column)
    ]
    # "protein" is as likely to head a measurement, unless it comes first.
    numbered = [
        column
        for column in titled
        if not FEATURE_WORD.fullmatch(letters(header[column]))
        and _mostly_distinct(outline.column_text(column))
    ]
    is_unnamed = outline.header and header.get(first) in UNNAMED
    is_padded = first not in distinct and outline.is_whole(first)
    is_padded = is_padded and any(map(ZERO_PADDED.fullmatch, outline.column_text(first)))
    candidates = [
        *(column for column in distinct if column in titled or column == first),
        *([first] if first in titled and not is_unnamed else []),
        *numbered[1 if is_unnamed and numbered[:1] == [first] else 0 :],
        *distinct,
        *([first] if (is_unnamed and outline.is_whole(first)) or is_padded else []),
        *([first] if first in worded and not _recur(outline.column_text(first)) else []),
    ]
    return candidates[0] if candidates else None


def _refuse_row_numbers(tables: Sequence[Margins]) -> None:
    """Rows that pandas or R merely counted say nothing about which samples a table lacks."""
    if len({len(table.row_names) for table in tables}) > 1 and all(
        table.corner in ("", "unnamed")
        and table.outline.grid.options.ids is None
        and any(counts_from(start, table.row_names) for start in (0, 1))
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


def _recur(words: Sequence[str]) -> bool:
    """Whether they are a few categories rather than ids with duplicates."""
    return 3 * len(set(words)) <= len(words)


def _numbered_name_column(
    outline: Outline, others: Sequence[tuple[Outline, int | None]], label_names: set[str]
) -> int | None:
    """A first column of distinct whole numbers holds ids if another table has them too."""
    first = int(outline.columns[0])
    if len(outline.columns) < 2 or not outline.is_whole(first):
        return None
    names = outline.column_text(first)
    if not all(n.isdigit() for n in names):
        return None
    if not _mostly_distinct(names):
        return None
    shared = label_names.union(
        *(other.column_text(other.columns[0] if c is None else c) for other, c in others),
        *((other.header or {}).values() for other, _ in others),
    )
    rest = block(outline.grid.numbers, outline.rows, outline.columns[1:])
    is_unlike_rest = bool(is_fraction(rest).any())
    heading = outline.heading(first)
    is_common_heading = outline.header and any(
        other.header and other.heading(other.columns[0] if c is None else c) == heading
        for other, c in others
    )
    is_shared = len(shared & set(names)) > len(set(names)) / 2
    if is_shared and (
        is_unlike_rest or (is_common_heading and not NUMBERED_FEATURE.fullmatch(heading))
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
