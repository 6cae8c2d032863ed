"""A table as it was saved: a rectangle of text, with each cell's kind and value."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvbench.errors import InputError
from mvbench.io.description import TableOptions
from mvbench.io.labels import MISSING_WORDS
from mvbench.io.reading import Reading, ambiguous, setting

BLANK, MISSING, NUMBER, TEXT = range(4)
BYTES_PER_CELL = 40  # besides its text: offsets, kind, value and working copies
CHUNK = 200_000
MINUS = "\N{MINUS SIGN}"
SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"


@dataclass(frozen=True, eq=False)
class RawTable:
    name: str  # in a dataset file, and as a view
    source: str  # in messages
    options: TableOptions
    cells: pa.Array  # row after row
    kind: np.ndarray
    numbers: np.ndarray  # NaN where the cell is not a number
    lengths: np.ndarray  # of each row before padding

    def text(self, rows: Any, columns: Any) -> list[str]:
        """The cells of one row or one column."""
        at = np.atleast_1d(np.asarray(rows) * self.kind.shape[1] + columns).astype(np.int64)
        return [unicodedata.normalize("NFC", cell) for cell in self.cells.take(at).to_pylist()]

    def setting(self, key: str, *choices: object) -> str:
        return setting(key, *choices, table=self.name)


def make_grid(
    name: str,
    source: str,
    rows: Iterable[Sequence[str]],
    options: TableOptions,
    reading: Reading,
    delimiter: str | None = None,
) -> RawTable:
    """`delimiter` is None for a format with typed cells, whose rows cannot be cut short."""
    cells, lengths = _rectangle(rows, source, reading)
    shape = (len(lengths), int(lengths.max(initial=0)))
    if delimiter is None:
        lengths[:] = shape[1]
    mark: str = options.decimal or "."
    if delimiter and not options.decimal:
        mark = _decimal_mark(cells, shape[1], delimiter, name, source, reading)
    is_number = _matches(cells, _number_pattern(mark, grouped=delimiter is not None))
    if options.missing:
        is_number &= ~_flags(pc.is_in(cells, pa.array(options.missing, cells.type)))
    numbers = np.full(len(cells), np.nan)
    numbers[is_number] = _parse(cells.filter(is_number), mark)

    words = pc.utf8_lower(cells.filter(~is_number))
    missing = pa.array([*MISSING_WORDS, *map(str.lower, options.missing)], cells.type)
    kind = np.full(len(cells), NUMBER, np.uint8)
    kind[~is_number] = np.select(
        [_flags(pc.equal(words, "")), _flags(pc.is_in(words, missing))], [BLANK, MISSING], TEXT
    )
    return RawTable(
        name, source, options, cells, kind.reshape(shape), numbers.reshape(shape), lengths
    )


def _rectangle(
    rows: Iterable[Sequence[str]], source: str, reading: Reading
) -> tuple[pa.Array, np.ndarray]:
    """The trimmed cells, with short rows padded, and the length that each row had."""
    chunks, pending, counts = [], list[str](), []
    for row in rows:
        reading.limit.claim(BYTES_PER_CELL * (len(row) + 1) + sum(map(len, row)), source)
        counts.append(len(row))
        pending += row
        if len(pending) > CHUNK:
            chunks.append(pa.array(pending, pa.large_string()))
            pending = []
    chunks.append(pa.array([*pending, ""], pa.large_string()))
    cells = pc.utf8_trim_whitespace(pa.concat_arrays(chunks))
    lengths = np.array(counts, dtype=np.int64)
    width, n_cells = int(lengths.max(initial=0)), len(cells) - 1
    if len(lengths) * width == n_cells:
        return cells[:n_cells], lengths
    reading.limit.claim(BYTES_PER_CELL * (len(lengths) * width - n_cells), source)
    at = np.full((len(lengths), width), n_cells)
    at[np.arange(width) < lengths[:, None]] = np.arange(n_cells)
    return cells.take(at.ravel()), lengths


def _number_pattern(mark: str, *, grouped: bool) -> str:
    separator = "," if mark == "." else "."
    whole = r"\d+" + (rf"|[1-9]\d?\d?([{separator}{SPACES}]\d\d\d)+" if grouped else "")
    finite = rf"(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    return rf"(?i)^[-+{MINUS}]?({finite}|inf|infinity)$"


def _parse(texts: pa.Array, mark: str) -> np.ndarray:
    if mark == "," or _matches(texts, f"[,{MINUS}{SPACES}]").any():
        texts = pc.replace_substring_regex(texts, f"[{',' if mark == '.' else '.'}{SPACES}]", "")
        texts = pc.replace_substring(pc.replace_substring(texts, ",", "."), MINUS, "-")
    return texts.cast(pa.float64()).to_numpy()


def _decimal_mark(
    cells: pa.Array, width: int, delimiter: str, name: str, source: str, reading: Reading
) -> str:
    """The mark that most numbers prove. 1,234 and 1.234 prove nothing."""
    has_comma = _flags(pc.match_substring(cells, ","))
    if delimiter != ";" and not has_comma.any():
        return "."
    marked = np.flatnonzero(has_comma | _flags(pc.match_substring(cells, ".")))
    texts = cells.take(marked)
    point, comma = (_matches(texts, _number_pattern(mark, grouped=True)) for mark in ".,")
    if (comma & ~point).sum() > (point & ~comma).sum():
        reading.note(f"{source}: decimal commas.")
        return ","
    if (point & comma).any() and not (point & ~comma).any():
        at = int(marked[(point & comma).argmax()])
        raise ambiguous(
            f"{source}, row {at // width + 1}, column {at % width + 1}: the mark in "
            f"'{cells[at]}' could be decimal or separate thousands.",
            setting("decimal", ".", ",", table=name),
        )
    return "."


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return _flags(pc.match_substring_regex(texts, pattern))


def _flags(booleans: pa.Array) -> np.ndarray:
    return booleans.to_numpy(zero_copy_only=False, writable=True)


def no_data(source: str) -> InputError:
    return InputError(f"{source} has no rows of data. Export it again, or leave it out.")
