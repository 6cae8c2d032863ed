"""Files of tables, as grids of cells: CSV and its relatives, Excel and Parquet."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvbench.errors import InputError, abbreviate
from mvbench.readers.assemble import is_fraction
from mvbench.readers.formats.cells import (
    BYTES_PER_CELL,
    BYTES_PER_TEXT,
    COMMENT_MARKS,
    LARGEST_EXACT,
    SEPARATOR,
    Grid,
    decimal_mark,
    grid_of_text,
    grid_of_values,
    no_data,
)
from mvbench.readers.reading import Reading, damaged, encoding_of, parsing
from mvbench.readers.vocabulary import MISSING_WORDS, plain, table_name


def load_grids(path: Path, kind: str, reading: Reading) -> list[Grid]:
    if kind == "xlsx":
        return _load_excel(path, reading)
    return [_load_parquet(path, reading) if kind == "parquet" else _load_delimited(path, reading)]


# Delimited text

# In order of preference: commas also occur in numbers, and bars in the names of genes.
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
WRITTEN_NUMBER = re.compile(r"[-+]?(\d{1,3}([., ]\d{3})+|\d*)[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
BYTES_PER_LINE = 80
SAMPLE_LINES = 30


def _load_delimited(path: Path, reading: Reading) -> Grid:
    name = table_name(path)
    options = reading.description.options(name)
    reading.limit.check(2 * path.stat().st_size, path.name)
    lines = _lines(path, options.encoding, reading)
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE) if lines else None
    if declared:
        lines[0] = "\n"
    delimiter = options.delimiter or (declared[1] if declared else _guess_delimiter(lines))
    if delimiter in '"\r\n':
        raise InputError(f"{path.name}: the delimiter cannot be a quote or a line end.")
    if not options.delimiter and delimiter != ",":
        reading.note(f"{path.name}: separated by {DELIMITERS.get(delimiter, delimiter)}.")
    rows = _rows(lines, delimiter, path.name)
    mark = options.decimal or decimal_mark(rows, delimiter, name, path.name, reading)
    return grid_of_text(name, path.name, rows, options, mark, reading)


def _lines(path: Path, stated: str | None, reading: Reading) -> list[str]:
    with parsing(path.name):
        raw = path.read_bytes()
    reading.limit.check(BYTES_PER_LINE * max(raw.count(b"\n"), raw.count(b"\r")), path.name)
    try:
        encoding = encoding_of(raw, stated)
        if encoding is None:
            raise damaged(path.name, "it is neither text nor a format that mvbench reads")
        lines = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="").readlines()
    except LookupError:
        raise InputError(f"Unknown encoding '{stated}'. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise InputError(
            f"{path.name} is damaged, or is not text in {stated or encoding}. Save it as UTF-8."
        ) from None
    if not stated and encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"):
        reading.note(f"{path.name}: read as {encoding}.")
    return lines


def _guess_delimiter(lines: list[str]) -> str:
    """The one that makes the most numbers of the last lines, which no title can reach."""
    lines = [line for line in lines if not line.isspace()]
    sample = ([line for line in lines if not line.startswith(COMMENT_MARKS)] or lines)[
        -SAMPLE_LINES:
    ]
    n_numbers: dict[str, int] = {}
    for delimiter in DELIMITERS:
        try:
            rows = [row for row in _reader(sample, delimiter) if len(row) > 1]
        except csv.Error:
            continue
        if not rows or len(rows) < len(sample) / 2:
            continue
        # Spaces also occur within a single column of words, such as "Luminal A" or "stage 2".
        first = [row[0] for row in rows if row[0].lower() not in MISSING_WORDS]
        is_words = len(set(first)) < len(first) and not _is_number(first[-1]) and len(rows[-1]) < 4
        if delimiter != " " or not (n_numbers or is_words):
            n_numbers[delimiter] = sum(_is_number(cell) for row in rows for cell in row[:100])
    return max(n_numbers, key=n_numbers.__getitem__, default=",")


def _is_number(cell: str) -> bool:
    return len(cell) < 40 and bool(WRITTEN_NUMBER.fullmatch(cell.strip()))


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rows(lines: list[str], delimiter: str, name: str) -> list[str]:
    """Each row's cells, joined by SEPARATOR. It empties `lines`, so as to hold the text once."""
    lines.reverse()
    remaining = (lines.pop() for _ in range(len(lines)))
    rows: list[str] = []
    for line in remaining:
        if line.startswith("```"):
            rows.append("")
        elif '"' not in line and delimiter != " ":
            rows.append(line.rstrip("\r\n").replace(delimiter, SEPARATOR))
        else:
            # A quoted cell may go on in the next line, but a comment may not.
            rest = () if line.startswith(COMMENT_MARKS) else remaining
            rows.append(_quoted_row(chain([line], rest), delimiter, f"{name}, row {len(rows) + 1}"))
    return rows


def _quoted_row(lines: Iterator[str], delimiter: str, place: str) -> str:
    try:
        row = next(_reader(lines, delimiter))
    except csv.Error as error:
        raise InputError(f"{place}: {error}. Look for an open quote.") from None
    if row and row[-1].count("\n") > 1 and delimiter in row[-1]:
        raise InputError(f"{place}: a quote is never closed. Close it.")
    return " " if row == [""] else SEPARATOR.join(row)  # an empty cell, not an empty line


# Excel


def _load_excel(path: Path, reading: Reading) -> list[Grid]:
    """Each visible sheet is a table. The unpacked size was checked when the format was detected.

    `pandas.read_excel` would lose the zeros of an id shown as 007, and pad the sheet before its
    size is known.
    """
    from openpyxl import load_workbook

    grids = []
    with parsing(path.name), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        with closing(load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            sheets = [sheet for sheet in book.worksheets if _is_in_use(sheet)]
            if skipped := [sheet.title for sheet in book.worksheets if sheet not in sheets]:
                reading.note(
                    f"{path.name}: skipped the hidden, empty or explanatory sheets "
                    f"{abbreviate(skipped)}."
                )
            for sheet in sheets:
                name = sheet.title if len(sheets) > 1 else path.stem
                source = f"{path.name}, sheet {name}" if len(sheets) > 1 else path.name
                grids.append(_sheet_grid(sheet, name, source, reading))
    if not grids:
        raise no_data(path.name)
    return grids


def _is_in_use(sheet: Any) -> bool:
    sheet.reset_dimensions()  # the recorded ones are often wrong
    rows = sheet.iter_rows(max_row=1000, values_only=True)
    is_shown = sheet.sheet_state == "visible" and plain(sheet.title) not in ("readme", "legend")
    return is_shown and any(row.count(None) < len(row) for row in rows)


def _sheet_grid(sheet: Any, name: str, source: str, reading: Reading) -> Grid:
    rows: list[np.ndarray] = []
    texts: dict[tuple[int, int], str] = {}
    flags: dict[tuple[int, int], str] = {}
    width = 0
    for row in sheet.iter_rows():
        width = max(width, len(row))
        reading.limit.check(2 * BYTES_PER_CELL * (len(rows) + 1) * (width + 1), source)
        values = [_excel_value(cell) for cell in row]
        for column, value in enumerate(values):
            if isinstance(value, str):
                reading.limit.claim(BYTES_PER_TEXT + len(value), source)
                texts[len(rows), column], values[column] = value, np.nan
            elif isinstance(value, bool):
                flags[len(rows), column] = str(value)
        rows.append(np.array(values, np.float64))
    reading.limit.claim(BYTES_PER_CELL * len(rows) * width, source)
    numbers = np.full((len(rows), width), np.nan)
    for padded, row in zip(numbers, rows, strict=True):
        padded[: len(row)] = row
    if flags and is_fraction(numbers).any():  # among measurements they are words, as in a CSV
        texts |= flags
    places = np.array([row * width + column for row, column in texts], np.int64)
    cells = pa.array(list(texts.values()), pa.large_string())
    return grid_of_values(name, source, numbers, cells, places, reading.description.options(name))


def _excel_value(cell: Any) -> float | str:
    value = cell.value
    if isinstance(value, int):
        # The format 000 is how a spreadsheet keeps the zeros of an id such as 007.
        zeros = cell.number_format if re.fullmatch("00+", cell.number_format or "") else ""
        is_exact = not zeros and abs(value) < LARGEST_EXACT
        return value if is_exact else str(int(value)).zfill(len(zeros))
    return np.nan if value is None else value if isinstance(value, float) else str(value)


# Parquet, with the index that pandas may have stored


def _load_parquet(path: Path, reading: Reading) -> Grid:
    """By pyarrow, as `pandas.read_parquet` does, but with the size checked first."""
    import pyarrow.parquet as pq

    options = reading.description.options(path.stem)
    options = options.model_copy(update={"header": True, "skip_rows": 0, "decimal": "."})
    with parsing(path.name), pa.OSFile(str(path)) as file:
        metadata = pq.read_metadata(file)
        schema = metadata.schema.to_arrow_schema()
        _claim_size(metadata, schema, path.name, reading)
        # Text stays a dictionary until its expanded size is known.
        parquet = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=schema.names, page_checksum_verification=True
        )
        table, index = _index_first(parquet.read())
        if index and options.ids is None:
            options = options.model_copy(update={"ids": index})
        return grid_of_values(
            path.stem, path.name, *_parquet_cells(table, path.name, reading), options
        )


def _claim_size(metadata: Any, schema: pa.Schema, name: str, reading: Reading) -> None:
    types = schema.types
    if any(map(pa.types.is_nested, set(types))):
        nested = next(field.name for field in schema if pa.types.is_nested(field.type))
        raise InputError(
            f"{name}, column '{nested}' holds lists or records. Save one column per feature."
        )
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    row_size = sum(BYTES_PER_CELL + max(column.length, 0) for column in metadata.schema)
    reading.limit.check(n_rows * row_size + sum(g.total_byte_size for g in groups), name)
    reading.limit.claim(n_rows * row_size, name)


def _index_first(table: pa.Table) -> tuple[pa.Table, str | None]:
    """The table as pandas would write it to CSV, and the name of its index."""
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    if len(indexes) != 1:
        return table, None
    (index,) = indexes
    if isinstance(index, str) and index in table.column_names:
        name = "" if index.startswith("__index_level_") else index
        return table.drop_columns(index).add_column(0, name, table[index]), name
    if isinstance(index, dict) and (index["name"] or index["start"]):  # a range, stored as bounds
        numbers = index["start"] + index["step"] * np.arange(len(table))
        return table.add_column(0, index["name"] or "", pa.array(numbers)), index["name"]
    return table, None


def _parquet_cells(
    table: pa.Table, name: str, reading: Reading
) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """The numbers below a row for the header, the texts, and the place of each text."""
    n_rows, width = table.shape
    numbers = np.empty((n_rows + 1, width), order="F")
    numbers[0] = np.nan
    texts, places = [pa.array(table.column_names, pa.large_string())], [np.arange(width)]
    # Among measurements, true and false are words, as in a CSV.
    are_flags_numbers = not any(map(pa.types.is_floating, table.schema.types))
    for at, column in enumerate(table.columns):
        if _holds_numbers(column) or (are_flags_numbers and pa.types.is_boolean(column.type)):
            numbers[1:, at] = column.to_numpy()
        else:
            reading.limit.claim(BYTES_PER_TEXT * n_rows + _expanded_size(column), name)
            texts.append(column.cast(pa.large_string()).fill_null("").combine_chunks())
            places.append(np.arange(1, n_rows + 1) * width + at)
    return numbers, pa.concat_arrays(texts), np.concatenate(places)


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(column.type):  # a longer id would lose its last digits
        return all(abs(end.as_py() or 0) < LARGEST_EXACT for end in pc.min_max(column).values())
    return pa.types.is_floating(column.type)


def _expanded_size(column: pa.ChunkedArray) -> int:
    return sum(
        pc.sum(pc.binary_length(chunk.dictionary.cast(pa.string())).take(chunk.indices)).as_py()
        or 0
        for chunk in column.chunks
        if pa.types.is_dictionary(chunk.type)
    )
