"""A table as it was saved: a rectangle of cells, each with its kind and its number or text."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvbench.errors import InputError
from mvbench.readers.description import TableOptions
from mvbench.readers.reading import setting

BLANK, MISSING, NUMBER, TEXT = range(4)
BYTES_PER_CELL = 14  # its kind, its number, and its copy in the view
BYTES_PER_TEXT = 16  # besides the text itself: its place and its offset
LARGEST_EXACT = 2**53
COMMENT_MARKS = ("#", "!")


@dataclass(frozen=True, eq=False)
class RawTable:
    """Text is kept only for the cells that are no numbers or that may be names, such as 007."""

    name: str  # in a dataset file, and as a view
    source: str  # in messages
    options: TableOptions
    kind: np.ndarray
    numbers: np.ndarray  # NaN where the cell is not a number
    lengths: np.ndarray  # of each row before padding
    texts: pa.Array
    text_places: np.ndarray  # ascending, counted row after row

    def text(self, rows: Any, columns: Any) -> list[str]:
        """The cells of one row or one column."""
        rows, columns = np.broadcast_arrays(np.atleast_1d(rows), np.atleast_1d(columns))
        places = rows.astype(np.int64) * self.kind.shape[1] + columns
        at = self.text_places.searchsorted(places)
        is_kept = at < len(self.text_places)
        is_kept[is_kept] = self.text_places[at[is_kept]] == places[is_kept]
        cells = np.empty(len(places), object)
        cells[is_kept] = self.texts.take(at[is_kept]).to_numpy(zero_copy_only=False)
        numbers = self.numbers[rows[~is_kept], columns[~is_kept]].tolist()
        cells[~is_kept] = [repr(n).removesuffix(".0") if n == n else "" for n in numbers]
        if "".join(cells).isascii():
            return cells.tolist()
        return [unicodedata.normalize("NFC", cell) for cell in cells]

    def rows_marked_as_comments(self) -> np.ndarray:
        is_marked = pc.match_substring_regex(self.texts, f"^[{''.join(COMMENT_MARKS)}]")
        places = self.text_places[is_marked.to_numpy(zero_copy_only=False)]
        rows, columns = np.divmod(places, self.kind.shape[1])
        return rows[columns == 0]

    def setting(self, key: str, *choices: object) -> str:
        return setting(key, *choices, table=self.name)


def block(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These ascending rows and columns; without a copy where they are adjacent."""
    return cells[_run(rows)][:, _run(columns)]


def _run(positions: np.ndarray) -> slice | np.ndarray:
    if len(positions) and positions[-1] - positions[0] == len(positions) - 1:
        return slice(positions[0], positions[-1] + 1)
    return positions


def no_data(source: str) -> InputError:
    return InputError(f"{source} has no rows of data. Export it again, or leave it out.")
