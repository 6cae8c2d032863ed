"""CSV and its relatives: the encoding and the delimiter."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mvbench.errors import InputError
from mvbench.io.grid import BYTES_PER_CELL, RawTable, make_grid
from mvbench.io.labels import MISSING_WORDS
from mvbench.io.reading import Reading, ambiguous, damaged, parsing, setting

# In order of preference: commas also occur in numbers, and bars in the names of genes.
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
NUMBER = re.compile(r"[-+]?(\d{1,3}([., ]\d{3})+|\d*)[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
BYTES_PER_LINE = 80
SAMPLE_LINES = 30


def load_delimited(path: Path, reading: Reading) -> RawTable:
    options = reading.description.options(path.stem)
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
    n_cells = sum(line.count(delimiter) for line in lines)
    reading.limit.check(BYTES_PER_CELL * n_cells, path.name)
    rows = _rows(lines, delimiter, path.name)
    return make_grid(path.stem, path.name, rows, options, reading, delimiter)


def _lines(path: Path, stated: str | None, reading: Reading) -> list[str]:
    with parsing(path.name):
        raw = path.read_bytes()
    reading.limit.check(BYTES_PER_LINE * max(raw.count(b"\n"), raw.count(b"\r")), path.name)
    for encoding in [stated] if stated else _likely_encodings(raw):
        try:
            lines = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="").readlines()
        except LookupError:
            raise InputError(f"Unknown encoding '{stated}'. Try utf-8 or cp1252.") from None
        except UnicodeError:
            continue
        if any("\0" in line for line in lines):
            raise damaged(path.name, "it is neither text nor a format that mvbench reads")
        if not stated and encoding != "UTF-8":
            reading.note(f"{path.name}: read as {encoding}.")
        return [line.removeprefix("\ufeff") for line in lines[:1]] + lines[1:]
    raise ambiguous(
        f"{path.name} is damaged, or is not text in {encoding}.",
        f"its encoding, as in {setting('encoding', 'shift_jis', table=path.stem)},",
    )


def _likely_encodings(raw: bytes) -> list[str]:
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if raw.startswith(mark):
            return [encoding]
    head = raw[:400]
    for encoding, high_bytes in (("UTF-16-LE", head[1::2]), ("UTF-16-BE", head[::2])):
        if high_bytes.count(0) > len(head) / 4:
            return [encoding]
    return ["UTF-8", "Windows-1252"]


def _guess_delimiter(lines: list[str]) -> str:
    """The one that makes the most numbers of the last lines, which no title can reach."""
    sample = [line for line in lines if not line.isspace()][-SAMPLE_LINES:]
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
    return len(cell) < 40 and bool(NUMBER.fullmatch(cell.strip()))


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _rows(lines: list[str], delimiter: str, name: str) -> Iterator[list[str]]:
    number = 0
    try:
        for number, row in enumerate(_reader(lines, delimiter), 1):
            if row and row[-1].count("\n") > 1 and delimiter in row[-1]:
                raise InputError(f"{name}, row {number}: a quote is never closed. Close it.")
            is_fence = len(row) == 1 and row[0].startswith("```")
            yield [] if is_fence else row
    except csv.Error as error:
        raise InputError(f"{name}, row {number + 1}: {error}. Look for an open quote.") from None
