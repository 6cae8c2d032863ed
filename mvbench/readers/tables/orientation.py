"""Whether the samples of each table are its rows or its columns.

Tables that share names are linked: once one is turned, so are the others. Each linked group is
decided once, by adding up the weights of the clues for each side. For example:

    sample   TCGA-AB-0001   TCGA-AB-0002   ...
    TP53     1.2            0.7
    EGFR     3.4            2.9
    ...

The corner "sample" gives 1.5 for rows. The rows are named like genes (3) and the columns like
samples (3), which gives 6 for columns. As 1.5 is below `CONFLICT` times 6, the samples are the
columns. With the corner "patient" (3) and the columns "liver" and "lung", it would be 3 against 3,
and the user would be asked. They are also asked if there is no clue, or only hints for columns.
"""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from mvbench.errors import InputError, abbreviate
from mvbench.readers.formats.cells import TEXT
from mvbench.readers.reading import ambiguous
from mvbench.readers.tables.columns import NamedTable
from mvbench.readers.vocabulary import (
    ANNOTATION_WORD,
    FEATURE_WORD,
    SAMPLE_WORD,
    are_codes,
    are_feature_ids,
    are_numbered_features,
    are_numbered_ids,
    are_replicates,
    are_sample_ids,
    are_serial_ids,
    are_short_ids,
    are_symbols,
    counts_from,
    has_digit,
    loose_ids,
    names_classes,
    names_ids,
    plain,
    stem,
)

ROWS, COLUMNS = -1, 1


class Clue(NamedTuple):
    kind: str  # only the strongest of a kind counts for each side, however many tables show it
    weight: float  # once it points somewhere, negative for samples in rows
    reason: str = ""

    def points_to(self, side: int, reason: str) -> Self:
        return self._replace(weight=side * self.weight, reason=reason)


# The weights. These three settle the matter:
STATED = Clue("stated", 200)  # by the dataset file
NAMED_BY_LABELS = Clue("labels", 40)  # one side holds the ids of the labels or of another view
NO_HEADER = Clue("unnamed", 20)
# Tables of one study share their samples. They may share features too.
ONLY_SIDE_SHARED = Clue("shared", 6)
SHARED_FAR_MORE = Clue("shared", 2.5)
ONLY_HEADER_SHARED = Clue("shared", 1.5)  # it may as well be the same features of other samples
SHARED_MORE = Clue("shared", 1)
SHARED_SYMBOLS = Clue("symbols", 1)  # both sides are shared, and the rows look like genes
MORE_ROWS_SHARED = Clue("corner", 0.6)
# The corner is the heading above the column of names.
CORNER_FEATURE = Clue("corner", 4.5)  # "gene", "probe_id"
CORNER_COMPOUND = Clue("corner", 3)  # less, as a screen clusters its compounds
CORNER_PATIENT = Clue("corner", 3)  # or "sample_id", "cell"
CORNER_SAMPLE = Clue("corner", 1.5)  # less, as UCSC Xena writes "sample" above the genes
CORNER_ID = Clue("corner", 1)  # but "name" and "index" stand above anything
# Names like those of features put the samples on the other side.
FEATURE_IDS = Clue("features", 3)  # ENSG00000141510, TP53
LOWER_CASE_NUMBERED = Clue("features", 2)  # f1, f2
NUMBERED_FROM_ONE = Clue("features", 1)  # V1, V2
NUMBERED = Clue("features", 0.5)  # G70011 and F01 may well be samples
# Names like those of samples.
SAMPLE_IDS = Clue("samples", 3)  # TCGA-AB-0001; wt_1 and wt_2; or A1 and A2 across from genes
SHORT_IDS = Clue("samples", 2)  # S1, S2 across from words
NUMBERED_BESIDE_IDS = Clue("samples", 1.5)  # the "symbols" under "id" may be lines or strains
CODES = Clue("codes", 1.2)  # A0FJ across from words
# Cells that only a table with samples in columns has.
ROW_OF_CLASSES = Clue("classes", 4.5)
ANNOTATION_COLUMNS = Clue("annotations", 3)  # "Chr" and "Length" before the samples
ANNOTATION_COLUMN = Clue("annotations", 1.5)
# Hints. They speak for rows or raise a question, but do not turn a table.
SERIAL_IDS = Clue("hint of names", 1.8)  # P001 and P002 in the rows, or S1 and S2 in the header
NUMBERED_HEADER = Clue("hint of names", 1.2)  # a_1, a_2 and b_1
OWN_LEVELS = Clue("hint of values", 1.5)  # each feature has its own level, while samples are alike
PEAK_LIST = Clue("hint of values", 2)  # mass and time beside numbered columns, and no row names
HINTS = (SERIAL_IDS.kind, OWN_LEVELS.kind)

CONFLICT = 0.65  # of the winning side's weight, from which the losing side is too strong to ignore
LEAST_TO_TURN = 2
FEWEST_COLUMNS = 4  # fewer are features, unless a clue says otherwise
FEWEST_TO_HINT = 3


def samples_in_columns(
    tables: Sequence[NamedTable],
    known_ids: set[str],
    n_labels: int | None,
    features: Collection[str],
) -> list[bool]:
    """`known_ids` are those of the labels or of other views, and `features` any that are known."""
    if features:
        n_known = [
            [sum(name in features for name in side) for side in (t.row_names, t.column_names)]
            for t in tables
        ]
        if all(rows != columns for rows, columns in n_known):
            return [rows > columns for rows, columns in n_known]
    is_named = any(t.row_names or _heads_samples(t.column_names) for t in tables)
    if not (known_ids or is_named or (len(tables) == 1 and _may_be_peaks(tables[0]))):
        return _by_sizes(tables, n_labels)
    stated = [table.outline.grid.options.samples for table in tables]
    if all(stated):
        return [axis == "columns" for axis in stated]
    known = set(loose_ids(list(known_ids)))
    turned: dict[NamedTable, bool] = {}
    for group in _linked(tables):
        first_is_turned = _decide(group, known)
        turned |= {table: first_is_turned != across for table, across in group.items()}
    return [
        axis == "columns" if axis else turned[t] for t, axis in zip(tables, stated, strict=True)
    ]


def _heads_samples(headings: list[str]) -> bool:
    return (
        bool(_annotation_headings(headings)) or are_sample_ids(headings) or are_replicates(headings)
    )


def _may_be_peaks(table: NamedTable) -> bool:
    """Whether a few columns of numbers, such as mass and time, stand beside numbered samples."""
    names, outline = table.column_names, table.outline
    is_numbered = np.array([has_digit(name) for name in names], bool)
    rest, others = list(compress(names, is_numbered)), list(compress(names, ~is_numbered))
    if not 0 < len(others) < min(8, len(rest)) or not outline.is_numeric[~is_numbered].all():
        return False
    if any(map(names_classes, others)) or are_numbered_features(rest):
        return False
    if (
        (are_short_ids(rest) or _are_groups(rest))
        and not is_numbered[0]
        and not _feature_clue(rest)
    ):
        return True
    return _side_by_levels(outline.numbers[:500, np.flatnonzero(is_numbered)[:500]]) == COLUMNS


def _are_groups(names: Sequence[str]) -> bool:
    return are_numbered_ids(names) and len(set(map(stem, names))) > 1


Group = dict[NamedTable, bool]  # whether each table lies across the first


def _linked(tables: Sequence[NamedTable]) -> Iterator[Group]:
    waiting = sorted(tables, key=lambda table: not all(table.sides))
    while waiting:
        group = {waiting.pop(0): False}
        while waiting:
            rows, columns = (_pooled(_sides(group, side)) for side in (False, True))
            share, position, across = max(
                (_share(t.sides[across], rows) + _share(t.sides[not across], columns), -at, across)
                for at, t in enumerate(waiting)
                for across in (True, False)
            )
            if not share:
                break
            group[waiting.pop(-position)] = across
        yield group


def _sides(group: Group, columns: bool) -> list[set[str]]:
    """Each table's names on the side of the first table's rows, or of its columns."""
    return [table.sides[across != columns] for table, across in group.items()]


def _pooled(sides: list[set[str]]) -> set[str]:
    return sides[0] if len(sides) == 1 else set().union(*sides)


def _share(names: set[str], others: set[str]) -> float:
    n_shared = len(names & others)
    return n_shared and n_shared / (len(names) + len(others) - n_shared)


def _decide(group: Group, known_ids: set[str]) -> bool:
    """Whether the first table's samples are its columns."""
    clues = list(_shared_clues(group))
    for table, across in group.items():
        own = [*_outside_clues(table, known_ids), *_own_clues(table)]
        own += _hints(table) if len(group) == 1 else ()
        clues += [clue._replace(weight=-clue.weight) if across else clue for clue in own]
    clues.sort(key=lambda clue: abs(clue.weight))
    strongest = {(clue.kind, clue.weight > 0): clue for clue in clues}.values()
    for_rows = [clue for clue in strongest if clue.weight < 0]
    for_columns = [clue for clue in strongest if clue.weight > 0]
    rows, columns = (sum(abs(clue.weight) for clue in side) for side in (for_rows, for_columns))
    turning = sum(clue.weight for clue in for_columns if clue.kind not in HINTS)
    is_unopposed = not rows and any(map(_surely_features, for_columns))
    if is_unopposed or (turning >= LEAST_TO_TURN and rows < CONFLICT * columns):
        return True
    first = next(iter(group))
    is_narrow = len(group) == 1 and len(first.column_names) < FEWEST_COLUMNS
    if columns < CONFLICT * rows or (is_narrow and not columns):
        return False
    if first.row_names or (columns and _heads_samples(first.column_names)) or _may_be_peaks(first):
        raise _undecided(first, for_rows, for_columns)
    return False


def _shared_clues(group: Group) -> Iterator[Clue]:
    if len(group) < 2:
        return
    rows, columns = (_mean_share(_sides(group, side)) for side in (False, True))
    side, word = (COLUMNS, "column") if columns > rows else (ROWS, "row")
    less, more = sorted((rows, columns))
    first, lie_alike = next(iter(group)), not any(group.values())
    if not less:
        is_weak = all(table.column_names == first.column_names for table in group)
        is_weak |= lie_alike and not all(all(table.sides) for table in group)
        clue = ONLY_HEADER_SHARED if is_weak else ONLY_SIDE_SHARED
        yield clue.points_to(side, f"only its {word} names are shared")
    elif more > 2 * less:
        clue = SHARED_FAR_MORE if less < 0.15 and more > 4 * less else SHARED_MORE
        yield clue.points_to(side, f"its {word} names are shared more")
    if less and lie_alike:
        if are_symbols(first.row_names):
            yield SHARED_SYMBOLS.points_to(COLUMNS, f"'{first.row_names[-1]}' is named like a gene")
        elif rows * len(first.row_names) > 2 * columns * len(first.column_names):
            yield MORE_ROWS_SHARED.points_to(ROWS, "it shares more rows than columns")


def _mean_share(sides: list[set[str]]) -> float:
    """The mean, over the tables, of the most that one shares with another."""
    shares = {(a, b): _share(sides[a], sides[b]) for a in range(len(sides)) for b in range(a)}
    best = (max(s for pair, s in shares.items() if at in pair) for at in range(len(sides)))
    return sum(best) / len(sides)


def _outside_clues(table: NamedTable, known_ids: set[str]) -> Iterator[Clue]:
    if axis := table.outline.grid.options.samples:
        yield STATED.points_to(COLUMNS if axis == "columns" else ROWS, "it is stated")
    # Shares, because features numbered 0, 1, 2 overlap ids numbered 0 to n.
    rows, columns = (_share(names, known_ids) for names in table.sides)
    if rows > columns:
        yield NAMED_BY_LABELS.points_to(ROWS, "the labels name its rows")
    elif columns > rows and (columns > 0.3 or not (rows or counts_from(0, table.column_names))):
        yield NAMED_BY_LABELS.points_to(COLUMNS, "the labels name its columns")


def _own_clues(table: NamedTable) -> Iterator[Clue]:
    rows, columns, source = table.row_names, table.column_names, table.outline.grid.source
    if not columns or counts_from(0, columns):
        yield NO_HEADER.points_to(ROWS, f"the columns of {source} have no names")
        return
    heading = "" if table.name_column is None else table.outline.heading(table.name_column)
    yield from _corner_clues(table.corner, f"{source} has the heading '{heading}'")
    for side, names, others in ((ROWS, rows, columns), (COLUMNS, columns, rows)):
        example = f"'{names[-1]}'" if names else ""
        if of_features := _feature_clue(names):
            yield of_features.points_to(-side, f"{example} is named like a feature")
        if are_sample_ids(names) or are_replicates(names):
            yield SAMPLE_IDS.points_to(side, f"{example} is named like a sample")
        elif not of_features and are_numbered_ids(names) and are_symbols(others):
            clue = NUMBERED_BESIDE_IDS if side == COLUMNS and names_ids(heading) else SAMPLE_IDS
            yield clue.points_to(side, f"{example} is named like a sample")
    like_a_sample = f"'{columns[-1]}' is named like a sample"
    if (
        table.corner == "sample"
        and are_codes(columns, rows)
        and not _surely_features(_feature_clue(columns))
    ):
        yield CODES.points_to(COLUMNS, like_a_sample)
    if are_short_ids(columns) and rows and not any(map(has_digit, rows)):
        yield SHORT_IDS.points_to(COLUMNS, like_a_sample)
    if described := _annotation_headings(columns):
        clue = ANNOTATION_COLUMNS if len(described) > 1 else ANNOTATION_COLUMN
        yield clue.points_to(COLUMNS, f"'{described[0]}' describes features")
    if rows and names_classes(rows[0]) and (table.outline.kind[0] == TEXT).all():
        yield ROW_OF_CLASSES.points_to(COLUMNS, f"the row '{rows[0]}' gives each column a class")


def _hints(table: NamedTable) -> Iterator[Clue]:
    """For a table that shares its names with no other."""
    rows, columns = table.row_names, table.column_names
    if not rows and _may_be_peaks(table):
        yield PEAK_LIST.points_to(COLUMNS, "it is laid out like a list of peaks")
    if not rows or len(columns) < FEWEST_TO_HINT:
        return
    is_serial = are_serial_ids(rows) and not _surely_features(_feature_clue(rows))
    if is_serial:
        yield SERIAL_IDS.points_to(ROWS, f"'{rows[-1]}' is numbered like a sample")
    if are_short_ids(columns):
        yield SERIAL_IDS.points_to(COLUMNS, f"'{columns[-1]}' is numbered like a sample")
    elif (_are_groups if is_serial else are_numbered_ids)(columns) and not _feature_clue(columns):
        yield NUMBERED_HEADER.points_to(COLUMNS, f"'{columns[-1]}' is numbered like a sample")
    if side := _side_by_levels(table.outline.numbers[:500, :500]):
        word = "column" if side == ROWS else "row"
        yield OWN_LEVELS.points_to(side, f"each {word} has its own level, as features do")


def _side_by_levels(numbers: np.ndarray) -> int:
    """The side whose means vary far less than the other's, if the other's explain much."""
    values = np.arcsinh(np.where(np.isfinite(numbers), numbers, np.nan))  # tames long tails
    if min(values.shape) < FEWEST_TO_HINT or values.size < 50:
        return 0
    with warnings.catch_warnings(action="ignore"):  # of columns without numbers
        of_columns, of_rows = (np.nanvar(np.nanmean(values, axis=axis)) for axis in (0, 1))
        if max(of_columns, of_rows) < 0.4 * np.nanvar(values):
            return 0
    return ROWS if of_columns > 4 * of_rows else COLUMNS if of_rows > 4 * of_columns else 0


def _corner_clues(corner: str, reason: str) -> Iterator[Clue]:
    if FEATURE_WORD.fullmatch(corner):
        yield CORNER_FEATURE.points_to(COLUMNS, reason)
    elif corner.startswith("compound"):
        yield CORNER_COMPOUND.points_to(COLUMNS, reason)
    elif corner in ("sample", "samples"):
        yield CORNER_SAMPLE.points_to(ROWS, reason)
    elif SAMPLE_WORD.fullmatch(corner):
        yield CORNER_PATIENT.points_to(ROWS, reason)
    elif corner in ("id", "ids", "identifier"):
        yield CORNER_ID.points_to(ROWS, reason)


def _feature_clue(names: Sequence[str]) -> Clue | None:
    if are_feature_ids(names):
        return FEATURE_IDS
    if not are_numbered_features(names):
        return None
    if names[0].islower():
        return LOWER_CASE_NUMBERED
    return NUMBERED_FROM_ONE if re.fullmatch(r"\D+[01]", names[0]) else NUMBERED


def _surely_features(clue: Clue | None) -> bool:
    return clue is not None and clue.kind == NUMBERED.kind and clue.weight > NUMBERED.weight


def _annotation_headings(columns: list[str]) -> list[str]:
    """The headings that describe features, if the others are those of samples."""
    described = [name for name in columns[:12] if ANNOTATION_WORD.fullmatch(plain(name))]
    rest = [name for name in columns if name not in described] if described else []
    are_samples = are_sample_ids(rest) or (are_numbered_ids(rest) and not _feature_clue(rest))
    return described if are_samples and 2 * len(rest) > len(described) else []


def _undecided(table: NamedTable, for_rows: list[Clue], for_columns: list[Clue]) -> InputError:
    grid = table.outline.grid
    reasons = [
        f"For {side}: {'; '.join(clue.reason for clue in clues)}."
        for side, clues in (("rows", for_rows), ("columns", for_columns))
        if clues
    ]
    rows, columns = (abbreviate(n, 2) or "unnamed" for n in (table.row_names, table.column_names))
    return ambiguous(
        f"The samples of {grid.source} could be its rows ({rows}) or its columns ({columns}). "
        f"{' '.join(reasons) or 'Nothing says which.'}",
        grid.setting("samples", "rows", "columns"),
    )


def _by_sizes(tables: Sequence[NamedTable], n_labels: int | None) -> list[bool]:
    """Tables without a column of names: the samples lie along the size that all have."""
    stated = [table.outline.grid.options.samples for table in tables]
    shapes = [table.outline.kind.shape for table in tables]
    sizes = [
        {"rows": {n}, "columns": {d}, None: {n, d}}[axis]
        for axis, (n, d) in zip(stated, shapes, strict=True)
    ]
    common = set.intersection(*sizes, *([{n_labels}] if n_labels else []))
    has_gaps = any(table.outline.with_spacers()[1].any() for table in tables)
    n = None if has_gaps or not common else shapes[0][0] if shapes[0][0] in common else min(common)
    return [
        axis == "columns" or (axis is None and n is not None and rows != n)
        for axis, (rows, _) in zip(stated, shapes, strict=True)
    ]
