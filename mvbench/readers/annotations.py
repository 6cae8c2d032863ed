"""Columns that describe the features, in a table whose other columns are samples."""

import warnings
from collections import Counter

import numpy as np

from mvbench.errors import abbreviate
from mvbench.readers.grid import NUMBER
from mvbench.readers.headings import (
    ANNOTATION_WORD,
    FEATURE_WORD,
    ID_WORD,
    REFERENCE_WORD,
    has_digit,
    plain,
)
from mvbench.readers.names import stem
from mvbench.readers.outline import Outline
from mvbench.readers.reading import Reading, ambiguous
from mvbench.readers.values import is_fraction

OTHER_SCALE = 10  # times the usual size of the values
MOST_ROWS = 2000


def without_annotations(outline: Outline, known_ids: set[str], reading: Reading) -> Outline:
    """`known_ids` are the names that are surely samples."""
    grid = outline.grid
    if grid.options.annotations is not None:
        return outline.without(*map(outline.find, grid.options.annotations))
    if not outline.header:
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
