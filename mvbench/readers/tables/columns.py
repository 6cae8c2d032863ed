"""What the columns of a table hold.

One column is taken as the names of the rows, which gives a `NamedTable`. Once its orientation is
known, it is turned if need be: from then on, the samples of every table are its rows.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.assemble import is_fraction
from mvbench.readers.formats.cells import NUMBER, block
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
    row_names: list[str]

    @property
    def column_names(self) -> list[str]:
        return self.outline.names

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
    outlines: Sequence[Outline], known_ids: set[str], coded: frozenset[str]
) -> list[NamedTable]:
    """`known_ids` is whatever could be an id in the labels, or in the tables that have been read.

    `coded` heads known categories and covariates, which need not recur among a few new samples.
    """
    columns = [_evident_name_column(outline, known_ids, coded) for outline in outlines]
    for number, outline in enumerate(outlines):
        if columns[number] is None and outline.grid.options.ids is not False:
            others = [
                pair for pair in zip(outlines, columns, strict=True) if pair[0] is not outline
            ]
            columns[number] = _numbered_name_column(outline, others, known_ids)
    tables = [replace(t, outline=_picked(t.outline)) for t in map(named_by, outlines, columns)]
    _refuse_row_numbers(tables)
    return tables


def possible_ids(outline: Outline) -> set[str]:
    """The names in the column that most looks like ids, if there is one."""
    if len(outline.columns) < 2 or outline.grid.options.ids is False:
        return set()
    names = max((set(outline.column_text(column)) for column in outline.columns[:20]), key=len)
    return names if len(names) > max(len(outline.rows) / 2, 2) else set()


def named_by(outline: Outline, column: int | None) -> NamedTable:
    if column is None:
        return NamedTable(outline, None, [])
    return NamedTable(outline.without(column), column, outline.column_text(column))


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


def _evident_name_column(
    outline: Outline, known_ids: set[str], coded: frozenset[str]
) -> int | None:
    """The column of names that a table shows without the others, in order of evidence."""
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
    half = min(len(known_ids), len(outline.rows)) / 2
    known = [c for c in distinct if half and len(known_ids & set(outline.column_text(c))) > half]
    is_unnamed = outline.header and header.get(first) in UNNAMED
    is_padded = first not in distinct and outline.is_whole(first)
    is_padded = is_padded and any(map(ZERO_PADDED.fullmatch, outline.column_text(first)))
    candidates = [
        *(column for column in known or distinct if column in titled or column == first),
        *known,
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
    outline: Outline, others: Sequence[tuple[Outline, int | None]], known_ids: set[str]
) -> int | None:
    """A first column of distinct whole numbers holds ids if another table has them too."""
    first = int(outline.columns[0])
    if len(outline.columns) < 2 or not outline.is_whole(first):
        return None
    names = outline.column_text(first)
    if not all(n.isdigit() for n in names) or not _mostly_distinct(names):
        return None
    leading = [(other, other.columns[0] if c is None else c) for other, c in others]
    shared = known_ids.union(
        *(other.column_text(column) for other, column in leading),
        *((other.header or {}).values() for other, _ in others),
    )
    rest = block(outline.grid.numbers, outline.rows, outline.columns[1:])
    is_unlike_rest = bool(is_fraction(rest).any())
    heading = outline.heading(first)
    is_common_heading = outline.header and any(
        other.header and other.heading(column) == heading for other, column in leading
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


# The samples as rows


def upright_table(
    table: NamedTable, in_columns: bool, known_ids: set[str], reading: Reading
) -> NamedTable:
    """Without the columns that are neither samples nor features. Its row names are sample ids."""
    outline = table.outline
    if in_columns:
        outline = _without_annotations(outline, known_ids, reading)
        ids = [] if outline.grid.options.ids is False or _are_positions(table) else outline.names
        return NamedTable(outline.turned(table.row_names), outline.header_row, ids)
    if table.name_column and _begins_with_row_numbers(outline):
        reading.note(f"{outline.grid.source}: left out the row numbers in column 1.")
        return replace(table, outline=outline.without(0))
    return table


def _are_positions(table: NamedTable) -> bool:
    """Whether the headings only count the columns, as 0, 1, 2 or V1, V2, V3 do."""
    return not table.row_names and all(
        re.fullmatch(rf"{number}|V{number + 1}", name)
        for number, name in enumerate(table.column_names)
    )


def _begins_with_row_numbers(outline: Outline) -> bool:
    """Whether the first column is an index, written before the real ids."""
    if not outline.header or outline.columns[:1].tolist() != [0]:
        return False
    is_index = outline.header[0] in UNNAMED or names_ids(outline.header[0])
    return is_index and all(cell.isdigit() for cell in outline.column_text(0))


# Columns that describe the features, in a table whose other columns are samples

OTHER_SCALE = 10  # times the usual size of the values
OTHER_QUANTITY = 4  # less, as it compares whole sets of columns
MOST_READ = 2000  # rows, or headings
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
        or (column in worded and (column not in ids or not outline.has(NUMBER, column)))
    }
    if "AveExpr" in unsure.values():  # limma
        found.update(column for column, name in unsure.items() if name in ("t", "B"))
    rest = outline.without(*found)
    if not rest.columns.size or not rest.is_numeric.any():
        return outline
    surely = [outline.heading(column) for column in sorted(found)]
    _query_quantities(rest, surely)
    ids = _named_like_ids({column: headings[column] for column in rest.columns.tolist()})
    others = [c for c in _at_the_edges(rest, ids) if c in unsure]
    unlike = _of_other_values(rest, others)
    is_doubtful = any(REFERENCE_WORD.fullmatch(plain(headings[column])) for column in unlike)
    if unlike and (is_doubtful or not ids):
        names = [outline.heading(column) for column in sorted({*found, *unlike})]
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


def _query_quantities(outline: Outline, annotations: list[str]) -> None:
    """Where a sample has a column for each quantity, as in "Area s1" and "Height s1"."""
    grid, width, samples = outline.grid, len(outline.columns), _names_by_affix(outline.names)
    sets = {frozenset(own): own for own in samples.values()}
    choices = [(own, [a for a in samples if samples[a].keys() >= key]) for key, own in sets.items()]
    choices.sort(key=lambda pair: (len(pair[0]) * len(pair[1]), len(pair[1])), reverse=True)
    for names, affixes in choices:
        words = {tuple(QUANTITY.findall("".join(affix))) for affix in affixes}
        if 2 * len(names) * len(affixes) <= width or (len(names) == width and any(words)):
            return
        # Quantities are known by their words or, in any language, by their sizes.
        are_named = len(words) > 1 if len(affixes) > 1 else any(words)
        places = [[samples[affix][name] for name in names] for affix in affixes]
        sizes = np.median(_sizes(outline)[places], axis=1) if len(affixes) > 1 else np.ones(1)
        if are_named or sizes.max() > OTHER_QUANTITY * sizes.min():
            patterns = [_pattern(*affix, names) for affix in affixes]
            raise ambiguous(
                f"{grid.source} seems to have columns of several quantities, and a view takes one "
                "column for each sample.",
                f"{grid.setting('columns', *sorted(patterns, key=len, reverse=True)[:8])}, or "
                f"{grid.setting('annotations', annotations)} if each column is a sample,",
            )


def _names_by_affix(headings: list[str]) -> dict[tuple[str, str], dict[str, int]]:
    """By the text before and after them, the names that could be samples', and their places."""
    found: dict[tuple[str, str], dict[str, int]] = {}
    for at, heading in enumerate(headings):
        if len(headings) <= MOST_READ or QUANTITY.search(heading):
            for mark in re.finditer("[ _.:-]+", heading):
                found.setdefault((heading[: mark.end()], ""), {})[heading[mark.end() :]] = at
                found.setdefault(("", heading[mark.start() :]), {})[heading[: mark.start()]] = at
    # Numbers alone are no names: wt_1 and ko_1 are two samples.
    return {
        affix: own
        for affix, own in found.items()
        if len(own) > 2 and (any(map(letters, own)) or QUANTITY.search("".join(affix)))
    }


def _pattern(before: str, after: str, names: Iterable[str]) -> str:
    """For "s1 Area", one that does not match "s1 Peak Area" too."""
    mark = before[-1:] or after[0]
    name = ".+" if any(mark in name for name in names) else f"[^{mark}]+"
    return f"^{re.escape(before)}({name}){re.escape(after)}$".replace("\\ ", " ")


def _sizes(outline: Outline) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of empty columns
        return np.nanmean(abs(outline.numbers[:: len(outline.rows) // MOST_READ + 1]), axis=0)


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
    values, sizes = outline.numbers[:: len(outline.rows) // MOST_READ + 1], _sizes(outline)
    is_whole = np.logical_not(np.any(is_fraction(values), axis=0))
    with warnings.catch_warnings(action="ignore"):  # of empty columns
        least, usual, most = np.nanpercentile(sizes[~is_candidate], [0, 50, 100])
    others = is_whole[~is_candidate & (sizes > 0)]
    other_kind = (len(values) > 2) & np.where(is_whole, not others.any(), others.all())
    other_scale = (sizes > max(OTHER_SCALE * usual, 2 * most)) | (
        sizes < min(usual / OTHER_SCALE, least / 2)
    )
    return outline.columns[is_candidate & (sizes > 0) & (other_kind | other_scale)].tolist()
