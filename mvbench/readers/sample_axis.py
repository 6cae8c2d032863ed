"""Whether the samples of each table are its rows or its columns.

Tables that share names are linked: once one is turned, so are the others. Each linked group is
therefore decided once, by weighing the clues of all its tables.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from mvbench.errors import InputError
from mvbench.readers.clues import DECISIVE, Clue, annotation_headings, own_clues
from mvbench.readers.margins import Margins
from mvbench.readers.names import (
    are_symbols,
    counts_from,
)
from mvbench.readers.reading import ambiguous
from mvbench.readers.spellings import loose_ids

CONFLICT = 0.65  # of the winning side's weight, from which the losing side is too strong to ignore
LEAST_TO_TURN = 2  # samples are in rows unless something says otherwise


@dataclass(frozen=True, eq=False)
class _Sides:
    table: Margins

    @cached_property
    def names(self) -> tuple[set[str], set[str]]:
        """Of the rows, and of the columns."""
        rows, columns = (set(loose_ids(n)) for n in (self.table.row_names, self.table.column_names))
        return rows - {""}, columns - {""}


Group = dict[_Sides, bool]  # whether each table lies across the first


def samples_in_columns(
    tables: Sequence[Margins], known_ids: set[str], n_labels: int | None, features: Collection[str]
) -> list[bool]:
    """`known_ids` are those of the labels or of other views, and `features` any that are known."""
    n_known = (
        [
            [sum(name in features for name in n) for n in (t.row_names, t.column_names)]
            for t in tables
        ]
        if features
        else []
    )
    if n_known and all(rows != columns for rows, columns in n_known):
        return [rows > columns for rows, columns in n_known]
    if not known_ids and not any(
        t.row_names or len(annotation_headings(t.column_names)) > 1 for t in tables
    ):
        return _by_sizes(tables, n_labels)
    stated = [table.outline.grid.options.samples for table in tables]
    if all(stated):
        return [axis == "columns" for axis in stated]
    known = set(loose_ids(list(known_ids)))
    turned: dict[Margins, bool] = {}
    for group in _linked(list(map(_Sides, tables))):
        first_is_turned = _decide(group, known)
        turned |= {sides.table: first_is_turned != across for sides, across in group.items()}
    return [
        axis == "columns" if axis else turned[t] for t, axis in zip(tables, stated, strict=True)
    ]


def _linked(tables: list[_Sides]) -> Iterator[Group]:
    waiting = sorted(tables, key=lambda sides: not all(sides.names))
    while waiting:
        group = {waiting.pop(0): False}
        while waiting:
            rows, columns = _pooled(group, False), _pooled(group, True)
            share, position, across = max(
                (_share(s.names[across], rows) + _share(s.names[not across], columns), -at, across)
                for at, s in enumerate(waiting)
                for across in (True, False)
            )
            if not share:
                break
            group[waiting.pop(-position)] = across
        yield group


def _pooled(group: Group, columns: bool) -> set[str]:
    """All names on the side of the first table's rows, or of its columns."""
    sides = [sides.names[across != columns] for sides, across in group.items()]
    return sides[0] if len(sides) == 1 else set().union(*sides)


def _share(names: set[str], others: set[str]) -> float:
    n_shared = len(names & others)
    return n_shared and n_shared / (len(names) + len(others) - n_shared)


def _decide(group: Group, known_ids: set[str]) -> bool:
    """Whether the first table's samples are its columns."""
    clues = list(_shared_names(group))
    for sides, across in group.items():
        own = (*_stated(sides, known_ids), *own_clues(sides.table))
        clues += [clue._replace(weight=-clue.weight) if across else clue for clue in own]
    clues.sort(key=lambda clue: abs(clue.weight))
    strongest = {(clue.kind, clue.weight > 0): clue for clue in clues}.values()
    for_rows = [clue for clue in strongest if clue.weight < 0]
    for_columns = [clue for clue in strongest if clue.weight > 0]
    rows, columns = (sum(abs(clue.weight) for clue in side) for side in (for_rows, for_columns))
    is_unopposed = not rows and any(c.kind == "features" and c.weight >= 1 for c in for_columns)
    if is_unopposed or (columns >= LEAST_TO_TURN and rows < CONFLICT * columns):
        return True
    if columns < CONFLICT * rows or not (columns or len(group) > 1):
        return False
    first = next(iter(group)).table
    if not first.row_names:
        return False
    raise _undecided(first, for_rows, for_columns)


def _shared_names(group: Group) -> Iterator[Clue]:
    """Tables of one study share their samples. They may share features too."""
    if len(group) < 2:
        return
    rows, columns = (_mean_share(group, side) for side in (False, True))
    sign, side = (1, "column") if columns > rows else (-1, "row")
    less, more = sorted((rows, columns))
    first = next(iter(group)).table
    # Equal headers may as well be the same features, measured on different samples.
    is_weak = all(sides.table.column_names == first.column_names for sides in group)
    is_weak |= not any(group.values()) and not all(all(sides.names) for sides in group)
    if not less:
        yield Clue("shared", sign * (1.5 if is_weak else 6), f"only its {side} names are shared")
    elif more > 2 * less:
        weight = 2.5 if less < 0.15 and more > 4 * less else 1
        yield Clue("shared", sign * weight, f"its {side} names are shared more")
    if less and not any(group.values()):
        if are_symbols(first.row_names):
            yield Clue("symbols", 1, f"'{first.row_names[-1]}' is named like a gene")
        elif rows * len(first.row_names) > 2 * columns * len(first.column_names):
            yield Clue("corner", -0.6, "it shares more rows than columns")


def _mean_share(group: Group, columns: bool) -> float:
    """The mean, over the tables, of the most that one shares with another."""
    sides = [sides.names[across != columns] for sides, across in group.items()]
    shares = {(a, b): _share(sides[a], sides[b]) for a in range(len(sides)) for b in range(a)}
    best = (max(s for pair, s in shares.items() if at in pair) for at in range(len(sides)))
    return sum(best) / len(sides)


def _stated(sides: _Sides, known_ids: set[str]) -> Iterator[Clue]:
    if axis := sides.table.outline.grid.options.samples:
        yield Clue("stated", 10 * DECISIVE * (1 if axis == "columns" else -1), "it is stated")
    # Shares, because features numbered 0, 1, 2 overlap ids numbered 0 to n.
    rows, columns = (_share(names, known_ids) for names in sides.names)
    if rows > columns:
        yield Clue("labels", -2 * DECISIVE, "the labels name its rows")
    elif columns > rows and (
        columns > 0.3 or not (rows or counts_from(0, sides.table.column_names))
    ):
        yield Clue("labels", 2 * DECISIVE, "the labels name its columns")


def _undecided(table: Margins, for_rows: list[Clue], for_columns: list[Clue]) -> InputError:
    grid = table.outline.grid
    reasons = [
        f"For {side}: {'; '.join(clue.reason for clue in clues)}."
        for side, clues in (("rows", for_rows), ("columns", for_columns))
        if clues
    ]
    return ambiguous(
        f"The samples of {grid.source} could be its rows ({', '.join(table.row_names[:2])}, ...) "
        f"or its columns ({', '.join(table.column_names[:2])}, ...). "
        f"{' '.join(reasons) or 'The other tables share both.'}",
        grid.setting("samples", "rows", "columns"),
    )


def _by_sizes(tables: Sequence[Margins], n_labels: int | None) -> list[bool]:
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
