"""What one table says by itself of where its samples lie."""

from collections.abc import Iterator
from typing import NamedTuple

from mvbench.readers.grid import TEXT
from mvbench.readers.headings import (
    ANNOTATION_WORD,
    ANSWER_WORD,
    FEATURE_WORD,
    ID_WORD,
    LABEL_HEADING,
    SAMPLE_WORD,
    names_ids,
    plain,
)
from mvbench.readers.margins import Margins
from mvbench.readers.names import (
    are_codes,
    are_numbered_ids,
    are_short_ids,
    are_symbols,
    counts_from,
    like_features,
    like_samples,
)

DECISIVE = 20


class Clue(NamedTuple):
    kind: str  # each kind counts once in a group, however many tables show it
    weight: float  # positive for samples in columns
    reason: str


def own_clues(table: Margins) -> Iterator[Clue]:
    rows, columns, source = table.row_names, table.column_names, table.outline.grid.source
    if not columns or counts_from(0, columns):
        yield Clue("unnamed", -DECISIVE, f"the columns of {source} have no names")
        return
    corner = "" if table.name_column is None else table.outline.heading(table.name_column)
    heading = f"{source} has the heading '{corner}'"
    if FEATURE_WORD.fullmatch(table.corner):
        yield Clue("corner", 4.5, heading)
    elif table.corner.startswith("compound"):  # which a screen clusters
        yield Clue("corner", 3, heading)
    elif SAMPLE_WORD.fullmatch(table.corner):  # UCSC Xena writes "sample" above the genes
        yield Clue("corner", -1.5 if table.corner in ("sample", "samples") else -3, heading)
    elif ID_WORD.fullmatch(table.corner):
        yield Clue("corner", -1, heading)
    for sign, names, others in ((-1, rows, columns), (1, columns, rows)):
        example = f"'{names[-1]}'" if names else ""
        if weight := like_features(names):
            yield Clue("features", -sign * weight, f"{example} is named like a feature")
        if like_samples(names):
            yield Clue("samples", sign * 3, f"{example} is named like a sample")
        elif not weight and are_numbered_ids(names) and are_symbols(others):
            weight = 1.5 if sign > 0 and names_ids(corner) else 3  # lines and strains look so too
            yield Clue("samples", sign * weight, f"{example} is named like a sample")
    if table.corner == "sample" and like_features(columns) < 1 and are_codes(columns, rows):
        yield Clue("codes", 1.2, f"'{columns[-1]}' is named like a sample")
    if are_short_ids(columns, rows):
        yield Clue("samples", 2, f"'{columns[-1]}' is named like a sample")
    if described := annotation_headings(columns):
        weight = 1.5 * min(len(described), 2)
        yield Clue("annotations", weight, f"'{described[0]}' describes features")
    first = plain(rows[0]) if rows else ""
    is_answer = LABEL_HEADING.fullmatch(first) or ANSWER_WORD.fullmatch(first)
    if is_answer and (table.outline.kind[0] == TEXT).all():
        yield Clue("answers", 4.5, f"the row '{rows[0]}' gives each column a class")


def annotation_headings(columns: list[str]) -> list[str]:
    """The headings that describe features, if the others are those of samples."""
    described = [name for name in columns[:12] if ANNOTATION_WORD.fullmatch(plain(name))]
    rest = [name for name in columns if name not in described] if described else []
    are_samples = like_samples(rest) or (are_numbered_ids(rest) and not like_features(rest))
    return described if are_samples and 2 * len(rest) > len(described) else []
