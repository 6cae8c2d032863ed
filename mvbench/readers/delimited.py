"""CSV and its relatives: the encoding and the delimiter."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import chardet

from mvbench.errors import InputError
from mvbench.readers.cells import SEPARATOR, decimal_mark, grid_of_text
from mvbench.readers.formats import table_name
from mvbench.readers.grid import COMMENT_MARKS, RawTable
from mvbench.readers.reading import Reading, ambiguous, damaged, parsing, setting
from mvbench.readers.values import MISSING_WORDS

# In order of preference: commas also occur in numbers, and bars in the names of genes.
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
WRITTEN_NUMBER = re.compile(r"[-+]?(\d{1,3}([., ]\d{3})+|\d*)[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
BYTES_PER_LINE = 80
SAMPLE_LINES = 30


def load_delimited(path: Path, reading: Reading) -> RawTable:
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
    encoding = (
        stated or chardet.detect(raw, max_bytes=len(raw), include_encodings=ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise damaged(path.name, "it is neither text nor a format that mvbench reads")
    try:
        lines = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="").readlines()
    except LookupError:
        raise InputError(f"Unknown encoding '{stated}'. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise ambiguous(
            f"{path.name} is damaged, or is not text in {encoding}.",
            f"its encoding, as in {setting('encoding', 'shift_jis', table=table_name(path))},",
        ) from None
    if any("\0" in line for line in lines):
        raise damaged(path.name, "it is neither text nor a format that mvbench reads")
    if not stated and not encoding.lower().startswith(("ascii", "utf-8")):
        if codecs.lookup(encoding).name == "cp1252":
            _refuse_stray_bytes(path, raw)
        reading.note(f"{path.name}: read as {encoding}.")
    return [line.removeprefix("\ufeff") for line in lines[:1]] + lines[1:]


def _refuse_stray_bytes(path: Path, raw: bytes) -> None:
    """One byte that is not UTF-8 would respell every other accented id."""
    is_stray = {
        number: "\ufffd" in row.decode(errors="replace")
        for number, row in enumerate(raw.splitlines(), 1)
        if not row.isascii()
    }
    if any(is_stray.values()) and not all(is_stray.values()):
        stray = max(is_stray, key=is_stray.__getitem__)
        raise ambiguous(
            f"{path.name} is in UTF-8 but for a stray byte in row {stray}. Retype that row's "
            "special characters.",
            f"{setting('encoding', 'cp1252', table=table_name(path))}, if none of it is UTF-8,",
        )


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
