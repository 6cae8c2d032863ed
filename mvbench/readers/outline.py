"""Where a table's header and data lie in its grid."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mvbench.errors import InputError, abbreviate, unknown
from mvbench.readers.grid import BLANK, NUMBER, TEXT, RawTable, block
from mvbench.readers.values import is_fraction


@dataclass(frozen=True, eq=False)
class Outline:
    grid: RawTable
    rows: np.ndarray  # of data
    columns: np.ndarray
    header: dict[int, str] | None = None  # by column
    header_row: int = 0

    @cached_property
    def kind(self) -> np.ndarray:
        return block(self.grid.kind, self.rows, self.columns)

    @property
    def numbers(self) -> np.ndarray:
        return block(self.grid.numbers, self.rows, self.columns)

    @cached_property
    def is_numeric(self) -> np.ndarray:
        return more_numbers_than_words(self.kind)

    @property
    def worded_columns(self) -> list[int]:
        return self.columns[~self.is_numeric & (self.kind.max(axis=0) == TEXT)].tolist()

    def column_text(self, column: int) -> list[str]:
        return self.grid.text(self.rows, column)

    def is_whole(self, column: int) -> bool:
        """Whether the column has no fraction."""
        values = self.grid.numbers[self.rows, column]
        return not is_fraction(values).any()

    def heading(self, column: int) -> str:
        """What a dataset file calls the column: its name, or else its number."""
        return (self.header or {}).get(column) or str(column + 1)

    def find(self, name: str) -> int:
        """The column with this name or number."""
        known = {str(c + 1): c for c in self.columns.tolist()}
        known |= {self.heading(c): c for c in self.columns.tolist()}
        if name not in known:
            headings = [self.heading(c) for c in self.columns]
            message = str(unknown("column", name, headings)).partition(" Choose from")[0]
            raise InputError(f"{self.grid.source}: {message} It has {abbreviate(headings)}.")
        return known[name]

    def stated_ids(self) -> int | None:
        """The column that `ids` in the dataset file stands for."""
        stated = self.grid.options.ids
        if isinstance(stated, str):
            return self.find(stated)
        return int(self.columns[0]) if stated else None

    def place(self, row: int, column: int) -> str:
        name = (self.header or {}).get(column)
        return f"{self.grid.source}, row {row + 1}, column {column + 1}" + (
            f" ({name})" if name else ""
        )

    def without(self, *columns: int) -> Self:
        return replace(self, columns=self.columns[~np.isin(self.columns, columns)])

    def with_header(self) -> Self:
        """This outline with its first row as the header."""
        row = int(self.rows[0])
        header = dict(zip(self.columns.tolist(), self.grid.text(row, self.columns), strict=True))
        return replace(self, rows=self.rows[1:], header=header, header_row=row)

    def with_spacers(self) -> tuple[Self, np.ndarray]:
        """With the rows of bare delimiters, which may be absent samples; and which those are."""
        grid = self.grid
        bare = (grid.kind.max(axis=1) == BLANK) & (grid.lengths > self.columns.max())
        bare[: self.header_row + 1 if self.header else grid.options.skip_rows or 0] = False
        rows = np.union1d(self.rows, np.flatnonzero(bare))
        return replace(self, rows=rows), bare[rows]


def more_numbers_than_words(kind: np.ndarray) -> np.ndarray:
    """For each column."""
    is_numeric = np.zeros(kind.shape[1], bool)
    if len(kind):
        largest = kind.max(axis=0)
        is_numeric, worded = largest == NUMBER, kind[:, largest == TEXT]
        is_numeric[largest == TEXT] = (worded == NUMBER).sum(axis=0) > (worded == TEXT).sum(axis=0)
    return is_numeric


def filled_outline(grid: RawTable, rows: np.ndarray, width: int) -> Outline:
    kind = block(grid.kind, rows, np.arange(width))
    return Outline(grid, rows, np.flatnonzero(kind.max(axis=0, initial=BLANK)))


def usual_width(grid: RawTable, rows: np.ndarray) -> int:
    """The commonest length among the rows of the lower half; the larger one in a tie."""
    counts = np.bincount(grid.lengths[rows[(len(rows) - 1) // 2 :]])
    return len(counts) - 1 - int(counts[::-1].argmax())


def is_words(outline: Outline, position: int) -> bool:
    """Whether a row has words above the columns of numbers, as a header does."""
    if position >= len(outline.rows):
        return False
    kinds = outline.kind[position]
    lower = outline.kind[max(position + 1, len(outline.rows) // 2) :]
    if not (kinds == TEXT).any():
        return False
    kinds = kinds[more_numbers_than_words(lower)]
    return bool((kinds == TEXT).sum() > (kinds == NUMBER).sum())
