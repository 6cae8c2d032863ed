"""What the columns of a table hold.

First one column is taken as the names of the rows, which gives a `NamedTable`. Once its orientation
is known, the columns that are neither samples nor features are left out, which gives `Features`.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.assemble import is_fraction
from mvbench.readers.formats.cells import MISSING, NUMBER, Grid, block
from mvbench.readers.reading import Reading, ambiguous, matched_part, setting
from mvbench.readers.tables.outline import Outline
from mvbench.readers.vocabulary import (
    ANNOTATION_WORD,
    FEATURE_WORD,
    ID_WORD,
    NUMBERED_FEATURE,
    REFERENCE_WORD,
    REMARK_WORD,
    UNNAMED,
    ZERO_PADDED,
    counts_from,
    has_digit,
    letters,
    loose_ids,
    names_ids,
    plain,
    stem,
)

# The column of names


@dataclass(frozen=True, eq=False)
class NamedTable:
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

    @cached_property
    def sides(self) -> tuple[set[str], set[str]]:
        """The names of the rows and of the columns, spelt so that other tables' can be compared."""
        rows, columns = (set(loose_ids(names)) for names in (self.row_names, self.column_names))
        return rows - {""}, columns - {""}

    @property
    def corner(self) -> str:
        """The letters of the heading above the names."""
        return "" if self.name_column is None else letters(self.outline.heading(self.name_column))


def find_names(
    outlines: Sequence[Outline], label_names: set[str], coded: frozenset[str]
) -> list[NamedTable]:
    """`label_names` is whatever could be an id in the table of labels.

    `coded` heads known categories and covariates, which need not recur among a few new samples.
    """
    columns = [_evident_name_column(outline, coded) for outline in outlines]
    for number, outline in enumerate(outlines):
        if columns[number] is None and outline.grid.options.ids is not False:
            others = [
                pair for pair in zip(outlines, columns, strict=True) if pair[0] is not outline
            ]
            columns[number] = _numbered_name_column(outline, others, label_names)
    tables = [
        NamedTable(_picked(outline if column is None else outline.without(column)), column)
        for outline, column in zip(outlines, columns, strict=True)
    ]
    _refuse_row_numbers(tables)
    return tables


def _picked(outline: Outline) -> Outline:
    """The columns that the key `columns` matches. A group in it gives their names."""
    pattern, header = outline.grid.options.columns, outline.header or {}
    if pattern is None:
        return outline
    headings = {column: outline.heading(column) for column in outline.columns.tolist()}
    names = {c: name for c, h in headings.items() if (name := matched_part(pattern, h)) is not None}
    if not names:
        raise InputError(
            f"{outline.grid.source}: `columns` matches none of {abbreviate(headings.values())}."
        )
    is_renamed = header and re.compile(pattern).groups
    renamed = header | names if is_renamed else outline.header
    return replace(outline, columns=np.array(list(names)), header=renamed)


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


def _refuse_row_numbers(tables: Sequence[NamedTable]) -> None:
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


# The features


@dataclass(frozen=True, eq=False)
class Features:
    """A feature is known by its row or column in the grid."""

    outline: Outline
    in_columns: bool  # the samples
    names: dict[int, str]  # empty if the table names none

    @property
    def grid(self) -> Grid:
        return self.outline.grid

    @property
    def places(self) -> np.ndarray:
        return self.outline.rows if self.in_columns else self.outline.columns

    @property
    def samples(self) -> np.ndarray:
        return self.outline.columns if self.in_columns else self.outline.rows

    @cached_property
    def kind(self) -> np.ndarray:
        """(samples, features)."""
        return self.outline.kind.T if self.in_columns else self.outline.kind

    @property
    def numbers(self) -> np.ndarray:
        return self.outline.numbers.T if self.in_columns else self.outline.numbers

    def cells(self, feature: int) -> tuple[Any, Any]:
        """The rows and columns of a feature's cells."""
        return (feature, self.samples) if self.in_columns else (self.samples, feature)

    def name(self, feature: int) -> str:
        return self.names.get(feature) or str(feature + 1)

    def place(self, sample: int, feature: int) -> str:
        """For a message. `sample` counts this table's samples."""
        cell = self.samples[sample], feature
        return self.outline.place(*(cell[::-1] if self.in_columns else cell))

    def without(self, features: Iterable[int]) -> Self:
        kept = self.places[~np.isin(self.places, list(features))]
        outline = self.outline
        return replace(
            self,
            outline=replace(outline, rows=kept)
            if self.in_columns
            else replace(outline, columns=kept),
        )

    def is_like_classes(self, feature: int) -> bool:
        """Whether it has a few recurring words or whole numbers."""
        values, kinds = self.grid.numbers[self.cells(feature)], self.grid.kind[self.cells(feature)]
        known = np.array(self.grid.text(*self.cells(feature)), object)[kinds > MISSING]
        return not is_fraction(values).any() and 2 <= len(set(known)) <= (len(known) + 1) / 2


def table_features(
    table: NamedTable, in_columns: bool, known_ids: set[str], reading: Reading
) -> Features:
    """Without the columns that are neither samples nor features."""
    outline = table.outline
    if in_columns:
        names = dict(zip(outline.rows.tolist(), table.row_names, strict=False))
        return Features(_without_annotations(outline, known_ids, reading), True, names)
    names = dict(zip(outline.columns.tolist(), table.column_names, strict=False))
    if table.name_column and _begins_with_row_numbers(outline):
        reading.note(f"{outline.grid.source}: left out the row numbers in column 1.")
        outline = outline.without(0)
    return Features(outline, False, names)


def _begins_with_row_numbers(outline: Outline) -> bool:
    """Whether the first column is an index, written before the real ids."""
    if not outline.header or outline.columns[:1].tolist() != [0]:
        return False
    is_index = outline.header[0] in UNNAMED or names_ids(outline.header[0])
    return is_index and all(cell.isdigit() for cell in outline.column_text(0))


# Columns that describe the features, in a table whose other columns are samples

OTHER_SCALE = 10  # times the usual size of the values
MOST_ROWS = 2000
QUANTITY = re.compile(
    r"(?<![a-z])(intensity|abundances?|area|height|peptides|counts?|reads|coverage|lfq|ibaq|tpm"
    r"|[fr]pkm|cpm|ratio|signal|beta|quantity|detection|pval(ue)?)(?![a-z])",
    re.IGNORECASE,
)


def _without_annotations(outline: Outline, known_ids: set[str], reading: Reading) -> Outline:
    """`known_ids` are the names that are surely samples."""
    grid = outline.grid
    if grid.options.annotations is not None:
        return outline.without(*map(outline.find, grid.options.annotations))
    if not outline.header or grid.options.columns is not None:
        return outline
    headings = {c: outline.header.get(c, "") for c in outline.columns.tolist()}
    unsure = {column: name for column, name in headings.items() if name not in known_ids}
    ids = _named_like_ids(headings)
    worded = set(outline.worded_columns)
    found = {
        column
        for column, name in unsure.items()
        if (column not in ids and _is_annotation_word(name, bool(ids)))
        or (
            column in worded
            and (column not in ids or NUMBER not in grid.kind[outline.rows, column])
        )
    }
    if "AveExpr" in unsure.values():  # limma
        found.update(column for column, name in unsure.items() if name in ("t", "B"))
    rest = outline.without(*found)
    if not rest.columns.size or not rest.is_numeric.any():
        return outline
    _query_quantities(rest)
    ids = _named_like_ids({column: headings[column] for column in rest.columns.tolist()})
    others = [c for c in _at_the_edges(rest, ids) if c in unsure]
    unlike = _of_other_values(rest, others)
    is_doubtful = any(REFERENCE_WORD.fullmatch(plain(headings[column])) for column in unlike)
    if unlike and (is_doubtful or not ids):
        names = [outline.heading(column) for column in sorted({*found, *unlike})]
        surely = [outline.heading(column) for column in sorted(found)]
        raise ambiguous(
            f"In {grid.source}, the values of {abbreviate(map(outline.heading, unlike), 20)} are "
            "of another kind or scale than the other columns': they could be samples, or describe "
            "the features.",
            grid.setting("annotations", names, surely),
        )
    found.update(unlike)
    if found:
        listed = abbreviate(map(outline.heading, sorted(found)), 20)
        reading.note(f"{grid.source}: left out the columns that describe the features: {listed}.")
    if ids and (odd := [outline.heading(c) for c in others if c not in found]):
        names = [*map(outline.heading, sorted(found)), *odd]
        reading.note(
            f"{grid.source}: read {abbreviate(odd)} as samples, though named unlike the others; "
            f"{grid.setting('annotations', names)} leaves them out."
        )
    return outline.without(*found)


def _query_quantities(outline: Outline) -> None:
    """Where a sample has a column for each quantity, as in "Area s1" and "Height s1"."""
    headings = [outline.heading(column) for column in outline.columns.tolist()]
    samples: dict[str, set[str]] = {}  # by the pattern that picks a quantity's columns
    for heading in filter(QUANTITY.search, headings):
        first, *_, last = 2 * list(QUANTITY.finditer(heading))
        if name := heading[last.end() :].lstrip(" _.:-"):
            pattern = f"^{_literal(heading.removesuffix(name))}(.+)"
        else:
            name = heading[: first.start()].rstrip(" _.:-")
            pattern = f"(.+){_literal(heading.removeprefix(name))}$"
        samples.setdefault(pattern, set()).add(name)
    most = max(map(len, samples.values()), default=0)
    patterns = [pattern for pattern, names in samples.items() if 2 * len(names) > most > 2]
    if patterns and 2 * sum(len(samples[p]) for p in patterns) > len(headings) > most:
        raise ambiguous(
            f"{outline.grid.source} has columns of several quantities, and a view takes one "
            "column for each sample.",
            outline.grid.setting("columns", *sorted(patterns, key=len, reverse=True)[:8]),
        )


def _literal(text: str) -> str:
    return re.escape(text).replace("\\ ", " ")


def _is_annotation_word(heading: str, among_numbered: bool) -> bool:
    """Among names without numbers, SD and RT may be initials."""
    word = plain(heading)
    if ANNOTATION_WORD.fullmatch(word):
        return among_numbered or len(word) > 2 or not heading.isupper()
    return bool(FEATURE_WORD.fullmatch(word) or ID_WORD.fullmatch(word))


def _named_like_ids(headings: dict[int, str]) -> set[int]:
    """The columns that are numbered as samples are, if at least half are."""
    numbered = {
        c: stem(name)
        for c, name in headings.items()
        if has_digit(name) and not ANNOTATION_WORD.fullmatch(plain(name))
    }
    if 2 * len(numbered) < len(headings):
        return set()
    stems = Counter(numbered.values())
    if 2 * max(stems.values()) <= len(numbered):  # ids of no one pattern, such as A0FJ
        return set(numbered)
    return {c for c, s in numbered.items() if stems[s] > 1 or s.endswith("0")}


def _at_the_edges(outline: Outline, ids: set[int]) -> list[int]:
    """The columns before the first and after the last sample."""
    columns = outline.columns.tolist()
    if ids:
        first, last = min(ids), max(ids)
        return [column for column in columns if not first <= column <= last]
    n_edge = min(len(columns) // 4, 5)
    return columns[:n_edge] + columns[len(columns) - n_edge :]


def _of_other_values(outline: Outline, candidates: list[int]) -> list[int]:
    """Those that are whole where the others are not, or the reverse, or far apart in size."""
    is_candidate = np.isin(outline.columns, candidates)
    if not candidates or is_candidate.all():
        return []
    values = outline.numbers[:: len(outline.rows) // MOST_ROWS + 1]
    is_whole = np.logical_not(np.any(is_fraction(values), axis=0))
    with warnings.catch_warnings(action="ignore"):  # of empty columns
        sizes = np.nanmean(abs(values), axis=0)
        least, usual, most = np.nanpercentile(sizes[~is_candidate], [0, 50, 100])
    others = is_whole[~is_candidate & (sizes > 0)]
    other_kind = (len(values) > 2) & np.where(is_whole, not others.any(), others.all())
    other_scale = (sizes > max(OTHER_SCALE * usual, 2 * most)) | (
        sizes < min(usual / OTHER_SCALE, least / 2)
    )
    return outline.columns[is_candidate & (sizes > 0) & (other_kind | other_scale)].tolist()
