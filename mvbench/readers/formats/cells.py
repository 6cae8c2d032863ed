"""A table as it was saved: a grid of cells, each blank, missing, a number or a word."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvbench.errors import InputError
from mvbench.readers.reading import Reading, TableOptions, ambiguous, damaged, setting
from mvbench.readers.vocabulary import MISSING_WORDS

BLANK, MISSING, NUMBER, TEXT = range(4)
BYTES_PER_CELL = 14  # its kind, its number, and its copy in the view
BYTES_PER_TEXT = 16  # besides the text itself: its place and its offset
LARGEST_EXACT = 2**53
COMMENT_MARKS = ("#", "!")


@dataclass(frozen=True, eq=False)
class Grid:
    """Text is kept only for the cells that are no numbers or that may be names, such as 007."""

    name: str  # in a dataset file, and as a view
    source: str  # in messages
    options: TableOptions
    kind: np.ndarray
    numbers: np.ndarray  # NaN where the cell is not a number
    lengths: np.ndarray  # of each row before padding
    texts: pa.Array
    text_places: np.ndarray  # ascending, counted row after row of the file
    is_turned: bool = False  # its rows are the file's columns

    def turned(self) -> Self:
        """Without a copy."""
        lengths = np.full(self.kind.shape[1], len(self.kind))
        return replace(
            self, kind=self.kind.T, numbers=self.numbers.T, lengths=lengths, is_turned=True
        )

    def text(self, rows: Any, columns: Any) -> list[str]:
        """The cells of one row or one column."""
        rows, columns = np.broadcast_arrays(np.atleast_1d(rows), np.atleast_1d(columns))
        if self.is_turned:
            places = columns.astype(np.int64) * self.kind.shape[0] + rows
        else:
            places = rows.astype(np.int64) * self.kind.shape[1] + columns
        at = self.text_places.searchsorted(places)
        is_kept = at < len(self.text_places)
        is_kept[is_kept] = self.text_places[at[is_kept]] == places[is_kept]
        cells = np.empty(len(places), object)
        cells[is_kept] = self.texts.take(at[is_kept]).to_numpy(zero_copy_only=False)
        numbers = self.numbers[rows[~is_kept], columns[~is_kept]].tolist()
        cells[~is_kept] = [repr(n).removesuffix(".0") if n == n else "" for n in numbers]
        if "\0" in (joined := "".join(cells)):
            raise damaged(self.source, "a cell holds bytes of zero")
        if joined.isascii():
            return cells.tolist()
        return [unicodedata.normalize("NFC", cell) for cell in cells]

    def rows_marked_as_comments(self) -> np.ndarray:
        is_marked = pc.match_substring_regex(self.texts, f"^[{''.join(COMMENT_MARKS)}]")
        places = self.text_places[is_marked.to_numpy(zero_copy_only=False)]
        rows, columns = np.divmod(places, self.kind.shape[1])
        return rows[columns == 0]

    def setting(self, key: str, *choices: object) -> str:
        return setting(key, *choices, table=self.name)


def upright_labels(grid: Grid) -> Grid:
    """A grid of labels with one sample a row: one or two long rows are turned."""
    filled = (grid.kind != BLANK).sum(axis=1)
    rows = np.flatnonzero(filled > 1)
    is_flat = len(rows) in (1, 2) and filled[rows].min() > 2
    if grid.options.samples == "rows" or not is_flat:
        return grid
    columns = np.arange(grid.kind.shape[1])
    cells = grid.text(np.tile(rows, len(columns)), columns.repeat(len(rows)))
    return replace(
        grid,
        source=f"{grid.source} (transposed)",
        options=grid.options.model_copy(update={"skip_rows": 0}),
        texts=pa.array(cells, pa.large_string()),
        text_places=np.arange(len(cells)),
        kind=grid.kind[rows].T,
        numbers=grid.numbers[rows].T,
        lengths=np.full(len(columns), len(rows)),
    )


def block(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These ascending rows and columns; without a copy where they are adjacent."""
    if cells.flags.fnc:  # NumPy is quicker along the order in memory
        return block(cells.T, columns, rows).T
    return cells[_run(rows)][:, _run(columns)]


def _run(positions: np.ndarray) -> slice | np.ndarray:
    if len(positions) and positions[-1] - positions[0] == len(positions) - 1:
        return slice(positions[0], positions[-1] + 1)
    return positions


def no_data(source: str) -> InputError:
    return InputError(f"{source} has no rows of data. Export it again, or leave it out.")


# Making a grid

SEPARATOR = "\x1f"  # between the cells of a row: ASCII's unit separator
CHARACTERS_AT_ONCE = 500_000
EDGE = 16  # rows and columns in which a number may be a name, and so keeps its spelling
MINUS = "\N{MINUS SIGN}"
SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"


def grid_of_text(
    name: str, source: str, rows: list[str], options: TableOptions, mark: str, reading: Reading
) -> Grid:
    """Each row is its cells joined by SEPARATOR. `mark` is the decimal mark."""
    lengths = np.array([row.count(SEPARATOR) + 1 if row else 0 for row in rows], np.int64)
    width = int(lengths.max(initial=0))
    reading.limit.claim(BYTES_PER_CELL * len(rows) * (width + 1), source)
    kind, numbers = np.zeros(len(rows) * width, np.uint8), np.full(len(rows) * width, np.nan)
    is_top = np.zeros(len(rows), bool)
    below = range(options.skip_rows or 0, len(rows))
    uncommented = (r for r in below if rows[r] and not rows[r].startswith(COMMENT_MARKS))
    is_top[list(islice(uncommented, EDGE))] = True
    texts, text_places = [pa.array([], pa.large_string())], [np.empty(0, np.int64)]
    for row, column, cells in _batches(rows):
        places = row * width + column
        kinds, values = read_cells(cells, options.missing, mark, grouped=True)
        kind[places], numbers[places] = kinds, values
        keep = is_top[row] | (column < EDGE) | (column >= width - 2) | (kinds != NUMBER)
        keep |= (abs(values) >= LARGEST_EXACT) | (values >= 1) & _flags(pc.starts_with(cells, "0"))
        keep &= kinds != BLANK
        texts.append(cells.filter(keep))
        text_places.append(places[keep])
        reading.limit.claim(texts[-1].nbytes + BYTES_PER_TEXT * len(texts[-1]), source)
    shape = (len(rows), width)
    kept = pa.concat_arrays(texts), np.concatenate(text_places)
    return Grid(name, source, options, kind.reshape(shape), numbers.reshape(shape), lengths, *kept)


def grid_of_values(
    name: str,
    source: str,
    numbers: np.ndarray,
    texts: pa.Array,
    text_places: np.ndarray,
    options: TableOptions,
) -> Grid:
    """From a format with typed cells. `numbers` is changed in place; a text may be a number too."""
    kind = (numbers == numbers).view(np.uint8)
    kind *= NUMBER
    for word in options.missing:
        code = read_cells(pa.array([word]), (), options.decimal or ".", grouped=False)[1][0]
        kind[numbers == code], numbers[numbers == code] = MISSING, np.nan
    order = text_places.argsort(kind="stable")
    texts, places = pc.utf8_trim_whitespace(texts.take(order)), text_places[order]
    at = np.divmod(places, numbers.shape[1])
    kind[at], numbers[at] = read_cells(
        texts, options.missing, options.decimal or ".", grouped=False
    )
    lengths = np.full(len(numbers), numbers.shape[1])
    return Grid(name, source, options, kind, numbers, lengths, texts, places)


def read_cells(
    cells: pa.Array, missing: Sequence[str], mark: str, *, grouped: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The kind and the number of each trimmed cell. `grouped` allows marks between thousands."""
    numbers = _plain_numbers(cells) if mark == "." else np.full(len(cells), np.nan)
    rest = np.flatnonzero(np.isnan(numbers))
    rest = rest[_matches(cells.take(rest), _number_pattern(mark, grouped=grouped))]
    numbers[rest] = _parse(cells.take(rest), mark)
    if missing:
        numbers[_flags(pc.is_in(cells, pa.array(missing, cells.type)))] = np.nan
    is_number = ~np.isnan(numbers)
    words = pc.utf8_lower(cells.filter(~is_number))
    spellings = pa.array([*MISSING_WORDS, *map(str.lower, missing)], cells.type)
    kind = np.full(len(cells), NUMBER, np.uint8)
    kind[~is_number] = np.select(
        [_flags(pc.equal(words, "")), _flags(pc.is_in(words, spellings))], [BLANK, MISSING], TEXT
    )
    return kind, numbers


def decimal_mark(rows: list[str], delimiter: str, name: str, source: str, reading: Reading) -> str:
    """The mark that most of the first telling numbers prove. 1,234 and 1.234 prove nothing."""
    if delimiter != ";" and not any("," in row for row in rows):
        return "."
    doubt = None
    for row, column, cells in _batches(rows):
        marked = np.flatnonzero(_matches(cells, "[.,]"))
        texts = cells.take(marked)
        point, comma = (_matches(texts, _number_pattern(mark, grouped=True)) for mark in ".,")
        if (comma & ~point).sum() > (point & ~comma).sum():
            reading.note(f"{source}: decimal commas.")
            return ","
        if (point & ~comma).any():
            return "."
        if doubt is None and point.any():
            at = marked[point.argmax()]
            doubt = f"row {row[at] + 1}, column {column[at] + 1}: the mark in '{cells[int(at)]}'"
    if doubt:
        raise ambiguous(
            f"{source}, {doubt} could be decimal or separate thousands.",
            setting("decimal", ".", ",", table=name),
        )
    return "."


def _batches(rows: Iterable[str]) -> Iterator[tuple[np.ndarray, np.ndarray, pa.Array]]:
    """The row, the column and the trimmed text of each cell."""
    batch: dict[int, str] = {}
    size = 0
    for number, row in enumerate(rows):
        if row:
            batch[number] = row
            size += len(row)
        if size > CHARACTERS_AT_ONCE:
            yield _split(batch)
            batch, size = {}, 0
    if batch:
        yield _split(batch)


def _split(rows: dict[int, str]) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    split = pc.split_pattern(pa.array(list(rows.values()), pa.large_string()), SEPARATOR)
    starts = split.offsets.to_numpy().astype(np.int64)
    lengths = np.diff(starts)
    columns = np.arange(starts[-1]) - starts[:-1].repeat(lengths)
    return np.repeat(list(rows), lengths), columns, pc.utf8_trim_whitespace(split.flatten())


def _number_pattern(mark: str, *, grouped: bool) -> str:
    separator = "," if mark == "." else "."
    whole = r"\d+" + (rf"|[1-9]\d?\d?([{separator}{SPACES}]\d\d\d)+" if grouped else "")
    finite = rf"(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    return rf"(?i)^[-+{MINUS}]?({finite}|inf|infinity)$"


def _plain_numbers(cells: pa.Array) -> np.ndarray:
    """Those such as -1.5e3, which are most, without the cost of a pattern; else NaN."""
    numbers = np.full(len(cells), np.nan)
    is_plain = pc.binary_length(pc.ascii_ltrim(cells, "0123456789.-+eE")).to_numpy() == 0
    is_plain &= (pc.binary_length(cells).to_numpy() > 1) | _flags(pc.ascii_is_decimal(cells))
    with suppress(pa.ArrowInvalid):  # a date, for one
        numbers[is_plain] = cells.filter(is_plain).cast(pa.float64()).to_numpy()
    return numbers


def _parse(texts: pa.Array, mark: str) -> np.ndarray:
    texts = pc.replace_substring_regex(texts, f"[{',' if mark == '.' else '.'}{SPACES}]", "")
    texts = pc.replace_substring(pc.replace_substring(texts, ",", "."), MINUS, "-")
    return texts.cast(pa.float64()).to_numpy()


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return _flags(pc.match_substring_regex(texts, pattern))


def _flags(booleans: pa.Array) -> np.ndarray:
    return booleans.to_numpy(zero_copy_only=False, writable=True)
